"""The two levels of `by` that are compared, and a view of a source with other rows or columns."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from frametree.analysis.levels import level_position, levels_of
from frametree.errors import DataError, OptionError, listing
from frametree.frames.frame import Frame
from frametree.frames.prepared import PreparedFrame
from frametree.frames.sources import Source
from frametree.frames.types import ColumnType, Label
from frametree.notes import Note, notes_on_rows_left_out
from frametree.runtime.primitives import Array

T = TypeVar("T")
BEFORE, AFTER = range(2)


class Sides(NamedTuple):
    """The column `by`, and its two levels: the one before, and the one after."""

    by: str
    type: ColumnType
    labels: tuple[Label, Label]

    def of_rows(self, frame: Frame) -> Array:
        """`BEFORE` or `AFTER` for each row, or a negative number if it is neither."""
        return frame.column(self.by).to_levels().with_levels(list(self.labels)).values


def on_two_sides(
    source: Source, by: str, baseline: Any, current: Any
) -> tuple[Source, Sides, list[Note]]:
    """The rows of the two levels to compare, those levels, and a note on any rows with none."""
    column_type, labels = levels_of(source, by)
    rows = source.reduce([by], lambda frame: _rows_by_level(frame, by), lambda a, b: a + b)
    labels = [label for label in labels if rows[label]]
    sides = Sides(by, column_type, _chosen(by, column_type, labels, baseline, current))
    if rows.total() > sum(rows[label] for label in sides.labels):
        source = transformed(
            source, lambda frame: frame.subset(np.flatnonzero(sides.of_rows(frame) >= 0)), [by]
        )
    return source, sides, notes_on_rows_left_out(rows[None], by)


def _rows_by_level(frame: Frame, by: str) -> Counter[Label | None]:
    column = frame.column(by).to_levels()
    labels = [None, *(column.labels or ())]
    rows = np.bincount(column.values + 1, minlength=len(labels))  # a missing value's code is -1
    return Counter(dict(zip(labels, rows.tolist(), strict=True)))


def _chosen(
    by: str, column_type: ColumnType, labels: list[Label], baseline: Any, current: Any
) -> tuple[Label, Label]:
    """The levels that the user named. Of just two, either may go unnamed."""
    if len(labels) < 2:
        held = f"only {listing(labels)}" if labels else "no values"
        raise DataError(
            f"A change is between two levels of `by`, and {by!r} has {held}. "
            "Pass the rows of both periods."
        )
    before, after = (
        None if value is None else labels[level_position(keyword, value, by, column_type, labels)]
        for keyword, value in (("baseline", baseline), ("current", current))
    )
    if len(labels) > 2 and (before is None or after is None):
        raise OptionError(
            f"A change is between two levels of `by`, and {by!r} has {len(labels)}: "
            f"{listing(labels)}. Name two, as in baseline={labels[-2]!r}, current={labels[-1]!r}; "
            "or make a column of two periods, such as whether a date is past some day."
        )
    if before is None:
        before = next(label for label in labels if label != after)
    if after is None:
        after = next(label for label in labels if label != before)
    if before == after:
        raise OptionError(f"`baseline` and `current` are both {before!r}. Name two levels.")
    return before, after


def transformed(
    source: Source, transform: Callable[[PreparedFrame], Frame], needs: list[str]
) -> Source:
    """The source with each frame passed through a function that reads the columns in `needs`."""
    if source.kind == "memory":
        return Source(transform(_prepared(source.empty)))
    return _Transformed(source, transform, needs)


class _Transformed(Source):
    """A lazy source that is transformed as it is read. It is read only through `reduce`."""

    def __init__(
        self, source: Source, transform: Callable[[PreparedFrame], Frame], needs: list[str]
    ) -> None:
        super().__init__(transform(_prepared(source.empty)))
        self.kind = source.kind
        self._source = source
        self._transform = transform
        self._needs = needs

    def reduce(
        self, columns: list[str], tally: Callable[[Frame], T], merge: Callable[[T, T], T]
    ) -> T:
        transform = self._transform  # `self` cannot go to Spark's executors
        return self._source.reduce(
            [*columns, *self._needs], lambda frame: tally(transform(_prepared(frame))), merge
        )


def _prepared(frame: Frame) -> PreparedFrame:
    """A frame that can be given more columns. Its warnings have been given already."""
    prepared = frame if isinstance(frame, PreparedFrame) else PreparedFrame(frame.data)
    return prepared.silenced()
