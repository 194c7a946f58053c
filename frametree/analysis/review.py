"""The passes over rows that a report needs. findings.py draws conclusions from them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from frametree.analysis.compare import side_by_side
from frametree.analysis.folds import Fold
from frametree.analysis.gains import gains_table
from frametree.analysis.scoring import score, sum_scored, tally, tally_of_fold
from frametree.analysis.tables import Columns
from frametree.frames.sources import Source
from frametree.grow.balancing import balanced_roles
from frametree.grow.recount import recount
from frametree.nodes.tree import Tree
from frametree.prepare.roles import Roles
from frametree.runtime.primitives import Array
from frametree.targets.figures import Scored, Tally
from frametree.targets.seen import Range

CONFIDENCE = 0.95
_QUARTERS = np.array([0.25, 0.5, 0.75])
_FEWEST_FOR_QUARTILES = 5  # rows
_LONG_TAIL = 1.0  # the skewness from which a median is given beside a mean


class Performance(NamedTuple):
    """A tree's measures on some rows, and those of the same tree with no splits.

    Attributes:
        folds: How many trees they are averaged over, if they are cross-validated; else 0.
    """

    measures: dict[str, float]
    unsplit: dict[str, float]
    folds: int = 0


class Review:
    """A tree, the `rows` that check it and, if they are at hand, those that it was `fitted_on`.

    The first pass over the rows, which makes `tally`, warns of them. Every later pass is silent.
    """

    def __init__(self, tree: Tree, rows: Source, fitted_on: Source | None = None) -> None:
        # Splits are judged against the figures on show, whatever an earlier refit made of them.
        self.tree = replace(tree, reversed=np.zeros(len(tree), bool))
        self.roles = balanced_roles(rows, tree, {}, units=True)
        self.tally = tally(rows, tree, self.roles)
        self.rows = rows.silenced()
        self.fitted_on = None if fitted_on is None else fitted_on.silenced()
        self._are_the_same_rows = fitted_on is rows

    @cached_property
    def is_checked(self) -> bool:
        """Whether the rows are other than the tree's own."""
        if self.fitted_on is not None:
            return not self._are_the_same_rows
        return not self.tree.has_figures_of(self.refitted)

    @cached_property
    def refitted(self) -> Tree:
        """The tree with the figures of these rows."""
        if self._are_the_same_rows:
            return self.tree
        regressors = self.tree.target.regressors
        return recount(self.rows, self.tree, self.roles, regressors, compare=True).beside(self.tree)

    @cached_property
    def split_p_values(self) -> Array:
        """The test, on these rows, of whether each split's branches differ in either direction."""
        if not self.refitted.reversed.any():  # only then has a comparison set some to 1
            return self.refitted.p_value
        return recount(self.rows, self.tree, self.roles, self.tree.target.regressors).p_value

    def segments(self, positive: object = None) -> Columns:
        """The table of `compare`, for the rate of any class."""
        trees = self.tree.reporting_on(positive), self._with_variances.reporting_on(positive)
        return side_by_side(*trees, CONFIDENCE)

    @cached_property
    def _with_variances(self) -> Tree:
        """`refitted`, with the spread of each segment's rows about the segment's own value."""
        if self.tree.target.summary.keeps_variances:
            return self.refitted
        options = replace(self.roles.options, leaves="constant")
        return recount(self.rows, self.tree, replace(self.roles, options=options), ())

    def gains(self, positive: object = None) -> Columns:
        return gains_table(self.tree.reporting_on(positive), self.tally)

    @cached_property
    def performance(self) -> Performance:
        return _performance(self.rows, self.tree, self.roles, self.tally)

    @cached_property
    def training_measures(self) -> dict[str, float]:
        """Empty if the tree's own rows are not at hand."""
        if not self.is_checked:
            return self.performance.measures
        if self.fitted_on is None:
            return {}
        roles = balanced_roles(self.fitted_on, self.tree, {})
        return self.tree.target.measures.overall(self.tree, tally(self.fitted_on, self.tree, roles))

    @cached_property
    def limits(self) -> Range:
        """The range in which the figure of any group of these rows must lie."""
        of_rows = self._summed(lambda rows: Range.of(rows.y.astype(float)), Range.merged)
        return self.tree.target.wording.limits(of_rows)

    def quartiles(self) -> tuple[Array, Array] | None:
        """Those of all the rows, and those of the rows that end at each node: (nodes, 3).

        A node with very few rows has NaN. The answer is None unless the rows are in memory, and
        their target is averaged and has a long tail.
        """
        if self.rows.kind != "memory" or not self.tree.target.wording.has_median:
            return None
        rows = score(self.rows.empty, self.tree, self.roles)
        if abs(_skewness(rows.y, rows.weight)) <= _LONG_TAIL:
            return None
        by_value = np.argsort(rows.y)
        by_node = by_value[np.argsort(rows.nodes[by_value], kind="stable")]
        nodes, starts = np.unique(rows.nodes[by_node], return_index=True)
        at_nodes = np.full((len(self.tree), len(_QUARTERS)), np.nan)
        for node, members in zip(nodes, np.split(by_node, starts[1:]), strict=True):
            if rows.n[members].sum() >= _FEWEST_FOR_QUARTILES:
                at_nodes[node] = _quartiles(rows.y[members], rows.weight[members])
        return _quartiles(rows.y[by_value], rows.weight[by_value]), at_nodes

    # Functions that are summed go to Spark's executors, so they must not hold `self`.

    def residuals(self, edges: Array) -> Array:
        """The share of rows whose target less its prediction is in each bin. The outer are open."""
        tree = self.tree

        def count(rows: Scored) -> Array:
            bins = np.searchsorted(edges[1:-1], _residuals(tree, rows))
            return np.bincount(bins, rows.weight, len(edges) - 1)

        weights: Array = self._summed(count)
        return weights / weights.sum()

    def root_mean_square_residual(self) -> float:
        tree = self.tree
        squares = self._summed(lambda rows: rows.weight @ _residuals(tree, rows) ** 2)
        return float(np.sqrt(squares / self.tally.weight.sum()))

    def confusion(self) -> Array:
        """The weight of each class (down) that is predicted as each (across). New ones are last."""
        tree = self.tree
        size = len(tree.target.classes) + 1

        def count(rows: Scored) -> Array:
            cells = rows.y * size + tree.value[rows.nodes]
            return np.bincount(cells, rows.weight, size * size).reshape(size, size)

        weights: Array = self._summed(count)
        return weights

    def _summed(self, amounts: Callable[[Scored], Any], merge: Any = np.add) -> Any:
        return sum_scored(self.rows, self.tree, self.roles, amounts, merge)


