"""Which arm is best, by how much, and whether the rows can tell.

Arrays by arm have the control first, along their last axis.
"""

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.effect.kernels import CONTROL
from frametree.targets.effect.summary import arm_means_of, arm_rows_of, arm_shares_of
from frametree.targets.figures import Figures
from frametree.targets.target import Target

# Arms tie if they differ by less than these shares of their node's spread, and of their size.
_TIED_IN_SPREAD = 1e-9
_TIED_IN_SIZE = 1e-14


def direction(target: Target) -> int:
    """1 if a higher target is better, and -1 if a lower one is."""
    return -1 if target.options.better == "lower" else 1


def arm_costs(target: Target) -> Array:
    given = dict(target.options.costs or ())
    return np.array([given.get(arm, 0.0) for arm in target.arms])


def worths(target: Target, means: Array) -> Array:
    """The arms' means after their costs, turned so that higher is better."""
    return direction(target) * means - arm_costs(target)


def benefits(target: Target, means: Array) -> Array:
    """How much more each arm is worth than the control."""
    of_arms = worths(target, means)
    over_control: Array = of_arms - of_arms[..., CONTROL, None]
    return over_control


def best_arms(target: Target, means: Array, spread: Array) -> Array:
    """The position of each node's best arm. Of arms that tie, the first is best."""
    of_arms = worths(target, means)
    rounding = _TIED_IN_SPREAD * spread + _TIED_IN_SIZE * np.abs(means).max(axis=1)
    is_best = of_arms >= (of_arms.max(axis=1) - rounding)[:, None]
    return np.asarray(is_best.argmax(axis=1))


def of_chosen(by_arm: Array, arms: Array) -> Array:
    """From (nodes, arms) to each node's entry for one arm."""
    chosen: Array = by_arm[np.arange(len(by_arm)), arms]
    return chosen


def difference_errors(nodes: Figures, at: Array, arms: Array) -> tuple[Array, Array]:
    """How unsure each arm's difference from one of `arms` is, in the nodes `at` some positions.

    Returns its variance, and the effective rows of the smaller of the two arms. Both have shape
    (positions, arms), and are NaN in a node that lacks an arm.
    """
    rows = arm_rows_of(nodes)[at]
    effective = np.where(rows.all(axis=1), nodes.effective[at], np.nan)[:, None]
    variances = nodes.kind_figures["sd"][at] ** 2 / (effective * arm_shares_of(nodes)[at])
    sizes = effective * rows / np.maximum(nodes.n[at], 1)[:, None]
    is_other_arm = np.arange(rows.shape[1]) != arms[:, None]
    of_differences = (variances + of_chosen(variances, arms)[:, None]) * is_other_arm
    return of_differences, np.minimum(sizes, of_chosen(sizes, arms)[:, None]).clip(2)


def margins(nodes: Figures, at: Array, arms: Array, confidence: float) -> Array:
    """Half of the interval of each such difference, on its smaller arm's degrees of freedom."""
    from scipy import special

    variances, sizes = difference_errors(nodes, at, arms)
    return np.asarray(special.stdtrit(sizes - 1, (1 + confidence) / 2) * np.sqrt(variances))


def rivals(target: Target, nodes: Figures, at: Array, confidence: float) -> list[list[int]]:
    """For the nodes `at` some positions, the arms that may truly be the best, likeliest first.

    They are those whose interval of difference from the predicted arm includes 0.
    """
    best = nodes.value[at]
    of_arms = worths(target, arm_means_of(nodes)[at])
    leads = of_chosen(of_arms, best)[:, None] - of_arms
    is_beaten = leads > margins(nodes, at, best, confidence)
    is_beaten[np.arange(len(at)), best] = True
    by_lead = np.argsort(leads.round(12), axis=1, kind="stable")
    return [
        order[~beaten[order]].tolist() for order, beaten in zip(by_lead, is_beaten, strict=True)
    ]
