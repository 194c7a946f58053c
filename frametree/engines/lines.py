"""Add up the `Lines` of a summary's own group-by: within a shard, and across shards."""

import numpy as np

from frametree.engines.sums import sum_by
from frametree.frames.keys import float_keys, key_floats
from frametree.targets.group_by import Lines


def summed(lines: Lines) -> Lines:
    """One line for each node and value, sorted by both."""
    if _are_summed(lines):
        return lines._replace(amounts={k: np.asarray(v, float) for k, v in lines.amounts.items()})
    is_float = lines.value.dtype.kind == "f"
    keys = float_keys(lines.value) if is_float else lines.value
    (node, keys), totals = sum_by([lines.node, keys], lines.amounts)
    amounts = dict(zip(lines.amounts, totals, strict=True))
    return Lines(node, key_floats(keys) if is_float else keys, amounts)


def _are_summed(lines: Lines) -> bool:
    is_later_node = lines.node[1:] > lines.node[:-1]
    is_later_value = (lines.node[1:] == lines.node[:-1]) & (lines.value[1:] > lines.value[:-1])
    return bool((is_later_node | is_later_value).all())


def merge_lines(*parts: Lines) -> Lines:
    """The lines of the rows of all the parts."""
    node = np.concatenate([part.node for part in parts])
    value = np.concatenate([part.value for part in parts])
    amounts = {
        name: np.concatenate([part.amounts[name] for part in parts]) for name in parts[0].amounts
    }
    return summed(Lines(node, value, amounts))
