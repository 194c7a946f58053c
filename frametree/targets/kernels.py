"""The one dispatch from a layout to the loss, bound and test of its kind of scores.

The search asks three things of a split, and all are answered from cells alone:

- its *gain*: how much lower the branches' loss is than their node's;
- a *bound* on the gain of any cut inside a bin, so that most bins are never opened;
- a chi-square *statistic*: a plain one that rises with the gain, and a robust one to test.

Losses and bounds are plain arithmetic, so they serve a cell in a kernel and whole columns of sums
alike. Where they must choose, they use `runtime.elementwise`.
"""

from typing import Any

import numpy as np

from frametree.runtime.elementwise import FEWEST_AT_ONCE
from frametree.runtime.jit import compiled_as, helper, inlined
from frametree.runtime.primitives import Array, add_scaled
from frametree.targets.cells import (
    EFFECT,
    INFLATION,
    LINEAR,
    MEAN,
    OUTCOMES,
    POISSON,
    RIGHT,
    TINY,
    Layout,
    NodeStats,
    W,
    Work,
    is_classes,
    is_least_squares,
    is_rate,
    make_work,
    work_for_many,
)
from frametree.targets.classes import kernels as classes
from frametree.targets.effect import kernels as effect
from frametree.targets.linear import kernels as linear
from frametree.targets.mean import kernels as mean
from frametree.targets.ordered import kernels as ordered
from frametree.targets.rate import kernels as rate
from frametree.targets.small_samples import chi_square_of_f

# Loss and gain


@inlined
def loss(layout: Layout, cell: Array, total: Array, work: Work) -> Any:
    """The loss of one leaf over the cell's rows. `total` is the cell of the node they are in."""
    if layout.kind == MEAN:
        return mean.loss(cell, total)
    if is_classes(layout):
        return classes.loss(layout, cell, total, work)
    return _rarer_loss(layout, cell, total, work)


@helper
def _rarer_loss(layout: Layout, cell: Array, total: Array, work: Work) -> Any:
    """These are not inlined, which keeps the compiled search small."""
    if layout.kind == LINEAR:
        return linear.loss(layout.terms, cell, total, work.matrices[0])
    if layout.kind == EFFECT:
        return effect.loss(layout, cell)
    return rate.loss(layout.kind, cell, total)


@inlined
def gain_is_fall(layout: Layout) -> bool:
    """Whether a split gains what it lowers the loss by. Then finer branches never gain less."""
    return layout.kind != EFFECT


@inlined
def right_loss(layout: Layout, node: NodeStats, left: Array, work: Work) -> float:
    """The loss of the node's rows that are not in `left`."""
    right = work.cells[RIGHT]
    add_scaled(right, node.total, -1.0, left)
    return float(loss(layout, right, node.total, work))


@inlined
def split_gain(layout: Layout, node: NodeStats, left: Array, work: Work) -> float:
    """The gain of splitting `left` from the rest of the node."""
    if layout.kind == EFFECT:
        add_scaled(work.cells[RIGHT], node.total, -1.0, left)
        return float(effect.split_gain(layout, left, work.cells[RIGHT]))
    left_loss = float(loss(layout, left, node.total, work))
    return node.loss - left_loss - right_loss(layout, node, left, work)


@helper
def groups_gain(layout: Layout, node: NodeStats, groups: Array, work: Work) -> float:
    """The gain of splitting the node into `groups`: (branches, slots)."""
    if layout.kind == EFFECT:
        return float(effect.groups_gain(layout, node.total, groups, work.matrices))
    return node.loss - _summed_loss(layout, groups, node.total, work)


def _summed_loss(layout: Layout, groups: Array, total: Array, work: Work) -> float:
    if len(groups) < FEWEST_AT_ONCE:
        return _summed_loss_in_turn(layout, groups, total, work)
    return float(losses(layout, groups.T, total[:, None]).sum())


@compiled_as(_summed_loss)
def _summed_loss_in_turn(layout: Layout, groups: Array, total: Array, work: Work) -> float:
    summed_loss = 0.0
    for group in range(len(groups)):
        summed_loss += loss(layout, groups[group], total, work)
    return summed_loss


# The same for many cells at once, each a column of a (slots, cells) array


def losses(layout: Layout, cells: Array, totals: Array) -> Array:
    with np.errstate(all="ignore"):
        cell_losses: Array = loss(layout, cells, totals, work_for_many(layout, cells))
    return cell_losses


def bounds(layout: Layout, before: Array, through: Array, totals: Array, node: Array) -> Array:
    """The most that a cut inside each bin can gain. Its `node` is a column of `totals`.

    A side's loss only grows as it gains rows, which gives a second bound beside the target's own.
    """
    total = totals.take(node, axis=1)
    node_loss: Any = losses(layout, totals, totals)[node]
    nodes = NodeStats(total, node_loss, 0.0, 0.0, 0.0, 0.0, np.empty(0))  # a bound reads no more
    with np.errstate(all="ignore"):
        most_gain = bound(layout, nodes, before, through, work_for_many(layout, before))
    if gain_is_fall(layout):
        least_loss = losses(layout, before, total) + losses(layout, total - through, total)
        most_gain = np.fmin(most_gain, node_loss - least_loss)
    return np.where(np.isnan(most_gain), np.inf, most_gain)


