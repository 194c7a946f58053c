"""Which nodes of a large tree a view shows."""

import heapq
from dataclasses import dataclass, field

import numpy as np

from frametree.nodes.tree import NONE, Tree
from frametree.options import checked
from frametree.runtime.primitives import Array

DEFAULT_LEAVES = 12
_MOST_BRANCHES = 8


@dataclass
class Entry:
    """One thing on show: a node, or the smaller branches of a wide split, pooled.

    Attributes:
        parent: Position in the outline, as are `children`. An entry without children is an end.
        depth: Steps below the first entry.
        leaves: How many of the tree's leaves it stands for.
    """

    nodes: list[int]
    parent: int
    depth: int
    leaves: int
    children: list[int] = field(default_factory=list)

    @property
    def node(self) -> int:
        return self.nodes[0]

    @property
    def is_pooled(self) -> bool:
        return len(self.nodes) > 1

    @property
    def is_folded(self) -> bool:
        return not self.children and self.leaves > 1

    def rows(self, tree: Tree) -> int:
        return int(tree.n[self.nodes].sum())

    def share(self, tree: Tree, top: int = 0) -> float:
        """Its share of the weight at node `top`."""
        return float(tree.weight[self.nodes].sum() / (tree.weight[top] or 1))

    def average(self, tree: Tree, values: Array) -> Array:
        """A mean or rates, given for every node, over this entry's rows."""
        if not self.is_pooled or not tree.weight[self.nodes].any():  # refit can empty a node
            return np.asarray(values[self.node])
        return np.asarray(np.average(values[self.nodes], 0, tree.weight[self.nodes]))


def outline(tree: Tree, max_leaves: int | None, top: int = 0) -> list[Entry]:
    """The subtree under `top`, depth first, folded to at most `max_leaves` ends."""
    leaves = tree.subtree_sums(tree.is_leaf).tolist()
    max_leaves = checked("max_leaves", max_leaves)
    if max_leaves is None or leaves[top] <= max_leaves:
        inner = top + np.flatnonzero(~tree.is_leaf[top : tree.end[top]])
        opened = {node: [[child] for child in tree.children(node)] for node in inner.tolist()}
    else:
        opened = _open_best(tree, max_leaves, top)
    entries: list[Entry] = []
    waiting = [([top], NONE, 0)]
    while waiting:
        nodes, parent, depth = waiting.pop()
        if parent != NONE:
            entries[parent].children.append(len(entries))
        waiting += [(below, len(entries), depth + 1) for below in opened.get(nodes[0], [])[::-1]]
        entries.append(Entry(nodes, parent, depth, sum(leaves[node] for node in nodes)))
    return entries


def _open_best(tree: Tree, max_leaves: int, top: int) -> dict[int, list[list[int]]]:
    """The splits that lead to the largest fall in loss, each with its branches on show."""
    # A split is worth its own fall, or half of a child's worth: an XOR's first split has no fall.
    worth, parent = np.nan_to_num(tree.gain * tree.share).tolist(), tree.parent.tolist()
    for node in range(len(tree) - 1, 0, -1):
        worth[parent[node]] = max(worth[parent[node]], worth[node] / 2)
    opened: dict[int, list[list[int]]] = {}
    waiting, ends = [(0.0, top)], 1
    while waiting and ends < max_leaves:
        node = heapq.heappop(waiting)[1]
        children, pooled = tree.children(node), []
        room = max_leaves - ends + 1
        if len(children) > room:
            if room < 3 and node != top:
                continue
            if not tree.is_leaf[children].all():  # keep some room for the splits beneath
                room = min(room, max(_MOST_BRANCHES, max_leaves * 2 // 3))
            by_size = sorted(children, key=lambda child: -tree.weight[child])
            children, pooled = sorted(by_size[: room - 1]), [sorted(by_size[room - 1 :])]
        opened[node] = [[child] for child in children] + pooled
        ends += len(opened[node]) - 1
        for child in children:
            if not tree.is_leaf[child]:
                heapq.heappush(waiting, (-worth[child], child))
    return opened
