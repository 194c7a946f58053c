"""Steps over a list of cells, such as a node's levels, which may be thousands long.

`levels` and `subsets` serve both engines, and a loop over so many cells would be slow until it is
compiled. So each step here is written with NumPy, which says what it means, and is followed by the
loop that a kernel runs in its place. A list has shape (cells, width).
"""

import math

import numpy as np

from frametree.runtime.elementwise import FEWEST_AT_ONCE
from frametree.runtime.jit import compiled_as
from frametree.runtime.primitives import Array, add_scaled, clear
from frametree.runtime.sorting import SortSpace, sort_by_key
from frametree.search.admissible import is_admissible, may_split_off
from frametree.search.params import SearchParams
from frametree.targets.cells import ZERO, NodeStats, Work
from frametree.targets.kernels import split_gain, split_gains

UNUSED = -1  # the number of a label that does not occur


def renumber(labels: Array, numbers: Array) -> int:
    """Number the labels in the order that they first occur, in place, and return their count.

    `numbers` has a place for every possible label, and is given its number or `UNUSED`.
    """
    first_seen = np.full(len(numbers), len(labels))
    np.minimum.at(first_seen, labels, np.arange(len(labels)))
    in_order = labels[first_seen[labels] == np.arange(len(labels))]
    numbers[:] = UNUSED
    numbers[in_order] = np.arange(len(in_order))
    labels[:] = numbers[labels]
    return len(in_order)


@compiled_as(renumber)
def _renumber(labels: Array, numbers: Array) -> int:
    for label in range(len(numbers)):
        numbers[label] = UNUSED
    count = 0
    for i in range(len(labels)):
        if numbers[labels[i]] == UNUSED:
            numbers[labels[i]] = count
            count += 1
        labels[i] = numbers[labels[i]]
    return count


def sum_by_label(out: Array, cells: Array, labels: Array) -> None:
    """Put in each row of `out` the sum of the cells that have its number as their label."""
    width = out.shape[1]
    places = labels[:, None] * width + np.arange(width)
    out[:] = np.bincount(places.ravel(), cells[: len(labels)].ravel(), out.size).reshape(out.shape)


@compiled_as(sum_by_label)
def _sum_by_label(out: Array, cells: Array, labels: Array) -> None:
    for label in range(len(out)):
        clear(out[label])
    for i in range(len(labels)):
        add_scaled(out[labels[i]], out[labels[i]], 1.0, cells[i])


def sum_members(out: Array, cells: Array, members: Array) -> None:
    """Put the sum of the cells at these positions in the cell `out`."""
    cells.take(members, axis=0).sum(axis=0, out=out)


@compiled_as(sum_members)
def _sum_members(out: Array, cells: Array, members: Array) -> None:
    clear(out)
    for member in members:
        add_scaled(out, out, 1.0, cells[member])


def sum_prefixes(out: Array, cells: Array, members: Array, work: Work) -> None:
    """Put in each row i of `out` the sum of `members[: i + 1]`."""
    cells.take(members[: len(out)], axis=0).cumsum(axis=0, out=out)


@compiled_as(sum_prefixes)
def _sum_prefixes(out: Array, cells: Array, members: Array, work: Work) -> None:
    for i in range(len(out)):
        add_scaled(out[i], out[i - 1] if i else work.cells[ZERO], 1.0, cells[members[i]])


def reflect(cells: Array, count: int, cell: Array) -> None:
    """Follow the first so many cells with the same in reverse order, each with `cell` added."""
    cells[count : 2 * count] = cells[:count][::-1] + cell


@compiled_as(reflect)
def _reflect(cells: Array, count: int, cell: Array) -> None:
    for i in range(count):
        add_scaled(cells[count + i], cells[count - 1 - i], 1.0, cell)


def sort_members(keys: Array, members: Array, space: SortSpace) -> None:
    """Reorder `members` by their keys, which all differ."""
    members[:] = members[keys.argsort()]


@compiled_as(sort_members)
def _sort_members(keys: Array, members: Array, space: SortSpace) -> None:
    sort_by_key(keys, members, space)


def score_sides(
    params: SearchParams, node: NodeStats, sides: Array, gains: Array, work: Work
) -> float:
    """Put in `gains` that of splitting off each side, or minus infinity if it is not admissible.

    Returns the greatest gain, admissible or not.
    """
    if len(sides) < FEWEST_AT_ONCE:
        return _score_sides(params, node, sides, gains, work)
    left = sides.T
    total = node.total[:, None]
    side_gains = split_gains(params.layout, left, total, np.zeros(len(sides), int))
    admissible = is_admissible(params, node.shape, left, total - left, 0)
    gains[: len(sides)] = np.where(admissible, side_gains, -np.inf)
    return float(np.fmax.reduce(side_gains, initial=-np.inf))


@compiled_as(score_sides)
def _score_sides(
    params: SearchParams, node: NodeStats, sides: Array, gains: Array, work: Work
) -> float:
    greatest = -math.inf
    for i in range(len(sides)):
        gain = split_gain(params.layout, node, sides[i], work)
        greatest = max(greatest, gain)
        gains[i] = gain if may_split_off(params, node, sides[i], 0, work) else -math.inf
    return greatest
