"""Search nodes in memory one at a time, from rows to split, while their bins are in the cache."""

from functools import partial

import numpy as np

from frametree.engines.compiled.bin_kernels import ValueWork
from frametree.engines.compiled.bins import Batch, Values, segment_sizes
from frametree.engines.compiled.rows import CompiledRows
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import runs
from frametree.runtime.workers import threads_for
from frametree.search.bound import Asked, SearchState
from frametree.search.kernel import EVERY_STEP, Room, take_steps
from frametree.search.params import SearchParams
from frametree.search.splits import Splits
from frametree.search.subsets import make_level_work
from frametree.targets.cells import empty_cells, make_work

_CELLS_WORTH_A_THREAD = 10_000
_SUMS_A_CALL = 2**28  # so that Ctrl-C is soon seen


def search(rows: CompiledRows, params: SearchParams, asked: Asked, out: Splits) -> None:
    """Nodes whose tallies are too large to be searched so are left undone."""
    nodes, columns = asked.nodes, len(rows.levels)
    waiting = (-nodes.n).argsort()  # so that threads end together
    sizes, kept = nodes.n[waiting], rows.kept_bins(nodes.nodes)
    known = params, rows.codes, rows.finer_bins, rows.coded, kept, asked

    def work(some: Array, thread: int, counter: Array) -> None:
        if rows.rooms.get(thread, (0,))[0] < sizes[0]:
            rows.rooms[thread] = sizes[0], _room(rows, sizes[:1])
        take_steps(EVERY_STEP, *known, some, counter, rows.rooms[thread][1], out)

    threads = threads_for(sizes * columns, _CELLS_WORTH_A_THREAD)
    for run in runs(sizes, _SUMS_A_CALL / (columns * params.layout.width)):
        rows.workers.share(partial(work, waiting[run]), threads)


def _room(rows: CompiledRows, n: Array) -> Room:
    """Room for a node of this size, within the engine's limits."""
    layout, columns, stored = rows.layout, len(rows.levels), len(rows.block.order)
    sizes, shifts = segment_sizes(rows.codes, n, rows.finer_bins)
    bins = empty_cells(min(sizes.sum(), rows.batch_bytes // (8 * layout.width)), layout.width)
    lines = min(max(stored + 1, 2**14), rows.value_bytes // (8 * layout.width + 24))
    starts, value_starts = np.zeros((2, columns + 1), np.int64)
    levels = max(min(rows.levels.max(), stored), 0)
    return Room(
        Batch(n, bins, starts, shifts[0]),
        SearchState.of(bins, 1, columns),
        Values(value_starts, sizes[0], np.empty(lines, np.int64), empty_cells(lines, layout.width)),
        ValueWork.of(rows.coded, lines, lines),
        make_work(layout, levels + 2),
        make_level_work(layout, levels),
    )
