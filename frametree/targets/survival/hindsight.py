"""Tell the columns that were recorded when a row's watch ended.

The total billed all but restates the duration, and a tree on it says only that those who left early
paid little. The date last seen does so beside the date of joining, and the reason for leaving
restates the event. The rules and their thresholds are this project's own.
"""

import numpy as np

from frametree.runtime.primitives import Array

# The least rank correlations with the duration.
_AMONG_EVENTS = 0.9
_AMONG_CENSORED = 0.8
_FEWEST_VALUES = 20  # in each of those; a contract's term has fewer, and also bounds the duration

_FEWEST_ROWS = 20  # with each outcome, or with both of two columns
# The shares of rows that have a value: with one outcome, and with the other.
_HARDLY_ANY = 0.01
_MOST = 0.5
# A difference of two columns restates the duration if it has this correlation with it, and falls
# short of 1 by so many times less than either column does alone.
_OF_A_DIFFERENCE = 0.99
_TIMES_CLOSER = 10
_ROUNDING = 1e-9  # relative


def is_filled_in_by_outcome(values: Array, is_event: Array) -> bool:
    """Whether most rows with one outcome have a value, and hardly any with the other."""
    if min(is_event.sum(), (~is_event).sum()) < _FEWEST_ROWS:
        return False
    has_value = ~np.isnan(values)
    shares = has_value[is_event].mean(), has_value[~is_event].mean()
    return bool(min(shares) <= _HARDLY_ANY and max(shares) >= _MOST)


def starts_by_end(columns: dict[str, Array], durations: Array, is_event: Array) -> dict[str, str]:
    """Of each two columns that differ by the duration, in any unit: the end and the start.

    The end is the greater, unless they count back from today, as "days since last seen" does. Then
    it is the lesser, in which most censored rows agree.
    """
    if len(columns) < 2:
        return {}
    zeros = np.zeros(len(durations))  # a difference with these is of one column alone
    shortfalls = 1 - _correlations_of_differences(np.array([*columns.values(), zeros]), durations)
    of_pairs = shortfalls[:-1, :-1]
    alone = np.fmin(shortfalls[:-1, -1:], shortfalls[-1:, :-1])
    is_close = of_pairs <= 1 - _OF_A_DIFFERENCE
    needs_both = (of_pairs * _TIMES_CLOSER < alone) & (alone > _ROUNDING)
    names = list(columns)
    starts = {}
    for greater, lesser in np.argwhere(is_close & needs_both):
        end, start = names[greater], names[lesser]
        if _mostly_agree(columns[start][~is_event]) and not _mostly_agree(columns[end][~is_event]):
            end, start = start, end
        starts[end] = start
    return starts


def _mostly_agree(values: Array) -> bool:
    _, counts = np.unique(values, return_counts=True)
    return bool(counts.max(initial=0) > _MOST * len(values))


def _correlations_of_differences(values: Array, durations: Array) -> Array:
    """Pearson's, of the duration with column i less column j, on the rows that have both.

    `values` has shape (columns, rows), and the result (columns, columns).
    """
    has_value = np.isfinite(values)
    mask = has_value.astype(float)
    with np.errstate(all="ignore"):  # a column may be constant, empty or vast
        means = np.where(has_value, values, 0).sum(axis=1) / mask.sum(axis=1)
        x = np.where(has_value, values - means[:, None], 0)
        t = durations - durations.sum() / len(durations)
        n = mask @ mask.T
        sum_t = (mask * t) @ mask.T
        sum_x = x @ mask.T
        sum_xt = (x * t) @ mask.T
        sum_xx = x**2 @ mask.T
        sum_difference = sum_x - sum_x.T
        products = sum_xt - sum_xt.T - sum_difference * sum_t / n
        squares = sum_xx + sum_xx.T - 2 * x @ x.T - sum_difference**2 / n
        squares_of_t = (mask * t**2) @ mask.T - sum_t**2 / n
        varies = (squares > _ROUNDING * (sum_xx + sum_xx.T)) & (squares_of_t > _ROUNDING * t @ t)
        correlations = products / np.sqrt(squares * squares_of_t)
    return np.where(varies & (n >= _FEWEST_ROWS), correlations, np.nan)


def grows_with_duration(values: Array, durations: Array, is_event: Array) -> bool:
    """Whether it does so both among the rows with events and among the censored ones.

    A cause does so only among the first, and a date of joining only among the second. All three
    arrays have shape (rows,). Values may be NaN.
    """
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
