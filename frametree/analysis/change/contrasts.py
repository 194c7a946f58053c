"""Test whether some rows moved apart from the others: in rate, or in mix.

A *cell* sums some rows of one side. The rows `inside` a condition and those `outside` it each have
shape (..., sides, sums), and every result has shape (...).

- **Rate.** Did the value change more inside than outside? This is a Wald test of the difference in
  differences. If the target is never negative, the changes must differ as ratios too, so that a
  fall of a tenth everywhere does not single out the highest values. Ratios that are far apart need
  no test, which would have no power where the value began from about 0, as that of errors does.
- **Mix.** Did the share change, and is the value unlike that outside? The weaker of the two tests
  counts, as in the joint test of mediation (MacKinnon and others, 2002).

Means have the robust variances of White (1980), which suit any weights.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from frametree.analysis.change.sides import AFTER, BEFORE
from frametree.options import Options
from frametree.runtime.primitives import Array

RATE, MIX = KINDS = range(2)

# A cell has its rows; their weight w, and w y; and w², w² y and w² y².
SUMS = 6
N, W, WY, W2, W2Y, W2Y2 = range(SUMS)
_UNWEIGHTED = [0, 0, 1, 0, 1, 2]  # where each is among 1, y and y², if w is 1

_FEWEST_ROWS = 5  # of a cell whose change is tested
_PRIOR_ROWS = 2  # our own: a cell's variance is pulled to that of all the rows, by so many rows
_FAR_APART = 3  # our own: one ratio is so many times the other
_TRACE = 1e-6  # of a row
_ROUNDING = 1e-12  # of a mean square: a smaller variance is not believed


class Metric(NamedTuple):
    """What the test of a rate knows of the target, beyond its cells.

    Attributes:
        zero: Where a value of 0 lies, as cells are about the lowest; or None if some are negative.
        most_variance: The most that one row's variance is taken to be. Where the same units are on
            both sides, how they differ from each other is no noise in a change.
    """

    zero: float | None = None
    most_variance: float = math.inf


def row_sums(
    options: Options, n: Array, weight: Array, y: Array, event_size: float | None
) -> Array:
    """What each row adds to a cell, of shape (rows, sums); or (rows, 3) if it has no weights.

    With `event_size`, a row stands for one independent row for each so much of its exposure. Each
    is a trial, or has a Poisson number of events.
    """
    total = weight * y
    if options.weights is None and options.exposure is None and options.trials is None:
        return np.column_stack([n, total, total * y])
    if event_size is None:
        w = weight / n
        return np.column_stack([n, weight, total, w * weight, w * total, w * total * y])
    squares = total if options.trials is not None else total + event_size * total * y
    return np.column_stack(
        [weight / event_size, weight, total, event_size * weight, event_size * total, squares]
    )


def in_full(sums: Array) -> Array:
    """Cells with all their sums, from what `row_sums` gives or any total of that."""
    return sums if sums.shape[-1] == SUMS else sums[..., _UNWEIGHTED]


def _has_rows(cells: Array) -> Array:
    """A subtraction may leave a trace of rows that are not whole."""
    return cells[..., N] > _TRACE


def mean(cells: Array) -> Array:
    """NaN where there are no rows."""
    with np.errstate(all="ignore"):
        return np.where(_has_rows(cells), cells[..., WY] / cells[..., W], np.nan)


def squares_about_mean(cells: Array) -> Array:
    """The sum of w² (y - mean)²."""
    value = np.nan_to_num(mean(cells))
    squares = cells[..., W2Y2] - 2 * value * cells[..., W2Y] + value**2 * cells[..., W2]
    return np.maximum(squares, _ROUNDING * cells[..., W2Y2])


def change_in(values: Array) -> Array:
    return values[..., AFTER] - values[..., BEFORE]


def evidence_of(z: Array) -> Array:
    """Minus the logarithm of a two-sided p-value. NaN is no evidence."""
    from scipy import special

    evidence: Array = -special.log_ndtr(-np.abs(np.nan_to_num(z))) - np.log(2)
    return evidence


def as_normal(t: Array, dof: Array) -> Array:
    """The z with about the p-value of Student's t: the root of a corrected likelihood ratio."""
    dof = np.maximum(dof, 1)
    z: Array = np.sign(t) * np.sqrt((dof - 0.5) * np.log1p(t * t / dof))
    return z


def _over_cells(amounts: Array) -> Array:
    """The sum over inside and outside, and over both sides."""
    total: Array = amounts.sum(axis=(0, -1))
    return total


def _weaker(first: Array, second: Array) -> Array:
    """The z that is nearer 0, or 0 if they differ in sign."""
    return np.where(first * second > 0, np.sign(first) * np.minimum(abs(first), abs(second)), 0)


