"""A *cell* is a vector of sums over some rows. Cells add up, and every tally is made of them.

    any target    rows, weight, ...
    classes       ... the weight of each class
    mean          ... sum and sum of squares of the residual r
    linear fit    ... as for a mean, then sums of z, of z*r and of z*z' (lower triangle)

Sums are weighted. r and z are measured from the node's *centre* (mean, regressor means, slopes),
so that squares do not cancel. With weights, the sum of their squares comes last.
"""

import math
from typing import NamedTuple

from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array, unsigned

MEAN, LINEAR, ENTROPY, GINI = range(4)
N, W, SUM, SQUARES, TERMS = range(5)
CLASSES = 2


class Layout(NamedTuple):
    """What a cell holds. `width` is padded to a multiple of four, which one instruction adds."""

    kind: int
    classes: int
    terms: int
    width: int
    w2: int  # the slot of the sum of squared weights: `W` itself without weights


def make_layout(kind: int, classes: int, terms: int, weighted: bool) -> Layout:
    used = CLASSES + max(classes, 2) if classes else TERMS + 2 * terms + terms * (terms + 1) // 2
    return Layout(kind, classes, terms, (used + weighted + 3) // 4 * 4, used if weighted else W)


class Response(NamedTuple):
    """The columns that are summed. `weights` and `counts` are empty where there are none."""

    y: Array  # the target, or its class's position
    weights: Array
    counts: Array
    x: Array  # a column a regressor


@inlined
def fill_cell(layout: Layout, response: Response, centre: Array, row: int, cell: Array) -> float:
    """Write one row's cell, whose padding must already be zero. Returns its residual."""
    n = response.counts[unsigned(row)] if len(response.counts) else 1.0
    w, y = n, response.y[unsigned(row)]
    if len(response.weights):
        w *= response.weights[unsigned(row)]
        cell[unsigned(layout.w2)] = w * response.weights[unsigned(row)]
    cell[N], cell[W] = n, w
    if layout.classes:
        cell[CLASSES], cell[CLASSES + 1] = w * (y == 0), w * (y == 1)
        for k in range(2, layout.classes):
            cell[unsigned(CLASSES + k)] = w * (y == k)
        return 0.0
    residual: float = y - centre[0]
    if layout.terms:
        residual = _fill_terms(response.x[row], centre, w, residual, cell)
    cell[SUM], cell[SQUARES] = w * residual, w * residual * residual
    return residual


@helper
def _fill_terms(x: Array, centre: Array, w: float, residual: float, cell: Array) -> float:
    p = len(x)
    for a in range(p):
        z = x[a] - centre[1 + a] if math.isfinite(x[a]) else 0.0
        cell[TERMS + a] = z
        residual -= centre[1 + p + a] * z
    at = TERMS + 2 * p
    for a in range(p):
        wz = w * cell[TERMS + a]
        cell[TERMS + p + a] = wz * residual
        for b in range(a + 1):
            cell[unsigned(at + b)] = wz * cell[unsigned(TERMS + b)]
        at += a + 1
    for a in range(p):
        cell[TERMS + a] *= w
    return residual
