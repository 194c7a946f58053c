"""How each value gets a 16-bit code, from which a shift makes its bin."""

from typing import NamedTuple

import numpy as np

from frametree.engines.rows import CONTINUOUS, MANY_VALUES
from frametree.frames.keys import HIGHEST, MISSING, Store, gather_keys, holds_floats, number_of
from frametree.runtime.jit import fitting, helper
from frametree.runtime.primitives import Array, claim, pick, unsigned

_FEWEST_BITS, MOST_BITS = 8, 14
CACHED_ROWS = 1024  # are visited for one column after another
_SEGMENTS = 64  # codes run linearly between this many quantiles
# Quantiles crowd towards the ends, where a bin of a given size bounds the gain least tightly.
_QUANTILES = np.sin(np.linspace(0, np.pi / 2, _SEGMENTS + 1)) ** 2


class Knots(NamedTuple):
    """The map from a value to its code, a row a column. Missing values get code `2**bits`."""

    bits: int
    knots: Array
    slopes: Array
    on_knot: Array  # the code of a value equal to a knot: a much-repeated value gets its own
    tied: Array  # whether the column repeats values, so that its extremes are worth tracking
    low: Array
    step: Array  # above 0 where values lie on a coarse grid: code = (value - low) * step


class Codes(NamedTuple):
    """What the search knows about each column's codes."""

    bits: Array  # missing values have the code 2**bits
    levels: Array  # how many levels a nominal column has; -1 for an ordered column
    cuts: Array  # how many cuts an ordered column has at the root, or a huge number
    values_before: Array  # distinct values under each code, counting at most two a code
    highest: Array  # the highest key at or under each code


def make_knots(sample: Array, bits: int) -> Knots:
    """Knots from a sample: a row of floats for each column, with NaN for missing."""
    bits = min(max(bits, _FEWEST_BITS), MOST_BITS)
    per_segment = 2**bits // _SEGMENTS
    sample = np.sort(sample.clip(-1e300, 1e300))
    last = np.maximum((sample == sample).sum(axis=1) - 1, 0)
    at = (last[:, None] * _QUANTILES).round().astype(np.int64)
    knots = np.take_along_axis(sample, at, axis=1)
    knots[np.isnan(knots)] = 0
    # The sample's extremes are not the column's.
    knots[:, 0] -= 2 * (knots[:, 1] - knots[:, 0])
    knots[:, -1] += 2 * (knots[:, -1] - knots[:, -2])
    widths = np.diff(knots)
    slopes = per_segment / np.where(widths > 1e-300, widths, np.inf)
    position = np.arange(_SEGMENTS)
    opens_run = np.ones(widths.shape, bool)
    opens_run[:, 1:] = widths[:, :-1] > 0
    run_start = np.maximum.accumulate(opens_run * position, axis=1)
    gaps = np.diff(sample)
    tied = (gaps == 0).any(axis=1) | (last < MANY_VALUES)
    # A grid is given a margin of a quarter either side, for values that the sample missed.
    span = np.nansum(gaps, axis=1)
    gap = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    step = 2**bits / np.where((span > 1e-290) & (span / 2 ** (bits - 1) < gap), 1.5 * span, np.inf)
    on_knot = (run_start + position) * per_segment // 2
    return Knots(bits, knots, slopes, on_knot, tied, sample[:, 0] - span / 4, step)


def blank_extremes(knots: Knots) -> Array:
    """The lowest and highest key of each column and code, before any row is seen."""
    extremes = np.empty((len(knots.tied), 2**knots.bits, 2), np.int64)
    extremes[knots.tied] = HIGHEST, MISSING
    extremes[~knots.tied] = MISSING, HIGHEST
    return extremes


def merge_extremes(a: Array, b: Array) -> Array:
    return np.stack([np.minimum(a[..., 0], b[..., 0]), np.maximum(a[..., 1], b[..., 1])], axis=-1)


def pack_codes(extremes: Array) -> tuple[Array, Array]:
    """Renumber, in place, the codes of each column that uses at most half of them.

    Returns each column's bits, and the new number of each code.
    """
    used, size = extremes[..., 0] <= extremes[..., 1], extremes.shape[1]
    ranks = np.empty((len(used), size + 1), np.uint16)
    ranks[:, :size] = used.cumsum(axis=1, dtype=np.uint16) - used
    bits = np.ceil(np.log2(used.sum(axis=1).clip(1))).astype(np.int64)
    ranks[:, size] = 1 << bits
    for j in np.flatnonzero(1 << bits < size).tolist():
        own = extremes[j, used[j]]
        extremes[j, : len(own)], extremes[j, len(own) :] = own, (HIGHEST, MISSING)
    return bits, ranks


