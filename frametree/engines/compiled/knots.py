"""How each value gets its code: a piecewise-linear map through the quantiles of a sample.

The quantiles are the *knots*. Each interval between two knots gets equally many codes, which are
spread evenly over it. A column whose values lie on a coarse grid, such as small whole numbers, is
mapped by one straight line instead. A level's code is its number.

Codes never fall as values rise, and that is all that the tree depends on. The rest is tuning for
speed, and the constants are this project's own.
"""

from typing import NamedTuple

import numpy as np

from frametree.engines.compiled.row_kernels import read_keys
from frametree.engines.rows import MANY_VALUES, ORDERED
from frametree.frames.column import Column
from frametree.frames.keys import (
    HIGHEST,
    MISSING,
    Store,
    gather_keys,
    holds_floats,
    key_floats,
    make_store,
    number_of,
)
from frametree.runtime.jit import helper, inlined, machine_code
from frametree.runtime.primitives import Array, claimed, pick, unsigned

_FEWEST_BITS, MOST_BITS = 8, 14
_INTERVALS = 64  # `_ordered_codes` spells out a search through exactly so many
# Quantiles crowd towards the ends, where a bin of a given size bounds the gain least tightly.
_QUANTILES = np.sin(np.linspace(0, np.pi / 2, _INTERVALS + 1)) ** 2
_GOLDEN_FRACTION = 0.6180339887498949  # its multiples, modulo 1, are spread evenly with no period
# Within these limits, no difference or slope overflows.
_LARGEST_VALUE = 1e300
_NARROWEST_INTERVAL = 1e-300
_NARROWEST_GRID = 1e-290
_GRID_MARGIN = 0.25  # of the sample's range, on either side, for values that the sample missed


class Knots(NamedTuple):
    """The map from a value to its code, with a row for each column.

    Attributes:
        bits: Values get codes under `2**bits`, and missing values get that code itself.
        values: Shape (columns, intervals + 1). The knots.
        slopes: Shape (columns, intervals). Codes for each unit of value.
        code_on_knot: Shape (columns, intervals). The code of a value that equals the interval's
            lower knot.
        has_ties: Whether the column repeats values, so that many codes may hold only one.
        grid_origin, grid_slope: Where the slope is above 0, code = (value - origin) * slope.
    """

    bits: int
    values: Array
    slopes: Array
    code_on_knot: Array
    has_ties: Array
    grid_origin: Array
    grid_slope: Array


def sample_columns(columns: list[Column], order: Array, size: int) -> Array:
    """Stored values at up to `size` scattered rows, as floats of shape (columns, rows)."""
    if len(order) > size:
        fractions = (np.arange(size) * _GOLDEN_FRACTION) % 1
        order = order[np.sort(fractions * len(order)).astype(int)]
    keys = read_keys(make_store(columns), np.arange(len(columns)), order)
    is_float = np.array([c.type.is_float and c.labels is None for c in columns], bool)
    numbers = np.where(is_float[:, None], key_floats(keys), keys)
    numbers[keys == MISSING] = np.nan
    return numbers


def make_knots(sample: Array, bits: int) -> Knots:
    """Knots for about `2**bits` codes, from floats of shape (columns, rows). NaN is missing."""
    bits = min(max(bits, _FEWEST_BITS), MOST_BITS)
    codes_an_interval = 2**bits // _INTERVALS
    sample = np.sort(sample.clip(-_LARGEST_VALUE, _LARGEST_VALUE))  # NaN comes last
    known = (~np.isnan(sample)).sum(axis=1)

    knots = _quantiles(sample, known)
    widths = np.diff(knots)
    slopes = codes_an_interval / np.where(widths > _NARROWEST_INTERVAL, widths, np.inf)
    code_on_knot = _codes_on_knots(widths, codes_an_interval)

    gaps = np.diff(sample)
    has_ties = (gaps == 0).any(axis=1) | (known <= MANY_VALUES)
    value_range = np.nansum(gaps, axis=1)
    least_gap = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    # On a grid, one straight line gives each of the sample's values a code of its own.
    is_grid = (value_range > _NARROWEST_GRID) & (value_range / 2 ** (bits - 1) < least_gap)
    grid_origin = sample[:, 0] - _GRID_MARGIN * value_range
    grid_slope = 2**bits / np.where(is_grid, (1 + 2 * _GRID_MARGIN) * value_range, np.inf)
    return Knots(bits, knots, slopes, code_on_knot, has_ties, grid_origin, grid_slope)


def _quantiles(sorted_sample: Array, known: Array) -> Array:
    """Each column's knots, given how many of its sampled values are not missing."""
    last = np.maximum(known - 1, 0)
    ranks = (last[:, None] * _QUANTILES).round().astype(np.int64)
    knots = np.take_along_axis(sorted_sample, ranks, axis=1)
    knots[np.isnan(knots)] = 0
    # The column's extremes lie beyond the sample's, so the outer intervals are tripled.
    knots[:, 0] -= 2 * (knots[:, 1] - knots[:, 0])
    knots[:, -1] += 2 * (knots[:, -1] - knots[:, -2])
    return knots


