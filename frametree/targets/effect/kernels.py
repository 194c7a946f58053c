"""The loss, bound and test of the effects of a treatment's arms.

A cell holds the four sums of a mean over all the arms, and then the same four over each arm but the
control. With weights, those arms' squared weights come just before that of all the rows.

Its loss is the squared error within arms. A split's gain is not the fall in that loss, most of
which is the baseline's, but the sum of squares of the interaction between arm and branch.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from frametree.runtime.elementwise import either, larger, smaller
from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array, clear, unsigned
from frametree.targets.cells import ROUNDING, TINY, Layout, N, NodeStats, W
from frametree.targets.effect.interaction import add_branch, residual_squares
from frametree.targets.mean.kernels import SQUARES, SUM, greatest_stray
from frametree.targets.small_samples import chi_square_of_f

CONTROL, TREATED = range(2)  # the first two arms
LEAST_ARM = 5  # rows of each arm in a branch, unless `min_leaf` is fewer

_SUMS_AN_ARM = SQUARES + 1
_LEAST_UNEXPLAINED = 0.01  # of a node's loss, by the baselines of its branches
_LEAST_WEIGHT = 1e-150  # a product of two is still above zero

# `Work.matrices` holds two sets of normal equations, and then rows with an entry an arm.
_NORMAL, _POOLED_NORMAL, _BY_ARM = range(3)
_MEANS, _PRECISIONS, _POOLED_VARIANCES = range(3)


class Arm(NamedTuple):
    """One arm of a cell, or of each of many cells.

    Attributes:
        mean: Less the centre.
        squares: The sum of squares about that mean.
        size: Its effective rows.
    """

    n: Any
    weight: Any
    mean: Any
    squares: Any
    size: Any


class Moments(NamedTuple):
    """The total weight of some values, their weighted mean, and their sum of squares about it."""

    weight: Any
    mean: Any
    squares: Any


@inlined
def fill(layout: Layout, row_arm: Any, n: Any, weight: Any, residual: Any, out: Array) -> None:
    """Write a row's sums for each arm but the control."""
    for arm in range(1, layout.arms):
        is_in_arm = row_arm == arm
        first = _SUMS_AN_ARM * arm
        out[unsigned(first + N)] = is_in_arm * n
        out[unsigned(first + W)] = is_in_arm * weight
        out[unsigned(first + SUM)] = is_in_arm * weight * residual
        out[unsigned(first + SQUARES)] = is_in_arm * weight * residual * residual
        if layout.weighted:
            out[unsigned(layout.w2 - arm)] = is_in_arm * out[unsigned(layout.w2)]


@helper
def _of_arm(layout: Layout, cell: Array, slot: int, step: int, arm: int) -> Any:
    """One arm's part of the sum in a slot. The treated arms' parts follow it, a `step` apart."""
    if arm != CONTROL:
        return cell[unsigned(slot + step * arm)]
    remainder = cell[unsigned(slot)]
    for treated in range(1, layout.arms):
        remainder = remainder - cell[unsigned(slot + step * treated)]
    return remainder


@inlined
def _arm_sum(layout: Layout, cell: Array, slot: int, arm: int) -> Any:
    """One of the four sums of a mean, over one arm."""
    return _of_arm(layout, cell, slot, _SUMS_AN_ARM, arm)


@helper
def _weight_and_mean(layout: Layout, cell: Array, arm: int) -> tuple[Any, Any]:
    """An arm with no rows gets zeros, whatever rounding its subtraction has left."""
    has_rows = _arm_sum(layout, cell, N, arm) > 0
    weight = larger(_arm_sum(layout, cell, W, arm), 0.0) * has_rows
    mean = _arm_sum(layout, cell, SUM, arm) * (weight > 0) / larger(weight, _LEAST_WEIGHT)
    return weight, mean


