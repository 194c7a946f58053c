"""From a row to its cell, for every kind of scores.

`row_cell` is written once, for both engines. A compiled loop calls it with one row's number, and
gets numbers. `cells_of_rows` calls it with every row at once, and gets arrays.

The first four sums of a cell are returned, so that a loop can keep them in registers. Most trees
need no others.
"""

from typing import Any

import numpy as np

from frametree.runtime.jit import compiled_as, inlined
from frametree.runtime.primitives import Array, add_four, add_scaled, pick, prefetch, unsigned
from frametree.targets.cells import (
    EFFECT,
    OUTCOMES,
    POISSON,
    Layout,
    Response,
    W,
    is_classes,
    is_rate,
    reads_auxiliary,
)
from frametree.targets.classes import kernels as classes
from frametree.targets.effect import kernels as effect
from frametree.targets.linear import kernels as linear
from frametree.targets.mean import kernels as mean
from frametree.targets.rate import kernels as rate

_MOST_CLASSES_ADDED_WHOLE = 10


def cells_of_rows(layout: Layout, response: Response, centres: Array) -> tuple[Array, Array]:
    """Each row's residual, and its cell as a column of a (slots, rows) array.

    `centres` has one row, or one for each row of data.
    """
    count = len(response.y)
    cells = np.zeros((layout.width, count))
    every_row = slice(None)
    residuals, cells[0], cells[1], cells[2], cells[3] = row_cell(
        layout, response, centres.T, every_row, cells
    )
    return np.broadcast_to(residuals, count), cells


@inlined
def row_cell(
    layout: Layout, response: Response, centre: Array, row: Any, out: Array
) -> tuple[Any, Any, Any, Any, Any]:
    """A row's residual and the first four sums of its cell. Further sums are written to `out`."""
    n = _at(response.counts, row) if len(response.counts) else 1.0
    weight = n
    y = _at(response.y, row)
    residual = y - centre[0]
    if layout.width > 4:
        if is_rate(layout):
            row_weight = _at(response.weights, row) if layout.weighted else 1.0
            weight = n * row_weight
            exposure, events, saturated = rate.fill(
                _at(response.auxiliary[:, rate.ROW_EVENTS], row),
                _at(response.auxiliary[:, rate.ROW_EXPOSURE], row),
                _at(response.auxiliary[:, rate.ROW_SATURATED], row),
                weight,
                weight * row_weight,
                out,
            )
            return 0.0, n, exposure, events, saturated
        if layout.weighted:
            weight = n * _at(response.weights, row)
            squared_weight = weight * _at(response.weights, row)
            out[unsigned(layout.w2)] = squared_weight
            if is_classes(layout):
                classes.fill_squared_weights(layout, y, squared_weight, out)
        for k in range(2, layout.outcomes):
            out[unsigned(OUTCOMES + k)] = weight * (y == k)
        if layout.kind == EFFECT:
            arm = _at(response.auxiliary[:, 0], row)
            effect.fill(layout, arm, n, weight, residual, out)
        if layout.terms:
            residual = linear.fill(response.x[row].T, centre, weight, residual, out)
    if is_classes(layout):
        return 0.0, n, weight, weight * _indicator(y == 0), weight * _indicator(y == 1)
    return residual, n, weight, weight * residual, weight * residual * residual


def _at(column: Array, row: Any) -> Any:
    return column[row]


@compiled_as(_at)
def _at_one_row(column: Array, row: int) -> Any:
    return column[unsigned(row)]


def _indicator(condition: Any) -> Any:
    return condition


@compiled_as(_indicator)
def _indicator_without_a_jump(condition: bool) -> int:
    return pick(condition, 1, 0)


# A loop that is given one of these layouts, made of constants, compiles without the other cases.


@inlined
def is_plain(layout: Layout, response: Response) -> bool:
    """Whether cells have four sums, and each row counts once."""
    return layout.width == 4 and not len(response.counts)


@inlined
def four_sum_layout(layout: Layout) -> Layout:
    """A layout of four sums, in constants."""
    return Layout(layout.kind, layout.outcomes, 0, False, 4, W, 0, 0, 0)


@inlined
def has_wide_form(layout: Layout) -> bool:
    """Whether cells have more than four sums, but always the same ones."""
    return is_rate(layout)


@inlined
def wide_layout(layout: Layout) -> Layout:
    """Such a layout, in constants. Both kinds of rate sum a row alike."""
    return Layout(POISSON, 1, 0, layout.weighted, rate.WIDTH, layout.w2, 0, 0, 0)


@inlined
def fetch_row(layout: Layout, response: Response, row: int) -> None:
    """Ask the processor for what `row_cell` will read of a row."""
    prefetch(response.y, row)
    if layout.width > 4 and reads_auxiliary(layout):
        columns = response.auxiliary.shape[1]
        prefetch(response.auxiliary, row * columns)
        prefetch(response.auxiliary, row * columns + columns - 1)


@inlined
def add_wide(layout: Layout, y: float, cell: Array, out: Array) -> None:
    """Add a row's cell to `out`. Of many classes' sums, only its own class's are not zero."""
    if layout.outcomes <= _MOST_CLASSES_ADDED_WHOLE or layout.weighted:
        add_scaled(out, out, 1.0, cell)
    else:
        add_four(out, 0, cell[0], cell[1], cell[2], cell[3])
        slot = OUTCOMES + int(y)
        at = slot - slot % 4
        if at:
            add_four(out, at, cell[at], cell[at + 1], cell[at + 2], cell[at + 3])


@inlined
def recentre(cell: Array, moved: float, sign: float, out: Array) -> None:
    """Add to `out`, times `sign`, what a mean's sums gain when their centre falls by `moved`.

    Each residual r becomes r + moved, and its square gains moved x (2 r + moved).
    """
    sum_gain = moved * cell[W]
    add_four(out, 0, 0.0, 0.0, sign * sum_gain, sign * moved * (2 * cell[mean.SUM] + sum_gain))
