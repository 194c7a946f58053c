"""Design effects: how many of a node's rows are worth one independent row.

A design effect is the variance of an estimate over what it would be with independent rows. Here it
is Moulton's factor (Moulton, 1986, "Random group effects and the precision of regression
estimates"). Take a sum that gives each row a coefficient a. If two rows of one unit correlate by r,
and rows of different units do not, then its variance is multiplied by

    1 + r x (the sum over units of (the unit's sum of a)^2 / the sum over rows of a^2 - 1).

For a mean, a is the row's weight; with equal weights and units of m rows, the factor is the
familiar 1 + r (m - 1). For a split, a is the weight times (x - the mean of x), where x is 1 in the
rows that are split off and 0 in the others.

Time is a *ladder* of nested units, from instants up to long periods. Each *rung* has an r of its
own, and adds its own term to the factor. The ladder, and the estimator of r, are this project's
own. docs/units.md gives a worked example.

A *line* is one unit's rows within one node. Lines are in order of node, and along the last axis.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from frametree.engines.rows import UnitTally
from frametree.prepare.units import FEWEST_PERIODS, INSTANTS, PERIODS_JOINED, UNNAMED
from frametree.runtime.primitives import Array
from frametree.targets.cells import TINY, W
from frametree.targets.scores import Scores
from frametree.targets.small_samples import MOST_EXPLAINED

_ROUNDING = 1e-9  # a relative difference that is taken to be 0
# A slope and a mean leave units - 2 degrees of freedom, and Bartlett's correction takes a half.
_UNITS_SPENT = 2.5


class _Rung(NamedTuple):
    """The sums of each line, for units of one size. All but `scores` have shape (lines,).

    A row's *score* is its weight times its residual about the node's mean. A unit's *parts* are its
    rows or, higher up a ladder, the periods of the rung below.

    Attributes:
        node: The node's position in the tally.
        unit: The unit's key.
        scores: Shape (outcomes, lines). The sum of the rows' scores.
        weight: The sum of the rows' weights.
        row_score_squares, row_weight_squares: The sums of the squares of the rows' scores, over all
            outcomes, and of their weights.
        part_score_squares, part_weight_squares: The same for the parts' scores and weights.
        line_of_part: For each line of the rung below, if there is one, its line on this rung.
    """

    node: Array
    unit: Array
    scores: Array
    weight: Array
    row_score_squares: Array
    row_weight_squares: Array
    part_score_squares: Array
    part_weight_squares: Array
    line_of_part: Array | None = None


class DesignEffects:
    """The design effects of the means and splits of each node in a tally by unit.

    Attributes:
        units: The lowest rung, which for `groups` is the only one.
        split_off: Shape (splits, lines). The weight of the line's rows that each split splits off.
        starts: For each rung, the first line of each node.
        correlations: For each rung, each node's r of two rows that first share a unit on that rung.
        weight, squared_weight: Shape (nodes,). The sums of the rows' weights and of their squares.
        independent_size: Shape (nodes,). Kish's (1965) effective sample size, which allows for
            unequal weights but takes the rows to be independent.
    """

    def __init__(self, scores: Scores, tally: UnitTally) -> None:
        if tally.in_time:  # periods are made of neighbouring lines
            tally = _in_order_of_time(tally)
        self.in_time = tally.in_time
        self.split_off = np.ascontiguousarray(tally.split_off.T)
        self.rungs = _rungs(scores, tally)
        self.units = self.rungs[0]
        self.starts = [_first_lines(rung.node) for rung in self.rungs]
        self.correlations = list(map(_intraclass_correlation, self.rungs, self.starts))
        for contrast in scores.contrasts:  # the greatest correlation counts
            in_contrast = map(_intraclass_correlation, _rungs(contrast, tally), self.starts)
            self.correlations = list(map(np.maximum, self.correlations, in_contrast))
        self.weight = self._sum_by_node(self.units.weight)
        self.squared_weight = self._sum_by_node(self.units.row_weight_squares)
        self.independent_size = self.weight * (self.weight / self.squared_weight)

    def of_means(self, is_constant: Array) -> Array:
        """The design effect of each node's mean, of shape (nodes,).

        Where the target `is_constant`, r cannot be measured. It is then taken to be 1 within a
        unit, and 0 within longer periods.
        """
        if_wholly_alike = self._sum_by_node(self.units.weight**2) / self.squared_weight
        measured = self._moulton_factor(self.units.weight, self.squared_weight)
        return np.where(is_constant, if_wholly_alike, measured)

    def of_splits(self, squared_weight_off: Array) -> Array:
        """The design effect of each split of each node, of shape (nodes, splits).

        `squared_weight_off`, of that shape too, sums the squared weights of the rows split off.
        """
        # With s for the share that is split off, a row's coefficient is a = weight x (x - s).
        share = self._sum_by_node(self.split_off) / self.weight  # (splits, nodes)
        line_sums = self.split_off - self._for_each_line(share) * self.units.weight
        # As x is 0 or 1, (x - s)^2 = s^2 + (1 - 2 s) x.
        row_squares = share**2 * self.squared_weight + (1 - 2 * share) * squared_weight_off.T
        return self._moulton_factor(line_sums, row_squares).T

    def between_units(self) -> Array:
        """A chi-square for each split from the units' means alone, of shape (nodes, splits).

        A few large units can give a split a large design effect, though many small ones agree on
        it. So this second test regresses the units' means on the share of each unit that is split
        off, weighting each by its precision under r. The slope gets a score test with White's
        (1980) robust variance, summed over the outcomes.

        That statistic over the number of units is an R squared, which is turned into a likelihood
        ratio. For units of one size that a split moves whole, it comes to a t test of their means.
        """
        if self.in_time:  # periods are not independent, so they get no such test
            return np.zeros((len(self.weight), len(self.split_off)))
        units = self.units
        r = self._for_each_line(self.correlations[0])
        # A unit's mean varies as r + (1 - r) / its effective size, in units of one row's variance.
        precision = 1 / (r + (1 - r) * units.row_weight_squares / units.weight**2)

        def centred(values: Array) -> Array:
            means = self._sum_by_node(values * precision) / self._sum_by_node(precision)
            return values - self._for_each_line(means)

        shares = centred(self.split_off / units.weight)  # (splits, lines)
        shares[np.abs(shares) < _ROUNDING] = 0  # as where every unit is split alike
        residuals = centred(units.scores / units.weight) * precision  # (outcomes, lines)
        squared_score = sum(self._sum_by_node(shares * outcome) ** 2 for outcome in residuals)
        robust_variance = self._sum_by_node(shares**2 * (residuals**2).sum(axis=0))
        score_statistic = squared_score / np.maximum(robust_variance, TINY)  # (splits, nodes)

        # The rates of the classes that a node has add up to 1, and so lose a degree of freedom.
        outcomes_present = (self._sum_by_node(residuals**2) > 0).sum(axis=0)
        dof = np.maximum(outcomes_present - 1, 1)
        unit_count = np.bincount(units.node)
        r_squared = np.minimum(score_statistic / unit_count, MOST_EXPLAINED)
        statistics: Array = -dof * np.maximum(unit_count - _UNITS_SPENT, 0) * np.log1p(-r_squared)
        return statistics.T

    def _moulton_factor(self, line_sums: Array, row_squares: Array) -> Array:
        """The module's formula, with a term for each rung, and taken to be at least 1.

        `line_sums`, of shape (..., lines), is each line's sum of a. `row_squares`, of shape
        (..., nodes), is each node's sum over rows of a^2.

        The units' squared sums, less their parts', are the sum of a x a' over the pairs of rows
        that first share a unit on a rung. So each rung adds that times its r to the variance.
        """
        added_variance = np.zeros_like(row_squares)
        part_squares = row_squares
        for rung, starts, r in zip(self.rungs, self.starts, self.correlations, strict=True):
            if rung.line_of_part is not None:
                line_sums = _sum_of_parts(line_sums, rung.line_of_part)
            unit_squares = np.add.reduceat(line_sums**2, starts, axis=-1)
            added_variance += r * (unit_squares - part_squares)
            part_squares = unit_squares
        effect: Array = 1 + np.maximum(added_variance, 0) / np.maximum(row_squares, TINY)
        return effect

    def _sum_by_node(self, amounts: Array) -> Array:
        """From shape (..., lines) to (..., nodes)."""
        return np.add.reduceat(amounts, self.starts[0], axis=-1)

    def _for_each_line(self, values: Array) -> Array:
        """From shape (..., nodes) to (..., lines)."""
        return values.take(self.units.node, axis=-1)


def _intraclass_correlation(rung: _Rung, starts: Array) -> Array:
    """Each node's r, from 0 to 1: the correlation of two rows in different parts of one unit.

    It is a moment estimator. The numerator sums the products of the scores of such pairs of rows.
    The denominator is what that would be if r were 1: the products of their weights, times the
    unit's mean squared residual. In both, a unit's terms are divided by its squared weight. So each
    unit counts about equally, and one large unit cannot decide r.
    """
    # The square of a sum, less the squares of its parts, is the sum of the products of its pairs.
    squared_weight = rung.weight**2
    score_products = (rung.scores**2).sum(axis=0) - rung.part_score_squares
    weight_products = squared_weight - rung.part_weight_squares
    has_pairs = weight_products > _ROUNDING * squared_weight
    importance = np.where(has_pairs, 1 / squared_weight, 0.0)

    mean_square = rung.row_score_squares / rung.row_weight_squares
    # With this floor, residuals that are only rounding cannot look correlated.
    floor = _ROUNDING * np.maximum.reduceat(mean_square, starts)[rung.node]
    covariance = np.add.reduceat(importance * score_products, starts)
    variance = np.add.reduceat(importance * weight_products * (mean_square + floor), starts)
    correlation: Array = covariance.clip(0, variance) / np.maximum(variance, TINY)
    return correlation


def _rungs(scores: Scores, tally: UnitTally) -> list[_Rung]:
    units = _first_rung(scores, tally)
    return _ladder(units) if tally.in_time else [units]


def _first_rung(scores: Scores, tally: UnitTally) -> _Rung:
    """The rung of the tally's own units, whose parts are rows."""
    node_cells = np.add.reduceat(tally.cells, _first_lines(tally.node))
    node_means = scores.fitted_values(node_cells)
    # The outcomes are put on one scale, as classes are in Pearson's test, so that one r serves all.
    node_scale = scores.outcome_scale(node_means) * np.ones((len(node_means), 1))
    means = node_means.take(tally.node, axis=0)
    scale = node_scale.take(tally.node, axis=0)

    unit_scores = scores.score_sums(tally.cells, means) * scale  # (lines, outcomes)
    score_squares = np.einsum("lo,lo->l", scores.squared_score_sums(tally.cells, means), scale**2)
    weight_squares = tally.cells[:, scores.layout.w2].copy()
    return _Rung(
        node=tally.node,
        unit=tally.unit,
        scores=np.ascontiguousarray(unit_scores.T),
        weight=tally.cells[:, W].copy(),
        row_score_squares=score_squares,
        row_weight_squares=weight_squares,
        part_score_squares=score_squares,
        part_weight_squares=weight_squares,
    )


