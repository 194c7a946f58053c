"""The effective sample sizes and plain p-values of a finished tree, where its rows repeat units.

Every node is tallied by unit. A node's size is divided by the design effect of its mean, and each
split is tested on sizes that are divided by the design effect of that split. With both `groups` and
`time`, whichever leaves less evidence counts. `design_effects` explains the estimators.
"""

from dataclasses import fields, replace

import numpy as np

from frametree.engines.rows import Rows, UnitTally
from frametree.grow.design_effects import DesignEffects
from frametree.grow.grown import Grown
from frametree.nodes.tree import NONE, Tree
from frametree.prepare.units import unit_feature
from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures
from frametree.targets.target import Target

_INTERVAL_QUANTILE = 0.975  # of a two-sided 95% interval
_CONSTANT_IMPURITY = 1e-12  # of the parent's: any less is rounding


def with_units_counted(tree: Tree, rows: Rows, grown: Grown) -> Tree:
    """The tree with its figures by units. It was assembled from `grown`, and may be pruned."""
    if not tree.model.has_units:
        return tree
    tallies = rows.tally_units(grown.numbers[tree.origin], grown.centres[tree.origin])
    effective, p_value = count_units(tree.target, tree, tallies, splits_of_units(tree))
    model = replace(tree.model, unit_count=unit_count(tallies))
    return replace(tree, model=model, effective=effective, p_value=p_value)


def unit_count(tallies: list[UnitTally]) -> int | None:
    """How many units `groups` names in the first node, or None if there is only `time`."""
    return None if tallies[0].in_time else int(np.count_nonzero(tallies[0].node == 0))


def splits_of_units(tree: Tree) -> Array:
    """Which nodes split the units by name. Such a split is about those units, so its rows count."""
    return (tree.split_feature == unit_feature(tree.model)) & ~tree.is_leaf


def count_units(
    target: Target, nodes: Figures, tallies: list[UnitTally], names_units: Array
) -> tuple[Array, Array]:
    """Each node's effective sample size, and its split's plain p-value. Both have shape (nodes,).

    `tallies` are of these nodes, and `names_units` is what `splits_of_units` gives.
    """
    is_split_off = _is_a_second_branch(nodes.parent)
    sizes = []
    p_values = []
    for tally in tallies:
        with_splits = tally.with_branches(nodes.parent, is_split_off[:, None])
        design = DesignEffects(target.scores, with_splits)
        sizes.append(_effective_sizes(nodes, design, has_named_units=bool(names_units.any())))
        p_values.append(_p_values_by_units(target, nodes, design, is_split_off, names_units))
    return np.min(sizes, axis=0), np.max(p_values, axis=0)


def _effective_sizes(nodes: Figures, design: DesignEffects, has_named_units: bool) -> Array:
    """Each node's size over the design effect of its mean, and lower still if it has few units."""
    parent_impurity = nodes.impurity[nodes.parent.clip(0)]  # the root stands for its own parent
    is_constant = nodes.impurity <= _CONSTANT_IMPURITY * parent_impurity
    units = np.bincount(design.units.node)
    size = _size_for_intervals(design.independent_size / design.of_means(is_constant), units)
    if has_named_units:  # a unit that a branch names is not a sample of one
        size = np.where(units == 1, design.independent_size, size)
    return np.minimum(size, design.independent_size)


def _size_for_intervals(size: Array, units: Array) -> Array:
    """The size for which the usual 95% interval is as wide as a t interval on the units' means.

    The usual interval for a size m reaches t(m - 1) x sd / sqrt(m - 1) either side, where sd is not
    corrected for the mean. With few units that is too narrow in two ways. The mean takes up one
    unit's share of the spread, so m - 1 should be size x (units - 1) / units. And the quantile
    should be t(units - 1), which is matched by shrinking m - 1 by the squared ratio of the two.
    This rule is the project's own, and takes the units to be of about one size.
    """
    from scipy import special

    dof = size * (units - 1) / units
    t_by_units = special.stdtrit(np.maximum(units - 1, 1), _INTERVAL_QUANTILE)
    t_by_size = special.stdtrit(np.maximum(dof, 1), _INTERVAL_QUANTILE)
    matching_size: Array = 1 + dof * np.minimum(t_by_size / t_by_units, 1) ** 2
    return matching_size


def _p_values_by_units(
    target: Target, nodes: Figures, design: DesignEffects, is_split_off: Array, names_units: Array
) -> Array:
    """Each split's lesser p-value of the two tests by units, and no less than that by rows."""
    from scipy import special

    squared_weight_off = nodes.over_children(np.where(is_split_off, design.squared_weight, 0.0)[1:])
    effect = design.of_splits(squared_weight_off[:, None])[:, 0]
    effect[names_units] = 1
    by_rows = _plain_p_values(target, nodes, design.independent_size, np.ones(len(nodes)))
    by_design_effect = _plain_p_values(target, nodes, design.independent_size, effect)

    dof = target.summary.free_outcomes(nodes)
    between_units = special.chdtrc(dof, design.between_units()[:, 0])
    p_values: Array = np.maximum(np.minimum(by_design_effect, between_units), by_rows)
    return p_values


def _is_a_second_branch(parent: Array) -> Array:
    """Whether each node is the second, fourth, ... child of its parent."""
    by_parent = parent.argsort(kind="stable")
    sorted_parents = parent[by_parent]
    first_sibling = sorted_parents.searchsorted(sorted_parents)
    branch = np.empty_like(by_parent)
    branch[by_parent] = np.arange(len(parent)) - first_sibling
    is_second: Array = branch % 2 == 1
    return is_second


def _plain_p_values(target: Target, nodes: Figures, size: Array, split_effect: Array) -> Array:
    """The plain test of each split, with the sizes of its node and branches over its design effect.

    The target tests a whole tree at once, with one size for each node. But an inner node needs two:
    one in its own split's test, and one as a branch in its parent's. So the tree that is tested is
    a flat one: a stand-in root, under it a copy of each split's node, and under those the branches.
    """
    splits = np.flatnonzero(~nodes.is_leaf)
    branches = np.arange(1, len(nodes))
    split_of_branch = nodes.parent[branches]
    copied_from = np.r_[0, splits, branches]
    tested_in = np.r_[0, splits, split_of_branch]

    names = [field.name for field in fields(Figures) if field.name != "kind_figures"]
    flat = Figures(
        **{name: getattr(nodes, name)[copied_from] for name in names},
        kind_figures={name: values[copied_from] for name, values in nodes.kind_figures.items()},
    )
    flat.parent = np.r_[NONE, np.zeros_like(splits), 1 + splits.searchsorted(split_of_branch)]
    flat.effective = size[copied_from] / split_effect[tested_in]
    p_values = np.full(len(nodes), np.nan)
    p_values[splits] = target.summary.retest(flat)[1 : 1 + len(splits)]
    return p_values
