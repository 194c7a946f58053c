"""Group the levels of a nominal column into branches, in the way that `categorical` names.

1. Levels that are too small to be a branch are put together. A *pool* is that set of rare levels,
   or any other level by itself. "binary" and "one_vs_rest" leave every level by itself.
2. The pools are grouped. "multiway" gives each a branch. "one_vs_rest" splits off the best one, and
   "binary" the best subset. "grouped" then divides each part again, while its two sides differ.
3. The branches are numbered in the order of their first levels.

Missing is a level of its own. The rule by which "grouped" stops is this project's own.
"""

import math

from frametree.frames.keys import MISSING
from frametree.runtime.elementwise import each, either
from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array
from frametree.search.admissible import is_large_enough, is_within_limits
from frametree.search.cell_lists import UNUSED, renumber, score_sides, sum_by_label, sum_members
from frametree.search.cuts import copy_cell
from frametree.search.evidence import chi_square_evidence, grouping_evidence, log_groupings
from frametree.search.params import (
    BY_P_VALUE,
    BY_RATIO,
    GROUPED,
    MULTIWAY,
    ONE_VS_REST,
    SearchParams,
)
from frametree.search.subsets import LevelWork, best_side, best_subset
from frametree.targets.cells import WHOLE, N, NodeStats, Work
from frametree.targets.kernels import (
    gain_is_fall,
    groups_gain,
    node_stats,
    plain_statistic,
    robust_statistic,
)

# To be divided again, a group needs this much corrected evidence, and must gain this share of
# either the first division's gain or its own loss.
_EVIDENCE_TO_DIVIDE = -math.log(0.001)
_GAIN_SHARE_TO_DIVIDE = 0.25


@inlined
def collect_levels(cells: Array, keys: Array, work: Work, level_work: LevelWork) -> int:
    """Copy the levels that have rows to `level_work`, with missing last, and return their number.

    `cells`, of shape (lines, width), is one of two tallies. That by value has rising `keys`, so any
    missing values come first. That by bin has no `keys`: a line for each code, and then missing.
    """
    lines = len(cells)
    first_line = 1 if len(keys) > 0 and keys[0] == MISSING else 0
    count = 0
    for position in range(first_line, first_line + lines):
        line = position if position < lines else 0
        if cells[line, N] > 0:
            copy_cell(level_work.cells[count], cells[line], work)
            if len(keys):
                level_work.keys[count] = keys[line]
            else:
                level_work.keys[count] = line if line < lines - 1 else MISSING
            count += 1
    return count


@inlined
def group_levels(
    params: SearchParams,
    node: NodeStats,
    level_count: int,
    least_score: float,
    work: Work,
    level_work: LevelWork,
) -> tuple[int, int, float]:
    """Put each collected level's branch in `level_work.branch`, and their cells in `work.groups`.

    Returns the number of branches, the number of pools, and the gain with a branch for each pool.
    There are 0 branches if no split is admissible, or if none could reach `least_score`.
    """
    pools = _pool_rare_levels(params, level_count, level_work)
    pools_gain = groups_gain(params.layout, node, level_work.pools[:pools], work)
    if pools < 2 or not _may_reach(params, node, pools, pools_gain, least_score):
        return 0, pools, pools_gain

    for pool in each(pools):
        level_work.pool_group[pool] = pool
        level_work.members[pool] = pool
    has_split = True
    if params.categorical == ONE_VS_REST:
        has_split = _one_against_rest(params, node, pools, work, level_work)
    elif params.categorical != MULTIWAY:
        has_split = _divide_pools(params, node, level_count, pools, work, level_work)
    elif len(params.directions):
        for pool in range(pools):
            has_split &= is_within_limits(params, node.shape, level_work.pools[pool])
    if not has_split:
        return 0, pools, pools_gain
    return _number_branches(params, level_count, pools, work, level_work), pools, pools_gain


@inlined
def _may_reach(
    params: SearchParams, node: NodeStats, pools: int, pools_gain: float, score: float
) -> bool:
    """Whether a grouping of the pools could have this score.

    At best it would gain as much as a branch for each pool does, with only two branches.
    """
    if params.select == BY_RATIO:  # a bound on the gain sets none on the gain ratio
        return True
    gain_bound = pools_gain if gain_is_fall(params.layout) else node.loss
    if params.select == BY_P_VALUE:
        statistic = plain_statistic(params.layout, node, gain_bound + node.tolerance)
        return grouping_evidence(params, node, statistic, 2, statistic, pools) >= score
    return gain_bound + 2 * node.tolerance >= score


@inlined
def _pool_rare_levels(params: SearchParams, level_count: int, level_work: LevelWork) -> int:
    """Put each level's pool in `level_work.branch`, sum the pools, and return their number.

    Pooling looks only at sizes, never at the target, so the tests need no correction for it.
    """
    labels = level_work.branch[:level_count]
    rare_label = level_count
    leaves_all_apart = params.categorical > MULTIWAY  # "binary" or "one_vs_rest"
    for level in each(level_count):
        stays_apart = leaves_all_apart | is_large_enough(params, level_work.cells[level].T)
        labels[level] = either(stays_apart, level, rare_label)
    pools, rare_pool = _sum_pools(labels, rare_label, level_work)

    # If a multiway split's rare levels are too few for a branch, the smallest other joins them.
    may_join = params.categorical == MULTIWAY and rare_pool != UNUSED and pools > 1
    if may_join and not is_large_enough(params, level_work.pools[rare_pool]):
        smallest = 1 if rare_pool == 0 else 0
        for pool in range(pools):
            if pool != rare_pool and level_work.pools[pool, N] < level_work.pools[smallest, N]:
                smallest = pool
        for level in each(level_count):
            labels[level] = either(labels[level] == smallest, rare_pool, labels[level])
        pools, rare_pool = _sum_pools(labels, rare_pool, level_work)
    return pools


