"""The compiled engine's group-by of rows on their node and unit: `Rows.tally_units`.

Units have dense codes, so an array indexed by code takes the place of a hash table. A thread takes
a *piece* of a node's rows, opens a line for each unit that it meets there, and sums into the lines.
"""

from typing import NamedTuple

import numpy as np

from frametree.engines.compiled.bin_kernels import Coded
from frametree.engines.compiled.row_kernels import FAR_AHEAD, row_ahead
from frametree.engines.rows import UnitTally
from frametree.nodes.partition import BRANCHES, Scratch, SplitTable, make_scratch, partition
from frametree.prepare.units import Units
from frametree.runtime.jit import helper, inlined, machine_code
from frametree.runtime.primitives import Array, add_four, claimed, clear, prefetch, unsigned
from frametree.runtime.stretches import in_pieces, offsets, span_sizes, stretches
from frametree.runtime.workers import Workers, threads_for
from frametree.targets.cells import Layout, Response, empty_cells
from frametree.targets.row_cell import add_rest, four_sum_layout, is_plain, row_cell, second_four

# A node is cut into pieces only where they are large, and so leave few lines to merge.
_LEAST_PIECE_ROWS = 2**19
_LEAST_PIECE_ROWS_A_UNIT = 16
_CHUNK_ROWS = 2**14  # so many are sent down a split at a time
_NO_LINE = -1


class _Pieces(NamedTuple):
    """The work that threads share.

    Attributes:
        spans: Each piece's span of the row order.
        node: The position of each piece's node.
        queue: The pieces, in the order in which threads claim them.
    """

    spans: Array
    node: Array
    queue: Array


class _Lines(NamedTuple):
    """A `UnitTally` with spare lines. Each piece has used those from `starts` to `ends`."""

    starts: Array
    ends: Array
    unit: Array
    cells: Array
    split_off: Array


class _UnitWork(NamedTuple):
    """One thread's scratch space.

    Attributes:
        line_of: Each unit's line in the piece at hand, or `_NO_LINE`.
        chunk: Rows that are being sent down a split.
    """

    line_of: Array
    chunk: Array
    cell: Array
    scratch: Scratch


def sum_units(
    coded: Coded, nodes: Array, centres: Array, splits: SplitTable, units: Units, workers: Workers
) -> UnitTally:
    """See `BlockRows.sum_units`."""
    width = coded.layout.width
    unit_count = len(units.keys)
    splits_a_node = len(splits.tests) // len(nodes)
    piece_rows = max(_LEAST_PIECE_ROWS, _LEAST_PIECE_ROWS_A_UNIT * unit_count)
    spans, node = in_pieces(coded.spans[nodes], piece_rows)
    sizes = span_sizes(spans)
    pieces = _Pieces(spans, node, queue=(-sizes).argsort())
    most_lines = np.minimum(sizes, unit_count)
    starts = offsets(most_lines)
    out = _Lines(
        starts=starts[:-1],
        ends=starts[:-1].copy(),
        unit=np.empty(starts[-1], np.int64),
        cells=empty_cells(starts[-1], width),
        split_off=np.zeros((starts[-1], splits_a_node)),
    )

    def tally(_: int, counter: Array) -> None:
        work = _UnitWork(
            line_of=np.full(unit_count, _NO_LINE, np.int64),
            chunk=np.empty(_CHUNK_ROWS, np.int32),
            cell=np.zeros(width),
            scratch=make_scratch(_CHUNK_ROWS, splits.tests[:, BRANCHES].max(initial=0)),
        )
        _tally(coded, units.codes, pieces, centres, splits, counter, work, out)

    # Each row is visited once to be summed, and once for each split.
    workers.share(tally, threads_for(sizes * (1 + splits_a_node)))
    with_spares = UnitTally(node.repeat(most_lines), out.unit, out.cells, out.split_off)
    by_piece = with_spares.take(stretches(out.starts, out.ends - out.starts))
    return by_piece.summed() if len(spans) > len(nodes) else by_piece


