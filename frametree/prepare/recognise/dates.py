"""Recognise dates and datetimes that are written as text.

The texts are tried against a list of `strptime` formats twice: once with the day before the month,
and once with the month first. The way that reads more of them wins. Neither that order nor the
century is ever guessed: if the texts leave one open, the finding gives code that settles it.
"""

import datetime as dt
import functools
import re
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from frametree.frames.date_formats import format_pattern, marks_in, marks_of
from frametree.frames.text import Dates, matches
from frametree.prepare.recognise.finding import (
    MANY,
    Finding,
    Patterns,
    Texts,
    conversion,
    odd_spaces,
    with_strays,
    without_strays,
)
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets

_STARTS_LIKE_A_DATE = re.compile(
    r"^\s*(\d{1,4}[-/.]\d\d?[-/.]\d\d?"  # 2024-03-01, 1.3.24
    r"|\d{4}[-/]\d\d\s*$"  # 2024-03
    r"|\d\d?[-/]\d{4}\s*$"  # 3/2024
    r"|\d{4}-[A-Za-z]{3}"  # 2024-Mar
    r"|([A-Za-z]{3,9},? )?(\d\d?[-/ ]?)?"  # Friday, 1 March 2024
    r"(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\D{0,8}\d"
    r"|\d{8}T"  # 20240301T120000
    r"|\d\d?(st|nd|rd|th) "  # 1st March
    r"|\d\d?[-/. ]+[^\W\d]{3,9}[-/. ]+\d{4})"  # 1 März 2024
)
# A day, a month and a four-digit year, and perhaps a time, even if no format here reads them.
_SURELY_A_DATE = re.compile(
    r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d{4})(,?[ T]\d\d?:.*)?\s*"
)
_BIRTH_NAME = re.compile(r"(?i)birth|born|(?<![a-z])d\.?o\.?b(?![a-z])")

# Replacements that bring other spellings to those of the formats.
_SWAPS = [
    ("  ", " "),
    ("Z", "+00:00"),
    (" UTC", "+00:00"),
    (" GMT", "+00:00"),
    ("Sept ", "Sep "),
    ("1st", "1"),
    ("2nd", "2"),
    ("3rd", "3"),
    ("th", ""),
]

# A layout is a format to which a time of day may yet be added. The first that fits a text takes it.
_WITH_SHORT_MONTH_NAME = [
    *("%-d %b %Y", "%-d-%b-%Y", "%-d/%b/%Y", "%d%b%Y", "%-d %b, %Y"),
    *("%b %-d, %Y", "%b %-d %Y", "%b-%-d-%Y", "%b. %-d, %Y"),
    *("%b %Y", "%b-%Y"),
]
_WITH_MONTH_NAME = [
    *_WITH_SHORT_MONTH_NAME,
    *(layout.replace("%b", "%B") for layout in _WITH_SHORT_MONTH_NAME),
]
_UNAMBIGUOUS = [
    *("%Y-%m-%d", "%Y-%-m-%-d", "%Y/%-m/%-d", "%Y.%-m.%-d", "%Y-%b-%-d"),
    *_WITH_MONTH_NAME,
    *("%Y-%m", "%Y/%m", "%-m/%Y", "%m-%Y"),
    *("%a, %-d %b %Y", "%a %b %-d %Y", "%a, %b %-d, %Y"),
    *("%A, %B %-d, %Y", "%A, %-d %B %Y", "%A %-d %B %Y"),
    *("%Y%m%dT%H%M%S", "%a %b %-d %H:%M:%S %Y"),
]
_DAY_FIRST = ["%-d/%-m/%Y", "%-d-%-m-%Y", "%d.%m.%Y", "%-d.%-m.%Y"]
_MONTH_FIRST = ["%-m/%-d/%Y", "%-m-%-d-%Y", "%m.%d.%Y", "%-m.%-d.%Y"]
_LIKE_A_VERSION = ("%-d.%-m.%Y", "%-m.%-d.%Y")  # with a two-digit year, as in 1.2.10
_CLOCKS = [
    f"{separator}{hour}:%M{seconds}{am_pm}"
    for separator in (" ", "T", ", ")
    for hour, am_pm in (("%H", ""), ("%-H", ""), ("%I", " %p"), ("%I", "%p"))
    for seconds in ("", ":%S", ":%S.%f")
]
_ZONED_CLOCKS = [clock + zone for clock in _CLOCKS for zone in ("%:z", "%z", "%#z", " %:z", " %z")]

_LEAST_DATE_SHARE = 0.8  # of the distinct texts, for the column to be called dates with strays
# The column mixes both orders unless the texts that only the winner reads outnumber those that only
# its rival reads by this ratio.
_MIXED_ORDER_RATIO = 10
_YEARS_AHEAD = 15  # as far as due dates are taken to reach
_CENTURY = 100


class _Attempt(NamedTuple):
    """A reading, and the instant or NaT that it gives each of `Texts.filled`."""

    reading: Dates
    instants: Array

    @property
    def is_read(self) -> Array:
        return ~np.isnat(self.instants)

    def disagrees_with(self, other: "_Attempt") -> Array:
        """Mark the texts that both read, but as different instants."""
        return self.is_read & other.is_read & (self.instants != other.instants)


