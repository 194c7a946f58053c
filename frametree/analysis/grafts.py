"""Put a tree beneath one more split, so that one pass tallies each branch's rows apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from frametree.nodes.branches import Branch
from frametree.nodes.tree import Tree
from frametree.runtime.stretches import offsets


def beneath(tree: Tree, branches: Sequence[Branch], sizes: Sequence[int]) -> Tree:
    """A new root with these branches, each leading to the tree's first nodes: all, or one.

    It routes rows. Its figures are mere copies.
    """
    copied = np.concatenate([[0], *map(np.arange, sizes)])
    tops = 1 + offsets(np.array(sizes))[:-1]
    features = (*tree.model.features, branches[0].feature)
    grafted = replace(tree.take(copied), model=replace(tree.model, features=features))
    grafted.parent[0], grafted.parent[1:] = -1, tree.parent[copied[1:]] + tops.repeat(sizes)
    grafted.parent[tops], grafted.feature[tops] = 0, len(features) - 1
    grafted.depth[1:] += 1
    for top, branch in zip(tops, branches, strict=True):
        grafted.operator[top], grafted.operand[top], grafted.missing[top] = branch[1:]
    return grafted
