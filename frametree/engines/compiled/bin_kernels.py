"""The loops that tally rows by bin and by exact value. A large fit spends most of its time here.

A deep node's rows lie scattered in memory, so each loop asks for a row some steps before it reads
it. `cell` is always scratch space for one row's sums, as `row_cell` fills it.
"""

from typing import NamedTuple

import numpy as np

from frametree.engines.compiled.bins import LIVE, SKIPPED, Batch, Values
from frametree.engines.compiled.codes import CACHED_ROWS
from frametree.engines.compiled.row_kernels import row_ahead
from frametree.frames.keys import Store, gather_keys, make_store
from frametree.runtime.jit import helper, inlined, machine_code
from frametree.runtime.primitives import (
    Array,
    add_four,
    add_scaled,
    clear,
    pick,
    prefetch,
    unsigned,
)
from frametree.runtime.sorting import SortSpace, make_sort_space, sort_by_key
from frametree.targets.cells import Layout, Response
from frametree.targets.row_cell import (
    add_rest,
    fetch_row,
    four_sum_layout,
    is_sparse,
    recentre,
    row_cell,
    second_four,
)

_AHEAD = 32  # rows between asking for memory and using it
_CACHED_SUMS = 50_000  # columns are tallied in groups whose bins fit the second-level cache
_FEWEST_GROUPED_COLUMNS = 8


class Coded(NamedTuple):
    """Rows in memory, as kernels see them.

    Attributes:
        store: The columns' own values.
        binned: Shape (rows, columns). Each value's code.
        order, spans: As in `BlockRows`.
    """

    layout: Layout
    response: Response
    store: Store
    binned: Array
    order: Array
    spans: Array

    @staticmethod
    def without_rows(layout: Layout) -> "Coded":
        """A stand-in of the same types, for a kernel that will read no rows."""
        return Coded(
            layout,
            Response(np.empty(0), np.empty(0), np.empty(0), np.empty((0, 0))),
            make_store([]),
            binned=np.empty((0, 0), np.uint16),
            order=np.empty(0, np.int32),
            spans=np.empty((0, 0), np.int64),
        )


class ValueWork(NamedTuple):
    """Scratch space for tallying by value.

    Attributes:
        picked: The rows in live bins. Each segment has the same space here as in the `Values`.
        cursors: For each column, where its next row goes in `picked`.
    """

    picked: Array
    cursors: Array
    cell: Array
    sort: SortSpace

    @staticmethod
    def of(coded: Coded, lines: int, most_rows: int) -> "ValueWork":
        """Space for `Values` of so many lines, with at most `most_rows` in one segment."""
        return ValueWork(
            picked=np.empty(lines, np.int32),
            cursors=np.empty(coded.binned.shape[1], np.int64),
            cell=np.zeros(coded.layout.width),
            sort=make_sort_space(most_rows),
        )


@machine_code.kernel
def tally_bins(
    coded: Coded, spans: Array, batch: Batch, cell: Array, cells: Array, afresh: bool
) -> None:
    """Add each span's rows to the bins of its node in the batch. `afresh` clears those first."""
    columns = coded.binned.shape[1]
    for at in range(len(spans)):
        if afresh:
            clear(cells[batch.starts[at * columns] : batch.starts[(at + 1) * columns]])
        add_to_bins(coded, coded.order[spans[at, 0] : spans[at, 1]], batch, at, cell, cells)


