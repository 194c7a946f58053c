"""The loss, bound and test of classes.

A cell holds the weight of each class and then, where rows have weights, each class's sum of
squared weights. Its loss is its weight times its entropy, in nats, or times its Gini impurity.
In the loops here, k is the slot of a class.
"""

import math
from typing import Any

import numpy as np

from frametree.runtime.elementwise import larger, smaller
from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array, unsigned
from frametree.targets.cells import (
    CORNER,
    ENTROPY,
    GINI,
    OUTCOMES,
    RIGHT,
    ROUNDING,
    TIE,
    TINY,
    Layout,
    N,
    NodeStats,
    W,
    Work,
    kish_size,
    squared_gain,
)
from frametree.targets.small_samples import sparse_bias


@inlined
def squared_weight_slot(layout: Layout, k: int) -> int:
    """The slot of the squared weights of the class in slot k. Without weights, that is k."""
    if layout.weighted:
        return layout.w2 - layout.outcomes + (k - OUTCOMES)
    return k


@inlined
def fill_squared_weights(layout: Layout, y: Any, squared_weight: Any, out: Array) -> None:
    for code in range(layout.outcomes):
        out[unsigned(squared_weight_slot(layout, OUTCOMES + code))] = squared_weight * (y == code)


@helper
def value_sum(layout: Layout, cell: Array, slot: int) -> Any:
    """The sum in a slot, with those of any classes that count with it."""
    weight = cell[slot]
    later_slots = layout.also_positive
    while later_slots:
        slot += 1
        weight = weight + cell[slot] * (later_slots & 1)
        later_slots >>= 1
    return weight


@inlined
def x_log_x(x: Any, table: Array) -> Any:
    """x log x, looked up where x is a small count. The table is empty unless x is a count."""
    if len(table) and x < len(table) and x >= 0:
        return table[unsigned(int(x))]
    positive = np.maximum(x, TINY)
    return positive * np.log(positive)


@inlined
def loss(layout: Layout, cell: Array, total: Array, work: Work) -> Any:
    """With class weights c that sum to w: w log w - sum(c log c), or w - sum(c²) / w."""
    if layout.kind == ENTROPY:
        entropy = x_log_x(cell[W], work.x_log_x)
        for k in range(OUTCOMES, OUTCOMES + layout.outcomes):
            entropy -= x_log_x(cell[unsigned(k)], work.x_log_x)
        return entropy
    squares = 0.0
    for k in range(OUTCOMES, OUTCOMES + layout.outcomes):
        squares += cell[unsigned(k)] * cell[unsigned(k)]
    return cell[W] - squares / np.maximum(cell[W], ROUNDING * total[W])


@inlined
def bound(layout: Layout, node: NodeStats, before: Array, through: Array, work: Work) -> Any:
    """The low side's weight of each class lies between `before` and `through`: in a box.

    Gain is convex in those weights, so it peaks at a corner of the box. With many classes there
    are too many corners, and each class is bounded by itself.
    """
    if layout.outcomes == 2:
        return _two_class_bound(layout, node, before, through, work)
    if layout.kind == ENTROPY:
        return _entropy_bound(layout.outcomes, node.total, before, through, work.x_log_x)
    return _gini_bound(layout.outcomes, node.total, before, through)


@inlined
def _two_class_bound(
    layout: Layout, node: NodeStats, before: Array, through: Array, work: Work
) -> Any:
    """The better of two corners, where the low side takes just one class from the bin.

    The box has two more, but neither can be best. Wherever the low side is the richer in a class,
    both more of that class and less of the other raise the gain.
    """
    low, high = work.cells[CORNER], work.cells[RIGHT]  # spare cells, for the cut's two sides
    least_loss = node.loss
    for code in range(2):
        taken = OUTCOMES + code
        other = OUTCOMES + 1 - code
        low[taken] = through[taken]
        low[other] = before[other]
        low[W] = through[taken] + before[other]
        for slot in range(W, OUTCOMES + 2):  # a loss reads no others
            high[slot] = node.total[slot] - low[slot]
        corner_loss = loss(layout, low, node.total, work) + loss(layout, high, node.total, work)
        least_loss = smaller(least_loss, corner_loss)
    return node.loss - least_loss


