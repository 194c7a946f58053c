"""The loss, bound and test of a mean.

With r a row's residual from the centre, a cell holds the weighted sums of r and of r². Its loss is
the sum of squared errors (SSE) about its own mean.
"""

import math
from typing import Any

import numpy as np

from frametree.runtime.elementwise import larger
from frametree.runtime.jit import inlined
from frametree.runtime.primitives import Array
from frametree.targets.cells import (
    HIGH_TAIL,
    LOPSIDED,
    LOW_TAIL,
    OUTCOMES,
    RANK,
    ROUNDING,
    SKEW,
    SPREAD,
    TIE,
    TINY,
    Layout,
    NodeStats,
    W,
    effective_rows,
    squared_gain,
)
from frametree.targets.small_samples import MOST_EXPLAINED

SUM, SQUARES = OUTCOMES, OUTCOMES + 1  # the slots of the sums of r and of r²

# These three are our own, set so that simulated p-values are right.
_PRIOR_ROWS = 4.0  # a branch's variance leans on the pooled one as on so many rows of its own
_MISSED_TAIL = 0.3  # the variance that a branch lacks, for each skew x z towards the short tail
_SHARE_OF_WORST_CASE = 0.4  # Bennett's bound is a worst case, which real tails do not reach


@inlined
def loss(cell: Array, total: Array) -> Any:
    weight = np.maximum(cell[W], ROUNDING * total[W])
    return cell[SQUARES] - cell[SUM] * cell[SUM] / weight


@inlined
def greatest_stray(weight: Any, total: Any, squares: Any) -> Any:
    """How far the running sum of some values can stray from a straight line, in any order.

    The values have this weight, weighted total and weighted sum of squares. By the Cauchy-Schwarz
    inequality the answer is sqrt(weight x SSE) / 2.
    """
    return np.sqrt(larger(weight * squares - total * total, 0.0)) / 2


@inlined
def stray(total: Array, before: Array, through: Array) -> Any:
    """The `greatest_stray` of a bin's residuals."""
    squares = through[SQUARES] - before[SQUARES] + ROUNDING * total[SQUARES]
    return greatest_stray(through[W] - before[W], through[SUM] - before[SUM], squares)


@inlined
def bound(total: Array, before: Array, through: Array) -> Any:
    """Gain is convex in the low side's weight and sum, so it peaks at a corner of their range.

    That range is a band about the straight line from `before` to `through`.
    """
    mean = total[SUM] / total[W]
    half_width = stray(total, before, through)
    excess_at_start = abs(before[SUM] - mean * before[W]) + half_width
    excess_at_end = abs(through[SUM] - mean * through[W]) + half_width
    return larger(
        squared_gain(excess_at_start, before[W], total[W]),
        squared_gain(excess_at_end, through[W], total[W]),
    )


@inlined
def node_stats(total: Array, node_loss: float, size: float, shape: Array) -> NodeStats:
    """For a mean or a line. `scale` is 1 over the variance of the residuals."""
    dof = shape[RANK]
    scale = max(size - dof, 0.0) / node_loss if node_loss > 0 else 0.0
    heavier_tail = max(shape[HIGH_TAIL], shape[LOW_TAIL])
    row_influence = min(heavier_tail / math.sqrt(size), 1.0)
    # The last term is the rounding that is left where a line fits exactly.
    tolerance = TIE * node_loss + ROUNDING * total[SQUARES] + 1e-22 * shape[SPREAD]
    return NodeStats(total, node_loss, tolerance, scale, dof, row_influence, shape)


@inlined
def _residual_dof(node: NodeStats) -> float:
    """The node's effective rows, less the coefficients that it fits."""
    return node.scale * node.loss


@inlined
def plain_statistic(node: NodeStats, gain: float) -> float:
    """The likelihood ratio of normal errors, -dof x log(1 - R²), kept finite at R² = 1."""
    r_squared = min(gain / node.loss, 1.0)
    return -_residual_dof(node) * math.log1p(-MOST_EXPLAINED * r_squared) / MOST_EXPLAINED


