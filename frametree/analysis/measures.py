"""Entropy, chi-square and the gain of each cut, from grouped rows."""

from typing import NamedTuple

import numpy as np
import polars as pl

from frametree.analysis.groups import Groups
from frametree.runtime.primitives import Array


def x_log_x(x: Array) -> Array:
    product: Array = x * np.log2(np.maximum(x, 1e-300))
    return product


def bits(weights: Array) -> float:
    """The entropy of a distribution."""
    return max(0.0, -float(x_log_x(weights / weights.sum()).sum()))


def pearson(
    rows: Array, columns: Array, observed: Array, pseudocount: float = 0
) -> tuple[float, int, float]:
    """The statistic, degrees of freedom and p-value of a table, given its non-zero cells."""
    from scipy import special

    down = np.bincount(rows, observed) + pseudocount * (columns.max() + 1)
    across = np.bincount(columns, observed) + pseudocount * len(down)
    total, dof = down.sum(), (len(down) - 1) * (len(across) - 1)
    if not dof:
        return 0.0, 0, 1.0
    expected = down[rows] * across[columns] / total
    statistic = ((observed + pseudocount - expected) ** 2 / expected).sum()
    # The empty cells are summed in closed form, as two identifiers would make too many to list.
    if empty := len(down) * len(across) - len(observed):
        inverses = total * (1 / down).sum() * (1 / across).sum() - (1 / expected).sum()
        statistic += pseudocount**2 * inverses - 2 * pseudocount * empty + total - expected.sum()
    statistic = max(float(statistic), 0.0)
    return statistic, dof, float(special.chdtrc(dof, statistic))


class Scan(NamedTuple):
    """The cut above each value of a column. The one above the last splits off missing values.

    Attributes:
        codes: Each line's position in `values`; one past the end for missing.
        impurity: Of all the rows, uncut.
        missing_low: Missing values do best on the low side.
    """

    values: pl.Series
    codes: Array
    impurity: float
    gain: Array
    missing_low: Array

    def is_low(self, cut: int) -> Array:
        """Which lines lie on the low side of a cut."""
        low: Array = (self.codes <= cut) | (self.codes == len(self.values)) & self.missing_low[cut]
        return low


def scan(groups: Groups, classes: Array | None) -> Scan:
    """Score each cut in the first key: by entropy, given each line's class, or by squared error."""
    levels, codes = groups.codes(0)
    values, total = levels.drop_nulls(), groups.weight.sum()
    count = len(values)

    def sides(amounts: Array, lines: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The amount below and above each cut: with missing values high, then with them low."""
        by_value = np.bincount(codes[lines], amounts[lines] / total, count + 1)
        below, above = by_value[:-1].cumsum(), np.zeros(count)
        above[:-1] = by_value[-2:0:-1].cumsum()[::-1]
        missing = np.array([[0.0], [by_value[-1]]])[: 1 + len(levels) - count]
        return below + missing, above + by_value[-1] - missing

    low, high = sides(groups.weight)
    if classes is None:
        mean, square = groups.sums.sum(axis=0) / total
        impurity = max(square - mean * mean, 0.0)
        below, above = sides(groups.sums[:, 0] - mean * groups.weight)
        gains = below**2 / low + np.divide(above**2, high, np.zeros_like(high), where=high > 0)
    else:
        impurity = bits(np.bincount(classes, groups.weight))
        gains = impurity - x_log_x(low) - x_log_x(high)
        for k in range(classes.max() + 1):
            below, above = sides(groups.weight, classes == k)
            gains += x_log_x(below) + x_log_x(above)
    missing_low = gains[-1] >= gains[0] - 1e-9 * impurity
    missing_low[-1:] = False
    gain = np.where(missing_low, gains[-1], gains[0]).clip(0, impurity)
    gain[gain <= 1e-13 * impurity] = 0
    return Scan(values, codes, impurity, gain, missing_low)