@helper
def _entropy_bound(
    class_count: int, total: Array, before: Array, through: Array, table: Array
) -> Any:
    """Gain is the sum over classes of weight x KL(the class's split || the split of all rows).

    Putting any fixed split in place of the second can only raise that sum (Gibbs' inequality).
    With the split at the middle of the bin, each class's term depends on that class alone. It is
    convex, so it peaks at one end of the bin.
    """
    low_share = (before[W] + through[W]) / (2 * total[W])
    low_share = smaller(larger(low_share, 1e-15), 1 - 1e-15)
    log_low_share = np.log(low_share)
    log_high_share = np.log1p(-low_share)
    gain = 0.0
    for k in range(OUTCOMES, OUTCOMES + class_count):
        class_weight = total[unsigned(k)]
        greatest = -math.inf
        for low in (before[unsigned(k)], through[unsigned(k)]):
            high = class_weight - low
            low_term = x_log_x(low, table) - low * log_low_share
            greatest = larger(greatest, low_term + x_log_x(high, table) - high * log_high_share)
        gain += greatest - x_log_x(class_weight, table)
    return gain


@helper
def _gini_bound(class_count: int, total: Array, before: Array, through: Array) -> Any:
    """Gini gain is the sum, over classes, of the squared-error gain of the class's indicator.

    Each is convex in the low side's weight of that class and of the others: four corners.
    """
    gain = 0.0
    for k in range(OUTCOMES, OUTCOMES + class_count):
        rate = total[k] / total[W]
        greatest = 0.0
        for in_class in (before[k], through[k]):
            for in_others in (before[W] - before[k], through[W] - through[k]):
                low_weight = in_class + in_others
                excess = in_class - rate * low_weight
                greatest = larger(greatest, squared_gain(excess, low_weight, total[W]))
        gain += greatest
    return gain


@inlined
def node_stats(
    layout: Layout, total: Array, node_loss: float, size: float, shape: Array
) -> NodeStats:
    """`scale` turns an entropy gain into the G statistic, and a Gini gain into size x dof x R².

    The second is Light and Margolin's (1971) analysis of variance for categories. `size` is the
    node's effective rows. One row outside the majority moves a z statistic by about 1 over the
    root of the number of such rows, which is the `row_influence`.
    """
    classes_present = 0.0
    majority_rate = 0.0
    for k in range(OUTCOMES, OUTCOMES + layout.outcomes):
        classes_present += total[k] > 0
        majority_rate = max(majority_rate, total[k] / total[W])
    dof = max(classes_present - 1, 1.0)
    minority_rows = size * (1 - majority_rate)
    row_influence = 1 / math.sqrt(max(minority_rows, 1.0))
    scale = 2 * size / total[W]
    if layout.kind == GINI:
        scale = size * dof / node_loss if node_loss > 0 else 0.0
    tolerance = TIE * node_loss + ROUNDING * total[W]
    return NodeStats(total, node_loss, tolerance, scale, dof, row_influence, shape)


@inlined
def robust_statistic(layout: Layout, node: NodeStats, groups: Array, plain: float) -> float:
    """The G statistic, 2 sum(observed x log(observed / expected)), less its bias in sparse tables.

    Weights add no evidence. Each class's weights are first rescaled to sum to its effective rows,
    so that weights which only follow the class drop out. Each branch then counts for its own
    effective rows.
    """
    total = node.total
    node_weight, _ = rescaled(layout, total, total)
    g_statistic = 0.0
    bias = 0.0
    for g in range(len(groups)):
        branch_weight, branch_size = rescaled(layout, total, groups[g])
        for k in range(OUTCOMES, OUTCOMES + layout.outcomes):
            if total[k] <= 0:
                continue
            factor = rows_per_weight(layout, total, k)
            node_rate = total[k] * factor / node_weight
            observed = groups[g, k] * factor
            expected = branch_weight * node_rate
            is_in_branch = groups[g, k] > ROUNDING * total[k] and branch_weight > 0
            if is_in_branch:
                log_ratio = math.log(observed / expected)
                g_statistic += 2 * branch_size * observed / branch_weight * log_ratio
            bias += sparse_bias(branch_size * node_rate)
    dof = (len(groups) - 1) * node.dof
    return min(g_statistic, plain) / (1 + bias / dof)


@inlined
def rows_per_weight(layout: Layout, total: Array, k: int) -> float:
    """The node's effective rows of a class, over that class's weight. It is 1 without weights."""
    return float(total[k] / total[squared_weight_slot(layout, k)])


@inlined
def rescaled(layout: Layout, total: Array, cell: Array) -> tuple[float, float]:
    """A cell's weight, once each class's weights are rescaled to rows; and its effective rows."""
    weight = 0.0
    squared_weights = 0.0
    for k in range(OUTCOMES, OUTCOMES + layout.outcomes):
        if total[k] > 0:
            factor = rows_per_weight(layout, total, k)
            weight += cell[k] * factor
            squared_weights += cell[squared_weight_slot(layout, k)] * factor * factor
    return weight, kish_size(weight, squared_weights, cell[N])
