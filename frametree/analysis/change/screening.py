"""Two looks at the rows before the search: for columns that restate `by`, and for a summary table.

Both rules are this project's own.
"""

import math
from collections.abc import Sequence

import numpy as np

from frametree.analysis.change.bins import Bins
from frametree.analysis.change.contrasts import N
from frametree.analysis.change.tallies import Tallies
from frametree.errors import listing
from frametree.notes import Note
from frametree.runtime.primitives import Array

_STRAYS = 0.01  # the share of a side's rows that may lie beyond what counts as its range
_MOST_BEYOND_RANGE = 0.5
_MOST_IN_OWN_LEVELS = 0.9
_MOST_CELLS_A_ROW = 10  # in a summary table, whose rows fill much of the grid of its columns


def columns_to_search(columns: Sequence[Bins], by_bin: Sequence[Array]) -> dict[int, Bins]:
    """The columns that do not merely restate `by`, by position."""
    return {k: bins for k, bins in enumerate(columns) if not _restates_side(bins, by_bin[k])}


def _restates_side(bins: Bins, cells: Array) -> bool:
    """Whether a column mostly tells the two sides apart, as a date or a rising number does.

    It does if most of each side's rows lie beyond the other's range, or nearly all of them are of
    levels that the other lacks. `cells` has shape (bins, sides, sums).
    """
    rows = cells[..., N]
    present = rows[: bins.missing]
    if not present.any(axis=0).all():  # one side has no values at all
        return bool(_apart(rows, rows == 0) > _MOST_IN_OWN_LEVELS)
    if not bins.is_ordered:
        return bool(_apart(present, present == 0) > _MOST_IN_OWN_LEVELS)
    shares = present / present.sum(axis=0)
    is_below_range = shares.cumsum(axis=0) <= _STRAYS
    is_above_range = shares[::-1].cumsum(axis=0)[::-1] <= _STRAYS
    return bool(_apart(present, is_below_range | is_above_range) > _MOST_BEYOND_RANGE)


def _apart(rows: Array, is_lacking: Array) -> float:
    """The share of a side's rows in bins that the other side lacks: the lesser of the two."""
    return float(((rows * is_lacking[:, ::-1]).sum(axis=0) / rows.sum(axis=0)).min())


def notes_on_restating(names: list[str], by: str) -> list[Note]:
    if not names:
        return []
    statement = (
        f"Left out {listing(names, len(names))}, whose values in the two levels of {by!r} "
        "hardly overlap."
    )
    fix = f"To leave columns out in silence, pass `exclude={names!r}`."
    return [Note("columns left out", tuple(names), statement, fix)]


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
