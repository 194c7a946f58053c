"""The levels of the column `by` of a comparison: which there are, their order, and the baseline."""

import re
from typing import Any, NamedTuple

import numpy as np

from frametree.analysis.periods import in_order_of_time
from frametree.errors import DataError, OptionError, listing
from frametree.frames.column import Column, sorted_labels
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.frames.text import read_as
from frametree.frames.types import TEXT, ColumnType, Label
from frametree.prepare.recognise.finding import Texts
from frametree.prepare.texts import values_in
from frametree.targets.target import label_named

MAX_COMPARED_LEVELS = 500
_LEVELS_IN_A_MESSAGE = 12
_FIRST_OF_A_MONTH = re.compile(r"(\d{4})-(\d\d)-01")


class _Levels(NamedTuple):
    type: ColumnType
    is_ordered: bool
    labels: list[Label]


def levels_of(source: Source, by: str) -> tuple[ColumnType, list[Label]]:
    """The column's type, and its levels in order."""

    def levels_in(frame: Frame) -> _Levels:
        column = frame.column(by).to_levels()
        return _Levels(column.type, column.ordered, _distinct(by, column.labels or []))

    def merged(first: _Levels, second: _Levels) -> _Levels:
        return first._replace(labels=_distinct(by, first.labels + second.labels))

    column_type, is_ordered, labels = source.reduce([by], levels_in, merged)
    if not is_ordered:
        labels = sorted_labels(labels)
        if column_type == TEXT and labels:
            labels = _in_order_of_meaning(by, labels)
    return column_type, labels


def _distinct(by: str, labels: list[Label]) -> list[Label]:
    """Each label once, or an error if there are too many."""
    distinct = list(dict.fromkeys(labels))
    if len(distinct) > MAX_COMPARED_LEVELS:
        raise DataError(
            f"The `by` column {by!r} has more than the limit of {MAX_COMPARED_LEVELS} levels. "
            "Make a coarser one, such as the month of a date."
        )
    return distinct


def _in_order_of_meaning(by: str, labels: list[Label]) -> list[Label]:
    """Text that spells dates, numbers, bands or periods goes in their order, and any other last."""
    texts = Texts(by, dict.fromkeys(map(str, labels), 1))
    finding = values_in(texts, prefers_comma=False)
    if not finding:
        return in_order_of_time(labels)
    each_label_once = Column(by, TEXT, [np.arange(len(labels), dtype=np.int32)], labels=labels)
    parsed = read_as(each_label_once, finding.reading).in_order()
    return [labels[k] for k in np.lexsort((parsed.values, parsed.is_missing()))]


def require_two_levels(by: str, labels: list[Label]) -> None:
    if len(labels) < 2:
        raise DataError(
            f"The `by` column {by!r} has fewer than two levels with rows to compare. "
            "Leave `by` out to compare the data with the tree's own rows."
        )


def baseline_position(baseline: Any, by: str, column_type: ColumnType, labels: list[Label]) -> int:
    """The position among the labels of the level that the user named. By default, the first."""
    return 0 if baseline is None else level_position("baseline", baseline, by, column_type, labels)


def level_position(
    keyword: str, value: Any, by: str, column_type: ColumnType, labels: list[Label]
) -> int:
    """The position among the labels of the level that a keyword's value names."""
    label = label_named(column_type, labels, value)
    if label is not None:
        return labels.index(label)
    # A date, or its text, also names the midnight of that day.
    days = [str(label).removesuffix(" 00:00") for label in labels]
    if str(value) in days:
        return days.index(str(value))
    for periods in _periods_that_start_on(days):
        if str(value) in periods:
            return periods.index(str(value))
    raise OptionError(
        f"{keyword}={value!r} is not a level of {by!r}. "
        f"Choose from {listing(labels, _LEVELS_IN_A_MESSAGE)}."
    )


def _periods_that_start_on(days: list[str]) -> list[list[str]]:
    """If the days all start months, quarters or years, the names that pandas gives to those.

    A column of pandas periods is read as their first days.
    """
    starts = [match for day in days if (match := _FIRST_OF_A_MONTH.fullmatch(day))]
    if len(starts) < len(days):
        return []
    months = [(start[1], int(start[2])) for start in starts]
    names = [[f"{year}-{month:02}" for year, month in months]]
    if all(month % 3 == 1 for _, month in months):
        names.append([f"{year}Q{month // 3 + 1}" for year, month in months])
    if all(month == 1 for _, month in months):
        names.append([year for year, _ in months])
    return names
