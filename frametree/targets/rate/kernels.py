"""The loss, bound and test of a rate. `family` is `POISSON` or `BINOMIAL`.

With k a row's events, e its exposure and w its weight, a cell holds these sums:

- `W`: w e, and `EVENTS`: w k. Their ratio is the rate.
- `SATURATED`: w x the row's log-likelihood at its own rate, so that the loss is half the deviance.
- `KK`, `KE`, `EE` and `E`: w² times k², k e, e² and e, which tell how much the rows really vary.
"""

import math
from typing import Any

import numpy as np

from frametree.options import Options
from frametree.runtime.elementwise import always, either, larger, smaller
from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array
from frametree.targets.cells import BINOMIAL, OUTCOMES, POISSON, TIE, TINY, N, NodeStats, W
from frametree.targets.small_samples import chi_square_of_f, sparse_bias

EVENTS, SATURATED, KK, KE, EE, E = range(OUTCOMES, OUTCOMES + 6)
WIDTH = E + 1
ROW_EVENTS, ROW_EXPOSURE, ROW_SATURATED = range(3)  # the columns of `Response.auxiliary`

_SURELY_NONE = 20  # events that a branch with none must have been expected to have
_PRIOR_EVENTS = 1.0  # a branch's dispersion leans on the pooled one as on so many events of its own
_ROUNDING = 1e-13  # of these sums, whose terms cancel more than those of a mean


def family_of(options: Options) -> int:
    return POISSON if options.trials is None else BINOMIAL


@inlined
def fill(
    events: Any, exposure: Any, saturated: Any, weight: Any, squared_weight: Any, out: Array
) -> tuple[Any, Any, Any]:
    """A row's sums for `W`, `EVENTS` and `SATURATED`. The others are written to `out`."""
    out[KK] = squared_weight * events * events
    out[KE] = squared_weight * events * exposure
    out[EE] = squared_weight * exposure * exposure
    out[E] = squared_weight * exposure
    return weight * exposure, weight * events, weight * saturated


@inlined
def unit_variance(family: int, rate: Any) -> Any:
    """The variance of the events in one unit of exposure, if they are independent."""
    if family == BINOMIAL:
        return np.maximum(rate * (1 - rate), 0.0)
    return np.maximum(rate, 0.0)


@inlined
def residual_squares(cell: Array, rate: Any) -> Any:
    """The sum over rows of (weight x (events - rate x exposure))²."""
    return np.maximum(cell[KK] - rate * (2 * cell[KE] - rate * cell[EE]), 0.0)


@inlined
def expected_squares(family: int, cell: Array, rate: Any) -> Any:
    """What `residual_squares` would be, about the cell's own rate, if events were independent.

    The first over this is the *dispersion*. Fitting the rate uses up one of the cell's effective
    rows, which leaves nothing of a single row.
    """
    unfitted_share = 1 - cell[EE] / cell[W] / cell[W]
    has_several_rows = unfitted_share > 1e-9
    return unit_variance(family, rate) * cell[E] * (unfitted_share * has_several_rows)


@helper
def best_log_likelihood(family: int, events: Any, exposure: Any, node_exposure: Any) -> Any:
    """The log-likelihood at the rate events / exposure, less the terms that no rate changes."""
    events = np.maximum(events, 0.0)
    divisor = np.maximum(exposure, 1e-15 * node_exposure)  # a corner of a box may have none
    of_events = events * np.log(np.maximum(events / divisor, TINY))
    if family == POISSON:
        return of_events - events
    failures = np.maximum(exposure - events, 0.0)
    return of_events + failures * np.log(np.maximum(failures / divisor, TINY))


@inlined
def loss(family: int, cell: Array, total: Array) -> Any:
    """Half the deviance."""
    return cell[SATURATED] - best_log_likelihood(family, cell[EVENTS], cell[W], total[W])


@helper
def bound(family: int, node: NodeStats, before: Array, through: Array) -> Any:
    """Gain is convex in the low side's events and exposure, so it peaks at a corner of their range.

    `before` and `through` are the running totals at the bin's two edges. The range is a band about
    the straight line between them, as for a mean. Where the band would reach impossible counts, or
    be the looser, a box is used instead: the low side takes none or all of the bin's events, and
    none or all of its exposure (for trials, of its failures).
    """
    total = node.total
    half_width = _stray(total, before, through)
    uses_band = half_width < _widest_band(family, total, before, through)
    node_rate = total[EVENTS] / total[W]
    best = -math.inf
    for corner in range(4):
        at_end = corner >= 2
        has_more_events = corner % 2 == 1
        edge = through if at_end else before
        band_events = edge[EVENTS] + (half_width if has_more_events else -half_width)
        is_above_node_rate = band_events > node_rate * edge[W]
        if always(uses_band & (is_above_node_rate != has_more_events)):
            # Gain grows with the distance from the node's rate, and the other corner at this
            # edge lies further from it.
            continue
        box_events = (through if has_more_events else before)[EVENTS]
        events = either(uses_band, band_events, box_events)
        exposure = edge[W]
        if family == BINOMIAL:  # a box's edge fixes the failures, not the trials
            exposure = exposure + either(uses_band, 0.0, box_events - edge[EVENTS])
        low = best_log_likelihood(family, events, exposure, total[W])
        high = best_log_likelihood(family, total[EVENTS] - events, total[W] - exposure, total[W])
        best = larger(best, low + high)
    unsplit = total[SATURATED] - node.loss  # the log-likelihood at the node's own rate
    return best - unsplit


