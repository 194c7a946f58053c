"""The test of classes that lie along a scale.

Cells, loss and bound are those of any classes, and the first `layout.points` classes are the scale,
lowest first. A split gets two tests, and keeps the stronger, less a price for having had two:

- The *general* test of classes finds any difference, such as a branch that takes both extremes.
- The test of *trend* asks only whether a branch lies higher on the scale. It has one degree of
  freedom for each added branch, and so finds a small shift that the other would miss.

Both are given as chi-squares on the general test's degrees of freedom, so the search needs to know
nothing of this. In the loops here, k is the slot of a class.
"""

import math

from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array
from frametree.targets.cells import OUTCOMES, Layout, NodeStats
from frametree.targets.classes.kernels import rescaled, rows_per_weight

# Bonferroni's correction, with two thirds of the error rate for the general test and a third for
# the trend. The shares are our own. Taking 2 log(f) off a chi-square makes its tail f times larger.
GENERAL_SHARE = 2 / 3
TREND_SHARE = 1 - GENERAL_SHARE
_GENERAL_PRICE = -2 * math.log(GENERAL_SHARE)
_TREND_PRICE = -2 * math.log(TREND_SHARE)


@inlined
def has_trend(layout: Layout, node: NodeStats) -> bool:
    """Whether the node gets both tests. Between two classes they would be the same."""
    return layout.points > 0 and node.dof > 1


@helper
def equally_rare(statistic: float, dof: float, new_dof: float) -> float:
    """The chi-square on `new_dof` degrees of freedom that is about as rare as this one on `dof`.

    The cube root of a chi-square over its degrees of freedom is nearly normal, with a variance v of
    2 / (9 dof) and a mean of 1 - v (Wilson and Hilferty, 1931). Far in the tail, this errs low as
    the degrees of freedom rise.
    """
    variance = 2 / (9 * dof)
    new_variance = 2 / (9 * new_dof)
    deviation = (max(statistic, 0.0) / dof) ** (1 / 3) - (1 - variance)
    cube_root = 1 - new_variance + deviation * math.sqrt(new_variance / variance)
    return float(new_dof * cube_root**3)


@inlined
def plain_statistic(node: NodeStats, general: float) -> float:
    """The most that a split with this general chi-square can score: as if all of it were trend."""
    return max(general, equally_rare(general, 1.0, node.dof) - _TREND_PRICE)


@inlined
def general_of(node: NodeStats, plain: float) -> float:
    """The inverse of `plain_statistic`."""
    return min(plain, equally_rare(plain + _TREND_PRICE, node.dof, 1.0))


@helper
def robust_statistic(layout: Layout, node: NodeStats, groups: Array, general: float) -> float:
    """The stronger of the two tests, given the robust chi-square of the general one.

    A trend is part of the general difference, and so is held to its size. That keeps the general
    test's corrections for sparse tables.
    """
    trend = min(_trend_statistic(layout, node.total, groups), general)
    added_branches = len(groups) - 1.0
    as_general = equally_rare(trend, added_branches, added_branches * node.dof)
    return max(general - _GENERAL_PRICE, as_general - _TREND_PRICE, 0.0)


@inlined
def _trend_statistic(layout: Layout, total: Array, groups: Array) -> float:
    """The chi-square of Kruskal and Wallis (1952), with ties: how far branches' mean ranks differ.

    A class's rank is centred, and a class off the scale counts as 0. So the statistic is the sum
    over branches of size x (mean rank)², over the variance of the node's ranks. Weights are
    rescaled as in the general test.
    """
    end = OUTCOMES + layout.points
    rows_on_scale = 0.0
    for k in range(OUTCOMES, end):
        if total[k] > 0:
            rows_on_scale += total[k] * rows_per_weight(layout, total, k)

    between = 0.0
    squared_ranks = 0.0  # over all the rows
    node_rows = 0.0
    for g in range(len(groups)):
        rank_sum = 0.0
        rows_below = 0.0
        for k in range(OUTCOMES, end):
            if total[k] > 0:
                factor = rows_per_weight(layout, total, k)
                rank = rows_below + (total[k] * factor - rows_on_scale) / 2
                rank_sum += groups[g, k] * factor * rank
                squared_ranks += groups[g, k] * factor * rank * rank
                rows_below += total[k] * factor
        branch_weight, branch_size = rescaled(layout, total, groups[g])
        node_rows += branch_weight
        if branch_weight > 0:
            between += branch_size * (rank_sum / branch_weight) ** 2
    return between * node_rows / squared_ranks if squared_ranks > 0 else 0.0
