"""The fence that a numeric target's wild values are clipped to while splits are searched.

One wild value can outweigh every other row in a sum of squares. So the search sees the target
clipped, as in winsorising, though the tree's figures are of the true values. Where the fence stands
is this project's own rule. It needs only the few lowest and highest values, and those of chunks
can be merged.
"""

import math

import numpy as np

from frametree.runtime.primitives import Array

MOST_WILD = 25  # values at either end

# Both the number of values that may be wild and the margin grow with the square root of the rows.
_ROOT_ROWS_A_WILD_VALUE = 4
_ROOT_ROWS_A_MARGIN = 20
_LEAST_MARGIN = 0.5  # margins are in multiples of the inner range


def extremes_of(values: Array, rows: Array | None = None) -> Array:
    """The `MOST_WILD` lowest and highest of some values, sorted. Each stands for so many `rows`."""
    if rows is not None:
        values = values.repeat(rows.clip(max=2 * MOST_WILD).astype(int))
    values = np.sort(values)
    if len(values) <= 2 * MOST_WILD:
        return values
    return np.append(values[:MOST_WILD], values[-MOST_WILD:])


def fence_of(extremes: Array, rows: int) -> tuple[float, float] | None:
    """The range to clip the target to, or None if no value lies outside it.

    The inner range runs from the k-th lowest value to the k-th highest, for a small k. The fence
    stands a margin beyond it on each side. More rows can bear wilder values, so the margin grows.
    """
    if not len(extremes):
        return None
    k = min(math.ceil(math.sqrt(rows) / _ROOT_ROWS_A_WILD_VALUE), MOST_WILD)
    inner_low, inner_high = extremes[k - 1], extremes[-k]
    if inner_low >= inner_high:
        return None
    margin = (inner_high - inner_low) * max(_LEAST_MARGIN, math.sqrt(rows) / _ROOT_ROWS_A_MARGIN)
    low, high = inner_low - margin, inner_high + margin
    has_wild_values = extremes[0] < low or extremes[-1] > high
    return (low, high) if has_wild_values else None
