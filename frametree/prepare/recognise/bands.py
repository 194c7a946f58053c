"""Recognise levels that are bands of numbers, such as `640-644`, `< 1 year` and `10+ years`.

Each level is parsed into its two ends and a unit. If the bands are on one scale and do not overlap,
the column's levels get their order, so that a split cuts them at one point.
"""

import math
import re
from itertools import pairwise
from typing import NamedTuple

from frametree.frames.text import Levels, is_placeholder
from frametree.prepare.recognise.finding import Finding, Texts
from frametree.prepare.recognise.levels import spellings_of

_FEWEST_BANDS = 3
_MOST_BANDS = 1000
_MOST_CHARACTERS = 200  # of one band, less its outer spaces

_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(
    r"((?:^|(?<=[(\[<>=≤≥,])|(?<=to )|(?<=[,<>=] ))-)?"  # a minus, but not the dash of a range
    r"(\d{1,3}(?:,\d{3})+(?!\d)|\d*\.?\d+)"  # digits
    r"(?: ?(k|m(?=\W*$|\W+\d))\b)?"  # a multiple
)
_MULTIPLES = {"k": 1e3, "m": 1e6, "": 1}
_INTERVAL = r"[(\[][^,]*,[^,]*[)\]]"  # as in (100,200]
_RANGE = r"[-–—<≤]|\b(to|and|under|less)\b|^[(\[].*,"
_BELOW = r"<|≤|\b(under|below|less|fewer|younger|lower|up ?to|at most|lt|le)\b"
_ABOVE = r">|≥|\+|\b(over|above|more|older|greater|higher|plus|up|at least|gt|ge)\b"
_REVERSED = r"\b(no|not)\b|^[^\d<>]*\d[\d.,k ]*[<>≤≥]"  # "no more than 5", and "5 < x"
_NOT_A_UNIT = rf"{_BELOW}|{_ABOVE}|\b(than|to|and|or|from|between|but|of|x|old|aged?)\b|[\W_]"
# A year is 360 days, so that a band that ends at 12 months meets one that starts at 1 year.
_DAYS_IN = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 360}


class _Band(NamedTuple):
    """A range of numbers. An open end is infinite, and a single number is both ends."""

    low: float
    high: float
    unit: str

    def in_days(self) -> "_Band":
        days = _DAYS_IN[self.unit]
        return _Band(self.low * days, self.high * days, "day")


def find_bands(texts: Texts) -> Finding | None:
    """Put a column's levels in order if they are bands. Gives None if they are not.

    One level without digits is allowed, such as `refused`, and is read as missing.
    """
    if not _FEWEST_BANDS <= len(texts.counts) <= _MOST_BANDS or not texts.look_like(_DIGIT):
        return None
    reading, levels, variants = spellings_of(texts)
    bands = {}
    for level in filter(_DIGIT.search, levels):
        band = _parsed(reading.key(level))
        if band is None:
            return None
        bands[level] = band
    words = [level for level in levels if level not in bands and not is_placeholder(level)]
    if len(words) > 1 or len(bands) < _FEWEST_BANDS:
        return None

    units = {band.unit for band in bands.values()}
    if len(units - {""}) > 1:
        if not units <= _DAYS_IN.keys():
            return None
        bands = {level: band.in_days() for level, band in bands.items()}
    elif all(band.low == band.high for band in bands.values()):
        return None  # plain numbers in one unit are for numbers.py

    order = tuple(sorted(bands, key=lambda level: (bands[level].low, bands[level].high)))
    if any(_clash(bands[lower], bands[upper]) for lower, upper in pairwise(order)):
        return None
    blanks = tuple(text for word in words for text in variants.get(word, [word]))
    ordered = Levels(reading.swaps, blanks, levels=order, ordered=True)
    return Finding(ordered, f"{order[0]!r} to {order[-1]!r}")


def _clash(lower: _Band, upper: _Band) -> bool:
    """Whether two neighbouring bands are the same, or overlap so that they have no order."""
    if (lower.low, lower.high) == (upper.low, upper.high):
        return True
    # `10+` and then `100+` overlap, but are plainly steps of one ladder.
    both_open_above = lower.high == upper.high == math.inf
    both_open_below = lower.low == upper.low == -math.inf
    return lower.high > upper.low and not (both_open_above or both_open_below)


def _parsed(text: str) -> _Band | None:
    """Parse one level, which is in lower case. Gives None if it is not a band."""
    if len(text) > _MOST_CHARACTERS:
        return None
    text = re.sub("[$€£¥₹]", "", text).replace("−", "-")
    if re.fullmatch(_INTERVAL, text):
        text = re.sub(", *", ", ", text)  # so that its comma is not taken to mark thousands
    numbers = _numbers_in(text)
    wording = _NUMBER.sub(" ", text).replace("_", " ")
    unit_words = {word.removesuffix("s") for word in re.sub(_NOT_A_UNIT, " ", wording).split()}
    unit = " ".join(sorted(unit_words))

    if len(numbers) == 2:
        low, high = numbers
        return _Band(low, high, unit) if re.search(_RANGE, wording) and low <= high else None
    if len(numbers) != 1:
        return None
    (number,) = numbers
    is_open_below = re.search(_BELOW, wording)
    is_open_above = re.search(_ABOVE, wording.replace("up to", ""))
    if (is_open_below and is_open_above) or re.search(_REVERSED, text):
        return None
    low = -math.inf if is_open_below else number
    high = math.inf if is_open_above else number
    return _Band(low, high, unit)


def _numbers_in(text: str) -> list[float]:
    """List a level's numbers, with their multiples applied. `10-20k` starts at 10,000."""
    parts = _NUMBER.findall(text)
    numbers = [float(sign + digits.replace(",", "")) for sign, digits, _ in parts]
    factors = [_MULTIPLES[multiple] for _, _, multiple in parts]
    shares_one_multiple = len(numbers) == 2 and factors[0] == 1 and numbers[0] < numbers[1]
    if shares_one_multiple:
        factors[0] = factors[1]
    return [number * factor for number, factor in zip(numbers, factors, strict=True)]