@inlined
def _stray(total: Array, before: Array, through: Array) -> Any:
    """How far the running events can stray from a straight line through the bin.

    By the Cauchy-Schwarz inequality, sqrt(rows x their squared residuals) / 2.
    """
    bin_rate = (through[EVENTS] - before[EVENTS]) / larger(through[W] - before[W], TINY)
    squares = residual_squares(through, bin_rate) - residual_squares(before, bin_rate)
    squares += _ROUNDING * (total[KK] + bin_rate * bin_rate * total[EE])
    return np.sqrt((through[N] - before[N]) * larger(squares, 0.0)) / 2


@inlined
def _widest_band(family: int, total: Array, before: Array, through: Array) -> Any:
    """The half-width at which a side's count could turn negative, or the box becomes tighter."""
    events_after = total[EVENTS] - through[EVENTS]
    widest = smaller(smaller(before[EVENTS], events_after), through[EVENTS] - before[EVENTS])
    if family == BINOMIAL:
        failures_before = before[W] - before[EVENTS]
        failures_after = total[W] - through[W] - events_after
        widest = smaller(widest, smaller(failures_before, failures_after))
    return widest


@inlined
def is_credible(side: Array, other: Array) -> Any:
    """A rate of 0 calls events impossible, so it takes far more than a significant shortfall."""
    events = side[EVENTS] + other[EVENTS]
    has_events = side[EVENTS] > 1e-12 * events
    # The node's rate times the side's exposure, counted in rows of a typical weight.
    expected_many = events * side[W] >= _SURELY_NONE * (side[E] + other[E])
    return has_events | expected_many


@inlined
def node_stats(family: int, total: Array, node_loss: float, shape: Array) -> NodeStats:
    """`scale` turns a gain into the fall in deviance, with the weights' own unit divided out."""
    scale = 2 * total[W] / total[E]
    effective_exposure = total[W] * scale / 2
    event_variance = unit_variance(family, total[EVENTS] / total[W]) * effective_exposure
    row_influence = 1 / math.sqrt(max(event_variance, 1.0))
    size_of_terms = abs(total[SATURATED]) + (total[W] if family == BINOMIAL else total[EVENTS])
    tolerance = TIE * abs(node_loss) + _ROUNDING * size_of_terms
    return NodeStats(total, node_loss, tolerance, scale, 1.0, row_influence, shape)


@inlined
def _pooled_dispersion(family: int, groups: Array) -> float:
    """The dispersion of rows about their own branch's rate. It is 0 if they cannot show any."""
    observed = 0.0
    expected = 0.0
    for g in range(len(groups)):
        rate = groups[g, EVENTS] / groups[g, W]
        observed += residual_squares(groups[g], rate)
        expected += expected_squares(family, groups[g], rate)
    return observed / expected if expected > 0 else 0.0


@helper
def robust_statistic(
    family: int, node: NodeStats, groups: Array, gain: float, plain: float
) -> float:
    """The fall in deviance, as the most cautious of three tests takes it.

    1. As a chi-square, less its bias where branches expect few events.
    2. As the quasi-likelihood F test: over the dispersion, pooled within the branches.
    3. Over each branch's own dispersion, as Brown and Forsythe (1974) do for means.
    """
    total = node.total
    dof = len(groups) - 1
    pooled_dispersion = _pooled_dispersion(family, groups)
    node_variance = unit_variance(family, total[EVENTS] / total[W])
    prior = _PRIOR_EVENTS * (total[E] / total[W]) ** 2  # in the squares of a typical weight

    # What the fall in deviance is expected to be by chance, for each degree of freedom.
    chance_if_independent = 0.0
    chance_as_dispersed = 0.0
    satterthwaite_sum = 0.0
    error_dof = 0.0
    bias = 0.0
    for g in range(len(groups)):
        cell = groups[g]
        rate = cell[EVENTS] / cell[W]
        size = cell[W] * cell[W] / cell[EE]
        squares = residual_squares(cell, rate) + prior * pooled_dispersion
        dispersion = squares / (expected_squares(family, cell, rate) + prior)
        share = cell[W] / total[W]
        chance = (1 - share) * cell[E] / cell[W] / dof  # E / W is the branch's typical weight
        chance_if_independent += chance
        chance_as_dispersed += chance * dispersion
        satterthwaite_sum += (chance * dispersion) ** 2 / size
        error_dof += max(size - 1, 0.0)
        bias += sparse_bias(node_variance * cell[W] * cell[W] / cell[E])
    if error_dof < 1e-6:  # rows that each have a branch cannot show how rows vary
        return 0.0

    deviance_fall = 2 * gain
    chi_square = deviance_fall / chance_if_independent
    statistic = min(plain, chi_square) / (1 + bias / dof)
    if pooled_dispersion > 0:
        by_pooled = chi_square_of_f(chi_square / pooled_dispersion, dof, error_dof)
        satterthwaite_dof = chance_as_dispersed * chance_as_dispersed / satterthwaite_sum
        by_branch = chi_square_of_f(deviance_fall / chance_as_dispersed, dof, satterthwaite_dof)
        statistic = min(statistic, by_pooled, by_branch)
    return statistic
