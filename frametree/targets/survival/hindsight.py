"""Tell a column that was recorded when a row's watch ended, such as the total billed so far.

Such a column all but restates the duration, and a tree on it says only that those who left early
paid little. It rises with the duration both among the rows with events and among the censored
ones. A cause does so only among the first, and a date of joining only among the second. The rule
and its thresholds are this project's own.
"""

import numpy as np

from frametree.runtime.primitives import Array

# The least rank correlations with the duration.
_AMONG_EVENTS = 0.9
_AMONG_CENSORED = 0.8
_FEWEST_VALUES = 20  # in each of those; a contract's term has fewer, and also bounds the duration


def grows_with_duration(values: Array, durations: Array, is_event: Array) -> bool:
    """All three have shape (rows,). Values may be NaN."""
    has_value = ~np.isnan(values)
    for is_member, least in ((is_event, _AMONG_EVENTS), (~is_event, _AMONG_CENSORED)):
        rows = has_value & is_member
        if not _rank_correlation(values[rows], durations[rows]) >= least:
            return False
    return True


def _rank_correlation(values: Array, durations: Array) -> float:
    """Spearman's, or NaN if there are few distinct values or just one duration."""
    value_ranks, distinct_values = _mid_ranks(values)
    duration_ranks, distinct_durations = _mid_ranks(durations)
    if distinct_values < _FEWEST_VALUES or distinct_durations < 2:
        return np.nan
    return float(np.corrcoef(value_ranks, duration_ranks)[0, 1])


def _mid_ranks(values: Array) -> tuple[Array, int]:
    """Each value's rank, and how many are distinct."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[codes], len(counts)