def make_codes(
    levels: Array, distinct: list[Array | None], extremes: Array, bits: Array | None = None
) -> Codes:
    """`distinct` holds each column's keys, or None if it has more than `MANY_VALUES`."""
    low, high = extremes[..., 0], extremes[..., 1]
    before = np.zeros((len(levels), low.shape[1] + 1), np.int32)
    np.add(low <= high, low < high, dtype=np.int32).cumsum(axis=1, out=before[:, 1:])
    cuts = np.array([CONTINUOUS if keys is None else len(keys) - 1 for keys in distinct], np.int64)
    bits = np.full(len(levels), low.shape[1].bit_length() - 1) if bits is None else bits
    return Codes(bits, levels, cuts, before, np.maximum.accumulate(high, axis=1))


def few_keys(keys: Array) -> Array | None:
    """The distinct keys that are not missing, or None if there are many."""
    keys = np.sort(keys[keys != MISSING])
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    return keys if len(keys) <= MANY_VALUES else None


@fitting.kernel
def encode(
    store: Store,
    knots: Knots,
    levels: Array,
    rows: Array,
    counter: Array,
    keys: Array,
    numbers: Array,
    codes: Array,
    binned: Array,
    extremes: Array,
) -> None:
    while True:
        chunk = rows[claim(counter) * len(keys) :][: len(keys)]
        if not len(chunk):
            return
        for j in range(len(levels)):
            gather_keys(store, j, chunk, keys)
            if levels[j] < 0:
                _ordered_codes(knots, j, holds_floats(store, j), keys[: len(chunk)], numbers, codes)
            found, on_missing = (codes, 1 << knots.bits) if levels[j] < 0 else (keys, levels[j])
            for i in range(len(chunk)):
                code = pick(keys[unsigned(i)] == MISSING, on_missing, found[unsigned(i)])
                binned[unsigned(chunk[unsigned(i)]), unsigned(j)] = code
            if levels[j] < 0 and knots.tied[j]:
                seen = extremes[j]
                for i in range(len(chunk)):
                    key, at = keys[unsigned(i)], unsigned(codes[unsigned(i)])
                    if key != MISSING and (key < seen[at, 0] or key > seen[at, 1]):
                        seen[at, 0], seen[at, 1] = min(seen[at, 0], key), max(seen[at, 1], key)


@helper
def _ordered_codes(
    knots: Knots, column: int, is_float: bool, keys: Array, numbers: Array, codes: Array
) -> None:
    at, slopes, on_knot = knots.knots[column], knots.slopes[column], knots.on_knot[column]
    per_segment = (1 << knots.bits) // _SEGMENTS
    for i in range(len(keys)):
        numbers[unsigned(i)] = number_of(keys[unsigned(i)], is_float)
    if knots.step[column] > 0:
        low, step, top = knots.low[column], knots.step[column], (1 << knots.bits) - 1.0
        for i in range(len(keys)):
            place = (numbers[unsigned(i)] - low) * step
            codes[unsigned(i)] = int(min(place if place > 0 else 0.0, top))
        return
    # Counting the knots below a value vectorises, so a binary search takes only the last steps.
    coarse = at[8], at[16], at[24], at[32], at[40], at[48], at[56]
    for i in range(len(keys)):
        segment = 0
        for knot in coarse:
            segment += 8 * (numbers[unsigned(i)] >= knot)
        codes[unsigned(i)] = segment
    for i in range(len(keys)):
        x, segment = numbers[unsigned(i)], codes[unsigned(i)]
        segment = pick(x >= at[unsigned(segment + 4)], segment + 4, segment)
        segment = pick(x >= at[unsigned(segment + 2)], segment + 2, segment)
        codes[unsigned(i)] = pick(x >= at[unsigned(segment + 1)], segment + 1, segment)
    for i in range(len(keys)):
        x, segment = numbers[unsigned(i)], codes[unsigned(i)]
        knot = at[unsigned(segment)]
        step = (x - knot) * slopes[unsigned(segment)]
        code = segment * per_segment + int(min(step if step > 0 else 0.0, per_segment - 1.0))
        codes[unsigned(i)] = pick(x == knot, on_knot[unsigned(segment)], code)


@fitting.kernel
def recode(columns: Array, new_codes: Array, rows: Array, binned: Array) -> None:
    for start in range(0, len(rows), CACHED_ROWS):
        some = rows[start : start + CACHED_ROWS]
        for j in columns:
            codes, new = binned[:, j], new_codes[j]
            for i in range(len(some)):
                codes[unsigned(some[unsigned(i)])] = new[codes[unsigned(some[unsigned(i)])]]
