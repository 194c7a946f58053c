"""The log-rank test of whether some groups of rows have the same hazard (Mantel, 1966)."""

from collections.abc import Sequence

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.survival.life_table import LifeTable

_MOST_GROUPS = 64  # for the exact covariance, whose cost grows as their square
_ROUNDING = 1e-12  # of the events: a smaller variance is none


def log_rank_p(whole: LifeTable, groups: Sequence[LifeTable], row_weight: float) -> float:
    """The p-value, by chi-square. `whole` has the rows of all the groups.

    `row_weight` is the weight of one independent row. Very many groups get the sum of
    (observed - expected)² / expected, which is a little too cautious (Peto and Pike, 1973).
    """
    from scipy import special

    observed = np.array([group.events.sum() for group in groups]) / row_weight
    expected = np.array([whole.expected_in(group) for group in groups]) / row_weight
    excess = observed - expected
    if len(groups) > _MOST_GROUPS:
        variances = expected
        dof = np.count_nonzero(expected) - 1
    else:
        variances, axes = np.linalg.eigh(_covariance(whole, groups, row_weight))
        variances[variances <= _ROUNDING * observed.sum()] = 0
        excess = excess @ axes
        dof = np.count_nonzero(variances)
    varies = variances > 0
    statistic = (excess[varies] ** 2 / variances[varies]).sum()
    return float(special.chdtrc(dof, statistic)) if dof > 0 else 1.0


def _covariance(whole: LifeTable, groups: Sequence[LifeTable], row_weight: float) -> Array:
    """That of the groups' events, of shape (groups, groups). At each time it is hypergeometric."""
    has_events = whole.events > 0
    times = whole.time[has_events]
    at_risk = whole.at_risk[has_events]
    shares = np.array([group.at_risk_at(times) for group in groups]) / at_risk  # (groups, times)

    survivors = whole.survivors[has_events]
    # (rows at risk - events) / (rows at risk - 1), which is 1 unless events tie.
    for_ties = survivors / np.maximum(at_risk - row_weight, survivors).clip(np.finfo(float).tiny)
    scaled_shares = shares * (for_ties * whole.events[has_events] / row_weight)
    covariance: Array = np.diag(scaled_shares.sum(axis=1)) - scaled_shares @ shares.T
    return covariance
