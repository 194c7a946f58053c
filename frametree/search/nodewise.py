"""Search nodes in memory one at a time, from rows to split, while their bins are in the cache."""

from typing import NamedTuple

import numpy as np

from frametree.engines.compiled.bin_kernels import Coded, ValueWork, bin_rows, fold_node, value_rows
from frametree.engines.compiled.bins import Batch, Codes, Values, lay_out, segment_sizes
from frametree.engines.compiled.rows import CompiledRows
from frametree.runtime.jit import fitting, inlined
from frametree.runtime.primitives import Array, claim, clear
from frametree.runtime.workers import runs
from frametree.search.bound import Asked, SearchState, bound
from frametree.search.params import SearchParams
from frametree.search.refine import fell_short, refine
from frametree.search.splits import Splits
from frametree.search.subsets import LevelWork, make_level_work
from frametree.targets.cells import Work, empty_cells, make_work

_CELLS_WORTH_A_THREAD = 10_000
_SUMS_A_CALL = 2**28  # so that Ctrl-C is soon seen


class Room(NamedTuple):
    """One thread's scratch space, for nodes of up to `n` rows."""

    n: int
    starts: Array
    shifts: Array
    state: SearchState
    values: Values
    picking: ValueWork
    work: Work
    levels: LevelWork

    @staticmethod
    def of(rows: CompiledRows, n: int) -> "Room":
        layout, columns, stored = rows.layout, len(rows.levels), len(rows.block.order)
        sizes, shifts = segment_sizes(rows.codes, np.array([n]), rows.target.finer_bins)
        bins = empty_cells(min(sizes.sum(), rows.batch_bytes // (8 * layout.width)), layout.width)
        lines = min(max(stored + 1, 2**14), rows.value_bytes // (8 * layout.width + 24))
        starts, value_starts = np.zeros((2, columns + 1), np.int64)
        keys, cells = np.empty(lines, np.int64), empty_cells(lines, layout.width)
        levels = max(min(rows.levels.max(), stored), 0)
        return Room(
            n,
            starts,
            shifts[0],
            SearchState.of(bins, 1, columns),
            Values(value_starts, sizes[0], keys, cells),
            ValueWork.of(rows.coded, lines, lines),
            make_work(layout, levels + 2),
            make_level_work(layout, levels),
        )


def search(rows: CompiledRows, params: SearchParams, asked: Asked, out: Splits) -> Array:
    """Returns the positions of the nodes whose tallies are too large to be searched so."""
    nodes, columns, coded = asked.nodes, len(rows.levels), rows.coded
    waiting = (-nodes.n).argsort()  # so that threads end together
    sizes, is_done = nodes.n[waiting], np.zeros(len(waiting), bool)
    if not rows.rooms or rows.rooms[0].n < sizes[0]:
        rows.rooms = [Room.of(rows, int(sizes[0]))]
    threads = min(len(sizes), sizes.sum() * columns // _CELLS_WORTH_A_THREAD, rows.workers.count)
    while len(rows.rooms) < threads:
        rows.rooms.append(Room.of(rows, rows.rooms[0].n))
    known = params, rows.codes, coded, rows.target.finer_bins, asked
    kept = rows.kept_bins(nodes.nodes, nodes.centres)
    for run in runs(sizes, _SUMS_A_CALL / (columns * params.layout.width)):
        rows.workers.share(
            lambda thread, counter, own=waiting[run]: _search_each(  # type: ignore[misc]
                *known, *kept, own, counter, rows.rooms[thread], is_done, out
            ),
            threads,
        )
    return (~is_done).nonzero()[0]


@fitting.kernel
def _search_each(
    params: SearchParams,
    codes: Codes,
    coded: Coded,
    finer: float,
    asked: Asked,
    kept: Batch,
    kept_cells: Array,
    kept_at: Array,
    waiting: Array,
    counter: Array,
    room: Room,
    is_done: Array,
    out: Splits,
) -> None:
    nodes, state, columns = asked.nodes, room.state, len(codes.levels)
    while True:
        turn = claim(counter)
        if turn >= len(waiting):
            return
        i = waiting[turn]
        batch = Batch(nodes.nodes[i : i + 1], nodes.centres[i : i + 1], room.starts, room.shifts)
        lay_out(codes, nodes.n[i], finer, batch.starts[1:], batch.shifts)
        for j in range(columns):
            batch.starts[j + 1] += batch.starts[j]
        rows = coded.order[coded.spans[nodes.nodes[i], 0] : coded.spans[nodes.nodes[i], 1]]
        fits = batch.starts[columns] <= len(state.bins)
        while fits and not is_done[i]:
            clear(state.bins[: batch.starts[columns]])
            if kept_at[i] < 0:
                bin_rows(coded, rows, batch, 0, room.picking.cell, state.bins)
            else:
                fold_node(kept, kept_at[i], kept_cells, batch, 0, state.bins, 1.0)
            bound(params, codes, asked, i, batch, 0, state, room.work, room.levels, out)
            first = 0
            while fits and first < columns:
                end = _make_room(state.counts, len(rows), first, room.values)
                value_rows(coded, batch, 0, state.status, first, end, room.picking, room.values)
                refine(
                    params, codes, asked, i, batch, 0, state, room.values, first, end, room.work,
                    room.levels, out,
                )  # fmt: skip
                fits, first = end > first, end
            is_done[i] = fits and not fell_short(params, asked, i, out)


@inlined
def _make_room(counts: Array, rows: int, first: int, values: Values) -> int:
    """Share `values` among as many columns as fit, from `first` on. Returns where they end."""
    values.starts[first] = 0
    for j in range(first, len(counts)):
        values.starts[j + 1] = values.starts[j] + min(counts[j], rows) + (counts[j] > 0)
        if values.starts[j + 1] > len(values.keys):
            return j
    return len(counts)