def cross_validated(folds: Iterable[Fold]) -> Performance:
    """Each fold's measures on its held-out rows, averaged by their weight. Totals are added."""
    performances = []
    weights = []
    forms: dict[str, str] = {}
    for tree, _, held_out, _ in folds:
        rows = held_out.silenced()
        roles = balanced_roles(rows, tree, {})
        sums = tally_of_fold(rows, tree, roles)
        performance = _performance(rows, tree, roles, sums)
        gauges = tree.target.wording.gauges(performance.measures)
        forms |= {gauge.key: gauge.form for gauge in gauges}
        performances.append(performance)
        weights.append(sums.weight.sum())

    def pooled(key: str, of_folds: list[dict[str, float]]) -> float:
        values = np.array([measures.get(key, np.nan) for measures in of_folds])
        is_known = ~np.isnan(values)
        if forms.get(key) == "total" or not is_known.any():
            return float(values.sum())
        shares = np.array(weights)[is_known] / np.array(weights)[is_known].sum()
        if forms.get(key) == "error":  # the folds are taken to be independent
            return float(np.linalg.norm(shares * values[is_known]))
        return float(np.average(values[is_known], weights=shares))

    keys = performances[0].measures
    return Performance(
        measures={key: pooled(key, [each.measures for each in performances]) for key in keys},
        unsplit={key: pooled(key, [each.unsplit for each in performances]) for key in keys},
        folds=len(performances),
    )


def _performance(rows: Source, tree: Tree, roles: Roles, sums: Tally) -> Performance:
    measures = tree.target.measures.overall(tree, sums)
    if len(tree) == 1:
        return Performance(measures, measures)
    root = tree.collapse(tree.depth == 0, "max_depth")
    unsplit = root.target.measures.overall(root, tally_of_fold(rows, root, roles))
    return Performance(measures, unsplit)


def _residuals(tree: Tree, rows: Scored) -> Array:
    residuals: Array = rows.y - tree.target.summary.predict(tree, rows.nodes, rows.x)
    return residuals


def _skewness(values: Array, weight: Array) -> float:
    """The third standardised moment; 0 for a constant."""
    centred = values - np.average(values, weights=weight)
    sd = np.sqrt(np.average(centred**2, weights=weight))
    return float(np.average((centred / sd) ** 3, weights=weight)) if sd > 0 else 0.0


def _quartiles(rising: Array, weight: Array) -> Array:
    """The values that a quarter, a half and three quarters of the weight reach.

    Where the share falls exactly between two values it is their mean, as for the usual median.
    """
    reached = weight.cumsum() / weight.sum()
    below = np.searchsorted(reached, _QUARTERS - 1e-12)
    above = np.searchsorted(reached, _QUARTERS + 1e-12)
    quartiles: Array = (rising[below] + rising[above]) / 2
    return quartiles
