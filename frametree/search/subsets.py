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
from typing import NamedTuple

import numpy as np

from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array, add_scaled, clear
from frametree.runtime.sorting import SortSpace, make_sort_space, sort_by_key
from frametree.search.admissible import may_split_off
from frametree.search.cuts import store_sides
from frametree.search.params import SearchParams
from frametree.targets.cells import AXIS, LEFT, NEXT_AXIS, OUTCOMES, Layout, NodeStats, W, Work
from frametree.targets.kernels import (
    deviation,
    dimensions,
    gain_is_fall,
    split_gain,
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
        group_branch: The branch for each such label.
        members: The pools' numbers, in an order that keeps each group together.
        part_ends: A stack of the positions in `members` at which unfinished parts end.
        sort_keys, sort: Space to sort the pools.
    """

    cells: Array
    keys: Array
    branch: Array
    pools: Array
    pool_sizes: Array
    pool_group: Array
    group_branch: Array
    members: Array
    part_ends: Array
    sort_keys: Array
    sort: SortSpace


def make_level_work(layout: Layout, levels: int) -> LevelWork:
    """Scratch space for a column with up to so many levels, besides missing."""
    size = levels + 2
    return LevelWork(
        cells=np.zeros((size, layout.width)),
        keys=np.empty(size, np.int64),
        branch=np.empty(size, np.int64),
        pools=np.zeros((size, layout.width)),
        pool_sizes=np.empty(size, np.int64),
        pool_group=np.empty(size, np.int64),
        group_branch=np.empty(size, np.int64),
        members=np.empty(size, np.int32),
        part_ends=np.empty(size, np.int64),
        sort_keys=np.empty(size, np.int64),
        sort=make_sort_space(size),
    )


@inlined
def sum_pools(out: Array, members: Array, level_work: LevelWork) -> None:
    """Put the sum of these pools' cells in `out`."""
    clear(out)
    for pool in members:
        add_scaled(out, out, 1.0, level_work.pools[pool])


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

    best_gain = -math.inf
    best_size = 0
    best_unconstrained_gain = -math.inf
    left = work.cells[LEFT]
    clear(left)
    left_levels = 0
    for last in range(len(members) - 1):
        add_scaled(left, left, 1.0, level_work.pools[members[last]])
        left_levels += level_work.pool_sizes[members[last]]
        gain = split_gain(layout, node, left, work)
        best_unconstrained_gain = max(best_unconstrained_gain, gain)
        is_better = gain > best_gain + node.tolerance
        can_be_listed = min(left_levels, levels - left_levels) <= params.most_listed
        if is_better and can_be_listed and may_split_off(params, node, left, 0, work):
            best_gain = gain
            best_size = last + 1

    best_is_a_prefix = node.dof == 1 and gain_is_fall(layout)
    best_prefix_is_admissible = best_gain >= best_unconstrained_gain - node.tolerance
    is_certain = best_is_a_prefix and best_prefix_is_admissible
    if not is_certain and len(members) <= _MOST_POOLS_FOR_ALL_SUBSETS:
        best_size, best_gain = _try_all_subsets(
            params, node, members, best_size, best_gain, work, level_work
        )
    sum_pools(left, members[:best_size], level_work)
    store_sides(node, left, work)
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
    `members[i]`. They are visited in the order of a Gray code, in which each differs from the last
    by one pool, so each takes one addition. The last pool is never in the subset, as a subset and
    its complement are the same split.
    """
    best_gain = prefix_gain
    best_bits = (1 << prefix_size) - 1
    bits = 0
    left = work.cells[LEFT]
    clear(left)
    for step in range(1, 1 << (len(members) - 1)):
        moved = 0  # a Gray code flips the bit that is the lowest one set in the step's number
        while not _has_bit(step, moved):
            moved += 1
        bits ^= 1 << moved
        sign = 1.0 if _has_bit(bits, moved) else -1.0
        add_scaled(left, left, sign, level_work.pools[members[moved]])
        gain = split_gain(params.layout, node, left, work)
        if gain > best_gain + node.tolerance and may_split_off(params, node, left, 0, work):
            best_gain = gain
            best_bits = bits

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

    for i in range(len(members)):
        cell = level_work.pools[members[i]]
        position = 0.0
        if has_axis:
            position = _project(layout, total, cell, axis)
        elif node.loss > 0:
            position = value(layout, cell, OUTCOMES) - value(layout, total, OUTCOMES)
            position /= value_unit(layout, node)
        # Rounded, so that the last bits of a sum cannot reorder equal levels.
        position = min(max(position, -_FURTHEST_POSITION), _FURTHEST_POSITION)
        rounded = int(math.floor(position * _POSITION_STEPS + _ROUNDING_OFFSET))
        level_work.sort_keys[i] = rounded * _POOL_NUMBERS + int(members[i])
    sort_by_key(level_work.sort_keys[: len(members)], members, level_work.sort)


@helper
def _project(layout: Layout, total: Array, cell: Array, axis: Array) -> float:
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
    for pool in members:
        position = _project(layout, total, pools[pool], axis)
        share = pools[pool, W] / total[W]
        for k in range(count):
            product[k] += share * position * deviation(layout, total, pools[pool], k)
    squared_length = 0.0
    for k in range(count):
        squared_length += product[k] * product[k]
    if squared_length > _LEAST_SQUARED_LENGTH:
        for k in range(count):
            axis[k] = product[k] / math.sqrt(squared_length)