def find_dates(texts: Texts) -> Finding | None:
    """Read a column as dates, or say why it cannot be. Gives None if it does not hold dates."""
    if not texts.look_like(_STARTS_LIKE_A_DATE) or all(map(_is_a_season, texts.filled)):
        return None
    best, rival = _attempts_in_both_orders(texts)
    is_read = best.is_read

    if not texts.are_read(is_read):
        are_mostly_dates = (is_read | rival.is_read).mean() >= _LEAST_DATE_SHARE
        if are_mostly_dates and is_read.sum() >= 2:
            return _dates_with_strays(texts, best, rival)
        return _dates_in_no_known_format(texts, is_read)

    read_by_best_alone = (is_read & ~rival.is_read).sum()
    read_by_rival_alone = (rival.is_read & ~is_read).sum()
    if read_by_rival_alone > read_by_best_alone / _MIXED_ORDER_RATIO:
        return _dates_with_strays(texts, best, rival)
    return _ambiguity(texts, best, rival) or _accepted(texts, best, rival)


def _is_a_season(text: str) -> bool:
    """Whether the text is a pair of years, such as 2010-11."""
    years = re.fullmatch(r"\s*(\d{4})[-/](\d\d)\s*", text)
    return years is not None and (int(years[1]) + 1) % _CENTURY == int(years[2])


def _attempts_in_both_orders(texts: Texts) -> list[_Attempt]:
    """Read the texts day-first and month-first. The attempt that reads more comes first."""
    all_text = "|".join(map(str.strip, texts.filled))
    swaps = [(space, " ") for space in odd_spaces(texts.patterns.distinct)]
    swaps += [(old, new) for old, new in _SWAPS if old in all_text]
    base = Dates(tuple(swaps))

    by_marks = _grouped_by_marks(pc.utf8_trim(base.swapped(texts.array), " "))

    @functools.cache  # the two orders often lead to the same formats
    def attempt_with(formats: tuple[str, ...]) -> _Attempt:
        reading = replace(base, formats=formats)
        return _Attempt(reading, reading.values(texts.array))

    def attempt(layouts: list[str]) -> _Attempt:
        return attempt_with(_formats_needed(by_marks, layouts))

    orders = (_DAY_FIRST, _MONTH_FIRST)
    attempts = [attempt(_UNAMBIGUOUS + order) for order in orders]
    if not any(texts.are_read(attempt.is_read) for attempt in attempts):
        attempts = [
            attempt(_with_two_digit_years(order) + _UNAMBIGUOUS + order) for order in orders
        ]
    return sorted(attempts, key=lambda attempt: -attempt.is_read.sum())


def _with_two_digit_years(order: list[str]) -> list[str]:
    layouts = [layout for layout in _WITH_MONTH_NAME + order if layout not in _LIKE_A_VERSION]
    return [layout.replace("%Y", "%y") for layout in layouts]


def _grouped_by_marks(texts: Any) -> dict[str, Any]:
    """Group an Arrow array of texts by their punctuation, which rules out most formats at once."""
    patterns = Patterns.of(texts)
    marks = pa.array(map(marks_in, patterns.distinct), pa.string()).dictionary_encode()
    codes = marks.indices.to_numpy()[patterns.codes]
    in_groups = texts.take(codes.argsort(kind="stable"))
    edges = pairwise(offsets(np.bincount(codes)).tolist())
    groups = (in_groups[start:end] for start, end in edges)
    return dict(zip(marks.dictionary.to_pylist(), groups, strict=True))


def _formats_needed(by_marks: dict[str, Any], layouts: list[str]) -> tuple[str, ...]:
    """List the formats that the texts need, of those that these layouts lead to."""
    unmatched = dict(by_marks)
    texts_by_format: dict[str, int] = {}
    for layout in layouts:
        if not any(marks.startswith(marks_of(layout)) for marks in unmatched):
            continue
        for form, marks in _formats_of(layout):
            if marks not in unmatched:
                continue
            fits = matches(unmatched[marks], "(?i)" + format_pattern(form))
            if fits.any():
                texts_by_format[form] = int(fits.sum())
                unmatched[marks] = unmatched[marks].filter(~fits)
            if fits.all():
                del unmatched[marks]

    # Times with a zone and times without are not on one scale, so only the commoner sort is read.
    zoned_texts = sum(count for form, count in texts_by_format.items() if form.endswith("z"))
    are_zoned = 2 * zoned_texts > sum(texts_by_format.values())
    return tuple(form for form in texts_by_format if form.endswith("z") == are_zoned)


@functools.cache
def _formats_of(layout: str) -> list[tuple[str, str]]:
    """List the layout alone and, if it has a day but no hour, with each clock; and their marks."""
    takes_a_clock = "d" in layout and "H" not in layout
    clocks = ["", *_CLOCKS, *_ZONED_CLOCKS] if takes_a_clock else [""]
    return [(layout + clock, marks_of(layout) + marks_of(clock)) for clock in clocks]


