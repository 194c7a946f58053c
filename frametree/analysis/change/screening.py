"""Look at the rows for columns that explain nothing or describe units, and for a summary table.

The rules are this project's own.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from frametree.analysis.change.bins import MOST_BINS, Bins
from frametree.analysis.change.contrasts import W2, WY, N, W, mean, squares_about_mean
from frametree.analysis.change.tallies import Coding, Tallies
from frametree.errors import listing
from frametree.notes import Note
from frametree.runtime.primitives import Array

_STRAYS = 0.01  # the share of a side's rows that may lie beyond what counts as its range
_MOST_BEYOND_RANGE = 0.5
_MOST_IN_OWN_LEVELS = 0.9
_MOST_WITH_VALUES = 0.5  # of one side's rows, in a column that is empty on the other
_FEWEST_STEPS = 20  # from bin to bin, to show that the target is a function of a column
_LEAST_CLEAN_STEPS = 0.9
_LEAST_ROWS_A_LEVEL = 10  # on average, for levels to tell the classes by more than chance
_LEAST_EXPLAINED = 0.98  # of the variance of a class
_MOST_UNSTEADY = 0.05  # of the groups
_MOST_CELLS_A_ROW = 10  # in a summary table, whose rows fill much of the grid of its columns


def columns_to_search(
    coding: Coding, by_bin: Sequence[Array]
) -> tuple[dict[int, Bins], list[Note]]:
    """The columns that may explain a change, by position, and notes on the others."""
    by = coding.sides.by
    target = coding.root.target
    restates_target = _tells_the_class if target.classes else _tells_the_value
    columns = {}
    left_out: dict[str, list[str]] = {}
    for position, (bins, cells) in enumerate(zip(coding.columns, by_bin, strict=True)):
        name = bins.feature.name
        if _is_recorded_once(bins, cells):
            reason = f"whose values are all in one level of {by!r}"
        elif _restates_side(bins, cells):
            reason = f"whose values in the two levels of {by!r} hardly overlap"
        elif name not in coding.roles.named_by_user and restates_target(bins, cells):
            reason = f"whose values restate {target.name!r}"
        else:
            columns[position] = bins
            continue
        left_out.setdefault(reason, []).append(name)
    return columns, [_note(names, reason) for reason, names in left_out.items()]


def _note(names: list[str], reason: str) -> Note:
    statement = f"Left out {listing(names, len(names))}, {reason}."
    fix = f"To leave columns out in silence, pass `exclude={names!r}`."
    return Note("columns left out", tuple(names), statement, fix)


def _is_recorded_once(bins: Bins, cells: Array) -> bool:
    """Whether one side has no values and the other mostly has, as when a survey gains a question.

    Where few rows have values they are a new segment, such as the orders with a coupon.
    """
    rows = cells[..., N]
    shares = rows[: bins.missing].sum(axis=0) / rows.sum(axis=0)
    return bool(shares.min() == 0 and shares.max() > _MOST_WITH_VALUES)


def _restates_side(bins: Bins, cells: Array) -> bool:
    """Whether a column mostly tells the two sides apart, as a date or a rising number does.

    It does if most of each side's rows lie beyond the other's range, or nearly all of them are of
    levels that the other lacks. `cells` has shape (bins, sides, sums).
    """
    present = cells[: bins.missing, :, N]
    if not present.any(axis=0).all():
        return False
    if not bins.is_ordered:
        return bool(_apart(present, present == 0) > _MOST_IN_OWN_LEVELS)
    shares = present / present.sum(axis=0)
    is_below_range = shares.cumsum(axis=0) <= _STRAYS
    is_above_range = shares[::-1].cumsum(axis=0)[::-1] <= _STRAYS
    return bool(_apart(present, is_below_range | is_above_range) > _MOST_BEYOND_RANGE)


def _apart(rows: Array, is_lacking: Array) -> float:
    """The share of a side's rows in bins that the other side lacks: the lesser of the two."""
    return float(((rows * is_lacking[:, ::-1]).sum(axis=0) / rows.sum(axis=0)).min())


def _tells_the_value(bins: Bins, cells: Array) -> bool:
    """Whether the target just rises or falls with a column, as it does with its own logarithm.

    From bin to bin, its mean then moves by more than its spread within them. Fewer bins must be the
    narrower, as each holds a single value. `cells` has shape (bins, sides, sums).
    """
    cells = _filled(cells[: bins.missing].sum(axis=1))
    if not bins.is_ordered or len(cells) <= _FEWEST_STEPS:
        return False
    spreads = np.sqrt(squares_about_mean(cells) / cells[:, W2]) * MOST_BINS / len(cells)
    steps = np.diff(mean(cells))
    directions = np.sign(steps) * (np.abs(steps) > spreads[:-1] + spreads[1:])
    return bool(max((directions > 0).mean(), (directions < 0).mean()) >= _LEAST_CLEAN_STEPS)


def _tells_the_class(bins: Bins, cells: Array) -> bool:
    """Whether a column tells the class on each side, as a delay tells who was late.

    One that does so on just one side is a cause, such as a new version that always fails.
    """
    return all(_parts_the_classes(bins, of_side) for of_side in cells.swapaxes(0, 1))


def _parts_the_classes(bins: Bins, cells: Array) -> bool:
    """Whether one condition on a column all but does. `cells` has shape (bins, sums)."""
    cells = _filled(cells)
    if not bins.is_ordered:
        if cells[:, N].sum() < _LEAST_ROWS_A_LEVEL * len(cells):
            return False
        cells = cells[np.argsort(mean(cells))]
    total = cells.sum(axis=0)
    below = cells.cumsum(axis=0)[:-1]
    rate = mean(total)
    with np.errstate(all="ignore"):
        share = below[:, W] / total[W]
        covariance = below[:, WY] / total[W] - share * rate
        explained = covariance**2 / (share * (1 - share) * rate * (1 - rate))
    return bool(0 < rate < 1 and (explained >= _LEAST_EXPLAINED).any())


def _filled(cells: Array) -> Array:
    filled: Array = cells[cells[:, N] > 0]
    return filled


def steady_columns(tallies: Tallies, columns: Mapping[int, Bins]) -> dict[int, Bins]:
    """Those that describe the groups, as a shop's region does: few groups have a second value."""
    keys, *bins = tallies.bins_of_some_groups()
    distinct, groups = np.unique(keys, return_inverse=True)

    def is_steady(column: int) -> bool:
        pairs = np.unique(bins[column] * len(distinct) + groups)
        return len(pairs) <= (1 + _MOST_UNSTEADY) * len(distinct)

    return {column: each for column, each in columns.items() if is_steady(column)}


def is_summary_table(tallies: Tallies, columns: Sequence[int]) -> bool:
    """Whether each side has one row for each combination of these columns, as a group-by leaves.

    Such rows are no sample, and their spread says nothing about noise.
    """
    rows = tallies.coding.plan.rows
    cells = math.prod(tallies.columns[column].missing for column in columns)
    if not columns or not rows / 4 <= cells <= _MOST_CELLS_A_ROW * rows:
        return False
    before, after = tallies.cell_numbers(columns)
    has_repeats = any(len(np.unique(side)) < len(side) for side in (before, after))
    paired_rows = 2 * len(np.intersect1d(before, after))
    return not has_repeats and paired_rows >= rows / 2
