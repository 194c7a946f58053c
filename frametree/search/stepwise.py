"""Search batches of nodes, with a pass over the rows for each step: bins first, and then values."""

import numpy as np

from frametree.engines.compiled.bin_kernels import Coded, ValueWork
from frametree.engines.compiled.bins import (
    CLOSED,
    LIVE,
    SKIPPED,
    Batch,
    BinnedRows,
    Values,
    make_batch,
    segment_sizes,
)
from frametree.engines.compiled.subtraction import KeptBins
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import runs
from frametree.search.bound import Asked, SearchState
from frametree.search.kernel import BOUND, REFINE, Room, take_steps
from frametree.search.params import SearchParams
from frametree.search.refine import fell_short
from frametree.search.splits import Splits
from frametree.search.subsets import make_level_work
from frametree.targets.cells import N, make_work

_MOST_NODE_BYTES = 2**27  # a node whose bins would take more is searched a few columns at a time


def search(rows: BinnedRows, params: SearchParams, asked: Asked, out: Splits) -> None:
    """Search the nodes that are not done."""
    which = np.flatnonzero(~asked.is_done)
    nodes, cell_bytes, bars = asked.nodes, 8 * params.layout.width, asked.bars.copy()
    sizes, shifts = segment_sizes(rows.codes, nodes.n, rows.finer_bins)
    for run in runs(sizes[which].sum(axis=1), rows.batch_bytes / cell_bytes):
        for columns in runs(sizes[which[run]].max(axis=0), _MOST_NODE_BYTES / cell_bytes):
            left, skipped = which[run], np.ones(sizes.shape[1], bool)
            asked.bars[left], skipped[columns] = bars[left], False
            while len(left):
                own = np.where(skipped, 1, sizes[left]), np.where(skipped, SKIPPED, shifts[left])
                batch = make_batch(nodes.nodes[left], nodes.centres[left], *own)
                _search_batch(rows, params, asked, left, batch, out)
                left = left[[fell_short(params, asked, i, out) for i in left]]


def _search_batch(
    rows: BinnedRows, params: SearchParams, asked: Asked, which: Array, batch: Batch, out: Splits
) -> None:
    bins, columns = rows.tally_bins(batch, rows.workers), len(rows.levels)
    state = SearchState.of(bins, len(which), columns)
    levels = max(min(rows.levels.max(), asked.nodes.n.max()), 0)
    scratch = make_work(params.layout, levels + 2), make_level_work(params.layout, levels)
    coded = Coded.without_rows(params.layout)
    known = params, rows.codes, 0.0, coded, KeptBins.none(0), asked, which

    def take(step: int, state: SearchState) -> None:
        counts = state.counts
        values = Values(counts, counts, counts[:0], bins[:0])  # no segment has any
        if step == REFINE and counts.any():
            values = rows.tally_values(batch, state.status, counts, rows.workers)
        room = Room(batch, state, values, ValueWork.of(coded, 0, 0), *scratch)
        take_steps(step, *known, np.zeros(1, np.int64), room, out)

    take(BOUND, state)
    most_rows = rows.value_bytes // (8 * bins.shape[1] + 12)
    if state.counts.sum() > most_rows:
        # Scan the live bins a few at a time, and close all but each column's best.
        live = np.flatnonzero(state.status == LIVE)
        segment = np.searchsorted(batch.starts, live, "right") - 1
        is_cut = rows.levels[segment % columns] < 0
        live, segment = live[is_cut], segment[is_cut]
        sizes = bins[live, N] - np.where(live > batch.starts[segment], bins[live - 1, N], 0)
        for run in runs(sizes, most_rows):
            part = state._replace(
                status=np.full_like(state.status, CLOSED),
                need=np.full_like(state.need, np.inf),  # gains are found, and nothing is offered
                counts=np.bincount(segment[run], sizes[run], len(state.need)).astype(np.int64),
            )
            part.status[live[run]] = LIVE
            take(REFINE, part)
        need = np.maximum(state.gain - 2 * state.slacks.repeat(columns), state.need)
        beaten = state.reach[live] < need[segment]
        state.status[live[beaten]] = CLOSED
        np.subtract.at(state.counts, segment[beaten], sizes[beaten].astype(np.int64))
    take(REFINE, state)
