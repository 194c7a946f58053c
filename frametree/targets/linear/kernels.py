"""The loss, bound and test of a line.

With p regressors, z a regressor less its centre's mean, and r a row's residual from the centre's
line, a cell holds the sums of a mean and then these, all weighted:

- from `TERMS`: z, for each regressor;
- from `TERMS` + p: z r, for each;
- from `TERMS` + 2 p: z z' for each pair, as the lower triangle of a matrix, row by row.
"""

import math
from typing import Any

import numpy as np

from frametree.runtime.elementwise import always, between, either, larger
from frametree.runtime.jit import compiled_as, helper, inlined
from frametree.runtime.primitives import Array, add_scaled, unsigned
from frametree.targets.cells import (
    CORNER,
    HIGH_TAIL,
    RIGHT,
    ROUNDING,
    TINY,
    Layout,
    NodeStats,
    W,
    Work,
    effective_rows,
)
from frametree.targets.mean.kernels import SQUARES, SUM, bartlett, bennett

TERMS = SQUARES + 1  # the first slot of the regressors' sums
COLLINEAR = 1e-11  # a regressor with less than this share of its spread left adds nothing

_BOUND_MARGIN = 1.0001  # for the rounding of an elimination


@inlined
def _product_slot(p: int, i: int, j: int) -> int:
    """The slot of the sum of z_i z_j, for j <= i."""
    return TERMS + 2 * p + i * (i + 1) // 2 + j


def _centred(x: Any, mean: Any) -> Any:
    """A missing or infinite regressor counts as its mean."""
    return np.where(np.isfinite(x), x - mean, 0.0)


@compiled_as(_centred)
def _centred_number(x: float, mean: float) -> float:
    return x - mean if math.isfinite(x) else 0.0


@helper
def fill(x: Array, centre: Array, weight: Any, residual: Any, out: Array) -> Any:
    """Write a row's sums of its regressors `x` to the cell `out`, and return its residual.

    The `residual` that is given is from the centre's mean, and the result from its line.
    """
    p = len(x)
    for i in range(p):
        z = _centred(x[unsigned(i)], centre[unsigned(1 + i)])
        slope = centre[unsigned(1 + p + i)]
        residual = residual - slope * z
        out[unsigned(TERMS + i)] = weight * z
    for i in range(p):
        z = _centred(x[unsigned(i)], centre[unsigned(1 + i)])
        out[unsigned(TERMS + p + i)] = weight * z * residual
        row_start = _product_slot(p, i, 0)
        for j in range(i + 1):
            out[unsigned(row_start + j)] = z * out[unsigned(TERMS + j)]
    return residual


@helper
def loss(p: int, cell: Array, total: Array, matrix: Array) -> Any:
    """The squared error of the cell's own least-squares line.

    `matrix` gets the lower triangle of the cross-products of (z_1 ... z_p, r) about their means.
    Eliminating each regressor in turn leaves the residual sum of squares in its last corner. This
    is the forward half of the sweep operator (Goodnight, 1979).
    """
    inverse_weight = 1 / np.maximum(cell[W], ROUNDING * total[W])
    for i in range(p):
        mean = cell[unsigned(TERMS + i)] * inverse_weight
        row_start = _product_slot(p, i, 0)
        for j in range(i + 1):
            product = cell[unsigned(row_start + j)]
            matrix[unsigned(i), unsigned(j)] = product - mean * cell[unsigned(TERMS + j)]
        matrix[unsigned(p), unsigned(i)] = cell[unsigned(TERMS + p + i)] - mean * cell[SUM]
    matrix[p, p] = cell[SQUARES] - cell[SUM] * cell[SUM] * inverse_weight

    for k in range(p):
        pivot = matrix[unsigned(k), unsigned(k)]
        has_spread_left = pivot > COLLINEAR * total[unsigned(_product_slot(p, k, k))]
        inverse_pivot = has_spread_left / np.maximum(pivot, TINY)  # 0 skips the regressor
        for i in range(k + 1, p + 1):
            factor = matrix[unsigned(i), unsigned(k)] * inverse_pivot
            for j in between(k + 1, i + 1):
                matrix[unsigned(i), unsigned(j)] -= factor * matrix[unsigned(j), unsigned(k)]
    return np.maximum(matrix[p, p], 0.0)


