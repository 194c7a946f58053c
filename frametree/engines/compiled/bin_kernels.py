"""The loops that tally rows by bin and by exact value."""

from typing import NamedTuple

import numpy as np

from frametree.engines.compiled.bins import LIVE, SKIPPED, Batch, Values
from frametree.engines.compiled.codes import CACHED_ROWS
from frametree.engines.compiled.row_kernels import add_rest
from frametree.frames.keys import Store, gather_keys, make_store
from frametree.runtime.jit import fitting, helper, inlined
from frametree.runtime.primitives import Array, add_four, clear, mix, pick, prefetch, unsigned
from frametree.runtime.sorting import SortSpace, make_sort_space, sort_by_key
from frametree.targets.cells import Layout, Response
from frametree.targets.kernels import add_wide, fetch_row, narrow, recentre, row_cell

_AHEAD = 32  # rows between asking for memory and using it
_CACHED_SUMS = 50_000  # columns are tallied in groups whose bins fit the second-level cache


class Coded(NamedTuple):
    """Rows in memory. `binned` holds each row's codes side by side."""

    layout: Layout
    response: Response
    store: Store
    binned: Array
    order: Array
    spans: Array

    @staticmethod
    def without_rows(layout: Layout) -> "Coded":
        """For a kernel that will read none."""
        none, table = np.empty(0), np.empty((0, 0))
        rows = table.astype(np.uint16), none.astype(np.int32), table.astype(np.int64)
        return Coded(layout, Response(none, none, none, table), make_store([]), *rows)


class ValueWork(NamedTuple):
    """Scratch space for tallying by value."""

    picked: Array
    cursors: Array
    cell: Array
    sort: SortSpace

    @staticmethod
    def of(coded: Coded, lines: int, most_rows: int) -> "ValueWork":
        cursors, cell = np.empty(coded.binned.shape[1], np.int64), np.zeros(coded.layout.width)
        return ValueWork(np.empty(lines, np.int32), cursors, cell, make_sort_space(most_rows))


@fitting.kernel
def tally_bins(
    coded: Coded, spans: Array, batch: Batch, cell: Array, cells: Array, afresh: bool
) -> None:
    columns = coded.binned.shape[1]
    for at in range(len(spans)):
        if afresh:
            clear(cells[batch.starts[at * columns] : batch.starts[(at + 1) * columns]])
        bin_rows(coded, coded.order[spans[at, 0] : spans[at, 1]], batch, at, cell, cells)


