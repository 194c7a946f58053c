"""What makes a table of nodes a tree."""

import numpy as np

from frametree.errors import TreeError
from frametree.frames.types import parse_exact
from frametree.nodes.tree import ABOVE, AT_MOST, IN, IS_MISSING, IS_PRESENT, NONE, NOT_IN, Tree
from frametree.runtime.primitives import Array


def require(holds: object, fault: str) -> None:
    if not holds:
        raise TreeError(
            f"The node table is not a whole tree: {fault}. Use prune or regrow to change a tree, "
            "and Parquet to save one."
        )


def _require_each(holds: Array, nodes: Array, fault: str) -> None:
    if not holds.all():
        require(False, fault.format(nodes[holds.argmin()]))


def check_shape(tree: Tree, marked_leaf: Array) -> None:
    """Nodes are numbered depth first, and each split has at least two branches."""
    nodes = np.arange(len(tree))
    below, parent = nodes[1:], tree.parent[1:]
    require(tree.parent[0] == NONE and tree.depth[0] == 0, "the root has a parent, making a cycle")
    _require_each((parent >= 0) & (parent < below), below, "node {} is in a cycle or has no parent")
    place = np.sort(tree.depth * len(tree) + nodes)
    last_above = place[np.searchsorted(place, (tree.depth[1:] - 1) * len(tree) + below) - 1]
    in_order = (last_above % len(tree) == parent) & (tree.depth[1:] == tree.depth[parent] + 1)
    _require_each(in_order, below, "the parent or depth of node {} is wrong")
    _require_each(tree.branches != 1, nodes, "node {} has a single branch")
    _require_each(tree.is_leaf == marked_leaf, nodes, "`is_leaf` of node {} is wrong")


def check_branches(tree: Tree) -> None:
    """The branches of a split test one column, and no value fits two of them."""
    children = tree.by_parent
    parents = tree.parent[children]
    eldest = children[tree.child_starts[parents]]
    operator, opening = tree.operator[children], tree.operator[eldest]
    is_eldest, binary = children == eldest, tree.branches[parents] == 2
    feature = tree.feature[children]
    one_column = (feature >= 0) & (feature == tree.feature[eldest])
    _require_each(one_column, parents, "the branches of node {} do not test one column")

    by_cut = np.array([f.split == "threshold" for f in tree.model.features], bool)[feature]
    cut, exact = tree.threshold[children], tree.operand[children]
    same_cut = (cut == tree.threshold[eldest]) | (np.isnan(cut) & exact.astype(bool))
    same_cut &= binary & by_cut
    same_cut[same_cut] = exact[same_cut] == tree.operand[eldest[same_cut]]
    fits = np.where(
        opening == AT_MOST,
        same_cut & (is_eldest | (operator == ABOVE)),
        np.where(
            opening == IS_PRESENT,
            binary & (is_eldest | (operator == IS_MISSING)),
            ~by_cut
            & (
                (operator == IN)
                | (operator == IS_MISSING)
                | (binary & ~is_eldest & (operator == NOT_IN))
            ),
        ),
    )
    missing = tree.missing[children]
    fits &= np.bincount(parents, missing, len(tree))[parents] <= 1
    fits &= (operator < IS_MISSING) | (missing == (operator == IS_MISSING))
    overlap = "the branches of node {} overlap, or leave a gap"
    _require_each(fits, parents, overlap)

    listed = operator == IN
    seen: dict[int, set[object]] = {}
    for parent, levels in zip(parents[listed].tolist(), exact[listed].tolist(), strict=True):
        taken = seen.setdefault(parent, set())
        if not (isinstance(levels, list) and levels and taken.isdisjoint(levels)):
            require(False, overlap.format(parent))
        taken.update(levels)
    used: dict[int, set[object]] = {}
    for position, taken in zip(tree.split_feature[list(seen)].tolist(), seen.values(), strict=True):
        used.setdefault(position, set()).update(taken)
    for position, taken in used.items():
        name, kind = tree.model.features[position].name, tree.model.features[position].type
        plain = kind.name in ("boolean", "integer") or kind.is_float
        if kind.name != "decimal" and any(isinstance(level, str) == plain for level in taken):
            require(False, f"a level of {name!r} is not of its column's type")
    for node in children[(operator == AT_MOST) & np.isnan(cut)].tolist():
        parse_exact(tree.model.features[tree.feature[node]].type, tree.operand[node])
    rest = children[operator == NOT_IN]
    _require_each(
        tree.operand[rest] == tree.operand[eldest[operator == NOT_IN]], tree.parent[rest], overlap
    )
