"""Columns compete for a node: shortlist their bins, rate each column, describe the winner."""

import math
from typing import NamedTuple

from frametree.frames.keys import MISSING
from frametree.nodes import partition as p
from frametree.nodes.partition import Tests
from frametree.runtime.jit import fitting, helper, inlined
from frametree.runtime.primitives import Array, mix, unsigned
from frametree.splits.context import (
    BY_GAIN,
    BY_P_VALUE,
    BY_RATIO,
    LEFT,
    LevelWork,
    Node,
    Rule,
    Work,
)
from frametree.splits.cuts import CLOSED, LIVE, SINGLE, keep_sides, scan, sweep
from frametree.splits.levels import collect_levels, group_levels
from frametree.splits.significance import cut_evidence, gain_for, make_node, statistic
from frametree.tally.bins import UNBINNED, Batch, Codes, Values
from frametree.tally.cells import N, W

_STRIDE = 8
GAIN, NEED, SCORE = range(3)
SHORTLIST, RATE, DESCRIBE = range(3)


class Contest(NamedTuple):
    """The state of one batch's search. A *score* is what `select` names.

    Attributes:
        shapes: Each node's `shape`, as `make_node` reads it.
        only: The one column that may split each node, or -1 for any.
        bars: The score that a column must be able to reach to be searched exactly. The caller
            sets the most that it may be.
        reach: For each bin, the most that a cut in it or just above it can gain.
        ratings: For each segment its best gain so far, the gain that it needs, and its score.
        counts: For each segment, the rows of its live bins.
        winners: Each node's best column, or -1.
    """

    bins: Array
    totals: Array
    shapes: Array
    only: Array
    bars: Array
    slacks: Array
    reach: Array
    state: Array
    ratings: Array
    counts: Array
    winners: Array


class Outcome(NamedTuple):
    """Where splits are written: node i's at `slots[i]`, with its gain and evidence in `merits`."""

    slots: Array
    splits: Tests
    merits: Array


@fitting.kernel
def play(
    step: int,
    rule: Rule,
    codes: Codes,
    batch: Batch,
    contest: Contest,
    values: Values,
    outcome: Outcome,
    work: Work,
    space: LevelWork,
) -> None:
    """One step of the contest. The steps share a kernel so that their helpers compile once."""
    if step == SHORTLIST:
        _shortlist(rule, codes, batch, contest, work, space)
    if step == RATE:
        _rate(rule, codes, batch, contest, values, work, space)
    if step != SHORTLIST and len(outcome.slots):
        _describe(rule, codes, batch, contest, values, outcome, work, space)


@helper
def _shortlist(
    rule: Rule, codes: Codes, batch: Batch, contest: Contest, work: Work, space: LevelWork
) -> None:
    """Close the bins that cannot hold the winning cut, and count the rows of the live ones."""
    columns, ratings, bins = len(codes.levels), contest.ratings, contest.bins
    for i in range(len(batch.nodes)):
        first, total, stride = i * columns, contest.totals[i], 1
        for b in range(batch.starts[first], batch.starts[first + 1]):
            mix(total, total, 1.0, bins[b])
        node = make_node(rule.layout, total, contest.shapes[i], work)
        for j in range(columns):
            start, end, allowed = (
                batch.starts[first + j],
                batch.starts[first + j + 1],
                contest.only[i] < 0 or contest.only[i] == j,
            )
            ratings[first + j, GAIN] = ratings[first + j, SCORE] = -math.inf
            ratings[first + j, NEED] = -1e300 if allowed else math.inf
            if codes.levels[j] < 0:
                contest.reach[start] = 1e300
                for b in range(start + 1, end - 1):
                    mix(bins[unsigned(b)], bins[unsigned(b)], 1.0, bins[unsigned(b - 1)])
                    contest.reach[unsigned(b)] = 1e300
                while 4 * _STRIDE * stride < end - start:
                    stride *= _STRIDE
        bar, most, opening = -math.inf, contest.bars[i], True
        while stride:
            bar = min(
                max(bar, _sweep_columns(rule, node, codes, batch, contest, first, stride, work)),
                most,
            )
            for j in range(columns if opening else 0):
                if (
                    codes.levels[j] >= 0
                    and batch.shifts[first + j] != UNBINNED
                    and ratings[first + j, NEED] < math.inf
                ):
                    cells = bins[batch.starts[first + j] : batch.starts[first + j + 1]]
                    count = collect_levels(cells, space.keys[:0], work, space)
                    _rate_levels(
                        rule, node, contest.shapes[i], count, bar, ratings[first + j], work, space
                    )
                    bar = min(max(bar, ratings[first + j, SCORE]), most)
            _raise_needs(rule, node, codes, batch, contest, first, bar)
            stride, opening = stride // _STRIDE, False
        contest.bars[i], contest.slacks[i] = bar, node.slack
        for j in range(columns):
            contest.counts[first + j] = _open_bins(codes, batch, contest, first + j, j)


