"""Where a cut goes in the gap between two neighbouring values: `low <= cut < high`.

Any point of the gap divides the training rows alike, so the `threshold` option chooses a style.
"observed" is `low`, "midpoint" is the middle, and "round" is the value with the fewest digits, and
of those the nearest to the middle. Floats are cut an array at a time. Times, decimals and huge
integers, which a float would round, are cut one by one in exact fractions.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain

import numpy as np

from frametree.frames import types
from frametree.frames.types import ColumnType, exact_text, from_clock, to_clock
from frametree.runtime.primitives import Array

_LARGEST_FLOAT = np.finfo(float).max
_LAST_EXACT_POWER_OF_TEN = 22  # no float is exactly 10**23
_HALF = Fraction(1, 2)
_DAY_HOUR_MINUTE = (Fraction(types.DAY), Fraction(3600), Fraction(60))  # in seconds


def float_cuts(low: Array, high: Array, style: str, is_float32: Array) -> Array:
    """A cut in each gap. Where `is_float32`, the cut separates the two values in float32 too."""
    with np.errstate(all="ignore"):
        limit = _float32_limit(high, is_float32) if is_float32.any() else high
        if np.isinf(low).any() or np.isinf(high).any():
            low, high = _finite_gap(low, high)
            limit = np.minimum(limit, high)
        if style == "observed":
            return low
        middle = low / 2 + high / 2  # the sum could overflow
        candidates = [middle]
        if style == "round":
            # The gap holds a multiple of 10**power, and at most one of 10**(power + 1). The power
            # below is for where a multiple is lost to rounding, or to the limit.
            power = np.floor(np.log10(np.minimum(high - low, _LARGEST_FLOAT)))
            candidates = [_nearest_multiple(middle, power + offset) for offset in (-1, 0, 1)]
        cuts = low
        for candidate in candidates:  # the last that fits is the roundest
            fits = (low <= candidate) & (candidate < limit)
            cuts = np.where(fits, candidate, cuts)
        return cuts + 0.0  # no negative zero


def _float32_limit(high: Array, is_float32: Array) -> Array:
    """What a cut must stay under. Past halfway from the float32 below, it would round to `high`."""
    below = np.nextafter(high.astype(np.float32), np.float32(-np.inf)).astype(float)
    halfway = (below + high) / 2
    return np.where(is_float32 & np.isfinite(halfway), halfway, high)


def _finite_gap(low: Array, high: Array) -> tuple[Array, Array]:
    """A finite part of each gap, as every file format can hold a finite cut.

    An infinite end moves to the other end's own size away from it, or to 1 away if that is more.
    """
    low = np.where(np.isinf(low) & np.isinf(high), 0, low)
    under_high = np.maximum(high - np.maximum(1, np.abs(high)), -_LARGEST_FLOAT)
    low = np.where(np.isinf(low) & (under_high < high), under_high, low)
    over_low = np.minimum(low + np.maximum(1, np.abs(low)), _LARGEST_FLOAT)
    high = np.where(np.isinf(high), over_low, high)
    return low, high


def _nearest_multiple(numbers: Array, power: Array) -> Array:
    """The multiple of 10**power that is nearest each number. A tie goes to the lower.

    It divides by 10 where it might multiply by 0.1, which no float holds: 3 * 0.1 is not 0.3.
    """
    scale = 10.0 ** np.abs(power)
    in_steps = np.where(power < 0, numbers * scale, numbers / scale)
    steps = np.ceil(in_steps - 0.5)
    multiples = np.where(power < 0, steps / scale, steps * scale)
    for i in np.flatnonzero(np.abs(power) > _LAST_EXACT_POWER_OF_TEN):  # parsing rounds just once
        multiples[i] = float(f"{steps[i]:.0f}e{power[i]:.0f}") if np.isfinite(steps[i]) else np.nan
    return multiples


def exact_cut(kind: ColumnType, low: int, high: int, style: str) -> str:
    """The text of a cut between two stored integers of a time, a decimal or a huge integer."""
    low_value, high_value = low * kind.step, high * kind.step
    middle = (low_value + high_value) / 2
    if style == "observed":
        cut = low_value
    elif style == "midpoint":  # a time is never finer than its column
        cut = middle if kind.is_number else (low + high) // 2 * kind.step
    else:
        candidates = _round_values(kind, middle, high_value - low_value)
        cut = next((value for value in candidates if low_value <= value < high_value), low_value)
    return exact_text(kind, cut)


def _round_values(kind: ColumnType, middle: Fraction, width: Fraction) -> Iterator[Fraction]:
    """The values nearest `middle` at each degree of roundness, the roundest first."""
    if kind.is_number:
        digits_of_width = len(str(math.ceil(width)))
        return (_nearest_step(middle, step) for step in _powers_of_ten(digits_of_width, kind))
    clock_steps = chain(_DAY_HOUR_MINUTE, _powers_of_ten(1, kind))  # then 10 seconds, 1, 0.1, ...
    if kind.name in ("date", "datetime"):
        return _round_instants(middle, kind.zone, clock_steps)
    return (_nearest_step(middle, step) for step in clock_steps)


def _round_instants(
    middle: Fraction, zone: str | None, steps: Iterator[Fraction]
) -> Iterator[Fraction]:
    """The nearest start of a year, of a month, and of each step, on the clocks of a zone."""
    second = math.floor(middle)
    # Python's years end at 9999, but the calendar repeats.
    if whole_cycles := types.cycles_beyond(second) * types.CYCLE:
        for instant in _round_instants(middle - whole_cycles, zone, steps):
            yield instant + whole_cycles
        return

    local = to_clock(second, zone)
    this_month = local.replace(day=1, hour=0, minute=0, second=0)
    this_year = this_month.replace(month=1)
    next_year = this_year.replace(year=local.year + 1)
    next_month = this_month.replace(month=local.month + 1) if local.month < 12 else next_year
    for before, after in ((this_year, next_year), (this_month, next_month)):
        start, end = from_clock(before), from_clock(after)
        yield Fraction(start if 2 * middle <= start + end else end)

    utc_offset = from_clock(local.replace(tzinfo=None)) - from_clock(local)
    on_the_clock = middle + utc_offset
    for step in steps:
        yield _nearest_step(on_the_clock, step) - utc_offset


def _powers_of_ten(highest: int, kind: ColumnType) -> Iterator[Fraction]:
    """From 10**highest down to the last decimal place that the type holds."""
    return (Fraction(10) ** power for power in range(highest, -kind.scale - 1, -1))


def _nearest_step(value: Fraction, step: Fraction) -> Fraction:
    """The multiple of `step` that is nearest the value. A tie goes to the lower."""
    return math.ceil(value / step - _HALF) * step
