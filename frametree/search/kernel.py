"""The one compiled entry to the branch and bound, so that its helpers are compiled only once.

`stepwise` tallies a batch of nodes itself, and calls it for one step at a time: `BOUND`, then
`REFINE`. `nodewise` calls it for `EVERY_STEP`, which also tallies the rows, a node at a time.
"""

from typing import NamedTuple

from frametree.engines.compiled.bin_kernels import (
    Coded,
    ValueWork,
    add_to_bins,
    fold_node,
    tally_node_values,
)
from frametree.engines.compiled.bins import Batch, Values, lay_out
from frametree.engines.compiled.codes import Codes
from frametree.engines.compiled.subtraction import KeptBins
from frametree.runtime.jit import inlined, machine_code
from frametree.runtime.primitives import Array, claimed, clear
from frametree.search.bound import bound_node
from frametree.search.params import SearchParams
from frametree.search.refine import lower_missed_bar, refine_node
from frametree.search.splits import Splits
from frametree.search.state import Request, SearchState
from frametree.search.subsets import LevelWork
from frametree.targets.cells import Work

BOUND, REFINE, EVERY_STEP = range(3)


class Workspace(NamedTuple):
    """One thread's tallies and scratch space. For `EVERY_STEP` they hold one node at a time."""

    batch: Batch
    state: SearchState
    values: Values
    value_work: ValueWork
    work: Work
    level_work: LevelWork


@machine_code.kernel
def take_steps(
    step: int,
    params: SearchParams,
    codes: Codes,
    finer_bins: float,
    coded: Coded,
    stored_bins: KeptBins,
    request: Request,
    queue: Array,
    counter: Array,
    workspace: Workspace,
    splits: Splits,
) -> None:
    """Take a step for each node in `queue`, which holds positions in the request.

    Threads that share a `counter` share the queue: each claims the next node when it is free.

    Only `EVERY_STEP` reads `finer_bins`, the rows in `coded`, and the `stored_bins` of nodes that
    were tallied beforehand. It marks the nodes that it finishes as done, and gives up on any whose
    tallies outgrow the workspace.
    """
    frontier = request.frontier
    columns = len(codes.levels)
    batch, state, values, value_work, work, level_work = workspace
    for in_queue in claimed(counter, len(queue)):
        i = queue[in_queue]
        if step == BOUND:
            bound_node(params, codes, request, i, batch, in_queue, state, work, level_work, splits)
            continue
        if step == REFINE:
            refine_node(
                params, codes, request, i, batch, in_queue, state, values, 0, columns,
                work, level_work, splits,
            )  # fmt: skip
            continue

        # Lay out a batch of this node alone. `lay_out` writes sizes, which are summed into starts.
        number = frontier.nodes[i]
        alone = Batch(
            frontier.nodes[i : i + 1], frontier.centres[i : i + 1], batch.starts, batch.shifts
        )
        lay_out(codes, frontier.n[i], finer_bins, alone.starts[1:], alone.shifts)
        for column in range(columns):
            alone.starts[column + 1] += alone.starts[column]
        bin_count = alone.starts[columns]
        rows = coded.order[coded.spans[number, 0] : coded.spans[number, 1]]

        fits = bin_count <= len(state.bins)
        while fits and not request.is_done[i]:  # a second time only if the bar was too high
            clear(state.bins[:bin_count])
            place = stored_bins.places[i]
            if place < 0:
                add_to_bins(coded, rows, alone, 0, value_work.cell, state.bins)
            else:
                fold_node(stored_bins.batch, place, stored_bins.cells, alone, 0, state.bins, 1.0)
            bound_node(params, codes, request, i, alone, 0, state, work, level_work, splits)

            first_column = 0
            while fits and first_column < columns:
                end_column = _allot_values(state.live_rows, len(rows), first_column, values)
                tally_node_values(
                    coded, alone, 0, state.status, first_column, end_column, value_work, values
                )
                refine_node(
                    params, codes, request, i, alone, 0, state, values, first_column, end_column,
                    work, level_work, splits,
                )  # fmt: skip
                fits = end_column > first_column
                first_column = end_column
            request.is_done[i] = fits and not lower_missed_bar(params, request, i, splits)


@inlined
def _allot_values(live_rows: Array, stored_rows: int, first_column: int, values: Values) -> int:
    """Share the lines of `values` among as many columns as fit, and return the first that does not.

    A column with live rows gets a line for each, and one spare. `live_rows` applies `counts`, so it
    may exceed the `stored_rows` that the node really has.
    """
    values.starts[first_column] = 0
    for column in range(first_column, len(live_rows)):
        lines = min(live_rows[column], stored_rows) + 1 if live_rows[column] > 0 else 0
        values.starts[column + 1] = values.starts[column] + lines
        if values.starts[column + 1] > len(values.keys):
            return column
    return len(live_rows)
