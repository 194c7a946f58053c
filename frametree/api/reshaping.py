"""Cut a tree back, give it new figures, or grow part of it again."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

from frametree.analysis.scoring import errors_by_node, sum_scored
from frametree.api.signatures import Lazy, Table, spelt_out
from frametree.frames.frame import library_of
from frametree.frames.sources import Source
from frametree.grow import prune as pruning
from frametree.grow.balancing import balanced_options, balanced_roles
from frametree.grow.monotone_checks import without_broken_rules, without_clashes
from frametree.grow.recount import recount
from frametree.grow.regrow import regrown
from frametree.nodes.reading import read_tree, read_tree_and_source, read_tree_for
from frametree.nodes.routing import check_readable
from frametree.nodes.tree import Tree
from frametree.nodes.writing import write_tree
from frametree.options import Amounts, Keywords, checked, checked_leaves
from frametree.runtime.primitives import Array
from frametree.targets.figures import Scored


def prune(
    tree: Table | Lazy,
    *,
    max_p: float | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    cp: float | None = None,
    nodes: int | Iterable[int] | None = None,
    holdout: Any = None,
) -> Table:
    """Return a smaller tree, with its nodes numbered afresh. Arguments apply in the order below.

    If the result would break a `monotone` rule, more splits go until it does not.

    Args:
        tree: A node table.
        nodes: Make these nodes leaves.
        max_depth: Remove everything deeper.
        max_p: From the bottom up, remove splits whose p-value is larger: the corrected one, where
            there is one. A forced split stays.
        cp: Cost-complexity, as in rpart: keep the smallest subtree that minimises
            loss + cp x the root's loss x leaves.
        holdout: Rows that the tree was not fitted on. From the bottom up, remove splits that do
            not lower their error, as `cross_validate` measures it.
        max_leaves: Keep the subtree of least loss with at most so many leaves.
    """
    max_leaves = checked_leaves(max_leaves)
    limits = _checked_limits(max_p=max_p, max_depth=max_depth, max_leaves=max_leaves)
    if cp is not None:
        cp = checked("cp", cp, like="min_improvement")
    pruned = read_tree(tree)
    if nodes is not None:
        pruned = _by_hand(pruned, nodes)
    if max_depth is not None:
        pruned = pruning.by_depth(pruned, max_depth)
    if max_p is not None:
        pruned = pruning.by_significance(pruned, max_p)
    if cp is not None:
        pruned = pruning.by_complexity(pruned, cp)
    if holdout is not None:
        pruned = _by_holdout(pruned, Source.of(holdout))
    if max_leaves is not None:
        pruned = pruning.by_leaves(pruned, int(max_leaves))
    pruned = pruning.with_options(pruned, **limits)
    return write_tree(without_clashes(pruned), library_of(tree))


@spelt_out()
def refit(data: Table | Lazy, tree: Any, **amounts: Unpack[Amounts]) -> Table:
    """Keep a tree's branches, and take its counts, estimates and p-values from other rows.

    On rows that did not choose the splits, rates, intervals and plain p-values are honest, so
    `p_adjusted` becomes null wherever the rows differ. A node that no row reaches has `n` = 0 and
    predicts as its parent does. A class that is new to the tree is added after the others.
    A split whose branches now differ the other way is marked `reversed`, and its p-value is 1.
    If these rows break a `monotone` rule, a warning says so, and the tree no longer records it.

    Args:
        data: A frame or a lazy source, with the target and the columns that the tree uses.
        tree: A node table.
        **amounts: `weights` or `counts`, to name another column than the tree's own, or None.

    Returns:
        A node table with the same node numbers.
    """
    fitted, source = read_tree_and_source(data, tree)
    roles = balanced_roles(source, fitted, amounts, units=True)
    counted = recount(source, fitted, roles, fitted.target.regressors, compare=True)
    return write_tree(without_broken_rules(counted), library_of(data))


@spelt_out()
def regrow(
    data: Table | Lazy,
    tree: Any,
    *,
    node: int = 0,
    feature: Any = None,
    at: Any = None,
    **options: Unpack[Keywords],
) -> Table:
    """Replace what lies beneath a node: force its split if you wish, and grow on from there.

    A forced split is marked `forced`, and pruning by `max_p` keeps it. The other branches of the
    tree stay as they are. Every node's figures come from `data`.

    Args:
        data: The rows that the tree was fitted on. It may be a lazy source.
        tree: A node table.
        node: Any node, a leaf too.
        feature: The column that must split it. Default: the best.
        at: Where: a cut, for `feature <= at`; or a level or list of levels, to split from the
            rest. Missing values take the better side. Default: the column's best split.
        **options: Options of `fit_tree` to use instead of the tree's own. `max_depth` and
            `max_leaves` count over the whole tree, but never stop the forced split.

    Returns:
        A node table, numbered afresh.
    """
    fitted = read_tree_for(data, tree)
    source = Source.of(data)
    check_readable(source, fitted)
    changes = {**options, "balance": balanced_options(source, fitted, options).balance}
    whole = regrown(source, fitted, fitted.find(node), feature, at, changes)
    return write_tree(whole, library_of(data))


def _checked_limits(**limits: Any) -> dict[str, Any]:
    """The limits that were given, each checked as the option of its name is.

    Only a fit can choose a size, so "auto" is checked as `max_depth` is, which refuses it.
    """
    return {
        name: checked(name, value, like="max_depth" if value == "auto" else name)
        for name, value in limits.items()
        if value is not None
    }


def _by_hand(tree: Tree, nodes: Any) -> Tree:
    """The tree with one node, or each of a collection of them, made a leaf."""
    if hasattr(nodes, "to_pylist"):  # the items of a pyarrow array are not integers
        nodes = nodes.to_pylist()
    if not isinstance(nodes, Iterable):
        nodes = [nodes]
    is_chosen = np.zeros(len(tree), bool)
    is_chosen[[tree.find(node) for node in nodes]] = True
    return tree.collapse(is_chosen, "pruned by hand")


def _by_holdout(tree: Tree, source: Source) -> Tree:
    """The tree without the splits that do not lower its error on these rows."""

    def weighted_errors(rows: Scored) -> list[Array]:
        return [rows.weight * tree.target.measures.errors(tree, rows)]

    def tally(rows: Scored) -> Array:
        return errors_by_node(tree, rows, weighted_errors)[:, 0]

    as_leaf, stopped = sum_scored(source, tree, balanced_roles(source, tree, {}), tally)
    return pruning.by_error(tree, as_leaf, stopped)
