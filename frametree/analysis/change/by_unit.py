"""The tests of contrasts.py, where rows repeat units. A unit may have rows on both sides."""

from typing import NamedTuple

import numpy as np

from frametree.analysis.change.contrasts import (
    RATE,
    SUMS,
    WY,
    Contrast,
    W,
    as_normal,
    change_in,
    evidence_of,
    mean,
    squares_about_mean,
)
from frametree.engines.sums import sum_by
from frametree.runtime.primitives import Array


class UnitSums(NamedTuple):
    """The cells of each unit, of shape (units, 2, sides, sums): inside, and then outside."""

    keys: Array
    cells: Array

    @staticmethod
    def of(keys: Array, is_inside: Array, side: int, sums: Array) -> "UnitSums":
        (units, is_outside), totals = sum_by([keys, 1 - is_inside], _named(sums))
        distinct, unit = np.unique(units, return_inverse=True)
        cells = np.zeros((len(distinct), 2, 2, SUMS))
        cells[unit, is_outside, side] = totals.T
        return UnitSums(distinct, cells)

    def merged(self, other: "UnitSums") -> "UnitSums":
        distinct = np.union1d(self.keys, other.keys)
        cells = np.zeros((len(distinct), 2, 2, SUMS))
        for part in (self, other):
            cells[distinct.searchsorted(part.keys)] += part.cells
        return UnitSums(distinct, cells)

    @np.errstate(all="ignore")
    def evidence(self, kind: int) -> float:
        """That of a `Contrast`, with the cluster-robust variances of Liang and Zeger (1986).

        Its degrees of freedom are our own, and cautious: the fewer units, inside or outside, less
        one.
        """
        totals = self.cells.sum(axis=0)
        contrast = Contrast(totals[0], totals.sum(axis=0), None)
        weight = self.cells[..., W]
        dof = _effective_units(weight.sum(axis=-1)).min() - 1
        if kind == RATE:  # a change needs units on both sides
            dof = min(dof, 2 * (_effective_units(weight).min() - 1))
        if not dof >= 1:
            return 0.0

        def z(estimate: Array, influences: Array) -> Array:
            variance = (influences**2).sum() * (dof + 1) / dof
            return np.abs(as_normal(estimate / np.sqrt(variance), dof))

        # A unit's *influence* is how far it moves an estimate.
        on_values = np.nan_to_num((self.cells[..., WY] - weight * contrast.values) / totals[..., W])
        on_gaps = on_values[:, 0] - on_values[:, 1]
        if kind == RATE:
            inside, outside = change_in(contrast.values)
            return float(evidence_of(z(inside - outside, change_in(on_gaps))))
        on_shares = (weight[:, 0] - contrast.shares * weight.sum(axis=1)) / contrast.total[:, W]
        share_z = z(change_in(contrast.shares), change_in(on_shares))
        gap_z = z(contrast.gap(), on_gaps @ contrast.side_weights())
        return float(evidence_of(np.minimum(share_z, gap_z)))

    @np.errstate(all="ignore")
    def p_of_change(self) -> float:
        """That of the change in all the rows' value, and no less than if they had no units."""
        cells = self.cells.sum(axis=1)
        totals = cells.sum(axis=0)
        values = mean(totals)
        influences = change_in((cells[..., WY] - cells[..., W] * values) / totals[:, W])
        dof = _effective_units(cells[..., W].sum(axis=-1)) - 1
        by_units = (influences**2).sum() * (dof + 1) / dof
        by_rows = (squares_about_mean(totals) / totals[:, W] ** 2).sum()
        t = change_in(values) / np.sqrt(max(by_units, by_rows))
        return float(np.exp(-evidence_of(as_normal(t, dof))))


def _effective_units(weights: Array) -> Array:
    """Kish's (1965) effective number of units, which run down the first axis."""
    count: Array = weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0)
    return count


def _named(sums: Array) -> dict[str, Array]:
    return {str(slot): amounts for slot, amounts in enumerate(sums.T)}