@helper
def _sum_pools(labels: Array, rare_label: int, level_work: LevelWork) -> tuple[int, int]:
    """Make a pool of the levels of each label. Returns how many there are, and the rare one."""
    numbers = level_work.numbers[: len(labels) + 1]
    pools = renumber(labels, numbers)
    sum_by_label(level_work.pools[:pools], level_work.cells, labels)
    for pool in each(pools):
        level_work.pool_sizes[pool] = 1
    rare_pool = numbers[rare_label]
    if rare_pool != UNUSED:
        level_work.pool_sizes[rare_pool] += len(labels) - pools
    return pools, rare_pool


@helper
def _one_against_rest(
    params: SearchParams, node: NodeStats, pools: int, work: Work, level_work: LevelWork
) -> bool:
    """Put the best level in one group and the rest in another. Returns whether any is admissible.

    Each pool is one level here. The best is group 0, unless it is missing, which always comes last.
    """
    score_sides(params, node, level_work.pools[:pools], level_work.gains, work)
    best_pool, _ = best_side(node, level_work.gains[:pools], -math.inf)
    if best_pool < 0:
        return False
    best_group = 1 if level_work.keys[best_pool] == MISSING else 0
    for pool in each(pools):
        level_work.pool_group[pool] = 1 - best_group
    level_work.pool_group[best_pool] = best_group
    return True


@helper
def _divide_pools(
    params: SearchParams,
    node: NodeStats,
    level_count: int,
    pools: int,
    work: Work,
    level_work: LevelWork,
) -> bool:
    """Divide the pools in two and, if "grouped", each part again. Returns whether there is a split.

    Compiled code cannot recurse, so this works as an iterative quicksort does. A part is a stretch
    of `level_work.members`, and to divide it moves one side to its front. The current part runs
    from `start` to the top of a stack of ends. A part that stays whole is a group, labelled in
    `level_work.pool_group` by its start.
    """
    # With more levels than two sides can list, there is only "these few" against "any other".
    can_list_all = level_count <= 2 * params.most_listed
    divisions_left = params.most_branches - 1 if can_list_all else 1
    first_gain = 0.0
    start = 0
    ends = level_work.part_ends
    ends[0] = pools
    stacked = 1
    while stacked:
        end = ends[stacked - 1]
        members = level_work.members[start:end]
        is_first = len(members) == pools
        may_divide = params.categorical == GROUPED and len(members) > 1 and divisions_left > 0
        subset_size = 0
        if is_first or may_divide:
            sum_members(work.cells[WHOLE], level_work.pools, members)
            part = node_stats(params.layout, work.cells[WHOLE], node.shape, work)
            subset_size, gain = best_subset(params, part, members, work, level_work)
            if is_first:
                first_gain = gain
            elif subset_size and not _sides_differ(
                params, part, len(members), gain, first_gain, work
            ):
                subset_size = 0

        if subset_size:  # go on with the subset, and come back to the rest
            ends[stacked] = start + subset_size
            stacked += 1
            divisions_left -= 1
        elif is_first:
            return False
        else:
            for i in each(len(members)):
                level_work.pool_group[members[i]] = start
            start = end
            stacked -= 1
    return True


@helper
def _sides_differ(
    params: SearchParams, part: NodeStats, pools: int, gain: float, first_gain: float, work: Work
) -> bool:
    """Whether a part's two sides, in `work.groups`, differ by enough and surely enough to divide.

    The test has a Bonferroni correction for all the ways to put the part's pools on two sides.
    """
    if gain < _GAIN_SHARE_TO_DIVIDE * min(first_gain, part.loss):
        return False
    statistic = robust_statistic(params.layout, part, work.groups[:2], gain, work)
    evidence = chi_square_evidence(statistic, part.dof) - log_groupings(pools, 2)
    return evidence >= _EVIDENCE_TO_DIVIDE


@inlined
def _number_branches(
    params: SearchParams, level_count: int, pools: int, work: Work, level_work: LevelWork
) -> int:
    """Number the groups in the order of their first levels, and return how many there are.

    Each level's entry in `level_work.branch` changes from its pool to its branch, and the branches'
    cells are summed in `work.groups`. The two groups of "one_vs_rest" keep the numbers they have.
    """
    labels = level_work.branch[:level_count]
    for level in each(level_count):
        labels[level] = level_work.pool_group[labels[level]]
    branches = 2
    if params.categorical != ONE_VS_REST:
        branches = renumber(labels, level_work.numbers[:pools])
    sum_by_label(work.groups[:branches], level_work.cells, labels)
    return branches