class Contrast:
    """The rows inside some conditions, against those outside.

    Attributes:
        cells: Shape (2, ..., sides, sums): inside, and then outside.
    """

    def __init__(self, inside: Array, total: Array, metric: Metric) -> None:
        self.cells = np.stack([inside, total - inside])
        self.total = total
        self.metric = metric
        self.values = mean(self.cells)
        self.shares = inside[..., W] / np.maximum(total[:, W], np.finfo(float).tiny)

    def evidence(self, kind: int) -> Array:
        if kind == RATE:
            return evidence_of(self.rate_z())
        return evidence_of(np.minimum(np.abs(self.share_z), np.abs(self.gap_z())))

    def fit(self, kind: int) -> Array:
        """What best finds the edges of the rows that moved: least squares, or the share alone."""
        if kind == RATE:
            return evidence_of(self._rate_t_of_rows(self._variance_of_all / self._sizes))
        return evidence_of(self.share_z)

    def effect(self, kind: int) -> Array:
        """How much of the change in all these rows' value is down to the contrast."""
        if kind == RATE:
            inside, outside = change_in(self.values)
            share = self.shares.mean(axis=-1)
            return np.nan_to_num(np.minimum(share, 1 - share) * (inside - outside))
        return np.nan_to_num(change_in(self.shares) * self.gap())

    def stands_out(self, kind: int) -> Array:
        """Whether it is the rows inside that are news: they moved more, or are the fewer."""
        if kind == RATE:
            inside, outside = np.abs(change_in(self.values))
            return inside >= outside * (1 - _ROUNDING)
        return self.shares.mean(axis=-1) <= 0.5 + _ROUNDING

    @cached_property
    def _sizes(self) -> Array:
        """Each cell's effective rows, as in Kish (1965). NaN if it has none."""
        weight = np.where(_has_rows(self.cells), self.cells[..., W], np.nan)
        with np.errstate(all="ignore"):
            sizes: Array = weight**2 / self.cells[..., W2]
        return sizes

    @property
    def _variance_of_all(self) -> float:
        """Of one row, about the mean of its side."""
        variance = float(squares_about_mean(self.total).sum() / self.total[:, W2].sum())
        return min(variance, self.metric.most_variance)

    @np.errstate(all="ignore")
    def rate_z(self) -> Array:
        cells = self.cells
        both_sides = cells.sum(axis=-2, keepdims=True)
        # A few rare events can leave a cell no variance of its own, so that of both sides is a
        # floor. These are variances of one row.
        of_cell = squares_about_mean(cells) / cells[..., W2]
        of_both_sides = squares_about_mean(both_sides) / both_sides[..., W2]
        prior = _PRIOR_ROWS * self._variance_of_all / self._sizes
        of_row = np.minimum(np.maximum(of_cell, of_both_sides), self.metric.most_variance)
        variances = (of_row + prior) / self._sizes

        satterthwaite_dof = _over_cells(variances) ** 2 / _over_cells(variances**2 / self._sizes)
        z = as_normal(self._rate_t_of_rows(variances), satterthwaite_dof)
        has_rows = (cells[..., N] >= _FEWEST_ROWS).all(axis=(0, -1))
        return np.where(has_rows, np.nan_to_num(z), 0)

    def _rate_t_of_rows(self, variances: Array) -> Array:
        """`rate_t`, if the four cells' means are independent and have these variances."""
        return self.rate_t(lambda slopes: _over_cells(variances * slopes**2))

    @np.errstate(all="ignore")
    def rate_t(self, variance_of: Callable[[Array], Array]) -> Array:
        """The Wald statistic of a move in rate.

        `variance_of` gives that of a difference in differences, with each cell's mean multiplied by
        a slope.
        """
        inside, outside = change_in(self.values)
        t: Array = (inside - outside) / np.sqrt(variance_of(np.ones(1)))
        if self.metric.zero is None:
            return t
        # The ratios are equal if the cross products are. The delta method gives the variance.
        values = self.values - self.metric.zero
        opposite = values[::-1, ..., ::-1]
        products = values[0] * opposite[0]
        of_ratios = change_in(products) / np.sqrt(variance_of(opposite))
        larger = np.where(t > 0, products[..., AFTER], products[..., BEFORE])
        smaller = np.where(t > 0, products[..., BEFORE], products[..., AFTER])
        rounding = _ROUNDING * (values**2).max(axis=(0, -1))
        return np.where(larger + rounding >= _FAR_APART * smaller, t, _weaker(t, of_ratios))

    @cached_property
    @np.errstate(all="ignore")
    def share_z(self) -> Array:
        """The signed root of the likelihood ratio for two proportions, on effective rows."""
        from scipy import special

        weight = self.total[:, W]
        squared_weight = self.total[:, W2]
        share = self.cells[0, ..., W].sum(axis=-1) / weight.sum()
        inside, outside = self.cells[..., W2].sum(axis=-1) / squared_weight.sum()
        # Heavy rows make a share vary more than a count of rows would.
        inflation = ((1 - share) ** 2 * inside + share**2 * outside) / (share * (1 - share))
        size = weight**2 / squared_weight
        shares = self.shares.clip(0, 1)
        pooled = (shares @ size / size.sum())[..., None]
        divergence = special.rel_entr(shares, pooled) + special.rel_entr(1 - shares, 1 - pooled)
        statistic = np.maximum(2 * divergence @ size / inflation, 0)
        return np.nan_to_num(np.sign(change_in(shares)) * np.sqrt(statistic))

    def gap(self) -> Array:
        """The value inside less that outside, on the same side, so that no change passes for it."""
        inside, outside = np.nan_to_num(self.values)
        gap: Array = (self.side_weights() * (inside - outside)).sum(axis=-1)
        return gap

    @np.errstate(all="ignore")
    def side_weights(self) -> Array:
        """Each side's part in the `gap`, as in Cochran (1954): more, if it has rows of both."""
        has_both = _has_rows(self.cells).all(axis=0)
        size = self.total[:, W] ** 2 / self.total[:, W2]
        weights = np.where(has_both, size * self.shares * (1 - self.shares), 0)
        return np.nan_to_num(weights / weights.sum(axis=-1, keepdims=True))

    @np.errstate(all="ignore")
    def gap_z(self) -> Array:
        cells = self.cells
        of_side = squares_about_mean(self.total) / self.total[:, W2]
        least_squares = of_side * cells[..., W2]  # which are true if there is no gap
        variances = np.maximum(squares_about_mean(cells), least_squares) / cells[..., W] ** 2
        weights = self.side_weights()
        variance = np.where(weights > 0, weights**2 * variances.sum(axis=0), 0).sum(axis=-1)
        return np.nan_to_num(self.gap() / np.sqrt(variance))
