"""Check what holds for every node table.

The checks come in three rounds: each node's figures alone, each node against its children, and
each node against the rows that reach it. A check is an array with a truth for each node.
"""

from typing import Any

import numpy as np

from frametree.analysis.scoring import score
from frametree.errors import TreeError
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.grow.balancing import balanced_roles
from frametree.grow.monotone_checks import broken_columns
from frametree.nodes.branches import conditions
from frametree.nodes.reading import read_tree
from frametree.nodes.tree import NONE, Tree
from frametree.runtime.primitives import Array
from frametree.targets.summary import is_close


def check_tree(tree: Any, data: Any = None) -> None:
    """Assert that a node table is a whole tree whose figures agree with each other.

    Branches do not overlap; children's `n`, `weight`, class rates and means add up to their
    parent's; `gain` is the fall in impurity; the predicted class is the most common; p-values lie
    between 0 and 1; just the leaves have a `stop_reason`; each `condition` says what its branch
    does.

    Args:
        tree: A node table.
        data: The rows that it was fitted on, in memory. Routing them must then give each node's
            `n`, `weight`, class rates or mean, and any quantiles.

    Raises:
        AssertionError: With the first invariant that fails, and the node.
    """
    try:
        fitted = read_tree(tree)
    except TreeError as error:
        raise AssertionError(str(error)) from None
    _check_figures(fitted)
    _check_sums(fitted)
    _expect(np.array([not broken_columns(fitted)]), "a `monotone` rule is broken")
    _check_conditions(fitted, Frame(tree))
    if data is not None:
        _check_rows(fitted, Frame(data))


def _expect(holds: Array, fault: str) -> None:
    """Raise the fault, at the first node where `holds` is false."""
    if not holds.all():
        raise AssertionError(f"At node {holds.argmin()}, {fault}.")


def _check_conditions(tree: Tree, table: Frame) -> None:
    in_node_order = table.series("node").arg_sort()
    written = table.series("condition").gather(in_node_order).to_list()
    _expect(np.array(written) == np.array(conditions(tree)), "`condition` is not its branch")


def _check_figures(tree: Tree) -> None:
    """Check each figure alone. Where one may be NaN, its test is negated so that NaN passes."""
    _expect((tree.n >= 0) & (tree.weight >= 0), "`n` or `weight` is negative")
    _expect(~(tree.impurity < 0), "`impurity` is negative")
    _expect((tree.stop != NONE) == tree.is_leaf, "`stop_reason` does not match `is_leaf`")
    for name in ("gain", "p_value", "p_adjusted"):
        _expect(np.isnan(getattr(tree, name)) | ~tree.is_leaf, f"a leaf has a `{name}`")
    for p in (tree.p_value, tree.p_adjusted):
        _expect(~((p < 0) | (p > 1)), "a p-value is not between 0 and 1")


def _target_scale(tree: Tree) -> Any:
    """Give a size for the target, against which a difference in a mean is judged."""
    return np.abs(tree.target.summary.means(tree)).max() + np.nan_to_num(tree.sd[0])


def _check_sums(tree: Tree) -> None:
    """Check that each split's children add up to it."""
    # After a refit, rows that fit no branch stay at their node, and only this bound holds there.
    stranded_rows = tree.left_at(tree.n)
    _expect(stranded_rows >= 0, "the children's `n` is more than their parent's")
    is_exempt = tree.is_leaf | (stranded_rows > 0) | (tree.n == 0)

    share = tree.share
    weights_add_up = is_close(tree.left_at(share), 0, share)
    _expect(is_exempt | weights_add_up, "the children's `weight` is off")
    for fault, holds in tree.target.summary.invariants(tree, ~is_exempt).items():
        _expect(holds, fault)
    for means in tree.target.summary.means(tree).T:
        means_add_up = is_close(tree.left_at(means * share), 0, share * _target_scale(tree))
        _expect(is_exempt | means_add_up, "the children do not average to their parent")


def _check_rows(tree: Tree, frame: Frame) -> None:
    """Route the rows, and check each node's figures against the rows that reach it."""
    rows = score(frame, tree, balanced_roles(Source(frame.data), tree, {}))
    row_weights = rows.weight

    def sum_by_node(values: Array) -> Array:
        sums = np.bincount(rows.nodes, values, len(tree))
        for node in range(len(tree) - 1, 0, -1):  # children come after their parents
            sums[tree.parent[node]] += sums[node]
        return sums

    _expect(sum_by_node(rows.n) == tree.n, "the rows that reach it do not number `n`")
    weights = sum_by_node(row_weights)
    _expect(is_close(weights, tree.weight, weights), "the rows that reach it do not weigh `weight`")
    outcomes = tree.target.summary.outcomes(rows)
    for outcome, means in zip(outcomes, tree.target.summary.means(tree).T, strict=True):
        totals = sum_by_node(outcome * row_weights)
        agree = is_close(totals, means * weights, weights * _target_scale(tree))
        _expect(agree | (weights == 0), "the rows that reach it have another mean or class rate")
    for fault, holds in tree.target.summary.row_invariants(tree, rows).items():
        _expect(holds, fault)
