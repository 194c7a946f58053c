"""Which nodes of a large tree a view shows."""

import heapq
from typing import NamedTuple

import numpy as np

from frametree.nodes.tree import Tree
from frametree.options import checked
from frametree.runtime.primitives import Array

DEFAULT_LEAVES = 12
_MOST_BRANCHES = 8


class Folded(NamedTuple):
    """A tree, folded.

    Attributes:
        shown: For each open split, the children on show. A shown inner node that is not a key
            here is folded shut.
        omitted: For an open split with too many branches, the children left out.
        leaves: How many leaves lie beneath each node.
    """

    shown: dict[int, list[int]]
    omitted: dict[int, list[int]]
    leaves: Array


def fold(tree: Tree, max_leaves: int | None, top: int = 0) -> Folded:
    """Open the splits under `top` that lead to the largest fall in loss, up to `max_leaves` ends."""
    leaves = tree.subtree_sums(tree.is_leaf)
    max_leaves = checked("max_leaves", max_leaves)
    if max_leaves is None or leaves[top] <= max_leaves:
        inner = top + np.flatnonzero(~tree.is_leaf[top : tree.end[top]])
        return Folded({node: tree.children(node) for node in inner.tolist()}, {}, leaves)
    # A split is worth its own fall, or half of a child's worth: an XOR's first split has no fall.
    worth, parent = np.nan_to_num(tree.gain * tree.share).tolist(), tree.parent.tolist()
    for node in range(len(tree) - 1, 0, -1):
        worth[parent[node]] = max(worth[parent[node]], worth[node] / 2)
    folded, waiting, ends = Folded({}, {}, leaves), [(0.0, top)], 1
    while waiting and ends < max_leaves:
        node = heapq.heappop(waiting)[1]
        children = tree.children(node)
        room = min(max_leaves - ends + 1, max(_MOST_BRANCHES, max_leaves * 2 // 3))
        if len(children) > room:
            if room < 3 and node != top:
                continue
            by_size = sorted(children, key=lambda child: -tree.weight[child])
            children, folded.omitted[node] = (
                sorted(by_size[: room - 1]),
                sorted(by_size[room - 1 :]),
            )
        folded.shown[node] = children
        ends += len(children) + (node in folded.omitted) - 1
        for child in children:
            if not tree.is_leaf[child]:
                heapq.heappush(waiting, (-worth[child], child))
    return folded