@machine_code.kernel
def _tally(
    coded: Coded,
    unit_of: Array,
    pieces: _Pieces,
    centres: Array,
    splits: SplitTable,
    counter: Array,
    work: _UnitWork,
    out: _Lines,
) -> None:
    """Fill the lines of each piece that this thread claims. `unit_of` holds each row's unit."""
    layout = coded.layout
    response = coded.response
    splits_a_node = out.split_off.shape[1]
    for turn in claimed(counter, len(pieces.queue)):
        piece = pieces.queue[turn]
        node = pieces.node[piece]
        centre = centres[node]
        rows = coded.order[pieces.spans[piece, 0] : pieces.spans[piece, 1]]
        if is_plain(layout, response):  # the same call, compiled with a constant layout
            _sum_cells(four_sum_layout(layout), response, unit_of, rows, centre, piece, work, out)
        else:
            _sum_cells(layout, response, unit_of, rows, centre, piece, work, out)
        for place in range(splits_a_node):
            test = node * splits_a_node + place
            if splits.tests[test, BRANCHES]:
                split_off = out.split_off[:, place]
                _sum_split_off(coded, unit_of, rows, centre, splits, test, work, split_off)
        # Leave `line_of` blank for the next piece.
        for line in range(out.starts[piece], out.ends[piece]):
            work.line_of[unsigned(out.unit[unsigned(line)])] = _NO_LINE


@inlined
def _sum_cells(
    layout: Layout,
    response: Response,
    unit_of: Array,
    rows: Array,
    centre: Array,
    piece: int,
    work: _UnitWork,
    out: _Lines,
) -> None:
    """Add each row to its unit's line, which the unit's first row opens."""
    next_line = out.ends[piece]
    at = 0
    while at < len(rows):
        unit = unit_of[unsigned(rows[unsigned(at)])]
        line = work.line_of[unsigned(unit)]
        if line == _NO_LINE:
            line = next_line
            next_line += 1
            work.line_of[unsigned(unit)] = line
            out.unit[unsigned(line)] = unit
            clear(out.cells[line, : layout.width])
        # A unit's rows often come together, and such a run is summed faster in registers.
        n = weight = third_sum = fourth_sum = 0.0
        while at < len(rows) and unit_of[unsigned(rows[unsigned(at)])] == unit:
            coming = row_ahead(rows, at, FAR_AHEAD)
            prefetch(response.y, coming)
            prefetch(unit_of, coming)
            row = rows[unsigned(at)]
            _, row_n, row_weight, third, fourth = row_cell(layout, response, centre, row, work.cell)
            n += row_n
            weight += row_weight
            third_sum += third
            fourth_sum += fourth
            first = row_n, row_weight, third, fourth
            second = second_four(layout, response, row, first, work.cell)
            add_rest(layout, second, work.cell, out.cells, line * layout.width)
            at += 1
        add_four(out.cells, line * layout.width, n, weight, third_sum, fourth_sum)
    out.ends[piece] = next_line


@helper
def _sum_split_off(
    coded: Coded,
    unit_of: Array,
    rows: Array,
    centre: Array,
    splits: SplitTable,
    test: int,
    work: _UnitWork,
    out: Array,
) -> None:
    """Add to each unit's entry in `out` the weight of its rows that take every second branch."""
    layout = coded.layout
    response = coded.response
    branch_ends = work.scratch.ends
    counts_once = is_plain(layout, response)
    for start in range(0, len(rows), _CHUNK_ROWS):
        # A copy is sorted by branch, as the node's own rows are read fastest while they rise.
        chunk = work.chunk[: len(rows) - start]
        for at in range(len(chunk)):
            chunk[unsigned(at)] = rows[unsigned(start + at)]
        partition(coded.store, splits, test, chunk, work.scratch)
        for branch in range(1, splits.tests[test, BRANCHES], 2):
            at, end = branch_ends[branch - 1], branch_ends[branch]
            while at < end:
                # Sum a run of one unit's rows.
                unit = unit_of[unsigned(chunk[unsigned(at)])]
                run_start = at
                weight = 0.0
                while at < end and unit_of[unsigned(chunk[unsigned(at)])] == unit:
                    if not counts_once:
                        row = chunk[unsigned(at)]
                        _, _, row_weight, _, _ = row_cell(layout, response, centre, row, work.cell)
                        weight += row_weight
                    at += 1
                line = work.line_of[unsigned(unit)]
                out[unsigned(line)] += at - run_start if counts_once else weight
