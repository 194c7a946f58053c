"""The sum of squares of the interaction in a table of means, with branches down and arms across.

It is what weighted least squares leaves when each mean is fitted by a baseline for its branch plus
an effect for its arm. The baselines drop out of the differences between the arms of one branch, so
only the effects need to be solved for.

`normal` holds the lower triangle of their normal equations, of shape (arms + 1, arms + 1). Its
last row is that of the response. Every array may have further axes, for many tables at once.
"""

from typing import Any

from frametree.runtime.elementwise import larger
from frametree.runtime.jit import helper
from frametree.runtime.primitives import Array
from frametree.targets.cells import TINY


@helper
def add_branch(arms: int, normal: Array, means: Array, precisions: Array) -> None:
    """Add one branch's mean of each arm, weighted by its precision.

    A weighted sum of squares about a mean is also a sum over pairs: their squared difference, times
    the product of their weights over the total weight. So each pair of arms is one observation.
    """
    total_precision = precisions[0] + TINY
    for arm in range(1, arms):
        total_precision = total_precision + precisions[arm]
    for arm in range(1, arms):
        for other in range(arm):
            weight = precisions[arm] * (precisions[other] / total_precision)
            difference = means[arm] - means[other]
            normal[arm, arm] += weight
            normal[other, other] += weight
            normal[arm, other] -= weight
            normal[arms, arm] += weight * difference
            normal[arms, other] -= weight * difference
            normal[arms, arms] += weight * difference * difference


@helper
def residual_squares(arms: int, normal: Array) -> Any:
    """Solve for the effects by Gaussian elimination, in place. The control's effect is 0."""
    for pivot in range(1, arms):
        for row in range(pivot + 1, arms + 1):
            factor = normal[row, pivot] / larger(normal[pivot, pivot], TINY)
            for column in range(pivot + 1, row + 1):
                normal[row, column] -= factor * normal[column, pivot]
    return larger(normal[arms, arms], 0.0)