def loss_left(layout: Layout, cells: Array, total: Array) -> float:
    """A node's loss, less the gain of a split into these cells."""
    if layout.kind == EFFECT:
        (gain,) = rough_fits(layout, cells.T[None], total[:, 0])
        return float(losses(layout, total, total)[0] - gain)
    return float(losses(layout, cells, total).sum())


def split_gains(layout: Layout, left: Array, totals: Array, node: Array) -> Array:
    """The gain of splitting each cell of `left` from its `node`, a column of `totals`."""
    total = totals.take(node, axis=1)
    if layout.kind == EFFECT:
        return np.asarray(effect.split_gain(layout, left, total - left))
    branch_losses = losses(layout, left, total) + losses(layout, total - left, total)
    return np.asarray(losses(layout, totals, totals)[node] - branch_losses)


def rough_fits(layout: Layout, tables: Array, total: Array) -> Array:
    """A cheap number that ranks splits of one node about as their gains would.

    `tables` is (splits, branches, slots). The number is the gain itself for effects. It is
    Pearson's statistic for classes, and otherwise the sum of squares between branches, each up to
    a constant of the node.
    """
    if layout.kind == EFFECT:
        matrices = np.empty((*make_work(layout).matrices.shape, len(tables)))
        return np.asarray(effect.groups_gain(layout, total, np.moveaxis(tables, 0, 2), matrices))
    outcomes = slice(OUTCOMES, OUTCOMES + layout.outcomes)
    class_totals = np.maximum(total[outcomes], TINY) if layout.outcomes > 1 else 1.0
    squared_sums = (tables[..., outcomes] ** 2 / class_totals).sum(axis=2)
    return np.asarray((squared_sums / np.maximum(tables[..., W], TINY)).sum(axis=1))


# What a branch predicts, and whether it may


@inlined
def value(layout: Layout, cell: Array, slot: int) -> Any:
    """A cell's mean, rate or effect, less its search offset. `slot` is `Scores.value_slot`."""
    if layout.kind == EFFECT:
        return effect.first_effect(layout, cell)
    return classes.value_sum(layout, cell, slot) / np.maximum(cell[W], TINY)


@inlined
def value_unit(layout: Layout, node: NodeStats) -> float:
    """About how far the values of a node's rows lie apart, if it has one outcome."""
    variance = node.loss / node.total[W]
    if is_rate(layout):  # deviance is about the squared error over the rate
        variance *= node.total[OUTCOMES] / node.total[W]
    return float(np.sqrt(max(variance, TINY)))


@inlined
def dimensions(layout: Layout) -> int:
    """In how many figures branches can differ: the rate of each class, or the mean of each arm."""
    return layout.arms if layout.arms > 2 else layout.outcomes


@helper
def deviation(layout: Layout, total: Array, cell: Array, dimension: int) -> Any:
    """How far a cell lies from its node in one of several `dimensions`."""
    if layout.kind == EFFECT:
        return effect.deviation(layout, total, cell, dimension)
    slot = OUTCOMES + dimension
    return cell[slot] / cell[W] - total[slot] / total[W]


@inlined
def has_arms(layout: Layout, cell: Array, least: int) -> Any:
    """Whether each arm, if there are any, has enough of the rows of a branch of `least` rows."""
    if layout.kind == EFFECT:
        return effect.smallest_arm(layout, cell) >= min(least, effect.LEAST_ARM)
    return True


@inlined
def are_credible(layout: Layout, left: Array, right: Array) -> Any:
    """Whether neither side predicts an extreme that chance alone may have given it."""
    if layout.kind == POISSON:
        return rate.is_credible(left, right) & rate.is_credible(right, left)
    return True


# Bounds. A bin's rows lie between two running totals: `before` it, and `through` it.


@inlined
def bound(layout: Layout, node: NodeStats, before: Array, through: Array, work: Work) -> Any:
    """The most that a cut inside the bin can gain, whatever the order of the bin's rows."""
    if layout.kind == MEAN:
        return mean.bound(node.total, before, through)
    if layout.kind == LINEAR:
        return linear.bound(layout.terms, node.total, before, through, work)
    if layout.kind == EFFECT:
        return effect.bound(layout, node.total, before, through)
    if is_rate(layout):
        return rate.bound(layout.kind, node, before, through)
    return classes.bound(layout, node, before, through, work)


