"""The best way to put some pools of levels on two sides.

The pools are sorted, and each prefix of that order is tried as one side.

- For a mean or two classes they are sorted by value, and the best subset is then a prefix (Fisher,
  1958, "On grouping for maximum homogeneity"; Breiman, Friedman, Olshen and Stone, 1984).
- For more classes they are sorted along the first principal component of their class rates, which
  is a heuristic (Coppersmith, Hong and Hosking, 1999, "Partitioning nominal attributes in decision
  trees"). For three arms or more, the arms' means take the place of the rates.

Where the best prefix may not be the best admissible subset, and the pools are few, all subsets are
tried too.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from frametree.runtime.elementwise import each, larger, smaller, summed
from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array, clear
from frametree.runtime.sorting import SortSpace, make_sort_space
from frametree.search.cell_lists import (
    reflect,
    score_sides,
    sort_members,
    sum_members,
    sum_prefixes,
)
from frametree.search.cuts import store_sides
from frametree.search.params import SearchParams
from frametree.targets.cells import AXIS, LEFT, NEXT_AXIS, OUTCOMES, Layout, NodeStats, W, Work
from frametree.targets.kernels import (
    deviation,
    dimensions,
    gain_is_fall,
    value,
    value_unit,
)

_MOST_POOLS_FOR_ALL_SUBSETS = 10
_POWER_STEPS = 8
_LEAST_SQUARED_LENGTH = 1e-24  # an axis that comes out shorter is rounding: the pools do not differ

# A pool's sort key is its position on the axis, rounded, and then its number. Together they fit 64
# bits. The offset keeps round positions, such as 0, away from the steps of the rounding.
_FURTHEST_POSITION = 1e4
_POSITION_STEPS = 1e9
_ROUNDING_OFFSET = 0.318
_POOL_NUMBERS = 2**17


class LevelWork(NamedTuple):
    """Scratch space for grouping levels. A *pool* is one level, or all the rare ones together.

    Attributes:
        cells: Shape (levels, width). The cell of each level that has rows in the node.
        keys: Each level's code, or `MISSING`.
        branch: Each level's pool while the pools are being grouped, and then its branch.
        pools: Shape (pools, width). The cell of each pool.
        pool_sizes: The number of levels in each pool.
        pool_group: A label for each pool, which those of one group share.
        numbers: The number that each label of a pool or a group is given.
        members: The pools' numbers, in an order that keeps each group together.
        part_ends: A stack of the positions in `members` at which unfinished parts end.
        sides, gains: The cell of each subset of pools that is being tried, and its gain.
        sort_keys, sort: Space to sort the pools.
    """

    cells: Array
    keys: Array
    branch: Array
    pools: Array
    pool_sizes: Array
    pool_group: Array
    numbers: Array
    members: Array
    part_ends: Array
    sides: Array
    gains: Array
    sort_keys: Array
    sort: SortSpace


def make_level_work(layout: Layout, levels: int) -> LevelWork:
    """Scratch space for a column with up to so many levels, besides missing."""
    size = levels + 2
    subsets = max(size, 2 ** (min(size, _MOST_POOLS_FOR_ALL_SUBSETS) - 1))
    return LevelWork(
        cells=np.zeros((size, layout.width)),
        keys=np.empty(size, np.int64),
        branch=np.empty(size, np.int64),
        pools=np.zeros((size, layout.width)),
        pool_sizes=np.empty(size, np.int64),
        pool_group=np.empty(size, np.int64),
        numbers=np.empty(size, np.int64),
        members=np.empty(size, np.int32),
        part_ends=np.empty(size, np.int64),
        sides=np.empty((subsets, layout.width)),
        gains=np.empty(subsets),
        sort_keys=np.empty(size, np.int64),
        sort=make_sort_space(size),
    )


@inlined
def best_side(node: NodeStats, gains: Array, gain_to_beat: float) -> tuple[int, float]:
    """The position of the best gain, or -1 if none beats the one given; and that gain.

    The earlier one wins a tie.
    """
    best = -1
    best_gain = gain_to_beat
    for i in range(len(gains)):
        if gains[i] > best_gain + node.tolerance:
            best = i
            best_gain = gains[i]
    return best, best_gain


@helper
def best_subset(
    params: SearchParams, node: NodeStats, members: Array, work: Work, level_work: LevelWork
) -> tuple[int, float]:
    """Move the best subset of the pools in `members` to its front. `node` is those pools together.

    Returns the subset's size, or 0 if none is admissible, and its gain. Its two sides are left in
    `work.groups[:2]`.
    """
    layout = params.layout
    _sort_pools(layout, node, members, work, level_work)
    levels = 0
    for pool in members:
        levels += level_work.pool_sizes[pool]

    prefixes = level_work.sides[: len(members) - 1]
    gains = level_work.gains[: len(prefixes)]
    sum_prefixes(prefixes, level_work.pools, members, work)
    best_unconstrained_gain = score_sides(params, node, prefixes, gains, work)
    left_levels = 0
    for last in range(len(prefixes)):
        left_levels += level_work.pool_sizes[members[last]]
        is_too_long_to_list = params.most_listed < left_levels < levels - params.most_listed
        if is_too_long_to_list:
            gains[last] = -math.inf
    best_last, best_gain = best_side(node, gains, -math.inf)
    best_size = best_last + 1

    best_is_a_prefix = node.dof == 1 and gain_is_fall(layout)
    best_prefix_is_admissible = best_gain >= best_unconstrained_gain - node.tolerance
    is_certain = best_is_a_prefix and best_prefix_is_admissible
    if not is_certain and len(members) <= _MOST_POOLS_FOR_ALL_SUBSETS:
        best_size, best_gain = _try_all_subsets(
            params, node, members, best_size, best_gain, work, level_work
        )
    sum_members(work.cells[LEFT], level_work.pools, members[:best_size])
    store_sides(node, work.cells[LEFT], work)
    return best_size, best_gain


@helper
def _try_all_subsets(
    params: SearchParams,
    node: NodeStats,
    members: Array,
    prefix_size: int,
    prefix_gain: float,
    work: Work,
    level_work: LevelWork,
) -> tuple[int, float]:
    """Move the best subset to the front of `members`, and return its size and gain.

    The best prefix stays unless a subset beats it. A subset is an integer, with bit i set if it has
    `members[i]`. They are listed in the order of the reflected Gray code, so that each takes one
    addition. The last pool is never in the subset, as a subset and its complement are the same
    split.
    """
    subsets = level_work.sides[: 1 << (len(members) - 1)]
    clear(subsets[0])  # the empty one
    for i in range(len(members) - 1):
        reflect(subsets, 1 << i, level_work.pools[members[i]])
    gains = level_work.gains[: len(subsets) - 1]
    score_sides(params, node, subsets[1:], gains, work)
    best, best_gain = best_side(node, gains, prefix_gain)
    place = best + 1
    gray_code = place ^ (place >> 1)
    best_bits = gray_code if place else (1 << prefix_size) - 1

    size = 0
    for i in range(len(members)):
        if _has_bit(best_bits, i):
            members[size], members[i] = members[i], members[size]
            size += 1
    return size, best_gain


@inlined
def _has_bit(bits: int, position: int) -> bool:
    return (bits >> position) & 1 == 1


@helper
def _sort_pools(
    layout: Layout, node: NodeStats, members: Array, work: Work, level_work: LevelWork
) -> None:
    """Sort `members` by value or, in several `dimensions`, along the first principal component."""
    total = node.total
    has_axis = dimensions(layout) > 1
    axis = work.cells[AXIS]
    if has_axis:
        # No two entries are alike, so the start is unlikely to be at right angles to the answer.
        for k in range(dimensions(layout)):
            axis[k] = math.sqrt(OUTCOMES + k) / dimensions(layout)
        if node.dof > 1:  # with two classes present, any such axis gives the same order
            for _ in range(_POWER_STEPS):
                _power_step(layout, total, members, level_work.pools, axis, work.cells[NEXT_AXIS])

    for i in each(len(members)):
        cell = level_work.pools[members[i]].T
        position: Any = 0.0
        if has_axis:
            position = _project(layout, total, cell, axis)
        elif node.loss > 0:
            position = value(layout, cell, OUTCOMES) - value(layout, total, OUTCOMES)
            position /= value_unit(layout, node)
        # Rounded, so that the last bits of a sum cannot reorder equal levels.
        position = smaller(larger(position, -_FURTHEST_POSITION), _FURTHEST_POSITION)
        rounded = np.int64(np.floor(position * _POSITION_STEPS + _ROUNDING_OFFSET))
        level_work.sort_keys[i] = rounded * _POOL_NUMBERS + members[i]
    sort_members(level_work.sort_keys[: len(members)], members, level_work.sort)


@helper
def _project(layout: Layout, total: Array, cell: Array, axis: Array) -> Any:
    """The dot product of the axis with a cell's deviations from its node."""
    position = 0.0
    for k in range(dimensions(layout)):
        position += deviation(layout, total, cell, k) * axis[k]
    return position


@helper
def _power_step(
    layout: Layout, total: Array, members: Array, pools: Array, axis: Array, product: Array
) -> None:
    """One step of power iteration: multiply `axis` by the pools' covariance, and normalise it.

    With d for a pool's deviations from its node, the covariance is the sum over pools of their
    share of the weight times d d'. It is never formed. `product` is scratch space.
    """
    count = dimensions(layout)
    for k in range(count):
        product[k] = 0.0
    for i in each(len(members)):
        cell = pools[members[i]].T
        pull = cell[W] / total[W] * _project(layout, total, cell, axis)
        for k in range(count):
            product[k] += summed(pull * deviation(layout, total, cell, k))
    squared_length = 0.0
    for k in range(count):
        squared_length += product[k] * product[k]
    if squared_length > _LEAST_SQUARED_LENGTH:
        for k in range(count):
            axis[k] = product[k] / math.sqrt(squared_length)
