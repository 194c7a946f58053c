"""The tests of contrasts.py, where rows repeat units. A unit may have rows on both sides."""

from typing import NamedTuple

import numpy as np

from frametree.analysis.change.contrasts import (
    RATE,
    SUMS,
    W2,
    WY,
    Contrast,
    Metric,
    W,
    as_normal,
    change_in,
    evidence_of,
    mean,
    squares_about_mean,
)
from frametree.engines.sums import sum_by
from frametree.runtime.primitives import Array

_LEAST_PAIRED_SHARE = 0.25  # our own: of the units, to be on both sides
_LEAST_PAIRED_VARIANCE = 1e-9  # beside that of independent rows: any less is rounding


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

    def contrast(self, zero: float | None) -> Contrast:
        """That of the same rows, as if they had no units."""
        inside, outside = self.cells.sum(axis=0)
        return Contrast(inside, inside + outside, Metric(zero))

    @np.errstate(all="ignore")
    def evidence(self, kind: int, zero: float | None) -> float:
        """That of a `Contrast`, with the cluster-robust variances of Liang and Zeger (1986).

        Its degrees of freedom are our own, and cautious: the fewer units, inside or outside, less
        one.
        """
        totals = self.cells.sum(axis=0)
        contrast = self.contrast(zero)
        weight = self.cells[..., W]
        dof = _effective_units(weight.sum(axis=-1)).min() - 1
        if kind == RATE:  # a change needs units on both sides
            dof = min(dof, 2 * (_effective_units(weight).min() - 1))
        if not dof >= 1:
            return 0.0

        def variance_of(influences: Array) -> Array:
            variance: Array = (influences**2).sum() * (dof + 1) / dof
            return variance

        def z(estimate: Array, influences: Array) -> Array:
            return np.abs(as_normal(estimate / np.sqrt(variance_of(influences)), dof))

        # A unit's *influence* is how far it moves an estimate.
        on_values = np.nan_to_num((self.cells[..., WY] - weight * contrast.values) / totals[..., W])
        if kind == RATE:
            t = contrast.rate_t(lambda slopes: variance_of(change_in(_gaps(slopes * on_values))))
            return float(evidence_of(as_normal(t, dof)))
        on_shares = (weight[:, 0] - contrast.shares * weight.sum(axis=1)) / contrast.total[:, W]
        share_z = z(change_in(contrast.shares), change_in(on_shares))
        gap_z = z(contrast.gap(), _gaps(on_values) @ contrast.side_weights())
        return float(evidence_of(np.minimum(share_z, gap_z)))

    @np.errstate(all="ignore")
    def p_of_change(self) -> float:
        """That of the change in all the rows' value. With a row a side, it is a paired t test."""
        totals = self.cells.sum(axis=(0, 1))
        variance, dof = self._variance_of_change()
        t = change_in(mean(totals)) / np.sqrt(variance)
        return np.nan if np.isnan(t) else float(np.exp(-evidence_of(as_normal(t, dof))))

    @np.errstate(all="ignore")
    def paired_variance(self) -> float | None:
        """The variance of one row that would leave independent rows' change as unsure as it is.

        It is None unless that is well under the rows' own, as where units are on both sides.
        """
        totals = self.cells.sum(axis=(0, 1))
        variance, _ = self._variance_of_change()
        if not variance < _variance_by_rows(totals) / 2:
            return None
        return float(variance / (totals[:, W2] / totals[:, W] ** 2).sum())

    def _variance_of_change(self) -> tuple[Array, Array]:
        """That of the change in all the rows' value, and its degrees of freedom.

        A side of fewer than two units has no variance to show, and then it is NaN.
        """
        cells = self.cells.sum(axis=1)
        totals = cells.sum(axis=0)
        weight = cells[..., W]
        units_by_side = _effective_units(weight)
        dof = np.minimum(_effective_units(weight.sum(axis=-1)) - 1, 2 * (units_by_side.min() - 1))
        influences = change_in((cells[..., WY] - weight * mean(totals)) / totals[:, W])
        by_units = (influences**2).sum() * (dof + 1) / dof
        # Only units that are on both sides can make a change surer than its rows would.
        is_paired = (weight > 0).all(axis=1).sum() >= _LEAST_PAIRED_SHARE * len(weight)
        least = _variance_by_rows(totals) * (_LEAST_PAIRED_VARIANCE if is_paired else 1)
        return np.where(dof >= 1, np.maximum(by_units, least), np.nan), dof


def _gaps(by_unit: Array) -> Array:
    """Inside less outside, for each unit and side."""
    gaps: Array = by_unit[:, 0] - by_unit[:, 1]
    return gaps


def _variance_by_rows(totals: Array) -> Array:
    """That of the change in value, if rows are independent. `totals` has shape (sides, sums)."""
    variance: Array = (squares_about_mean(totals) / totals[:, W] ** 2).sum()
    return variance


def _effective_units(weights: Array) -> Array:
    """Kish's (1965) effective number of units, which run down the first axis."""
    count: Array = weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0)
    return count


def _named(sums: Array) -> dict[str, Array]:
    return {str(slot): amounts for slot, amounts in enumerate(sums.T)}