@helper
def arm_of(layout: Layout, cell: Array, arm: int) -> Arm:
    n = _arm_sum(layout, cell, N, arm)
    weight, mean = _weight_and_mean(layout, cell, arm)
    squares = larger(_arm_sum(layout, cell, SQUARES, arm) - weight * mean * mean, 0.0) * (n > 0)
    size = n
    if layout.weighted:
        squared_weights = _of_arm(layout, cell, layout.w2, -1, arm)
        size = smaller(weight * weight / larger(squared_weights, TINY), n)
    return Arm(n, weight, mean, squares, larger(size, 1.0))


@helper
def smallest_arm(layout: Layout, cell: Array) -> Any:
    """The rows of the arm that has fewest."""
    fewest = _arm_sum(layout, cell, N, CONTROL)
    for arm in range(1, layout.arms):
        fewest = smaller(fewest, _arm_sum(layout, cell, N, arm))
    return fewest


@helper
def first_effect(layout: Layout, cell: Array) -> Any:
    """The effect of the first treated arm, or 0 if an arm is empty."""
    _, control_mean = _weight_and_mean(layout, cell, CONTROL)
    _, treated_mean = _weight_and_mean(layout, cell, TREATED)
    return (treated_mean - control_mean) * (smallest_arm(layout, cell) > 0)


@helper
def deviation(layout: Layout, total: Array, cell: Array, arm: int) -> Any:
    """How much better an arm does in a cell than in its node, beside the other arms.

    It is scaled so that chance moves each arm's alike, and is in standard deviations of the node.
    """
    node_weight, node_mean = _weight_and_mean(layout, total, arm)
    weight, mean = _weight_and_mean(layout, cell, arm)
    expected_sum = 0.0
    for other in range(layout.arms):
        _, other_mean = _weight_and_mean(layout, total, other)
        expected_sum += _arm_sum(layout, cell, W, other) * other_mean
    baseline = (cell[SUM] - expected_sum) / cell[W]
    scale = math.sqrt(node_weight / max(total[SQUARES], TINY))
    return (mean - node_mean - baseline) * (weight > 0) * scale


@helper
def loss(layout: Layout, cell: Array) -> Any:
    squares = 0.0
    for arm in range(layout.arms):
        squares = squares + arm_of(layout, cell, arm).squares
    return squares


@helper
def split_gain(layout: Layout, left: Array, right: Array) -> Any:
    """`groups_gain` for two branches: the squares between the arms' gaps from side to side."""
    gaps = Moments(0.0, 0.0, 0.0)
    for arm in range(layout.arms):
        left_weight, left_mean = _weight_and_mean(layout, left, arm)
        right_weight, right_mean = _weight_and_mean(layout, right, arm)
        precision = left_weight * right_weight / larger(left_weight + right_weight, TINY)
        gaps = _with_value(gaps, left_mean - right_mean, precision)
    return gaps.squares


@helper
def groups_gain(layout: Layout, total: Array, groups: Array, matrices: Array) -> Any:
    """The interaction's sum of squares, over the branches that have every arm.

    Means are taken about their node's, so that large effects do not cost it its digits.
    """
    normal = matrices[_NORMAL]
    means = matrices[_BY_ARM, _MEANS]
    precisions = matrices[_BY_ARM, _PRECISIONS]
    clear(normal)
    for g in range(len(groups)):
        has_every_arm = smallest_arm(layout, groups[g]) > 0
        for arm in range(layout.arms):
            weight, mean = _weight_and_mean(layout, groups[g], arm)
            _, node_mean = _weight_and_mean(layout, total, arm)
            means[arm] = mean - node_mean
            precisions[arm] = weight * has_every_arm
        add_branch(layout.arms, normal, means, precisions)
    return residual_squares(layout.arms, normal)


@inlined
def _with_value(moments: Moments, value: Any, weight: Any) -> Moments:
    """Add one value, by West's (1979) weighted form of Welford's update."""
    share = weight / larger(moments.weight + weight, TINY)
    distance = value - moments.mean
    return Moments(
        moments.weight + weight,
        moments.mean + share * distance,
        moments.squares + moments.weight * share * distance**2,
    )