@helper
def _sweep_columns(
    rule: Rule,
    node: Node,
    codes: Codes,
    batch: Batch,
    contest: Contest,
    first: int,
    stride: int,
    work: Work,
) -> float:
    """Sweep a node's ordered columns. Returns a score that the winner is expected to reach."""
    top, top_column, top_bin, top_share = -math.inf, 0, 0, 0
    for j in range(len(codes.levels)):
        start, end, rating = (
            batch.starts[first + j],
            batch.starts[first + j + 1],
            contest.ratings[first + j],
        )
        if codes.levels[j] < 0 and end - start > 2:
            gain, b, share = sweep(
                rule,
                node,
                contest.bins[start:end],
                contest.reach[start:end],
                stride,
                rating[NEED],
                work,
            )
            rating[GAIN] = max(rating[GAIN], gain)
            if gain > top:
                top, top_column, top_bin, top_share = gain, j, start + b, share
    if rule.select != BY_P_VALUE or top == -math.inf:
        return top
    missing = contest.bins[batch.starts[first + top_column + 1] - 1]
    mix(work.cells[LEFT], contest.bins[top_bin], float(top_share), missing)
    keep_sides(node, work.cells[LEFT], work)
    # A better cut can have a slightly lower statistic; the margin makes searching again rare.
    s = 0.98 * statistic(rule, node, work.groups[:2], top)
    return cut_evidence(rule, node, s, codes.cuts[top_column], missing[N] > 0)


@helper
def _raise_needs(
    rule: Rule, node: Node, codes: Codes, batch: Batch, contest: Contest, first: int, bar: float
) -> None:
    need, cuts, had_missing = bar, -2, False
    for j in range(len(codes.levels)):
        if codes.levels[j] < 0:
            has_missing = contest.bins[batch.starts[first + j + 1] - 1, N] > 0
            if rule.select == BY_P_VALUE and (codes.cuts[j] != cuts or has_missing != had_missing):
                cuts, had_missing = codes.cuts[j], has_missing
                need = gain_for(rule, node, bar - 2 * _tie(rule, node, bar), cuts, has_missing)
            rating = contest.ratings[first + j]
            rating[NEED] = max(rating[NEED], max(rating[GAIN], need) - 2 * node.slack)


@helper
def _open_bins(codes: Codes, batch: Batch, contest: Contest, segment: int, column: int) -> int:
    start, shift, need = (
        batch.starts[segment],
        batch.shifts[segment],
        contest.ratings[segment, NEED],
    )
    if codes.levels[column] >= 0:
        if shift != UNBINNED or need == math.inf:
            return 0
        contest.state[start] = LIVE
        return int(contest.bins[start, N])
    count, before = 0.0, codes.values_before[column]
    for b in range(batch.starts[segment + 1] - start - 1):
        if contest.reach[unsigned(start + b)] >= need:
            rows = contest.bins[start + b, N] - (contest.bins[start + b - 1, N] if b else 0.0)
            several = before[(b + 1) << shift] - before[b << shift] > 1
            contest.state[start + b] = CLOSED if rows == 0 else LIVE if several else SINGLE
            count += rows * several
    return int(count)


@helper
def _rate(
    rule: Rule,
    codes: Codes,
    batch: Batch,
    contest: Contest,
    values: Values,
    work: Work,
    space: LevelWork,
) -> None:
    """Score the shortlisted columns exactly, and name each node's winner."""
    columns = len(codes.levels)
    for i in range(len(batch.nodes)):
        first, bar, best = i * columns, contest.bars[i], -math.inf
        node = make_node(rule.layout, contest.totals[i], contest.shapes[i], work)
        for j in range(columns):
            segment, rating = first + j, contest.ratings[first + j]
            if codes.levels[j] < 0:
                gain = _scan(rule, node, codes, batch, contest, values, segment, j, math.inf, work)[
                    0
                ]
                rating[GAIN], rating[SCORE] = gain, gain if gain >= rating[NEED] else -math.inf
                if rule.select != BY_GAIN and gain >= rating[NEED]:
                    goal = gain - node.slack
                    gain = _scan(rule, node, codes, batch, contest, values, segment, j, goal, work)[
                        0
                    ]
                    evidence = _cut_evidence(
                        rule, node, codes, batch, contest, segment, j, gain, work
                    )
                    rating[SCORE] = _score(rule, node, work.groups[:2], gain, evidence)
            elif values.sizes[segment]:
                count = _collect(batch, contest, values, segment, work, space)
                _rate_levels(rule, node, contest.shapes[i], count, bar, rating, work, space)
            best = max(best, rating[SCORE])
        winners = contest.winners
        winners[i] = -1
        for j in range(columns if best > -math.inf else 0):
            if winners[i] < 0 and contest.ratings[first + j, SCORE] >= best - _tie(
                rule, node, best
            ):
                winners[i] = j