@inlined
def excess_range(
    layout: Layout, total: Array, before: Array, through: Array, slot: int
) -> tuple[float, float]:
    """The least and most by which the low side's sum exceeds its share, for cuts in the bin."""
    if layout.kind == EFFECT:
        return -np.inf, np.inf
    node_mean = classes.value_sum(layout, total, slot) / total[W]
    sum_before = classes.value_sum(layout, before, slot)
    sum_through = classes.value_sum(layout, through, slot)
    at_start = sum_before - node_mean * before[W]
    at_end = sum_through - node_mean * through[W]
    if layout.kind == MEAN:
        stray = mean.stray(total, before, through)
        return min(at_start, at_end) - stray, max(at_start, at_end) + stray
    # A sum of events only grows, so the extremes have all the bin's events last, or all first.
    events = sum_through - sum_before
    return at_end - events, at_start + events


# Tests


@helper
def node_stats(layout: Layout, total: Array, shape: Array, work: Work) -> NodeStats:
    """What the search needs of the node whose cell is `total`."""
    node_loss = float(loss(layout, total, total, work))
    size = total[W] * total[W] / total[layout.w2]  # Kish's effective sample size
    if is_classes(layout):
        return classes.node_stats(layout, total, node_loss, size, shape)
    if layout.kind == EFFECT:
        return effect.node_stats(layout, total, node_loss, size, shape)
    if is_rate(layout):
        return rate.node_stats(layout.kind, total, node_loss, shape)
    return mean.node_stats(total, node_loss, size, shape)


@helper
def plain_statistic(layout: Layout, node: NodeStats, gain: float) -> float:
    """The chi-square of a split with this gain, with no corrections. It rises with the gain."""
    if gain <= node.tolerance or node.scale <= 0:
        return 0.0
    if is_least_squares(layout):
        return mean.plain_statistic(node, gain)
    if ordered.has_trend(layout, node):
        return ordered.plain_statistic(node, node.scale * gain)
    return node.scale * gain


@inlined
def gain_of(layout: Layout, node: NodeStats, statistic: float) -> float:
    """The inverse of `plain_statistic`."""
    if is_least_squares(layout):
        return mean.gain_of(node, statistic)
    if ordered.has_trend(layout, node):
        return ordered.general_of(node, statistic) / node.scale
    return statistic / node.scale


@helper
def robust_statistic(
    layout: Layout, node: NodeStats, groups: Array, gain: float, work: Work
) -> float:
    """The plain statistic, lowered where sparse counts, tails, spread or weights inflate it.

    It is never above the plain one, so a bound on the gain also bounds the evidence.
    """
    plain = plain_statistic(layout, node, gain)
    if plain <= 0:
        return 0.0
    if is_classes(layout):
        general = classes.robust_statistic(layout, node, groups, node.scale * gain)
        if ordered.has_trend(layout, node):
            return min(plain, ordered.robust_statistic(layout, node, groups, general))
        return general
    if layout.kind == EFFECT:
        return min(plain, effect.robust_statistic(layout, node, groups, work.matrices))
    if is_rate(layout):
        return rate.robust_statistic(layout.kind, node, groups, gain, plain)
    for_spread = _brown_forsythe_statistic(layout, node, groups, gain, work)
    if layout.kind == LINEAR:
        for_tails = linear.tail_statistic(layout, node, groups, plain)
        return float(min(for_spread, for_tails) / node.shape[INFLATION])
    return min(for_spread, mean.tail_statistic(layout, node, groups, gain, plain))


@inlined
def _brown_forsythe_statistic(
    layout: Layout, node: NodeStats, groups: Array, gain: float, work: Work
) -> float:
    """A test of means with unequal variances, after Brown and Forsythe (1974), as a chi-square.

    Their F* is the gain over the gain that each branch's own variance would give by chance. That
    sum of variances has Satterthwaite's (1946) degrees of freedom. Ours differs in how a branch's
    variance is estimated: see `mean.chance_gain`. Gains are taken as shares of the node's loss, so
    that their squares cannot overflow.

    A perfect split leaves no variance to judge by, so this test sets no limit: it gives infinity.
    """
    loss_within = node.loss - gain
    pooled_variance = max(loss_within, 0.0) / node.total[W]
    by_chance = 0.0
    satterthwaite_sum = 0.0
    for g in range(len(groups)):
        branch_loss = float(loss(layout, groups[g], node.total, work))
        chance_gain, variance_dof = mean.chance_gain(
            layout, node, groups[g], branch_loss, pooled_variance
        )
        by_chance += chance_gain / node.loss
        satterthwaite_sum += (chance_gain / node.loss) ** 2 / variance_dof
    is_perfect_split = loss_within <= node.tolerance or satterthwaite_sum <= 0
    if is_perfect_split:
        return np.inf
    added_branches = len(groups) - 1
    error_dof = by_chance * by_chance / satterthwaite_sum
    split_dof = added_branches * node.dof
    f = gain / node.loss / (by_chance * node.dof)
    return chi_square_of_f(f * split_dof, split_dof, error_dof)