@helper
def bound(layout: Layout, total: Array, before: Array, through: Array) -> Any:
    """The most that `split_gain` can be, if each arm's gap lies in a range. It is our own.

    The gain rises with each gap's precision, so the greatest is taken. Its root is then a norm of
    the gaps: at most that of the middles of their ranges, plus the most that their reaches beyond
    the middles can have. With two arms, that is the greatest difference in effect over its least
    standard error.
    """
    middles = Moments(0.0, 0.0, 0.0)
    reach_squares = 0.0
    pull_sum = 0.0
    pull_squares = 0.0
    may_lack_an_arm: Any = False
    for arm in range(layout.arms):
        least_gap, greatest_gap, precision = _gap_range(layout, total, before, through, arm)
        may_lack_an_arm |= precision <= 0
        middles = _with_value(middles, (least_gap + greatest_gap) / 2, precision)
        reach = (greatest_gap - least_gap) / 2
        reach_squares += precision * reach**2
        pull = precision / total[W] * reach
        pull_sum += pull
        pull_squares += pull**2
    # An arm that outpulls all the others drags their mean after it, which lowers the squares.
    precision_share = larger(middles.weight / total[W], TINY)
    dragged = larger(2 * pull_squares - pull_sum**2, 0.0) * total[W] / precision_share
    root_gain = np.sqrt(middles.squares) + np.sqrt(larger(reach_squares - dragged, 0.0))
    return either(may_lack_an_arm, np.inf, root_gain**2)


@inlined
def _gap_range(
    layout: Layout, total: Array, before: Array, through: Array, arm: int
) -> tuple[Any, Any, Any]:
    """For cuts in the bin: an arm's least and greatest gap, and the gap's greatest precision.

    The gap between the two sides' means is the low side's excess over its share, times the *gap
    factor* 1 / low weight + 1 / high weight, which is also the gap's variance. The precision is 0
    if a side may lack the arm.
    """
    weight = larger(_arm_sum(layout, total, W, arm), _LEAST_WEIGHT)
    start = _arm_sum(layout, before, W, arm)
    end = _arm_sum(layout, through, W, arm)

    # The factor is least where the sides are most even, and greatest at an end of the bin.
    least_even = smaller(start * (weight - start), end * (weight - end))
    has_both_sides = least_even > 1e-12 * weight * weight
    most_even_cut = smaller(larger(weight / 2, start), end)
    least_factor = weight / either(has_both_sides, most_even_cut * (weight - most_even_cut), 1.0)
    greatest_factor = weight / either(has_both_sides, least_even, 1.0)

    mean = _arm_sum(layout, total, SUM, arm) / weight
    sum_before = _arm_sum(layout, before, SUM, arm)
    sum_through = _arm_sum(layout, through, SUM, arm)
    squares = _arm_sum(layout, through, SQUARES, arm) - _arm_sum(layout, before, SQUARES, arm)
    stray = greatest_stray(
        end - start, sum_through - sum_before, squares + ROUNDING * total[SQUARES]
    )
    at_start = sum_before - mean * start
    at_end = sum_through - mean * end
    least_excess = smaller(at_start, at_end) - stray
    greatest_excess = larger(at_start, at_end) + stray
    return (
        smaller(least_excess * least_factor, least_excess * greatest_factor),
        larger(greatest_excess * least_factor, greatest_excess * greatest_factor),
        has_both_sides / least_factor,
    )


@inlined
def node_stats(
    layout: Layout, total: Array, node_loss: float, size: float, shape: Array
) -> NodeStats:
    """The plain statistic is only a ceiling: a split may also explain most of the baseline."""
    tolerance = 1e-12 * node_loss + ROUNDING * total[SQUARES]
    scale = size / max(_LEAST_UNEXPLAINED * node_loss, tolerance, TINY)
    row_influence = 1 / math.sqrt(max(smallest_arm(layout, total), 1))
    return NodeStats(total, node_loss, tolerance, scale, layout.arms - 1.0, row_influence, shape)