def _codes_on_knots(widths: Array, codes_an_interval: int) -> Array:
    """The code of a value that equals each interval's lower knot.

    That is the interval's first code, unless the value is so common that it makes several equal
    knots. Then the intervals between them are empty, and it gets their middle code to itself.
    """
    interval = np.arange(_INTERVALS)
    is_new_value = np.ones(widths.shape, bool)
    is_new_value[:, 1:] = widths[:, :-1] > 0
    first_equal_knot = np.maximum.accumulate(np.where(is_new_value, interval, 0), axis=1)
    return (first_equal_knot + interval) * codes_an_interval // 2


def blank_extremes(knots: Knots) -> Array:
    """Each code's lowest and highest key before any row is seen, of shape (columns, codes, 2).

    A column with ties starts with empty ranges, which `encode` widens. Tracking the others would
    not pay, so each of their codes is taken to hold any key.
    """
    extremes = np.empty((len(knots.has_ties), 2**knots.bits, 2), np.int64)
    extremes[knots.has_ties] = HIGHEST, MISSING
    extremes[~knots.has_ties] = MISSING, HIGHEST
    return extremes


class EncodeWork(NamedTuple):
    """One thread's scratch space, for one column of a chunk of rows."""

    keys: Array
    numbers: Array
    codes: Array

    @staticmethod
    def of(rows: int) -> "EncodeWork":
        return EncodeWork(np.empty(rows, np.int64), np.empty(rows), np.empty(rows, np.int64))


@machine_code.kernel
def encode(
    store: Store,
    knots: Knots,
    levels: Array,
    rows: Array,
    counter: Array,
    work: EncodeWork,
    binned: Array,
    extremes: Array,
) -> None:
    """Write these rows' codes to `binned`, and widen `extremes`. Threads claim chunks of rows."""
    keys, numbers, codes = work
    chunk_rows = len(keys)
    chunk_count = (len(rows) + chunk_rows - 1) // chunk_rows
    for turn in claimed(counter, chunk_count):
        chunk = rows[turn * chunk_rows : (turn + 1) * chunk_rows]
        for j in range(len(levels)):
            gather_keys(store, j, chunk, keys)
            is_ordered = levels[j] == ORDERED
            if is_ordered:
                _ordered_codes(knots, j, holds_floats(store, j), keys[: len(chunk)], numbers, codes)
            known_codes = codes if is_ordered else keys
            missing_code = 1 << knots.bits if is_ordered else levels[j]
            for i in range(len(chunk)):
                code = pick(keys[unsigned(i)] == MISSING, missing_code, known_codes[unsigned(i)])
                binned[unsigned(chunk[unsigned(i)]), unsigned(j)] = code
            if is_ordered and knots.has_ties[j]:
                _widen_extremes(keys[: len(chunk)], codes, extremes[j])


@inlined
def _widen_extremes(keys: Array, codes: Array, extremes: Array) -> None:
    """Make each code's range in one column's `extremes`, of shape (codes, 2), hold these keys."""
    for i in range(len(keys)):
        key = keys[unsigned(i)]
        code = unsigned(codes[unsigned(i)])
        if key != MISSING and (key < extremes[code, 0] or key > extremes[code, 1]):
            extremes[code, 0] = min(extremes[code, 0], key)
            extremes[code, 1] = max(extremes[code, 1], key)


@inlined
def _floor_within(number: float, highest: float) -> int:
    """The whole part of a number, held between 0 and `highest`. NaN gives 0."""
    return int(min(number if number > 0 else 0.0, highest))


@helper
def _ordered_codes(
    knots: Knots, column: int, is_float: bool, keys: Array, numbers: Array, codes: Array
) -> None:
    """Write the code of each key to `codes`. Each step is a loop of its own, so as to vectorise."""
    code_count = 1 << knots.bits
    for i in range(len(keys)):
        numbers[unsigned(i)] = number_of(keys[unsigned(i)], is_float)

    if knots.grid_slope[column] > 0:
        origin = knots.grid_origin[column]
        slope = knots.grid_slope[column]
        for i in range(len(keys)):
            place = (numbers[unsigned(i)] - origin) * slope
            codes[unsigned(i)] = _floor_within(place, code_count - 1.0)
        return

    # Find each number's interval, which `codes` holds for now. First count every eighth knot...
    knot = knots.values[column]
    every_eighth = knot[8], knot[16], knot[24], knot[32], knot[40], knot[48], knot[56]
    for i in range(len(keys)):
        interval = 0
        for coarse_knot in every_eighth:
            interval += 8 * (numbers[unsigned(i)] >= coarse_knot)
        codes[unsigned(i)] = interval
    # ...and then take the last three steps of a binary search.
    for i in range(len(keys)):
        x = numbers[unsigned(i)]
        interval = codes[unsigned(i)]
        interval = pick(x >= knot[unsigned(interval + 4)], interval + 4, interval)
        interval = pick(x >= knot[unsigned(interval + 2)], interval + 2, interval)
        codes[unsigned(i)] = pick(x >= knot[unsigned(interval + 1)], interval + 1, interval)

    # Interpolate within the interval.
    slopes = knots.slopes[column]
    code_on_knot = knots.code_on_knot[column]
    codes_an_interval = code_count // _INTERVALS
    for i in range(len(keys)):
        x = numbers[unsigned(i)]
        interval = codes[unsigned(i)]
        lower_knot = knot[unsigned(interval)]
        place = (x - lower_knot) * slopes[unsigned(interval)]
        code = interval * codes_an_interval + _floor_within(place, codes_an_interval - 1.0)
        codes[unsigned(i)] = pick(x == lower_knot, code_on_knot[unsigned(interval)], code)
