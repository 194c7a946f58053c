"""Put a tree beneath one more split, so that one pass tallies each branch's rows apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from frametree.nodes.branches import Branch
from frametree.nodes.model import Model
from frametree.nodes.tree import NONE, Tree
from frametree.runtime.stretches import offsets


def blank_root(model: Model) -> Tree:
    """A tree of one leaf with no figures, for `recount` to fill in or for branches to copy."""
    unknown = ("value", "sd", "impurity", "gain", "p_value", "p_adjusted", "threshold")
    return Tree(
        model,
        **{name: np.full(1, np.nan) for name in unknown},
        **{name: np.full(1, NONE) for name in ("parent", "stop", "interaction", "feature")},
        **{name: np.ones(1, np.int64) for name in ("n", "weight", "effective")},
        rates=np.zeros((1, len(model.target.classes))),
        kind_figures={},
        depth=np.zeros(1, np.int64),
        forced=np.zeros(1, bool),
        operator=np.full(1, NONE),
        operand=np.empty(1, object),
        missing=np.zeros(1, bool),
    )


def beneath(tree: Tree, branches: Sequence[Branch], sizes: Sequence[int]) -> Tree:
    """A tree with a new root, each of whose branches leads to a copy of `tree`.

    The result is for routing rows. Its figures are only copies, and mean nothing.

    Args:
        branches: Those of the new root, all on one feature.
        sizes: How many nodes each branch copies: all of the tree's, or 1 for just its root.
    """
    originals = np.concatenate([[0], *map(np.arange, sizes)])  # the node that each new one copies
    copy_roots = 1 + offsets(np.array(sizes))[:-1]
    features = (*tree.model.features, branches[0].feature)
    grafted = replace(tree.take(originals), model=replace(tree.model, features=features))

    grafted.parent[0] = NONE
    grafted.parent[1:] = tree.parent[originals[1:]] + copy_roots.repeat(sizes)
    grafted.depth[1:] += 1
    for node, branch in zip(copy_roots, branches, strict=True):
        grafted.parent[node] = 0
        grafted.feature[node] = len(features) - 1
        grafted.operator[node] = branch.operator
        is_float = isinstance(branch.operand, float)
        grafted.threshold[node] = branch.operand if is_float else np.nan
        grafted.operand[node] = None if is_float else branch.operand
        grafted.missing[node] = branch.missing
    return grafted
