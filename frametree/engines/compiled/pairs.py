"""The compiled engine's two-way tables of every pair of columns: `BlockRows.sum_pairs`.

Columns are taken two at a time, as a *couple*, whose group names the groups of both. One table of
two couples then holds four tables of two columns, so a row takes about a quarter of the additions.
"""

import functools

import numpy as np

from frametree.engines.rows import GROUPS, pair_count
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array, add_four, unsigned
from frametree.targets.cells import Layout, Response
from frametree.targets.row_cell import add_rest, row_cell, second_four

_COUPLE_GROUPS = GROUPS * GROUPS
# Times a couple's cells, this gives those of its first column and then those of its second.
_UNCOUPLE = np.vstack([np.eye(GROUPS).repeat(GROUPS, axis=1), np.tile(np.eye(GROUPS), GROUPS)])


def sum_pairs(
    layout: Layout, response: Response, rows: Array, centre: Array, group: Array
) -> Array:
    """See `BlockRows.sum_pairs`."""
    width = layout.width
    columns = len(group)
    coupled = group[0::2] * GROUPS
    coupled[: columns // 2] += group[1::2]  # an odd column out has a partner of one group
    table_count = pair_count(len(coupled) + 1)  # each couple is crossed with itself too
    cells = np.zeros((table_count * _COUPLE_GROUPS**2, width))
    _tally(layout, response, centre, rows, np.ascontiguousarray(coupled.T), np.zeros(width), cells)

    by_first = _UNCOUPLE @ cells.reshape(table_count, _COUPLE_GROUPS, -1)
    by_both = _UNCOUPLE @ by_first.reshape(-1, _COUPLE_GROUPS, width)
    tables = by_both.reshape(table_count, 2, GROUPS, 2, GROUPS, width)
    table, first_place, second_place = _places_of_pairs(columns)
    of_pairs: Array = tables[table, first_place, :, second_place]
    return of_pairs


@functools.cache
def _places_of_pairs(columns: int) -> tuple[Array, Array, Array]:
    """For each pair of columns: the table of their couples, and each one's place in its couple."""
    first, second = np.triu_indices(columns, 1)
    couples = (columns + 1) // 2
    table_of = np.zeros((couples, couples), int)
    table_of[np.triu_indices(couples)] = np.arange(pair_count(couples + 1))
    return table_of[first // 2, second // 2], first % 2, second % 2


@machine_code.kernel
def _tally(
    layout: Layout,
    response: Response,
    centre: Array,
    rows: Array,
    coupled: Array,
    cell: Array,
    out: Array,
) -> None:
    """Add each row to one cell of each table. `coupled` has shape (rows, couples)."""
    couples = coupled.shape[1]
    for i in range(len(rows)):
        _, n, weight, third, fourth = row_cell(layout, response, centre, rows[i], cell)
        rest = second_four(layout, response, rows[i], (n, weight, third, fourth), cell)
        row_groups = coupled[unsigned(i)]
        table = 0  # the first cell of the table
        for first in range(couples):
            first_group = int(row_groups[unsigned(first)])  # interpreted, int8 would overflow
            for second in range(first, couples):
                second_group = int(row_groups[unsigned(second)])
                at = (table + first_group * _COUPLE_GROUPS + second_group) * layout.width
                add_four(out, at, n, weight, third, fourth)
                add_rest(layout, rest, cell, out, at)
                table += _COUPLE_GROUPS * _COUPLE_GROUPS