@helper
def add_to_bins(
    coded: Coded, rows: Array, batch: Batch, at: int, cell: Array, cells: Array
) -> None:
    """Add rows to the bins of the node `at` a position in the batch.

    Every case adds each row's cell to `cells[start + (code >> shift)]`, for each column. The cases
    differ only in how they move four, eight or more sums.
    """
    layout = coded.layout
    response = coded.response
    binned = coded.binned
    columns = binned.shape[1]
    width = layout.width
    centre = batch.centres[at]
    starts = batch.starts[at * columns :]
    shifts = batch.shifts[at * columns :]
    first = 0
    while first < columns:
        # Each pass over the rows serves the group of columns from `first` to `end`.
        end = min(first + _FEWEST_GROUPED_COLUMNS, columns)
        while end < columns and (starts[end + 1] - starts[first]) * width <= _CACHED_SUMS:
            end += 1
        is_wanted = False
        for j in range(first, end):
            is_wanted |= shifts[j] != SKIPPED
        rows_to_read = len(rows) if is_wanted else 0

        rows_in_fours = 4 * (len(rows) // 4) if width == 4 and is_wanted else 0
        _bin_in_fours(coded, rows[:rows_in_fours], starts, shifts, first, end, centre, cell, cells)
        for i in range(rows_in_fours, rows_to_read):
            row = rows[unsigned(i)]
            coming = row_ahead(rows, i, _AHEAD)
            _fetch_codes(binned, coming, first, end)
            fetch_row(layout, response, coming)
            codes = binned[unsigned(row)]
            _, a, b, c, d = row_cell(layout, response, centre, row, cell)
            if width == 8 or is_sparse(layout):  # from registers: reading back `cell` would stall
                slot, e, f, g, h = second_four(layout, response, row, (a, b, c, d), cell)
                for j in range(first, end):
                    place = starts[unsigned(j)] + (codes[unsigned(j)] >> shifts[unsigned(j)])
                    add_four(cells, width * place, a, b, c, d)
                    add_four(cells, width * place + slot, e, f, g, h)
            else:
                cell[0], cell[1], cell[2], cell[3] = a, b, c, d
                for j in range(first, end):
                    if shifts[unsigned(j)] != SKIPPED:
                        place = starts[unsigned(j)] + (codes[unsigned(j)] >> shifts[unsigned(j)])
                        add_scaled(cells[unsigned(place)], cells[unsigned(place)], 1.0, cell)
        first = end


@inlined
def _fetch_codes(binned: Array, row: int, first: int, end: int) -> None:
    """Ask for a row's codes in the columns from `first` to `end`."""
    prefetch(binned, row * binned.shape[1] + first)
    prefetch(binned, row * binned.shape[1] + end - 1)


@inlined
def _bin_in_fours(
    coded: Coded,
    rows: Array,
    starts: Array,
    shifts: Array,
    first: int,
    end: int,
    centre: Array,
    cell: Array,
    cells: Array,
) -> None:
    """The case of `add_to_bins` for cells of four sums, which takes four rows at a time.

    Neighbouring rows often share a bin, where each addition would wait for the one before. So the
    four come from the four quarters of `rows`, whose length must be a multiple of four.
    """
    layout = four_sum_layout(coded.layout)
    response = coded.response
    binned = coded.binned
    quarter = len(rows) // 4
    for i in range(quarter):
        ahead = min(i + _AHEAD // 2, quarter - 1)
        for k in range(4):
            coming = rows[unsigned(ahead + k * quarter)]
            _fetch_codes(binned, coming, first, end)
            fetch_row(layout, response, coming)
        row_0 = rows[unsigned(i)]
        row_1 = rows[unsigned(i + quarter)]
        row_2 = rows[unsigned(i + 2 * quarter)]
        row_3 = rows[unsigned(i + 3 * quarter)]
        codes_and_sums = (
            (binned[unsigned(row_0)], row_cell(layout, response, centre, row_0, cell)),
            (binned[unsigned(row_1)], row_cell(layout, response, centre, row_1, cell)),
            (binned[unsigned(row_2)], row_cell(layout, response, centre, row_2, cell)),
            (binned[unsigned(row_3)], row_cell(layout, response, centre, row_3, cell)),
        )
        for j in range(first, end):
            start = starts[unsigned(j)]
            shift = shifts[unsigned(j)]
            for codes, (_, a, b, c, d) in codes_and_sums:
                place = start + (codes[unsigned(j)] >> shift)
                add_four(cells, 4 * place, a, b, c, d)


@machine_code.kernel
def tally_values(
    coded: Coded, batch: Batch, status: Array, first: int, end: int, work: ValueWork, out: Values
) -> None:
    """`tally_node_values`, for every node of the batch."""
    for at in range(len(batch.nodes)):
        tally_node_values(coded, batch, at, status, first, end, work, out)


@helper
def tally_node_values(
    coded: Coded,
    batch: Batch,
    at: int,
    status: Array,
    first: int,
    end: int,
    work: ValueWork,
    out: Values,
) -> None:
    """Tally one node's live bins by exact value, in the columns from `first` to `end`.

    It picks out the rows in those bins, sorts them by key, and sums the rows of each key. A segment
    needs space in `out` for all such rows and one more. One with no space is left empty.
    """
    layout = coded.layout
    response = coded.response
    node = batch.nodes[at]
    centre = batch.centres[at]
    rows = coded.order[coded.spans[node, 0] : coded.spans[node, 1]]
    first_segment = at * coded.binned.shape[1]
    line_starts = out.starts[first_segment:]

    for j in range(first, end):
        work.cursors[j] = line_starts[j]
    if line_starts[end] > line_starts[first]:
        bin_starts = batch.starts[first_segment:]
        shifts = batch.shifts[first_segment:]
        _pick_live_rows(
            coded.binned, rows, bin_starts, shifts, status, line_starts, first, end,
            work.picked, work.cursors,
        )  # fmt: skip

    for j in range(first, end):
        start, stop = line_starts[j], work.cursors[j]
        picked = work.picked[start:stop]
        keys = out.keys[start:stop]
        if len(picked):
            gather_keys(coded.store, j, picked, keys)
            sort_by_key(keys, picked, work.sort)
            clear(out.cells[start:stop])
        # The distinct keys move up to the front of `keys`, as their rows are summed.
        distinct = 0
        for i in range(len(picked)):
            key = keys[unsigned(i)]
            is_new = (i == 0) | (key != keys[unsigned(max(distinct - 1, 0))])
            distinct += pick(is_new, 1, 0)
            keys[unsigned(distinct - 1)] = key
            fetch_row(layout, response, row_ahead(picked, i, _AHEAD))
            row = picked[unsigned(i)]
            _, a, b, c, d = row_cell(layout, response, centre, row, work.cell)
            second = second_four(layout, response, row, (a, b, c, d), work.cell)
            cell_start = (start + distinct - 1) * layout.width
            add_four(out.cells, cell_start, a, b, c, d)
            add_rest(layout, second, work.cell, out.cells, cell_start)
        out.sizes[first_segment + j] = distinct


@inlined
def _pick_live_rows(
    binned: Array,
    rows: Array,
    bin_starts: Array,
    shifts: Array,
    status: Array,
    line_starts: Array,
    first: int,
    end: int,
    picked: Array,
    cursors: Array,
) -> None:
    """For each column, append the rows whose bin is live to `picked`, at the column's cursor.

    To spare a jump, every row is written there, and the cursor moves on only past a live one.
    """
    for start in range(0, len(rows), CACHED_ROWS):
        chunk = rows[start : start + CACHED_ROWS]
        coming = rows[min(start + 2 * _AHEAD, len(rows) - len(chunk)) :]
        for j in range(first, end):
            cursor = cursors[j]
            if cursor >= line_starts[j + 1]:
                continue
            status_of_bin = status[bin_starts[j] :]
            shift = shifts[j]
            for i in range(len(chunk)):
                prefetch(binned, coming[unsigned(i)] * binned.shape[1] + j)
                row = chunk[unsigned(i)]
                picked[unsigned(cursor)] = row
                code = binned[unsigned(row), unsigned(j)]
                cursor += status_of_bin[unsigned(code >> shift)] & LIVE
            cursors[j] = cursor


@machine_code.kernel
def fold(
    source: Batch, cells: Array, destination: Batch, into: Array, pairs: Array, sign: float
) -> None:
    """`fold_node`, for each row of `pairs`: a position in `source`, and one in `destination`."""
    for i in range(len(pairs)):
        fold_node(source, pairs[i, 0], cells, destination, pairs[i, 1], into, sign)


@helper
def fold_node(
    source: Batch, at: int, cells: Array, destination: Batch, to: int, into: Array, sign: float
) -> None:
    """Add one node's bins to another's, or subtract them if `sign` is -1.

    The first node is `at` a position in `source`, whose bins are `cells`. The other is at position
    `to` in `destination`, whose bins are `into`. It may have coarser bins, and another centre.
    """
    columns = len(source.shifts) // len(source.nodes)
    centre_drop = source.centres[at, 0] - destination.centres[to, 0]
    for j in range(columns):
        from_segment = at * columns + j
        to_segment = to * columns + j
        start = source.starts[from_segment]
        coarsening = destination.shifts[to_segment] - source.shifts[from_segment]
        for b in range(source.starts[from_segment + 1] - start):
            cell = cells[unsigned(start + b)]
            total = into[unsigned(destination.starts[to_segment] + (b >> coarsening))]
            add_scaled(total, total, sign, cell)
            if centre_drop:
                recentre(cell, centre_drop, sign, total)
