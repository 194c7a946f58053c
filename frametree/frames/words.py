"""Levels, counts and figures as people read them.

Everything here turns one value into text. A `Unit` puts back the `$`, `%` or `months` that was
taken off a column of text when it was read as numbers.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from frametree.frames.text import Numbers, Reading
from frametree.frames.types import Label

_USUAL_DIGITS, _MOST_DIGITS = 4, 16
_PLAIN_POWERS = range(-4, 15)  # numbers of other sizes are written with an exponent
_SIGNS_WITHOUT_SPACE = ("%", "‰", "°")


class Unit(NamedTuple):
    """What stood before and after the numbers of a column, each with any space that it needs.

    Attributes:
        singular: What follows the number 1 in place of `suffix`, as in "1 month".
    """

    prefix: str = ""
    suffix: str = ""
    singular: str = ""

    @property
    def is_empty(self) -> bool:
        return not (self.prefix or self.suffix)

    @property
    def of_differences(self) -> "Unit":
        """The unit of a difference of two values: from 10% to 12% is 2 points."""
        return Unit("", " points", " point") if self.suffix == "%" else self

    def after_name(self, name: str) -> str:
        """A label for an axis of bare numbers, as in "Loan.Length (months)"."""
        unit = (self.prefix.strip() + self.suffix).strip()
        return f"{name} ({unit})" if unit else name

    def around(self, number: str) -> str:
        """A written number with this unit. A sign stays in front, as in "-$5"."""
        digits = number.lstrip("+-")
        if digits in ("nan", "inf"):
            return number
        sign = number.removesuffix(digits)
        suffix = self.singular if digits == "1" else self.suffix
        return f"{sign}{self.prefix}{digits}{suffix}"


@functools.lru_cache(256)
def unit_of(reading: Reading | None) -> Unit:
    """The unit that a reading takes off a column's cells. Most columns have the empty one."""
    if not isinstance(reading, Numbers):
        return Unit()
    # A cell is read between two bars, so `|$` to `|` takes off a prefix and `%|` to `|` a suffix.
    affixes = [old for old, new in reading.swaps if new == "|" and old != "-|"]
    prefixes = [affix[1:] for affix in affixes if affix.startswith("|")]
    suffixes = [affix[:-1] for affix in affixes if affix.endswith("|")]
    prefix = _fullest_spelling(prefixes)
    if prefix.rstrip(".").isalpha():  # "USD 5" and "Rs. 5", but "$5"
        prefix += " "
    suffix = _fullest_spelling(suffixes)
    singular = suffix.removesuffix("s") if suffix.removesuffix("s") in suffixes else suffix
    space = " " if suffix and not suffix.startswith(_SIGNS_WITHOUT_SPACE) else ""
    return Unit(prefix, space + suffix, space + singular)


def _fullest_spelling(spellings: list[str]) -> str:
    """The longest, and of those the one in lower case: "months" before "month" or "Months"."""
    return max(spellings, key=lambda spelling: (len(spelling), spelling), default="")


def level_text(label: Label) -> str:
    """A level as typed, in quotes where it could be misread without them."""
    if not isinstance(label, str):
        return str(label)
    is_empty_or_padded = not label or label != label.strip()
    is_like_a_list = "," in label or "{" in label or "}" in label
    is_like_a_condition = label == "missing" or label.endswith(" or missing")
    return f'"{label}"' if is_empty_or_padded or is_like_a_list or is_like_a_condition else label


def counted(count: int, one: str, many: str) -> str:
    """A count with its noun, as in "1 leaf" or "1,200 leaves"."""
    return f"{count:,} {one if count == 1 else many}"


def all_of(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def figure(value: float, spread: float = math.nan) -> str:
    """Four digits, and more where it takes them to show differences the size of `spread`."""
    if not value or not math.isfinite(value):
        return f"{value:zg}"
    digits = _USUAL_DIGITS
    if spread > 0:
        # These reach the second digit of the spread.
        digits = max(digits, _power_of_ten(value) - _power_of_ten(spread) + 2)
    return to_digits(value, min(digits, _MOST_DIGITS))


def to_digits(value: float, digits: int) -> str:
    """A number to so many significant digits, without trailing zeros. Its whole part is kept."""
    power = _power_of_ten(value or 1)
    if power not in _PLAIN_POWERS:
        return f"{value:.{digits}g}"
    decimals = max(digits - power - 1, 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def percent(rate: float) -> str:
    """A rate as a percentage, which never rounds to 0% or 100% unless it is that."""
    from_an_end = min(abs(rate), abs(1 - rate))
    has_two_whole_digits = from_an_end >= 0.095
    is_at_an_end = from_an_end < 1e-12
    if has_two_whole_digits or is_at_an_end:
        return f"{rate:.0%}"
    decimals = max(1, -_power_of_ten(from_an_end) - 1)
    return f"{rate:.{decimals}%}"


def _power_of_ten(value: float) -> int:
    """The place of the first digit: 2 for 345, and -2 for 0.03."""
    return math.floor(math.log10(abs(value)))
