"""The best cut of an ordered column: bound its bins, then scan the values of those left open.

`bins` is one segment, accumulated: row b sums the bins up to b, and the last row is the missing.
"""

import math

from frametree.engines.compiled.bins import CLOSED, LIVE
from frametree.frames.keys import HIGHEST
from frametree.runtime.jit import inlined
from frametree.runtime.primitives import Array, mix, unsigned
from frametree.search.params import SearchParams, admissible, may_be_monotone
from frametree.targets.cells import BEFORE, LEFT, RIGHT, RUNNING, ZERO, N, NodeStats, Work
from frametree.targets.kernels import bound, gain_is_fall, loss, right_loss, split_gain

NO_SIDE, LOW, HIGH = -1, 0, 1  # where missing values go


@inlined
def sweep(
    params: SearchParams,
    node: NodeStats,
    bins: Array,
    reach: Array,
    values_before: Array,
    shift: int,
    stride: int,
    need: float,
    way: int,
    work: Work,
) -> tuple[float, int, int]:
    """Score every `stride`-th edge, and bound the stretches between that can still gain `need`.

    Lowers `reach`, each bin's bound. Returns the best edge's gain, bin, and share of the missing.
    """
    layout, count = params.layout, len(bins) - 1
    missing, zero = bins[count], work.cells[ZERO]
    before, left = work.cells[BEFORE], work.cells[LEFT]
    n, best, best_bin, best_share = node.total[N], -math.inf, 0, 0
    known, loss_with, loss_without = True, 0.0, 0.0  # of the rows before this stretch
    if missing[N] > 0:
        loss_with = loss(layout, missing, node.total, work)
    end = 0
    while True:
        first, reached = end, bins[unsigned(end - 1), N] if end else 0.0
        while first < count and (
            reach[unsigned(first)] < need
            or bins[unsigned(min(first + stride, count) - 1), N] == reached
        ):  # closed, or empty
            first += stride
            known &= bins[unsigned(min(first, count) - 1), N] == reached
            reached = bins[unsigned(min(first, count) - 1), N]
        if first >= count:
            return best, best_bin, best_share
        end, most = min(first + stride, count), -math.inf
        values = values_before[unsigned(end << shift)] - values_before[unsigned(first << shift)]
        for share in range(2 if missing[N] > 0 else 1):
            mix(before, bins[unsigned(first - 1)] if first else zero, float(share), missing)
            mix(left, bins[unsigned(end - 1)], float(share), missing)
            loss_before = loss_with if share else loss_without
            if values > 1 and not known:
                loss_before = loss(layout, before, node.total, work)
            loss_left = loss(layout, left, node.total, work)
            loss_with, loss_without = (loss_left, loss_without) if share else (loss_with, loss_left)
            if left[N] < params.min_leaf or n - before[N] <= params.min_leaf:
                continue
            remaining = node.loss - right_loss(layout, node, left, work)
            # A side's loss only grows as it gains rows.
            gain, limit = remaining - loss_left, remaining - loss_before
            if not gain_is_fall(layout):
                gain, limit = split_gain(layout, node, left, work), math.inf
            if gain > best and admissible(params, node.shape, left, work.cells[RIGHT], way):
                best, best_bin, best_share = gain, end - 1, share
            if values < 2:  # its one cut is at its edge
                limit = gain
            elif limit >= need:
                limit = min(limit, bound(layout, node, before, left, work))
                if len(params.directions) and not may_be_monotone(params, node, before, left, way):
                    limit = -math.inf
            most = max(most, limit)
        known = True
        for b in range(first, end):
            reach[unsigned(b)] = most


@inlined
def scan(
    params: SearchParams,
    node: NodeStats,
    bins: Array,
    status: Array,
    reach: Array,
    keys: Array,
    cells: Array,
    highest: Array,
    shift: int,
    goal: float,
    way: int,
    work: Work,
) -> tuple[float, int, int, float]:
    """Score each cut in the open bins, lowest first, and stop at the first that gains `goal`.

    `keys` and `cells` tally the live bins by value, and `reach` becomes exact. Returns the best
    cut's gain, its key, the side for missing values, and the most that a lower cut gains. Its low
    side is left in `work.groups[0]`.
    """
    layout, count = params.layout, len(bins) - 1
    missing, zero, running = bins[count], work.cells[ZERO], work.cells[RUNNING]
    present, cursor = bins[count - 1, N], 0
    best, best_key, best_side, lower = -math.inf, HIGHEST, HIGH, -math.inf
    for b in range(count):
        if status[unsigned(b)] == CLOSED:
            continue
        through, in_bin = bins[unsigned(b)], -math.inf
        below = bins[unsigned(b - 1)] if b else zero
        while below[N] < through[N]:
            if status[unsigned(b)] == LIVE:
                mix(running, below, 1.0, cells[unsigned(cursor)])
                below, key, cursor = running, keys[unsigned(cursor)], cursor + 1
            else:
                below, key = through, highest[((b + 1) << shift) - 1]
            side = LOW if missing[N] > 0 else NO_SIDE
            while below[N] < present:
                left = below
                if side == LOW:
                    left = work.cells[LEFT]
                    mix(left, below, 1.0, missing)
                gain = split_gain(layout, node, left, work)
                if gain > in_bin and may_split(params, node, left, way, work):
                    in_bin = gain
                    if gain > best:
                        best, best_key, best_side, lower = gain, key, side, best
                        mix(work.groups[0], left, 1.0, zero)
                        if gain >= goal:
                            return best, best_key, best_side, lower
                if side != LOW:
                    break
                side = HIGH
        reach[unsigned(b)] = in_bin
    if missing[N] > 0 and may_split(params, node, bins[count - 1], 0, work):
        gain = split_gain(layout, node, bins[count - 1], work)
        if gain > best:
            best, best_key, best_side, lower = gain, HIGHEST, HIGH, best
            mix(work.groups[0], bins[count - 1], 1.0, zero)
    return best, best_key, best_side, lower


@inlined
def may_split(params: SearchParams, node: NodeStats, left: Array, way: int, work: Work) -> bool:
    mix(work.cells[RIGHT], node.total, -1.0, left)
    return bool(admissible(params, node.shape, left, work.cells[RIGHT], way))


@inlined
def keep_sides(node: NodeStats, left: Array, work: Work) -> None:
    mix(work.groups[0], left, 1.0, work.cells[ZERO])
    mix(work.groups[1], node.total, -1.0, left)