@helper
def bin_rows(coded: Coded, rows: Array, batch: Batch, at: int, cell: Array, cells: Array) -> None:
    """Add rows to the bins of the node `at` a position in the batch."""
    layout, response, binned = coded.layout, coded.response, coded.binned
    columns, width, centre = binned.shape[1], layout.width, batch.centres[at]
    starts, shifts = batch.starts[at * columns :], batch.shifts[at * columns :]
    first = 0
    while first < columns:
        end = min(first + 8, columns)
        while end < columns and (starts[end + 1] - starts[first]) * width <= _CACHED_SUMS:
            end += 1
        wanted = False
        for j in range(first, end):
            wanted |= shifts[j] != SKIPPED
        done = 4 * (len(rows) // 4) if width == 4 and wanted else 0
        _bin_in_fours(coded, rows[:done], starts, shifts, first, end, centre, cell, cells)
        for i in range(done, len(rows) if wanted else 0):
            row, coming = rows[unsigned(i)], rows[unsigned(min(i + _AHEAD, len(rows) - 1))]
            prefetch(binned, coming * columns + first)
            prefetch(binned, coming * columns + end - 1)
            fetch_row(layout, response, coming)
            codes = binned[unsigned(row)]
            _, a, b, c, d = row_cell(layout, response, centre, row, cell)
            if width == 8:  # from registers: reading back a whole `cell` would stall
                e, f, g, h = cell[4], cell[5], cell[6], cell[7]
                for j in range(first, end):
                    place = starts[unsigned(j)] + (codes[unsigned(j)] >> shifts[unsigned(j)])
                    add_four(cells, 8 * place, a, b, c, d)
                    add_four(cells, 8 * place + 4, e, f, g, h)
                continue
            cell[0], cell[1], cell[2], cell[3] = a, b, c, d
            for j in range(first, end):
                if shifts[unsigned(j)] != SKIPPED:
                    place = starts[unsigned(j)] + (codes[unsigned(j)] >> shifts[unsigned(j)])
                    add_wide(layout, response.y[unsigned(row)], cell, cells[unsigned(place)])
        first = end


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
    """For cells of four sums. Neighbours often share a bin and would queue, so take rows apart."""
    layout, response, binned, part = (
        narrow(coded.layout),
        coded.response,
        coded.binned,
        len(rows) // 4,
    )
    for i in range(part):
        for quarter in range(4):
            coming = rows[unsigned(min(i + _AHEAD // 2, part - 1) + quarter * part)]
            prefetch(binned, coming * binned.shape[1] + first)
            prefetch(binned, coming * binned.shape[1] + end - 1)
            fetch_row(layout, response, coming)
        p, q = rows[unsigned(i)], rows[unsigned(i + part)]
        r, s = rows[unsigned(i + 2 * part)], rows[unsigned(i + 3 * part)]
        four = (
            (binned[unsigned(p)], row_cell(layout, response, centre, p, cell)),
            (binned[unsigned(q)], row_cell(layout, response, centre, q, cell)),
            (binned[unsigned(r)], row_cell(layout, response, centre, r, cell)),
            (binned[unsigned(s)], row_cell(layout, response, centre, s, cell)),
        )
        for j in range(first, end):
            start, shift = starts[unsigned(j)], shifts[unsigned(j)]
            for codes, (_, a, b, c, d) in four:
                add_four(cells, 4 * (start + (codes[unsigned(j)] >> shift)), a, b, c, d)


@fitting.kernel
def tally_values(
    coded: Coded, batch: Batch, status: Array, first: int, end: int, work: ValueWork, out: Values
) -> None:
    for at in range(len(batch.nodes)):
        value_rows(coded, batch, at, status, first, end, work, out)


@helper
def value_rows(
    coded: Coded,
    batch: Batch,
    at: int,
    status: Array,
    first: int,
    end: int,
    work: ValueWork,
    out: Values,
) -> None:
    """Tally one node's live bins by value, in those of these columns that `out` has room for.

    A segment needs a spare place, as rows are picked without a jump.
    """
    layout, response, binned = coded.layout, coded.response, coded.binned
    rows = coded.order[coded.spans[batch.nodes[at], 0] : coded.spans[batch.nodes[at], 1]]
    own, picked, cursors = at * binned.shape[1], work.picked, work.cursors
    for j in range(first, end):
        cursors[j] = out.starts[own + j]
    for start in range(0, len(rows) * (out.starts[own + end] > cursors[first]), CACHED_ROWS):
        some = rows[start : start + CACHED_ROWS]
        later = rows[min(start + 2 * _AHEAD, len(rows) - len(some)) :]
        for j in range(first, end):
            states, shift, cursor = (
                status[batch.starts[own + j] :],
                batch.shifts[own + j],
                cursors[j],
            )
            for i in range(len(some) if out.starts[own + j + 1] > cursor else 0):
                prefetch(binned, later[unsigned(i)] * binned.shape[1] + j)
                row = picked[unsigned(cursor)] = some[unsigned(i)]
                cursor += states[unsigned(binned[unsigned(row), unsigned(j)] >> shift)] & LIVE
            cursors[j] = cursor
    for j in range(first, end):
        begin, size, centre, width = out.starts[own + j], 0, batch.centres[at], layout.width
        chosen, keys = picked[begin : cursors[j]], out.keys[begin : cursors[j]]
        if len(chosen):
            gather_keys(coded.store, j, chosen, keys)
            sort_by_key(keys, chosen, work.sort)
            clear(out.cells[begin : cursors[j]])
        for i in range(len(chosen)):
            key = keys[unsigned(i)]
            size += pick((i == 0) | (key != keys[unsigned(max(size - 1, 0))]), 1, 0)
            keys[unsigned(size - 1)] = key
            coming = chosen[unsigned(min(i + _AHEAD, len(chosen) - 1))]
            fetch_row(layout, response, coming)
            _, a, b, c, d = row_cell(layout, response, centre, chosen[unsigned(i)], work.cell)
            add_four(out.cells, (begin + size - 1) * width, a, b, c, d)
            add_rest(layout, work.cell, out.cells, (begin + size - 1) * width)
        out.sizes[own + j] = size


@fitting.kernel
def fold(
    source: Batch, cells: Array, target: Batch, into: Array, pairs: Array, sign: float
) -> None:
    for i in range(len(pairs)):
        fold_node(source, pairs[i, 0], cells, target, pairs[i, 1], into, sign)


@helper
def fold_node(
    source: Batch, at: int, cells: Array, target: Batch, to: int, into: Array, sign: float
) -> None:
    """Add one node's bins to another's, which are no finer."""
    columns = len(source.shifts) // len(source.nodes)
    moved = source.centres[at, 0] - target.centres[to, 0]
    for j in range(columns):
        own, other = at * columns + j, to * columns + j
        start, shift = source.starts[own], target.shifts[other] - source.shifts[own]
        for b in range(source.starts[own + 1] - start):
            cell = cells[unsigned(start + b)]
            total = into[unsigned(target.starts[other] + (b >> shift))]
            mix(total, total, sign, cell)
            if moved:
                recentre(cell, moved, sign, total)


@fitting.kernel
def merge_values(keys: Array, lines: Array, cells: Array, space: SortSpace, merged: Values) -> None:
    """Add up the cells that `lines` points at by key, within each of `merged`'s segments."""
    for segment in range(len(merged.sizes)):
        begin, end, size = merged.starts[segment], merged.starts[segment + 1], 0
        sort_by_key(keys[begin:end], lines[begin:end], space)
        for at in range(begin, end):
            size += at == begin or keys[unsigned(at)] != keys[unsigned(at - 1)]
            merged.keys[unsigned(begin + size - 1)] = keys[unsigned(at)]
            total = merged.cells[unsigned(begin + size - 1)]
            mix(total, total, 1.0, cells[unsigned(lines[unsigned(at)])])
        merged.sizes[segment] = size
