"""Readings: how a column of text stands for numbers, dates or levels.

A fit chooses a reading (prepare/recognise/), and the tree saves it, so that new rows are read in
the same way. It is plain data, in steps that Arrow, Polars and SQL all have: replace, trim, match,
cast. Here it is applied with Arrow, to a column's distinct texts; nodes/export/ has the others.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from frametree.frames.column import Column
from frametree.frames.date_formats import YEARS, instants, is_iso, year_first
from frametree.frames.types import DAY, FLOAT64, TEXT, ColumnType
from frametree.runtime.primitives import Array

# A number that these two let through neither overflows nor underflows, which stops PostgreSQL.
LONGEST_NUMBER = 100
PLAIN_NUMBER = (
    r"^[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[01]?[0-9]?[0-9])?"
    r"|[1-9]([.][0-9]*)?[eE][-+]?2[0-9][0-9])$"
)
ODD_THOUSANDS = " '’\u00a0\u202f\u2009"
MINUS_LAST = "[0-9]-[ |]"  # as in `12-`, once the cell is between bars
_PLACEHOLDER = re.compile(
    r"[-–—?.*_]*|#?n[./]?a\.?|n[./]?d\.?|nan|nat|<na>|\\n|\(?(null|none|nil|missing|unknown|blank)\)?"
    r"|not (available|applicable)|#(div/0|value|ref|num|null|spill|calc)!|#name\?|#+",
    re.IGNORECASE,
)
# Python lowers the first to two characters, and the second by its place in a word. Engines differ.
ODD_CAPITALS = (("İ", "i"), ("Σ", "σ"))


def is_placeholder(text: str) -> bool:
    """Whether a cell says that it has no value."""
    return bool(_PLACEHOLDER.fullmatch(text.strip()))


def are_placeholders(texts: Any) -> Array:
    """`is_placeholder` for each of an Arrow array of texts."""
    may_be = ~matches(texts, "[1-9]")  # no placeholder has such a digit
    may_be[may_be] = list(map(is_placeholder, texts.filter(may_be).to_pylist()))
    return may_be


@dataclass(frozen=True)
class Reading(ABC):
    """What all readings share.

    Attributes:
        swaps: Pairs of a text and its replacement, which are applied first, in order.
        blanks: Cells that the fit named as missing, and that need no second warning.
    """

    swaps: tuple[tuple[str, str], ...] = ()
    blanks: tuple[str, ...] = ()

    @property
    @abstractmethod
    def type(self) -> ColumnType:
        """What the column holds once it is read."""

    @property
    def can_fail(self) -> bool:
        """Whether a text that the fit never saw may be missing, and not a new level."""
        return self.type != TEXT

    @abstractmethod
    def _read(self, column: Column) -> Column:
        """A column of text, as read."""

    def swapped(self, texts: Any) -> Any:
        for old, new in self.swaps:
            texts = pc.replace_substring(texts, old, new)
        return texts

    def is_sound(self) -> bool:
        """Whether a fit could have made it. Text that is not Unicode raises an error."""
        "".join([*self.blanks, *(old + new for old, new in self.swaps)]).encode()
        return all(old for old, _ in self.swaps)

    def to_json(self) -> dict[str, Any]:
        settings = {part.name: getattr(self, part.name) for part in fields(self)}
        in_use = {name: value for name, value in settings.items() if value}
        return {"as": type(self).__name__.lower()} | in_use


@dataclass(frozen=True)
class Numbers(Reading):
    """Text that stands for numbers, such as `$1,200` or `1.2K`.

    The swaps turn a cell into a plain number. It is first put between two bars (`|`), so that a
    swap can name its start or its end. A multiple is swapped for an exponent: `1.2K` is `1.2e3`.

    Attributes:
        decimal, thousands: The marks in the cells as they are typed.
        minus_last: Whether a minus sign may follow the number.
    """

    decimal: str = "."
    thousands: str = ","
    minus_last: bool = False

    @property
    def type(self) -> ColumnType:
        return FLOAT64

    def is_sound(self) -> bool:
        has_decimal_mark = self.decimal in (".", ",")
        has_thousands_mark = self.thousands in (".", ",", *ODD_THOUSANDS)
        return has_decimal_mark and has_thousands_mark and super().is_sound()

    @property
    def multiples(self) -> dict[str, int]:
        """The power of ten that each suffix stands for."""
        # Such a swap is a pair like ("K|", "e3|").
        return {old[:-1]: int(new[1:-1]) for old, new in self.swaps if new.startswith("e")}

    @property
    def faults(self) -> list[str]:
        """Patterns of what is no number, though the swaps would make one of it.

        They match a cell between its bars. The examples are for a thousands mark that is a comma.
        """
        mark = f"[{self.thousands}]"
        digit = "[0-9]"
        after_two = "[^0-9,]" if self.thousands == "," else "[^0-9]"  # India writes 1,23,456
        patterns = [
            f"{digit}{mark}{digit}[^0-9]",  # 1,5
            f"{digit}{mark}{digit * 2}{after_two}",  # 1,50
            f"{digit}{mark}{digit * 4}",  # 1,5000
            f"{digit * 4}{mark}{digit}",  # 1000,500
            f"[^0-9]0{mark}{digit}",  # 0,500
            f"{digit}[{self.decimal}].*{mark}{digit}",  # 1.5,000
            f"[)].*{digit}",  # (1)5
        ]
        if self.thousands != " ":
            patterns.append(f"{digit}.* {digit}")  # 1 5
            patterns.append(f"[^0-9]{mark}{digit}")  # ,500
        return patterns

    def values(self, texts: Any) -> Array:
        """The number in each text, or NaN."""
        bar = pa.scalar("|", texts.type)
        no_separator = pa.scalar("", texts.type)
        barred = pc.binary_join_element_wise(bar, texts, bar, no_separator)
        plain = pc.utf8_trim(self.swapped(barred), "|")
        is_number = matches(plain, PLAIN_NUMBER) & ~matches(barred, "|".join(self.faults))
        is_number &= np.asarray(pc.utf8_length(plain)) <= LONGEST_NUMBER
        numbers = np.full(len(texts), np.nan)
        numbers[is_number] = plain.filter(is_number).cast(pa.float64()).to_numpy()
        if self.minus_last:
            return np.where(matches(barred, MINUS_LAST), -numbers, numbers)
        return numbers

    def _read(self, column: Column) -> Column:
        by_code = np.append(self.values(_texts_of(column)), np.nan)  # code -1 takes the NaN
        return Column(column.name, FLOAT64, [by_code[column.values]])


@dataclass(frozen=True)
class Dates(Reading):
    """A cell is read by the first of these `strptime` formats that it matches in full.

    Any other cell is read as ISO 8601, which is how dates are written once they have been parsed.
    """

    formats: tuple[str, ...] = ()

    @property
    def type(self) -> ColumnType:
        if not any("%M" in form for form in self.formats):
            return ColumnType("date")
        has_offset = self.formats[0].endswith("z")
        return ColumnType("datetime", scale=6, zone="UTC" if has_offset else None)

    def is_sound(self) -> bool:
        reordered = [year_first(form).format for form in self.formats]
        are_whole_dates = all(re.match("%Y-%[mbB]-%d", form) for form in reordered)
        return bool(self.formats) and are_whole_dates and super().is_sound()

    @property
    def other_formats(self) -> list[str]:
        """The formats that are not ISO 8601."""
        return [form for form in self.formats if not is_iso(form)]

    def values(self, texts: Any) -> Array:
        """The instant in each text, or NaT."""
        return instants(pc.utf8_trim(self.swapped(texts), " "), self.other_formats, self.type)

    def _read(self, column: Column) -> Column:
        by_code = np.append(self.values(_texts_of(column)), np.datetime64("NaT", "us"))
        moments = by_code[column.values]
        missing = np.isnat(moments)
        ticks = np.where(missing, 0, moments.view(np.int64))
        if self.type.name == "date":
            ticks = (ticks // (DAY * 10**6)).astype(np.int32)
        return Column(column.name, self.type, [ticks], missing if missing.any() else None)


@dataclass(frozen=True)
class Words(Reading):
    """A cell is a level as it is typed, unless it is one of the `blanks`."""

    @property
    def type(self) -> ColumnType:
        return TEXT

    def _read(self, column: Column) -> Column:
        blanks = set(self.blanks)
        levels = [text for text in column.labels or () if text not in blanks]
        return column.with_levels(levels)


@dataclass(frozen=True)
class Levels(Reading):
    """A cell is the one of `levels` that it spells, whatever its outer spaces and its case.

    One of the `blanks` is missing. Any other is a new level or, if these are `ordered`, missing.
    """

    levels: tuple[str, ...] = ()
    ordered: bool = False
    keeps_case: bool = False

    @property
    def type(self) -> ColumnType:
        return TEXT

    @property
    def can_fail(self) -> bool:
        return self.ordered

    def is_sound(self) -> bool:
        return len(set(self.keys(self.levels))) == len(self.levels) and super().is_sound()

    def trimmed(self, texts: Iterable[str]) -> list[str]:
        """Each text after the swaps, and without its outer spaces."""
        return [text.strip(" ") for text in _replaced(texts, self.swaps)]

    def keys(self, texts: Iterable[str]) -> list[str]:
        """For each text, what the spellings of its level share."""
        trimmed = self.trimmed(texts)
        if self.keeps_case:
            return trimmed
        return list(map(str.lower, _replaced(trimmed, ODD_CAPITALS)))

    def key(self, text: str) -> str:
        return self.keys([text])[0]

    def spelt(self, texts: list[str]) -> list[str]:
        """Each text as its level is spelt, or as it is if it spells none."""
        variants = list(set(texts).difference(self.levels))
        if not variants:
            return texts
        level_of_key = dict(zip(self.keys(self.levels), self.levels, strict=True))
        respelt = {
            text: level_of_key.get(key, text)
            for text, key in zip(variants, self.keys(variants), strict=True)
        }
        return list(map(respelt.get, texts, texts))

    def _read(self, column: Column) -> Column:
        typed: Any = column.labels
        labels: list[Any] = self.spelt(typed)
        if blanks := set(self.blanks):
            pairs = zip(typed, labels, strict=True)
            labels = [None if text in blanks else level for text, level in pairs]
        levels = self.levels if self.ordered else dict.fromkeys(labels)
        # Several codes may now have one label, and recoding merges them.
        respelt = replace(column, labels=labels, ordered=self.ordered)
        return respelt.with_levels([level for level in levels if level is not None])


def _replaced(texts: Iterable[str], swaps: Iterable[tuple[str, str]]) -> Iterable[str]:
    for old, new in swaps:
        texts = [text.replace(old, new) for text in texts]
    return texts


@dataclass
class TextColumn(Column):
    """A column of text from a prepared frame, which may hold its numbers or dates already.

    Attributes:
        parse: Asks the frame for those. `replace` and `take` drop it, as the rows may then differ.
    """

    parse: Callable[[Reading], Column] | None = field(default=None, init=False)

    @staticmethod
    def of(column: Column, parse: Callable[[Reading], Column]) -> "TextColumn":
        text = TextColumn(**{part.name: getattr(column, part.name) for part in fields(Column)})
        text.parse = parse
        return text


def read_as(column: Column, reading: Reading | None) -> Column:
    """The column as a reading gives it. One that is not text is taken to be converted already."""
    if isinstance(reading, Dates) and column.type.name in ("date", "datetime"):
        return _within_years(column.to_values())
    if reading is None or column.type != TEXT:
        return column
    if isinstance(column, TextColumn) and column.parse and isinstance(reading, Numbers | Dates):
        return column.parse(reading)
    return reading._read(column)


def _texts_of(column: Column) -> Any:
    return pa.array(column.labels, pa.large_string())


def _within_years(dates: Column) -> Column:
    """Make missing the dates outside `YEARS`, such as 9999-12-31, as they would be from text."""
    first, end = (
        int(np.datetime64(str(year), "s").astype(np.int64)) // dates.type.step
        for year in (YEARS.start, YEARS.stop)
    )
    ticks = dates.values if dates.wide is None else np.array(dates.wide)[dates.values]
    return replace(dates, missing=dates.is_missing() | (ticks < first) | (ticks >= end))


def reading_from_json(saved: dict[str, Any]) -> Reading:
    """The reading that `to_json` saved. Its lists become tuples again."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    kinds: dict[str, Any] = {"numbers": Numbers, "dates": Dates, "levels": Levels, "words": Words}
    reading: Reading = kinds[saved["as"]](**{k: frozen(v) for k, v in saved.items() if k != "as"})
    return reading


def matches(texts: Any, pattern: str) -> Array:
    """Mark the texts of an Arrow array in which a regular expression is found."""
    is_match: Array = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return is_match
