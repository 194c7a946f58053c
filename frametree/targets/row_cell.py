"""From a row to its cell, for every kind of scores.

`row_cell` is written once, for both engines. A compiled loop calls it with one row's number, and
gets numbers. `cells_of_rows` calls it with every row at once, and gets arrays.

The first four sums of a cell are returned, so that a loop can keep them in registers. Most trees
need no others. Of a *sparse* cell's other sums, only the four about the row's own class or arm are
not zero, so a loop adds just those: see `second_four`.
"""

from typing import Any

import numpy as np

from frametree.runtime.jit import compiled_as, inlined
from frametree.runtime.primitives import Array, add_four, pick, prefetch, unsigned
from frametree.targets.cells import (
    EFFECT,
    OUTCOMES,
    POISSON,
    Layout,
    N,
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

# The slot at which four sums of a row's cell start, and those sums.
Four = tuple[int, float, float, float, float]

_ONE_OF_FOUR = np.eye(4)  # looked up, as comparisons would be jumps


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
    if is_sparse(layout):
        _fill_class_or_arm(layout, response, every_row, cells[N], cells[W], residuals, cells)
    return np.broadcast_to(residuals, count), cells


@inlined
def row_cell(
    layout: Layout, response: Response, centre: Array, row: Any, out: Array
) -> tuple[Any, Any, Any, Any, Any]:
    """A row's residual and the first four sums of its cell.

    Further sums are written to `out`, unless the cell is sparse.
    """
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
            _fill_class_or_arm(layout, response, row, n, weight, residual, out)
        if layout.terms:
            residual = linear.fill(response.x[row].T, centre, weight, residual, out)
    if is_classes(layout):
        return 0.0, n, weight, weight * _indicator(y == 0), weight * _indicator(y == 1)
    return residual, n, weight, weight * residual, weight * residual * residual


@inlined
def _fill_class_or_arm(
    layout: Layout, response: Response, row: Any, n: Any, weight: Any, residual: Any, out: Array
) -> None:
    """Write a row's sums for each class after the second, or for each treated arm."""
    y = _at(response.y, row)
    for k in range(2, layout.outcomes):
        out[unsigned(OUTCOMES + k)] = weight * (y == k)
    if layout.kind == EFFECT:
        effect.fill(layout, _at(response.auxiliary[:, 0], row), n, weight, residual, out)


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
def is_sparse(layout: Layout) -> bool:
    """Whether a row adds only to the first four sums, and to those of its own class or arm."""
    return (layout.kind == EFFECT or is_classes(layout)) and not layout.weighted


@inlined
def second_four(
    layout: Layout,
    response: Response,
    row: int,
    first_four: tuple[float, float, float, float],
    cell: Array,
) -> Four:
    """The next four sums that a row adds to, given what `row_cell` returned and wrote to `cell`.

    A row of the control, or of the first two classes, has none. To spare a jump, it adds zeros.
    """
    if layout.width == 4:
        return 0, 0.0, 0.0, 0.0, 0.0
    if not is_sparse(layout):
        return 4, cell[4], cell[5], cell[6], cell[7]
    n, weight, third, fourth = first_four
    if layout.kind == EFFECT:
        arm = int(response.auxiliary[unsigned(row), 0])
        treated = pick(arm > 0, 1, 0)
        return 4 * arm * treated, n * treated, weight * treated, third * treated, fourth * treated
    label = int(response.y[unsigned(row)])
    is_later_class = (label >= 2) & (label < layout.outcomes)
    slot = pick(is_later_class, OUTCOMES + label, 0)
    amount = weight * pick(is_later_class, 1, 0)
    a, b, c, d = _ONE_OF_FOUR[unsigned(slot % 4)]
    return slot - slot % 4, a * amount, b * amount, c * amount, d * amount


@inlined
def add_rest(layout: Layout, second: Four, cell: Array, out: Array, at: int) -> None:
    """Add all but a row's first four sums to the cell that starts `at` sums into `out`."""
    if layout.width == 4:
        return
    slot, a, b, c, d = second
    add_four(out, at + slot, a, b, c, d)
    if not is_sparse(layout):
        for k in range(8, layout.width, 4):
            a, b = cell[unsigned(k)], cell[unsigned(k + 1)]
            c, d = cell[unsigned(k + 2)], cell[unsigned(k + 3)]
            add_four(out, at + k, a, b, c, d)


@inlined
def recentre(cell: Array, moved: float, sign: float, out: Array) -> None:
    """Add to `out`, times `sign`, what a mean's sums gain when their centre falls by `moved`.

    Each residual r becomes r + moved, and its square gains moved x (2 r + moved). An effect's cell
    holds the four sums of several means.
    """
    for first in range(0, len(cell), 4):
        sum_gain = moved * cell[unsigned(first + W)]
        squares_gain = moved * (2 * cell[unsigned(first + mean.SUM)] + sum_gain)
        add_four(out, first, 0.0, 0.0, sign * sum_gain, sign * squares_gain)