@inlined
def _pooled_variance(
    layout: Layout, node: NodeStats, groups: Array, arm: int
) -> tuple[float, float]:
    """The variance of one arm's rows about their branches' means, and its degrees of freedom."""
    squares = 0.0
    unfitted_weight = 0.0
    dof = 0.0
    for g in range(len(groups)):
        branch = arm_of(layout, groups[g], arm)
        squares += branch.squares
        unfitted_weight += branch.weight - branch.weight / branch.size
        dof += branch.size - 1
    return max(squares, node.tolerance) / max(unfitted_weight, TINY), dof


@helper
def robust_statistic(layout: Layout, node: NodeStats, groups: Array, matrices: Array) -> float:
    """The interaction's sum of squares, with each mean weighted by 1 / its variance.

    That is a Wald statistic, and with two arms it is Cochran's (1954) Q. It is taken twice: with
    each arm's own variance in each branch, and with each arm's variance pooled over the branches.
    Each is corrected for its error degrees of freedom, and the smaller result counts. The first has
    Satterthwaite's (1946) for the sum of all the variances. That is Welch's test for two arms and
    two branches, and our own approximation for more.

    A branch that lacks an arm adds nothing but keeps its degrees of freedom, which is cautious.
    """
    means = matrices[_BY_ARM, _MEANS]
    precisions = matrices[_BY_ARM, _PRECISIONS]
    pooled_variances = matrices[_BY_ARM, _POOLED_VARIANCES]
    pooled_dof = 0.0
    variance_unit = 0.0
    for arm in range(layout.arms):
        pooled_variances[arm], arm_dof = _pooled_variance(layout, node, groups, arm)
        pooled_dof += arm_dof
        variance_unit += pooled_variances[arm]

    clear(matrices[_NORMAL])
    clear(matrices[_POOLED_NORMAL])
    variance_sum = 0.0
    satterthwaite_sum = 0.0
    for g in range(len(groups)):
        if smallest_arm(layout, groups[g]) <= 0:
            continue
        for arm in range(layout.arms):
            sample = arm_of(layout, groups[g], arm)
            _, node_mean = _weight_and_mean(layout, node.total, arm)
            means[arm] = sample.mean - node_mean
            # Our own prior: one more row, of the pooled variance. It makes up for the degree of
            # freedom that the mean took, so the divisor and the degrees of freedom are both `size`.
            variance = (
                sample.squares / max(sample.weight, TINY) + pooled_variances[arm] / sample.size
            )
            precisions[arm] = sample.size / variance
            # In units of the pooled variances, so that its square cannot overflow.
            variance_of_mean = variance / sample.size / variance_unit
            variance_sum += variance_of_mean
            satterthwaite_sum += variance_of_mean * variance_of_mean / sample.size
        add_branch(layout.arms, matrices[_NORMAL], means, precisions)
        for arm in range(layout.arms):
            precisions[arm] = arm_of(layout, groups[g], arm).size / pooled_variances[arm]
        add_branch(layout.arms, matrices[_POOLED_NORMAL], means, precisions)
    if pooled_dof < 1e-6 or satterthwaite_sum <= 0:
        return 0.0

    dof = (len(groups) - 1) * node.dof
    satterthwaite_dof = variance_sum * variance_sum / satterthwaite_sum
    by_branch = residual_squares(layout.arms, matrices[_NORMAL])
    by_pooled = residual_squares(layout.arms, matrices[_POOLED_NORMAL])
    return min(
        chi_square_of_f(by_branch, dof, satterthwaite_dof),
        chi_square_of_f(by_pooled, dof, pooled_dof),
    )