@inlined
def gain_of(node: NodeStats, statistic: float) -> float:
    """The inverse of `plain_statistic`."""
    damped_r_squared = -math.expm1(-statistic * MOST_EXPLAINED / _residual_dof(node))
    return damped_r_squared * node.loss / MOST_EXPLAINED


@inlined
def bartlett(node: NodeStats, branches: int) -> float:
    """Bartlett's (1937) factor for a likelihood ratio. It matters with few rows a branch."""
    split_dof = (branches - 1) * node.dof
    return max(1 - split_dof / (2 * _residual_dof(node)), 1e-9)


@inlined
def _standard_score(node: NodeStats, cell: Array) -> float:
    """How far a branch's mean lies from its node's, in standard deviations of the node's rows."""
    node_mean = node.total[SUM] / node.total[W]
    node_sd = math.sqrt(node.loss / node.total[W])
    return float((cell[SUM] / max(cell[W], TINY) - node_mean) / node_sd)


@inlined
def chance_gain(
    layout: Layout, node: NodeStats, cell: Array, branch_loss: float, pooled_variance: float
) -> tuple[float, float]:
    """What a branch adds to the gain by chance, for each coefficient; and its variance's dof.

    This is one term of Brown and Forsythe's denominator: (1 - the branch's share) x its variance,
    times the weight of one of its effective rows. We change the variance in two ways: it leans on
    the pooled one, so that a few rows cannot make it 0, and it is moved to allow for skew.
    """
    size = effective_rows(layout, cell)
    dof = max(size - node.dof, 0.0) + _PRIOR_ROWS
    squares = max(branch_loss, 0.0) / max(cell[W], TINY) * size
    variance = (squares + _PRIOR_ROWS * pooled_variance) / dof
    variance *= _variance_ratio_at_node_mean(node, cell)
    share = cell[W] / node.total[W]
    return (1 - share) * cell[W] * variance / size, dof


@inlined
def _variance_ratio_at_node_mean(node: NodeStats, cell: Array) -> float:
    """What a branch's variance would be multiplied by, if its mean were the node's.

    In skewed data a sample's variance moves with its mean, which biases a t test (Johnson, 1978).
    The two factors that undo this are our own.
    """
    z = _standard_score(node, cell)
    # Towards the short tail, the branch may just have missed the long one.
    for_missed_tail = 1 + _MISSED_TAIL * max(-node.shape[SKEW] * z, 0.0)
    # Away from a floor or ceiling it can spread further: as in a Poisson count, by the ratio of
    # its distance from that bound to the node's.
    for_distance_from_bound = 1 + max(node.shape[LOPSIDED] * z, 0.0)
    return float(for_missed_tail / for_distance_from_bound)


@inlined
def bennett(heaviness: float, z: float) -> float:
    """The exponent of Bennett's (1962) inequality, as a share of the normal one.

    It is 1 for a normal tail, and falls as the tail gets heavier or the mean's score z larger.
    """
    u = _SHARE_OF_WORST_CASE * heaviness * abs(z)
    if u < 1e-4:  # the series, where the formula loses its digits
        return 1 - u / 3
    return 2 * ((1 + u) * math.log1p(u) - u) / (u * u)


@inlined
def tail_statistic(
    layout: Layout, node: NodeStats, groups: Array, gain: float, plain: float
) -> float:
    """The plain statistic, discounted for a small branch that a few extreme rows pull far out.

    Each branch adds size x z² to the score statistic, which is close to the plain one. `bennett`
    gives the share of each term that a heavy tail leaves, and the plain statistic is scaled by the
    share left in all, and by Bartlett's factor. This use of Bennett's bound is our own, calibrated
    by simulation. docs/statistics.md has the whole formula.
    """
    if_normal = 0.0
    discounted = 0.0
    for g in range(len(groups)):
        z = _standard_score(node, groups[g])
        contribution = effective_rows(layout, groups[g]) * z * z
        heaviness = node.shape[HIGH_TAIL if z > 0 else LOW_TAIL]
        if_normal += contribution
        discounted += contribution * bennett(heaviness, z)
    # The two are about equal, unless uneven weights make the gain claim more than the branches'
    # effective rows bear out.
    claimed = max(if_normal, node.scale * gain)
    return plain * bartlett(node, len(groups)) * discounted / claimed
