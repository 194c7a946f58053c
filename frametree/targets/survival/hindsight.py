"""Tell the columns that were recorded when a row's watch ended.

A watch ends with the event or with censoring. A column that is known at the start may foretell one
of these: a cause the first, and a date of joining the second. One that foretells both was written
afterwards. It restates either the duration, as the total billed does, or the outcome, as a status.

Two sorts of column need not foretell both, and have a rule each: a reason that only some who leave
give, and a date of exit that restates the duration only beside the date of entry.

The rules and their thresholds are this project's own. Arrays have shape (rows,), and a column's
values may be NaN.
"""

import numpy as np

from frametree.runtime.primitives import Array

_FEWEST_ROWS = 20  # with each outcome, or with both of two columns
_FEWEST_VALUES = 10  # one of fewer may be a product's version, which is both a cause and a date
_VALUE_BINS, _TIME_BINS = 32, 128
_LEAST_CONCORDANCE = 0.75
_DISCORDANCE_OF_A_COPY = 0.001
_LEAST_HAZARD_RATIO = 5
# Shares of the rows with one outcome.
_HARDLY_ANY = 0.01
_HALF = 0.5
_NEARLY_ALL = 0.95
# A difference of two columns restates the duration if it has this correlation with it, and falls
# short of 1 by so many times less than either column does alone.
_OF_A_DIFFERENCE = 0.99
_TIMES_CLOSER = 10
_ROUNDING = 1e-9  # relative


def steps_of(durations: Array, is_event: Array) -> Array:
    """The order in which the watches ended, coarsely. At one time, events come first."""
    steps: Array = 2 * _bins(durations, _TIME_BINS) + ~is_event
    return steps


def grows_with_duration(values: Array, steps: Array, is_event: Array) -> bool:
    """Whether rows with lower values both have the event sooner and are censored sooner.

    Each is measured by Harrell's concordance. Where too few were censored before the end to tell,
    the values must be in the very order of the durations.
    """
    has_value = ~np.isnan(values)
    bins = _bins(values[has_value], _VALUE_BINS)
    if np.count_nonzero(np.bincount(bins)) < _FEWEST_VALUES:
        return False
    lower, higher, later = _outlasting(bins, steps[has_value])
    events = is_event[has_value] & (later > 0)
    censored = ~is_event[has_value] & (later > 0)
    if events.sum() < _FEWEST_ROWS:
        return False
    if censored.sum() < _FEWEST_ROWS:
        return bool(lower.sum() <= _DISCORDANCE_OF_A_COPY * higher.sum())
    concordant = (later + higher - lower) / 2  # a tie counts as half
    return all(
        concordant[rows].sum() >= _LEAST_CONCORDANCE * later[rows].sum()
        for rows in (events, censored)
    )


def restates_outcome(values: Array, steps: Array, is_event: Array) -> bool:
    """Whether the values part the events from the censored rows, as no cause or date could.

    A cause parts them if its rows fail before any is censored, and a date of joining if the recent
    rows are censored before any fails. So each side's hazard of its own outcome must be far above
    the other side's, by the ratio of Mantel and Haenszel (1959), with 1 added above and below.
    """
    seems_event = _guessed_events(values, steps, is_event)
    lower, higher, later = _outlasting(seems_event.astype(int), steps)
    on_other_side = (lower + higher) / later.clip(1)
    is_right = seems_event == is_event
    for has_outcome in (is_event, ~is_event):
        if is_right[has_outcome].sum() < _NEARLY_ALL * has_outcome.sum():
            return False
        on_own_side = on_other_side[has_outcome & is_right].sum()
        astray = on_other_side[has_outcome & ~is_right].sum()
        if (on_own_side + 1) / (astray + 1) < _LEAST_HAZARD_RATIO:
            return False
    return True


def _guessed_events(values: Array, steps: Array, is_event: Array) -> Array:
    """Each row's outcome, by a vote of the other rows with its value, or else the next lower one.

    Rows that ended at its own step do not vote, as they may be its copies.
    """
    _, level = np.unique(values, return_inverse=True)
    _, copies = np.unique(level * _TIME_BINS + steps // 2, return_inverse=True)
    vote = np.where(is_event, 1, -1)
    by_level = np.bincount(level, vote)
    of_others = by_level[level] - np.bincount(copies, vote)[copies]
    return np.where(of_others != 0, of_others, by_level[level - 1]) > 0


def _bins(values: Array, count: int) -> Array:
    """Each value's bin, among at most so many of about equal size. Equal values share one."""
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    rows_below = sizes.cumsum() - sizes
    bins: Array = rows_below[level] * count // len(values)
    return bins


def _outlasting(bins: Array, steps: Array) -> tuple[Array, Array, Array]:
    """For each row, how many rows outlast it: in lower bins, in higher ones, and in all."""
    width = bins.max(initial=0) + 1
    ending = np.bincount(steps * width + bins, minlength=2 * _TIME_BINS * width).reshape(-1, width)
    later = ending.sum(axis=0) - ending.cumsum(axis=0)  # (steps, bins)
    up_to_bin = later.cumsum(axis=1)
    in_all = up_to_bin[steps, -1]
    return (up_to_bin - later)[steps, bins], in_all - up_to_bin[steps, bins], in_all


def is_filled_in_by_outcome(values: Array, is_event: Array) -> bool:
    """Whether only the rows with one outcome have a value.

    Of censored rows nearly all must, or the value may mark those that are safe.
    """
    if min(is_event.sum(), (~is_event).sum()) < _FEWEST_ROWS:
        return False
    has_value = ~np.isnan(values)
    of_events = has_value[is_event].mean()
    of_censored = has_value[~is_event].mean()
    if of_events <= _HARDLY_ANY:
        return bool(of_censored >= _NEARLY_ALL)
    return bool(of_events >= _HALF and of_censored <= _HARDLY_ANY)


def starts_by_end(columns: dict[str, Array], durations: Array, is_event: Array) -> dict[str, str]:
    """Of each two columns that differ by the duration, in any unit: the end and the start.

    The end is the greater, unless they count back from today, as "days since last seen" does. Then
    it is the lesser, in which the censored rows agree.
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
        if _agree(columns[start][~is_event]) and not _agree(columns[end][~is_event]):
            end, start = start, end
        starts[end] = start
    return starts


def _agree(values: Array) -> bool:
    _, counts = np.unique(values, return_counts=True)
    return bool(counts.max(initial=0) > _NEARLY_ALL * len(values))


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