def _accepted(texts: Texts, best: _Attempt, rival: _Attempt) -> Finding:
    """Keep the best reading. Its example shows the order of day and month, if any text can."""
    shows_order = best.disagrees_with(rival)
    position = np.flatnonzero(shows_order if shows_order.any() else best.is_read)[0]
    example = texts.filled[position]
    iso_date = str(best.instants[position].astype("M8[D]"))
    note = repr(example) if iso_date in example else f"{example!r} is {iso_date}"
    return Finding(replace(best.reading, blanks=texts.blanks(best.is_read)), note)


def _dates_with_strays(texts: Texts, best: _Attempt, rival: _Attempt) -> Finding:
    return Finding(
        None,
        with_strays("dates", texts.where(best.is_read), texts.where(~best.is_read)),
        is_unusable=bool((best.is_read | rival.is_read).sum() > MANY),
        fix=without_strays(_conversion(texts, best.reading)),
    )


def _dates_in_no_known_format(texts: Texts, is_read: Array) -> Finding | None:
    if len(texts.filled) <= MANY or not all(map(_SURELY_A_DATE.fullmatch, texts.filled)):
        return None
    note = f"its dates, such as {texts.where(~is_read)[0]!r}, are in no format that is read"
    return Finding(None, note, is_unusable=True, fix="Convert the column to dates")


def _ambiguity(texts: Texts, best: _Attempt, rival: _Attempt) -> Finding | None:
    """Say why the dates cannot be known, if the other order fits as well or no century is given."""
    doubts = []
    code = _conversion(texts, best.reading)
    fix = f"Run {code}"

    is_a_tie = rival.is_read.sum() == best.is_read.sum()
    depends_on_order = best.disagrees_with(rival)
    if is_a_tie and depends_on_order.any():  # in a tie, day-first was sorted first
        doubts.append(f"{texts.where(depends_on_order)[0]!r} could be day-first or month-first")
        fix = f"If day-first, run {code}. If month-first, run {_conversion(texts, rival.reading)}"

    latest_year = _latest_year(texts, best.reading)
    if latest_year is not None:
        example = texts.where(best.is_read)[0]
        doubts.append(f"a two-digit year, as in {example!r}, could be in either century")
        fix += f". That takes {latest_year} for the latest year, and puts later ones a century back"
    return Finding(None, ", and ".join(doubts), is_unusable=True, fix=fix) if doubts else None


def _latest_year(texts: Texts, reading: Dates) -> int | None:
    """Suggest the last year that a two-digit year may stand for, or None if there are none.

    Two-digit years lie on a circle, where 00 follows 99. Their span most likely ends where the
    widest gap between them begins. Births never lie in the future.
    """
    short_formats = tuple(form for form in reading.formats if "%y" in form)
    if not short_formats:
        return None
    instants = replace(reading, formats=short_formats).values(texts.array)
    years = instants[~np.isnat(instants)].astype("M8[Y]").astype(int) + 1970
    two_digit_years = np.unique(years % _CENTURY)
    gaps = np.diff(two_digit_years, append=two_digit_years[:1] + _CENTURY)

    this_year = dt.date.today().year
    has_clear_gap = gaps.max(initial=0) >= _YEARS_AHEAD
    if _BIRTH_NAME.search(texts.name) or not has_clear_gap:
        return this_year
    last_digits = int(two_digit_years[gaps.argmax()])
    horizon = this_year + _YEARS_AHEAD
    span_end = horizon - (horizon - last_digits) % _CENTURY  # the last such year up to the horizon
    return max(span_end, this_year)


def _conversion(texts: Texts, reading: Dates) -> str:
    """Write pandas and Polars code that parses the column with each format in turn."""
    latest_year = _latest_year(texts, reading)
    formats = [re.sub("%[-:#]", "%", form) for form in reading.formats]  # as plain `strptime`

    is_zoned = bool(reading.type.zone)
    first, *fallbacks = [_pandas_parser(form, is_zoned, latest_year) for form in formats]
    in_pandas = first + "".join(f".fillna({fallback})" for fallback in fallbacks)

    parsers = [_polars_parser(form, latest_year) for form in formats]
    in_polars = parsers[0] if len(parsers) == 1 else f"pl.coalesce({', '.join(parsers)})"
    return conversion(texts.name, in_pandas, in_polars)


def _pandas_parser(form: str, is_zoned: bool, latest_year: int | None) -> str:
    utc = ", utc=True" if is_zoned else ""
    code = f"pd.to_datetime(@.strip(), format={form!r}, errors='coerce'{utc})"
    if "%y" in form:
        code += f".pipe(lambda d: d.mask(d.dt.year > {latest_year}, d - pd.DateOffset(years=100)))"
    return code


def _polars_parser(form: str, latest_year: int | None) -> str:
    polars_format = form.replace(".%f", "%.f").replace("%z", "%#z")
    code = f"@.strip_chars().str.to_datetime({polars_format!r}, time_unit='us', strict=False)"
    if "%y" in form:
        code += (
            f".pipe(lambda d: pl.when(d.dt.year() > {latest_year})"
            ".then(d.dt.offset_by('-100y')).otherwise(d))"
        )
    return code