@inlined
def bound(p: int, total: Array, before: Array, through: Array, work: Work) -> Any:
    """Residuals are from the node's own line, so the gain is what each side's line explains."""
    in_bin = work.cells[CORNER]
    add_scaled(in_bin, through, -1.0, before)
    after = work.cells[RIGHT]
    add_scaled(after, total, -1.0, through)
    low_side = _side_bound(p, total, before, in_bin, work.matrices)
    high_side = _side_bound(p, total, after, in_bin, work.matrices)
    return low_side + high_side


@inlined
def _copy_cross_products(p: int, cell: Array, out: Array) -> None:
    """The lower triangle of the cross-products of (1, z_1 ... z_p)."""
    out[0, 0] = cell[W]
    for i in range(p):
        out[i + 1, 0] = cell[TERMS + i]
        for j in range(i + 1):
            out[i + 1, j + 1] = cell[_product_slot(p, i, j)]


@helper
def _side_bound(p: int, total: Array, sure: Array, in_bin: Array, matrices: Array) -> Any:
    """The most that a line can explain of a side that holds `sure` and any part of `in_bin`.

    Let A and B be those cells' cross-products of (1, z), and g the side's sums of (1, z) x r. More
    rows only add to A, so the line explains at most g' A⁻¹ g. Let m be g with half of each of the
    bin's rows. By the Cauchy-Schwarz inequality,

        sqrt(g' A⁻¹ g) <= sqrt(m' A⁻¹ m) + sqrt(trace(A⁻¹ B) x the bin's sum of r²) / 2.

    One elimination of A, applied to m and to B as well, gives both terms. The bound is our own.
    """
    a, b, m = matrices[0], matrices[1], matrices[2, 0]
    _copy_cross_products(p, sure, a)
    _copy_cross_products(p, in_bin, b)
    m[0] = sure[SUM] + in_bin[SUM] / 2
    for i in range(p):
        m[i + 1] = sure[TERMS + p + i] + in_bin[TERMS + p + i] / 2

    explained = 0.0  # m' A⁻¹ m
    trace = 0.0
    is_unbounded = False
    for k in range(p + 1):
        least_pivot = COLLINEAR * total[W if k == 0 else _product_slot(p, k - 1, k - 1)]
        b_diagonal = b[k, k]
        # Where the sure rows say nothing of this direction but the bin's do, there is no bound.
        is_unknown = a[k, k] <= least_pivot
        is_unbounded |= is_unknown & (b_diagonal > least_pivot / 100)
        if always(is_unbounded):
            return math.inf
        inverse_pivot = either(is_unknown, 0.0, 1 / larger(a[k, k], TINY))  # 0 skips it
        explained += m[k] * m[k] * inverse_pivot
        trace += b_diagonal * inverse_pivot
        for i in range(k + 1, p + 1):
            factor = a[unsigned(i), unsigned(k)] * inverse_pivot
            m[unsigned(i)] -= factor * m[unsigned(k)]
            # B takes the step on both sides: on its row i, and then on its column j.
            b_factor = (b[unsigned(i), unsigned(k)] - factor * b_diagonal) * inverse_pivot
            for j in between(k + 1, i + 1):
                a_jk = a[unsigned(j), unsigned(k)]
                b_jk = b[unsigned(j), unsigned(k)]
                a[unsigned(i), unsigned(j)] -= factor * a_jk
                b[unsigned(i), unsigned(j)] -= factor * b_jk + b_factor * a_jk

    bin_squares = in_bin[SQUARES] + ROUNDING * total[SQUARES]
    root_of_bound = np.sqrt(explained) + np.sqrt(larger(trace * bin_squares, 0.0)) / 2
    return either(is_unbounded, np.inf, _BOUND_MARGIN * root_of_bound * root_of_bound)


@inlined
def tail_statistic(layout: Layout, node: NodeStats, groups: Array, plain: float) -> float:
    """The plain statistic, discounted for heavy tails as that of a mean is.

    Only the whole statistic is known, so each branch is given the part that chance would give it.
    """
    statistic = plain * bartlett(node, len(groups))
    discounted = 0.0
    for g in range(len(groups)):
        share = groups[g, W] / node.total[W]
        contribution = statistic * (1 - share) / (len(groups) - 1)
        z = math.sqrt(max(contribution, 0.0) / effective_rows(layout, groups[g]))
        discounted += contribution * bennett(node.shape[HIGH_TAIL], z)
    return discounted
