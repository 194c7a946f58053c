"""The compiled engine's loops over rows that need no bins: dividing and summarising.

Each is the twin of a method of `GroupbyRows`, which is the easier one to read first. `cell` is
always scratch space for one row's sums, as `row_cell` fills it.
"""

import math
from typing import NamedTuple

import numpy as np

from frametree.frames.keys import Store, gather_keys
from frametree.nodes.partition import Scratch, SplitTable, partition
from frametree.runtime.jit import helper, inlined, machine_code
from frametree.runtime.primitives import Array, add_four, claimed, unsigned
from frametree.targets.cells import Layout, NodeSums, Response
from frametree.targets.row_cell import (
    add_rest,
    fetch_row,
    four_sum_layout,
    has_wide_form,
    is_plain,
    row_cell,
    second_four,
    wide_layout,
)

FAR_AHEAD = 256  # rows between asking for memory and using it, in a loop that does little


@inlined
def row_ahead(rows: Array, at: int, steps: int) -> int:
    """The row that a loop will reach in so many steps, or else its last row."""
    row: int = rows[unsigned(min(at + steps, len(rows) - 1))]
    return row


def read_keys(store: Store, columns: Array, rows: Array) -> Array:
    """The keys of these columns in these rows, of shape (columns, rows)."""
    keys = np.empty((len(columns), len(rows)), np.int64)
    _read_keys(store, columns, rows, keys)
    return keys


@machine_code.kernel
def _read_keys(store: Store, columns: Array, rows: Array, out: Array) -> None:
    for j in range(len(columns)):
        gather_keys(store, columns[j], rows, out[j])


class Dividing(NamedTuple):
    """Nodes to be divided, with an entry for each.

    Attributes:
        centres: Empty, if the children are not to be summed.
        first_child: Where each node's children start among all, and where the last node's end.
        queue: The nodes' positions, in the order in which threads claim them.
    """

    spans: Array
    splits: SplitTable
    centres: Array
    first_child: Array
    queue: Array


class Divided(NamedTuple):
    """What `divide` writes: a `Division` whose children have spans, and no numbers yet."""

    child_spans: Array
    node_sums: NodeSums
    gaps: Array


@machine_code.kernel
def divide(
    layout: Layout,
    response: Response,
    store: Store,
    order: Array,
    nodes: Dividing,
    counter: Array,
    scratch: Scratch,
    cell: Array,
    out: Divided,
) -> None:
    """Sort each node's span of `order` by branch, and sum each branch while it is in the cache."""
    spans, splits, centres, first_child, queue = nodes
    for turn in claimed(counter, len(queue)):
        i = queue[turn]
        start, end = spans[i, 0], spans[i, 1]
        out.gaps[i, 0], out.gaps[i, 1] = partition(store, splits, i, order[start:end], scratch)
        child_start = start
        for child in range(first_child[i], first_child[i + 1]):
            child_end = start + scratch.ends[child - first_child[i]]
            out.child_spans[child, 0], out.child_spans[child, 1] = child_start, child_end
            if len(centres):
                rows = order[child_start:child_end]
                _summarise(layout, response, rows, centres[i], cell, child, out.node_sums)
            child_start = child_end


@machine_code.kernel
def summarise(
    layout: Layout,
    response: Response,
    order: Array,
    spans: Array,
    centres: Array,
    counter: Array,
    cell: Array,
    out: NodeSums,
) -> None:
    """Sum the rows in each span of `order` about its centre. Threads claim the spans."""
    for i in claimed(counter, len(spans)):
        _summarise(layout, response, order[spans[i, 0] : spans[i, 1]], centres[i], cell, i, out)


@helper
def _summarise(
    layout: Layout,
    response: Response,
    rows: Array,
    centre: Array,
    cell: Array,
    i: int,
    out: NodeSums,
) -> None:
    """`_sum_rows`. The branches do the same, but the first two compile with constant layouts."""
    if is_plain(layout, response):
        _sum_rows(four_sum_layout(layout), response, rows, centre, cell, i, out)
    elif has_wide_form(layout):
        _sum_rows(wide_layout(layout), response, rows, centre, cell, i, out)
    else:
        _sum_rows(layout, response, rows, centre, cell, i, out)


@inlined
def _sum_rows(
    layout: Layout,
    response: Response,
    rows: Array,
    centre: Array,
    cell: Array,
    i: int,
    out: NodeSums,
) -> None:
    """Sum some rows into entry `i` of `out`, which must be blank.

    The sums that every layout has are held in registers until the end.
    """
    total = out.cells[i]
    low, high = out.low[i], out.high[i]
    counts_once = is_plain(layout, response)
    n = weight = float(len(rows)) if counts_once else 0.0
    third_sum = fourth_sum = 0.0  # of the cell, after its rows and their weight
    cubes = fourths = clipped_sum = clipped_squares = 0.0
    lowest_y, highest_y = math.inf, -math.inf
    for at in range(len(rows)):
        row = rows[unsigned(at)]
        fetch_row(layout, response, row_ahead(rows, at, FAR_AHEAD))
        residual, row_n, row_weight, third, fourth = row_cell(layout, response, centre, row, cell)
        third_sum += third
        fourth_sum += fourth
        if not counts_once:
            n += row_n
            weight += row_weight
        second = second_four(layout, response, row, (row_n, row_weight, third, fourth), cell)
        add_rest(layout, second, cell, total, 0)

        cube = row_weight * residual * residual * residual
        cubes += cube
        fourths += cube * residual

        y = response.y[unsigned(row)]
        if len(response.unclipped_y) and response.unclipped_y[unsigned(row)] != y:
            clipped_off = response.unclipped_y[row] - y
            clipped_sum += row_weight * clipped_off
            clipped_squares += row_weight * clipped_off * (2 * residual + clipped_off)
            y = response.unclipped_y[row]
        # `min` and `max` would look for NaN too, which is slower.
        lowest_y = y if y < lowest_y else lowest_y
        highest_y = y if y > highest_y else highest_y

        for term in range(layout.terms):
            x = response.x[row, term]
            if math.isfinite(x):
                out.present[i, term] += row_weight
                out.far_squares[i, term] += row_weight * ((x - centre[1 + term]) * residual) ** 2
                low[1 + term], high[1 + term] = min(low[1 + term], x), max(high[1 + term], x)

    add_four(total, 0, n, weight, third_sum, fourth_sum)
    out.cubes[i] = cubes
    out.fourths[i] = fourths
    low[0], high[0] = lowest_y, highest_y
    out.clipped_sum[i] = clipped_sum
    out.clipped_squares[i] = clipped_squares
