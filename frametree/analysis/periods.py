"""Put the English names of periods in order of time: "before" and "after", "Dec" and "Jan".

A name is read as a year, some words that have a place in time, and some numbers. Names are put in
that order only if they are alike in everything else, as "Q4 2025" and "Q1 2026" are.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from frametree.frames.types import Label

_MONTHS = (
    "january jan, february feb, march mar, april apr, may, june jun, july jul, august aug, "
    "september sep sept, october oct, november nov, december dec"
)
_QUARTERS = "q1 1q, q2 2q, q3 3q, q4 4q"
_WEEKDAYS = (
    "monday mon, tuesday tue tues, wednesday wed, thursday thu thur thurs, friday fri, "
    "saturday sat, sunday sun"
)
_SEASONS = "spring, summer, autumn fall"  # a year has winter at both ends
_RELATIVE = (
    "before pre prior previous prev last old past earlier yesterday baseline start pretest "
    "control untreated budget py ly, "
    "during midline, "
    "after post current this new now later latest today endline end posttest "
    "treatment treated actual cy ty, "
    "next"
)
_YEAR = re.compile(
    r"(?:(?<!\d)|(?<=q\d))(?:19|20)(\d\d)(?!\d)"  # 2025, Q42025
    r"|(?:fy ?|'|(?<=[a-z]{3})-|(?<=[qh]\d) |(?<=\dq))(\d\d)(?!\d)"  # FY25, Dec-25, Q4 25, 4Q25
)
_PIECE = re.compile(r"q[1-4](?!\d)|[1-4]q\b|\d{1,18}|[^\W\d_]+")


class _Place(NamedTuple):
    """Where a word stands on a scale, such as that of the months."""

    scale: str
    position: int


_PLACES = {
    word: _Place(scale, position)
    for scale in (_MONTHS, _QUARTERS, _SEASONS, _WEEKDAYS, _RELATIVE)
    for position, synonyms in enumerate(scale.split(","))
    for word in synonyms.split()
}


class _Period(NamedTuple):
    """What a name says. Periods sort by these fields, in this order."""

    years: tuple[int, ...]
    places: tuple[_Place, ...]
    numbers: tuple[int, ...]
    other_words: tuple[str, ...]

    @property
    def form(self) -> tuple[object, ...]:
        scales = [place.scale for place in self.places]
        return len(self.years), len(self.numbers), *scales, *self.other_words


def in_order_of_time(labels: Sequence[Label]) -> list[Label]:
    """The labels from the earliest on if they name periods, and otherwise as they are."""
    periods = {label: _read(str(label)) for label in labels}
    if len({period.form for period in periods.values()}) > 1:
        return list(labels)
    in_order = sorted(labels, key=periods.__getitem__)
    start = _start_of_run([periods[label] for label in in_order])
    return in_order[start:] + in_order[:start]


def _read(name: str) -> _Period:
    name = name.casefold()
    years = [int(year[0] if year[1] else f"20{year[2]}") for year in _YEAR.finditer(name)]
    pieces = _PIECE.findall(_YEAR.sub(" ", name))
    words = [piece for piece in pieces if not piece.isdecimal()]
    return _Period(
        years=tuple(years),
        places=tuple(_PLACES[word] for word in words if word in _PLACES),
        numbers=tuple(int(piece) for piece in pieces if piece.isdecimal()),
        other_words=tuple(word for word in words if word not in _PLACES),
    )


def _start_of_run(periods: list[_Period]) -> int:
    """Which sorted period is first: not January, if months with no year run over its start."""
    first = periods[0]
    if first.years or len(first.places) != 1 or first.places[0].scale not in (_MONTHS, _QUARTERS):
        return 0
    positions = [period.places[0].position for period in periods]
    last_of_year = first.places[0].scale.count(",")
    gaps = [k for k in range(1, len(positions)) if positions[k] > positions[k - 1] + 1]
    spans_new_year = positions[0] == 0 and positions[-1] == last_of_year
    return gaps[0] if spans_new_year and len(gaps) == 1 else 0
