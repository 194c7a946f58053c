"""A `Tree` as the node table, whose columns docs/node-table.md describes.

Codes become words, and all that is not about one node becomes JSON in the root row's `model` cell.
`reading` is the inverse.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from frametree.frames.output import to_library
from frametree.nodes.branches import conditions
from frametree.nodes.digits import checksums, probes
from frametree.nodes.tree import OPERATORS, STOP_REASONS, Tree
from frametree.runtime.primitives import Array

_to_json = json.JSONEncoder(ensure_ascii=False).encode
# Levels recur from node to node. `typed` keeps 1, 1.0 and True apart.
_label_json = functools.lru_cache(4096, typed=True)(_to_json)
_FEW_LEVELS = 30


def write_tree(tree: Tree, library: str) -> Any:
    """The node table, in pandas, pyarrow or Polars."""
    model = tree.model
    summary = tree.target.summary
    feature_names = [feature.name for feature in model.features]
    saved = model.to_json() | {"nodes": len(tree), "checksums": checksums(tree)}
    operands = [operand and _operand_json(operand) for operand in tree.operand.tolist()]
    model_cells: list[str | None] = [None] * len(tree)
    model_cells[0] = _to_json(saved)
    is_root = tree.parent < 0
    columns: dict[str, Any] = {
        "node": np.arange(len(tree)),
        "parent": np.ma.array(tree.parent, mask=is_root),
        "depth": tree.depth,
        "is_leaf": tree.is_leaf,
        "condition": conditions(tree),
        "n": tree.n,
        "weight": tree.weight,
        "share": tree.share,
        "prediction": summary.prediction_column(tree.value),
        **summary.spread_columns(tree),
        "impurity": tree.impurity,
        "split_feature": _words_at(tree.split_feature, feature_names),
        "gain": tree.gain,
        "p_value": tree.p_value,
        "p_adjusted": tree.p_adjusted,
        "stop_reason": _words_at(tree.stop, STOP_REASONS),
        "feature": _words_at(tree.feature, feature_names),
        "operator": _words_at(tree.operator, OPERATORS),
        "threshold": tree.threshold,
        "operand": operands,
        "missing": np.ma.array(tree.missing, mask=is_root),
        "model": model_cells,
        "forced": tree.forced,
        "interaction": _words_at(tree.interaction, feature_names),
        "precision_check": probes(len(tree)),
    }
    if tree.reversed.any():
        columns["reversed"] = tree.reversed
    if not model.rows_count_alike:
        columns["effective_n"] = tree.effective
    for key, titles in summary.kind_columns.items():
        columns |= zip(titles, tree.kind_figures[key].T, strict=True)
    return to_library(columns, library)


def _operand_json(operand: Any) -> str:
    """The text of an exact cut, or a list of levels, as JSON."""
    if isinstance(operand, str) or len(operand) > _FEW_LEVELS:
        return _to_json(operand)
    return f"[{', '.join(map(_label_json, operand))}]"  # the encoder is slow to start


def _words_at(positions: Array, words: Sequence[str]) -> list[str | None]:
    """The word at each position, and None for `NONE`, which indexes the last entry."""
    return np.array([*words, None], object)[positions].tolist()
