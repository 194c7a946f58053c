"""The scores of an effect: those of a mean, over all the rows and again over each treated arm."""

from functools import cached_property

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.balance import is_weighted
from frametree.targets.cells import EFFECT, Layout, NodeSums, W
from frametree.targets.effect.kernels import CONTROL, TREATED, Arm, arm_of
from frametree.targets.mean.scores import MeanScores


def each_arm(layout: Layout, cells: Array) -> Arm:
    """The arms of some cells. Each field is (arms, cells), with the control first."""
    with np.errstate(all="ignore"):
        arms = [arm_of(layout, cells.T, arm) for arm in range(layout.arms)]
    return Arm(*np.stack(arms, axis=1))


def arm_means(arms: Arm, centres: Array, node_sums: NodeSums) -> Array:
    """The means of `each_arm`, on the target's own scale."""
    means: Array = (centres[:, 0] + arms.mean).clip(node_sums.low[:, 0], node_sums.high[:, 0])
    return means


class EffectScores(MeanScores):
    clips_outliers = False
    sharpens_cuts = True

    @property
    def kind(self) -> int:
        return EFFECT

    @property
    def sum_names(self) -> list[str]:
        of_mean = super().sum_names
        treated = range(1, len(self.target.arms))
        names = [f"arm {arm} {name}" for arm in treated for name in ("n", "weight", *of_mean)]
        if is_weighted(self.target.options):
            names += [f"arm {arm} weight squared" for arm in reversed(treated)]
        return [*of_mean, *names]

    @cached_property
    def layout(self) -> Layout:
        return super().layout._replace(arms=len(self.target.arms))

    def values_of(self, centres: Array, node_sums: NodeSums) -> Array:
        """The effect of the first treated arm. NaN where an arm has no rows."""
        arms = each_arm(self.layout, node_sums.cells)
        means = arm_means(arms, centres, node_sums)
        return np.where((arms.n > 0).all(axis=0), means[TREATED] - means[CONTROL], np.nan)

    def search_offsets(self, centres: Array) -> Array:
        """The centre drops out of a difference."""
        return np.zeros(len(centres))

    # A row has a score for each arm: its influence on the gap between that arm's mean and the mean
    # of all the arms. Like those of classes, these scores have one degree of freedom too many.

    def fitted_values(self, cells: Array) -> Array:
        """The node's whole cell, since scores need each arm's mean and share."""
        return cells

    def score_sums(self, cells: Array, fitted: Array) -> Array:
        unit = each_arm(self.layout, cells)
        node = each_arm(self.layout, fitted)
        residual_sums = unit.weight * (unit.mean - node.mean)
        shares = node.weight / fitted[:, W]
        influence = _over_share(residual_sums, shares) - residual_sums.sum(axis=0)
        return np.array(np.sqrt(shares) * influence).T

    def squared_score_sums(self, cells: Array, fitted: Array) -> Array:
        unit = each_arm(self.layout, cells)
        node = each_arm(self.layout, fitted)
        typical_weight = unit.weight / unit.size
        squares = (unit.squares + unit.weight * (unit.mean - node.mean) ** 2) * typical_weight
        shares = node.weight / fitted[:, W]
        # A residual counts 1 / share - 1 times toward its own arm, and -1 times toward another.
        of_same_arm = _over_share(squares, shares) * (1 - shares) ** 2
        of_other_arms = (squares.sum(axis=0) - squares) * shares
        return np.array(of_same_arm + of_other_arms).T


def _over_share(amounts: Array, shares: Array) -> Array:
    """An arm that a node lacks gets 0."""
    quotients: Array = amounts / np.where(shares > 0, shares, np.inf)
    return quotients
