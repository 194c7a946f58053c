"""The compiled engine's group-by of rows on their branch and unit."""

from typing import NamedTuple

import numpy as np

from frametree.engines.compiled.bin_kernels import Coded
from frametree.engines.compiled.row_kernels import FAR_AHEAD, add_rest
from frametree.engines.rows import UnitTally
from frametree.nodes import partition as p
from frametree.nodes.partition import Scratch, SplitTable, make_scratch, partition
from frametree.prepare.units import Units
from frametree.runtime.jit import fitting, inlined
from frametree.runtime.primitives import Array, add_four, claim, clear, prefetch, unsigned
from frametree.runtime.stretches import in_pieces, offsets, stretches
from frametree.runtime.workers import Workers, threads_for
from frametree.targets.cells import Layout, Response, empty_cells
from frametree.targets.kernels import is_plain, narrow, row_cell

_ROWS_WORTH_A_THREAD = 15_000
_LEAST_PIECE = 2**19
_CHUNK = 2**14


class _Lines(NamedTuple):
    """Each piece of a node has its lines from `starts` to `ends`. A key is a unit and a branch."""

    starts: Array
    ends: Array
    keys: Array
    cells: Array


def sum_units(
    coded: Coded,
    nodes: Array,
    centres: Array,
    splits: SplitTable | None,
    units: Units,
    workers: Workers,
) -> UnitTally:
    if splits is None:
        splits = p.unsplit(len(nodes))
    branches, width = splits.tests[:, p.BRANCHES], coded.layout.width
    most_lines = branches * len(units.keys)
    # Threads share a large node, where its pieces leave few lines to merge.
    spans, node = in_pieces(coded.spans[nodes], max(_LEAST_PIECE, 16 * most_lines.max()))
    sizes = spans[:, 1] - spans[:, 0]
    room = np.minimum(sizes, most_lines[node])
    starts, waiting = offsets(room), (-sizes).argsort()
    out = _Lines(
        starts, starts.copy(), np.empty(starts[-1], np.int64), empty_cells(starts[-1], width)
    )

    def work(_: int, counter: Array) -> None:
        places = np.empty(4 * room.max() + 4, np.int64)
        own = (
            np.empty(_CHUNK, np.int32),
            make_scratch(_CHUNK, branches.max()),
            places,
            np.zeros(width),
        )
        _tally(coded, units.codes, spans, node, centres, splits, waiting, counter, *own, out)

    workers.share(work, threads_for(sizes, _ROWS_WORTH_A_THREAD))
    lines = out.ends[:-1] - starts[:-1]
    at, node = stretches(starts[:-1], lines), node.repeat(lines)
    unit, branch = np.divmod(out.keys[at], branches[node])
    part = offsets(branches)[node] + branch
    if len(spans) > len(nodes):
        return UnitTally.summed(part, unit, out.cells.take(at, axis=0))
    order = part.astype(np.min_scalar_type(branches.sum())).argsort(kind="stable")
    return UnitTally(part[order], unit[order], out.cells.take(at[order], axis=0))


@fitting.kernel
def _tally(
    coded: Coded,
    codes: Array,
    spans: Array,
    node: Array,
    centres: Array,
    splits: SplitTable,
    waiting: Array,
    counter: Array,
    copied: Array,
    scratch: Scratch,
    places: Array,
    cell: Array,
    out: _Lines,
) -> None:
    layout, response = coded.layout, coded.response
    while True:
        turn = claim(counter)
        if turn >= len(waiting):
            return
        piece = waiting[turn]
        rows, i, size = coded.order[spans[piece, 0] : spans[piece, 1]], node[piece], 2
        while size < 2 * (out.starts[piece + 1] - out.starts[piece]):
            size *= 2
        table, branches = places[:size], splits.tests[i, p.BRANCHES]
        for place in range(size):
            table[unsigned(place)] = -1
        for start in range(0, len(rows), len(copied)):
            # A copy is sorted, as the node's own rows are best left rising.
            chunk, some = copied[: len(rows) - start], rows[start:]
            for at in range(len(chunk)):
                chunk[unsigned(at)] = some[unsigned(at)]
            scratch.ends[0], reached = len(chunk), 0
            if branches > 1:
                partition(coded.store, splits, i, chunk, scratch)
            for branch in range(branches):
                own, reached = chunk[reached : scratch.ends[branch]], scratch.ends[branch]
                group = own, codes, branch, branches, centres[i], table, piece, cell, out
                if is_plain(layout, response):
                    _add(narrow(layout), response, *group)
                else:
                    _add(layout, response, *group)


@inlined
def _add(
    layout: Layout,
    response: Response,
    rows: Array,
    codes: Array,
    branch: int,
    branches: int,
    centre: Array,
    table: Array,
    piece: int,
    cell: Array,
    out: _Lines,
) -> None:
    """Add one branch's rows to their units' lines, which a hash table finds."""
    at, lines = 0, out.ends[piece]
    while at < len(rows):
        code = codes[unsigned(rows[unsigned(at)])]
        key = int(code) * branches + branch
        place = key & len(table) - 1
        line = table[unsigned(place)]
        while line >= 0 and out.keys[unsigned(line)] != key:
            place = place + (key * 0x9E3779B1 >> 16 | 1) & len(table) - 1
            line = table[unsigned(place)]
        if line < 0:
            line, lines = lines, lines + 1
            table[place], out.keys[line] = line, key
            clear(out.cells[line, : layout.width])
        # A unit's rows often come together, and are summed faster before they are stored.
        n = weight = third = fourth = 0.0
        while at < len(rows) and codes[unsigned(rows[unsigned(at)])] == code:
            coming = rows[unsigned(min(at + FAR_AHEAD, len(rows) - 1))]
            prefetch(response.y, coming)
            prefetch(codes, coming)
            _, a, b, c, d = row_cell(layout, response, centre, rows[unsigned(at)], cell)
            n, weight, third, fourth, at = n + a, weight + b, third + c, fourth + d, at + 1
            add_rest(layout, cell, out.cells, line * layout.width)
        add_four(out.cells, line * layout.width, n, weight, third, fourth)
    out.ends[piece] = lines