@helper
def _describe(
    rule: Rule,
    codes: Codes,
    batch: Batch,
    contest: Contest,
    values: Values,
    outcome: Outcome,
    work: Work,
    space: LevelWork,
) -> None:
    """Write out the best split on the winning column of each node."""
    slots, splits, merits = outcome
    columns = len(codes.levels)
    for i in range(len(batch.nodes)):
        j, test = contest.winners[i], splits.tests[slots[i]]
        test[p.BRANCHES], test[p.END_LEVEL] = 0, test[p.FIRST_LEVEL]
        if j < 0:
            continue
        segment, shape = i * columns + j, contest.shapes[i]
        node = make_node(rule.layout, contest.totals[i], shape, work)
        test[p.COLUMN], test[p.ON_MISSING], test[p.ON_OTHER] = j, -1, -1
        if codes.levels[j] < 0:
            goal = own = contest.ratings[segment, GAIN]
            for other in range(i * columns, (i + 1) * columns if rule.select == BY_GAIN else 0):
                if contest.ratings[other, SCORE] <= own + node.slack:
                    goal = max(goal, contest.ratings[other, SCORE])
            goal = min(goal - node.slack, own)
            gain, key, side = _scan(
                rule, node, codes, batch, contest, values, segment, j, goal, work
            )
            test[p.BRANCHES], test[p.CUT], test[p.ON_MISSING] = 2, key, side
            evidence = _cut_evidence(rule, node, codes, batch, contest, segment, j, gain, work)
        else:
            count = _collect(batch, contest, values, segment, work, space)
            test[p.BRANCHES], gain, evidence = group_levels(
                rule, node, shape, count, -math.inf, work, space
            )
            for level in range(count):
                if space.keys[level] == MISSING:
                    test[p.ON_MISSING] = space.branch[level]
                else:
                    splits.levels[test[p.END_LEVEL]] = space.keys[level]
                    splits.branch[test[p.END_LEVEL]] = space.branch[level]
                    test[p.END_LEVEL] += 1
        merits[slots[i], 0], merits[slots[i], 1] = (gain + node.slack) / node.total[W], evidence


@inlined
def _scan(
    rule: Rule,
    node: Node,
    codes: Codes,
    batch: Batch,
    contest: Contest,
    values: Values,
    segment: int,
    column: int,
    goal: float,
    work: Work,
) -> tuple[float, int, int]:
    start, end, at = batch.starts[segment], batch.starts[segment + 1], values.starts[segment]
    return scan(
        rule, node, contest.bins[start:end], contest.state[start:end], contest.reach[start:end],
        values.keys[at:], values.cells[at:], codes.highest[column], batch.shifts[segment], goal,
        work,
    )  # fmt: skip


@helper
def _collect(
    batch: Batch, contest: Contest, values: Values, segment: int, work: Work, space: LevelWork
) -> int:
    at, end = values.starts[segment], values.starts[segment] + values.sizes[segment]
    cells = values.cells[at:end]
    if batch.shifts[segment] != UNBINNED:
        cells = contest.bins[batch.starts[segment] : batch.starts[segment + 1]]
    return collect_levels(cells, values.keys[at:end], work, space)


@helper
def _rate_levels(
    rule: Rule,
    node: Node,
    shape: Array,
    count: int,
    bar: float,
    rating: Array,
    work: Work,
    space: LevelWork,
) -> None:
    bar = bar - 2 * _tie(rule, node, bar)
    branches, gain, evidence = group_levels(rule, node, shape, count, bar, work, space)
    if branches:
        rating[GAIN], rating[SCORE] = (
            gain,
            _score(rule, node, work.groups[:branches], gain, evidence),
        )


@helper
def _cut_evidence(
    rule: Rule,
    node: Node,
    codes: Codes,
    batch: Batch,
    contest: Contest,
    segment: int,
    column: int,
    gain: float,
    work: Work,
) -> float:
    if not rule.adjust and rule.select != BY_P_VALUE:
        return 0.0
    has_missing = contest.bins[batch.starts[segment + 1] - 1, N] > 0
    return cut_evidence(
        rule, node, statistic(rule, node, work.groups[:2], gain), codes.cuts[column], has_missing
    )


@helper
def _score(rule: Rule, node: Node, groups: Array, gain: float, evidence: float) -> float:
    if rule.select != BY_RATIO:
        return gain if rule.select == BY_GAIN else evidence
    information = 0.0
    for g in range(len(groups)):
        share = groups[g, W] / node.total[W]
        information -= share * math.log(share) if share > 0 else 0.0
    return gain / information if gain > node.slack and information > 0 else 0.0


@inlined
def _tie(rule: Rule, node: Node, score: float) -> float:
    """Scores closer than this tie."""
    if rule.select == BY_P_VALUE:
        return 1e-9 * (1 + max(score, 0.0)) + 1e-4 * node.scale * node.slack
    return node.slack