def _ladder(instants: _Rung) -> list[_Rung]:
    """The rung of instants, and those made by joining neighbouring periods again and again."""
    rungs = [instants]
    period = instants.unit  # the key of each line of the top rung so far
    period_count = INSTANTS
    while period_count > FEWEST_PERIODS:
        period_count //= PERIODS_JOINED
        below = rungs[-1]
        has_time = period < UNNAMED  # rows with no time stay apart
        period = np.where(has_time, period // PERIODS_JOINED, period)
        differs_from_last = (period[1:] != period[:-1]) | (below.node[1:] != below.node[:-1])
        if differs_from_last.all():  # the periods are still shorter than the steps between instants
            continue
        rungs.append(_rung_above(below, period, is_first_part=np.append(True, differs_from_last)))
        period = rungs[-1].unit
    return rungs


def _rung_above(below: _Rung, period: Array, is_first_part: Array) -> _Rung:
    """The rung whose lines each sum those of `below` that are in one `period` and node."""
    first_parts = np.flatnonzero(is_first_part)
    line_of_part = is_first_part.cumsum() - 1
    summed = partial(_sum_of_parts, line_of_part=line_of_part)
    return _Rung(
        node=below.node[first_parts],
        unit=period[first_parts],
        scores=summed(below.scores),
        weight=summed(below.weight),
        row_score_squares=summed(below.row_score_squares),
        row_weight_squares=summed(below.row_weight_squares),
        part_score_squares=summed((below.scores**2).sum(axis=0)),
        part_weight_squares=summed(below.weight**2),
        line_of_part=line_of_part,
    )


def _sum_of_parts(amounts: Array, line_of_part: Array) -> Array:
    """From shape (..., parts) to (..., lines). With so few parts a line, `reduceat` is slower."""
    if amounts.ndim == 1:
        return np.bincount(line_of_part, amounts)
    return np.array([np.bincount(line_of_part, row) for row in amounts])


def _in_order_of_time(tally: UnitTally) -> UnitTally:
    """The tally with each node's lines in order of their instants, and then those with none."""
    instant = np.minimum(tally.unit, INSTANTS)
    return tally.take(np.argsort(tally.node * (INSTANTS + 1) + instant, kind="stable"))


def _first_lines(node: Array) -> Array:
    """The first line of each node, given the node of each line."""
    return node.searchsorted(np.arange(node[-1] + 1))
