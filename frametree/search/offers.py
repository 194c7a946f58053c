"""The contest between columns: each offers its best split to a slot, and the best score keeps it.

An offer tests the split, scores it as `select` says, and writes it to the slot if it beats the one
there. The earlier column wins a tie, so the order of the offers does not matter.

With `select="p_value"` the score is the evidence. But a split whose evidence is over `SURE` is
scored with its plain statistic, which rises with the gain, in place of its robust one. So among
splits that are surely real, the one that explains most wins.
"""

import math

from frametree.frames.keys import MISSING
from frametree.nodes import partition as p
from frametree.nodes.tree import NONE
from frametree.runtime.elementwise import each
from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array
from frametree.search.cuts import NO_SIDE, copy_cell
from frametree.search.evidence import SURE, cut_evidence, grouping_evidence, split_statistic
from frametree.search.levels import group_levels
from frametree.search.params import BY_GAIN, BY_P_VALUE, BY_RATIO, SearchParams
from frametree.search.splits import Splits
from frametree.search.subsets import LevelWork
from frametree.targets.cells import NodeStats, W, Work
from frametree.targets.kernels import groups_gain, plain_statistic

# Two evidences tie if they agree to about nine digits, give or take the rounding of their gains.
_RELATIVE_TIE = 1e-9
_GAIN_ROUNDING = 1e-4  # as a share of the node's tolerance


@inlined
def tie_width(params: SearchParams, node: NodeStats, score: float) -> float:
    """How close to this score another must be to tie with it."""
    if params.select == BY_P_VALUE:
        return _RELATIVE_TIE * (1 + max(score, 0.0)) + _GAIN_ROUNDING * node.scale * node.tolerance
    return node.tolerance


@inlined
def score_to_beat(splits: Splits, slot: int, column: int, tie: float) -> float:
    """The score that a column must exceed to take a slot. The earlier column wins a tie."""
    is_earlier = column < splits.table.tests[slot, p.COLUMN]
    return float(splits.score[slot] + (-tie if is_earlier else tie))


@inlined
def offer_cut(
    params: SearchParams,
    node: NodeStats,
    column: int,
    cuts: int,
    gain: float,
    key: int,
    on_missing: int,
    work: Work,
    slot: int,
    splits: Splits,
) -> None:
    """Offer the cut at `key`, the best of a column's `cuts`. Its sides are in `work.groups[:2]`."""
    sides = work.groups[:2]
    has_missing = on_missing != NO_SIDE
    statistic = evidence = contest_evidence = 0.0
    if params.adjust or params.select == BY_P_VALUE:  # otherwise nothing reads the test
        statistic = split_statistic(params, node, sides, gain, work)
        evidence = contest_evidence = cut_evidence(params, node, statistic, cuts, has_missing)
        if evidence > SURE:
            plain = plain_statistic(params.layout, node, gain)
            contest_evidence = cut_evidence(params, node, plain, cuts, has_missing)
    if not _take_slot(params, node, column, sides, gain, contest_evidence, work, slot, splits):
        return
    splits.table.tests[slot, p.CUT] = key
    splits.table.tests[slot, p.ON_MISSING] = on_missing
    splits.evidence[slot] = evidence
    splits.statistic[slot] = statistic
    splits.pools[slot] = 0


@helper
def offer_levels(
    params: SearchParams,
    node: NodeStats,
    column: int,
    level_count: int,
    bar: float,
    work: Work,
    level_work: LevelWork,
    slot: int,
    splits: Splits,
) -> None:
    """Offer the best grouping of the levels in `level_work`, unless none can tie with `bar`."""
    least_score = bar - 2 * tie_width(params, node, bar)
    branches, pools, pools_gain = group_levels(
        params, node, level_count, least_score, work, level_work
    )
    if not branches:
        return
    groups = work.groups[:branches]
    gain = groups_gain(params.layout, node, groups, work)

    statistic = pools_statistic = evidence = 0.0
    if params.adjust or params.select == BY_P_VALUE:  # otherwise nothing reads the test
        statistic = split_statistic(params, node, groups, gain, work)
        pools_statistic = split_statistic(params, node, level_work.pools[:pools], pools_gain, work)
        evidence = grouping_evidence(params, node, statistic, branches, pools_statistic, pools)
    contest_evidence = evidence
    if evidence > SURE:
        plain = plain_statistic(params.layout, node, gain)
        pools_plain = plain_statistic(params.layout, node, pools_gain)
        contest_evidence = grouping_evidence(params, node, plain, branches, pools_plain, pools)
    if not _take_slot(params, node, column, groups, gain, contest_evidence, work, slot, splits):
        return

    splits.evidence[slot] = evidence
    splits.statistic[slot] = statistic
    splits.pools[slot] = pools
    splits.pools_statistic[slot] = pools_statistic
    test = splits.table.tests[slot]
    listed = level_count
    if level_work.keys[level_count - 1] == MISSING:
        listed -= 1
        test[p.ON_MISSING] = level_work.branch[listed]
    for level in each(listed):
        splits.table.levels[test[p.FIRST_LEVEL] + level] = level_work.keys[level]
        splits.table.branch[test[p.FIRST_LEVEL] + level] = level_work.branch[level]
    test[p.END_LEVEL] = test[p.FIRST_LEVEL] + listed


@inlined
def _take_slot(
    params: SearchParams,
    node: NodeStats,
    column: int,
    groups: Array,
    gain: float,
    contest_evidence: float,
    work: Work,
    slot: int,
    splits: Splits,
) -> bool:
    """If the split into `groups`, of shape (branches, width), beats the slot's, put it there.

    Returns whether it did. The caller then fills in the cut or the levels, and the test's figures.
    """
    score = contest_evidence
    if params.select == BY_GAIN:
        score = gain
    elif params.select == BY_RATIO:
        score = _gain_ratio(node, groups, gain)
    tie = tie_width(params, node, score)
    if score <= score_to_beat(splits, slot, column, tie):
        return False

    test = splits.table.tests[slot]
    test[p.COLUMN] = column
    test[p.BRANCHES] = len(groups)
    test[p.CUT] = 0
    test[p.ON_MISSING] = test[p.ON_OTHER] = NONE
    test[p.END_LEVEL] = test[p.FIRST_LEVEL]
    splits.gain[slot] = (gain + node.tolerance) / node.total[W]
    splits.score[slot] = score
    splits.tie[slot] = tie
    if len(splits.cells):
        for branch in range(len(groups)):
            copy_cell(splits.cells[test[p.FIRST_LEVEL] + branch], groups[branch], work)
    return True


@inlined
def _gain_ratio(node: NodeStats, groups: Array, gain: float) -> float:
    """The gain ratio of Quinlan (1986): the gain over the entropy of the branches' weights."""
    entropy = 0.0
    for branch in range(len(groups)):
        share = groups[branch, W] / node.total[W]
        if share > 0:
            entropy -= share * math.log(share)
    return gain / entropy if gain > node.tolerance and entropy > 0 else 0.0
