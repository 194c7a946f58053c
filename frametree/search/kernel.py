"""The compiled search's steps. They share one kernel, so that their helpers compile once."""

from typing import NamedTuple

from frametree.engines.compiled.bin_kernels import Coded, ValueWork, bin_rows, fold_node, value_rows
from frametree.engines.compiled.bins import Batch, Values, lay_out
from frametree.engines.compiled.codes import Codes
from frametree.engines.compiled.subtraction import KeptBins
from frametree.runtime.jit import fitting, inlined
from frametree.runtime.primitives import Array, claim, clear
from frametree.search.bound import Asked, SearchState, bound
from frametree.search.params import SearchParams
from frametree.search.refine import fell_short, refine
from frametree.search.splits import Splits
from frametree.search.subsets import LevelWork
from frametree.targets.cells import Work

BOUND, REFINE, EVERY_STEP = range(3)


class Room(NamedTuple):
    """One thread's tallies and scratch space. For `EVERY_STEP`, of one node at a time."""

    batch: Batch
    state: SearchState
    values: Values
    picking: ValueWork
    work: Work
    levels: LevelWork


@fitting.kernel
def take_steps(
    step: int,
    params: SearchParams,
    codes: Codes,
    finer: float,
    coded: Coded,
    kept: KeptBins,
    asked: Asked,
    waiting: Array,
    counter: Array,
    room: Room,
    out: Splits,
) -> None:
    """For the nodes at the `waiting` positions. Only `EVERY_STEP` reads rows, and marks nodes done.

    It gives up on a node whose tallies outgrow the room.
    """
    nodes, columns = asked.nodes, len(codes.levels)
    batch, state, values, picking, work, levels = room
    while True:
        at = claim(counter)
        if at >= len(waiting):
            return
        i = waiting[at]
        if step == BOUND:
            bound(params, codes, asked, i, batch, at, state, work, levels, out)
            continue
        if step == REFINE:
            refine(params, codes, asked, i, batch, at, state, values, 0, columns, work, levels, out)
            continue
        one = Batch(nodes.nodes[i : i + 1], nodes.centres[i : i + 1], batch.starts, batch.shifts)
        lay_out(codes, nodes.n[i], finer, one.starts[1:], one.shifts)
        for j in range(columns):
            one.starts[j + 1] += one.starts[j]
        rows = coded.order[coded.spans[nodes.nodes[i], 0] : coded.spans[nodes.nodes[i], 1]]
        fits = one.starts[columns] <= len(state.bins)
        while fits and not asked.is_done[i]:
            clear(state.bins[: one.starts[columns]])
            if kept.places[i] < 0:
                bin_rows(coded, rows, one, 0, picking.cell, state.bins)
            else:
                fold_node(kept.batch, kept.places[i], kept.cells, one, 0, state.bins, 1.0)
            bound(params, codes, asked, i, one, 0, state, work, levels, out)
            first = 0
            while fits and first < columns:
                end = _make_room(state.counts, len(rows), first, values)
                value_rows(coded, one, 0, state.status, first, end, picking, values)
                refine(
                    params, codes, asked, i, one, 0, state, values, first, end, work, levels, out
                )
                fits, first = end > first, end
            asked.is_done[i] = fits and not fell_short(params, asked, i, out)


@inlined
def _make_room(counts: Array, rows: int, first: int, values: Values) -> int:
    """Share `values` among as many columns as fit, from `first` on. Returns where they end."""
    values.starts[first] = 0
    for j in range(first, len(counts)):
        values.starts[j + 1] = values.starts[j] + min(counts[j], rows) + (counts[j] > 0)
        if values.starts[j + 1] > len(values.keys):
            return j
    return len(counts)
