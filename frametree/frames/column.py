"""A column as NumPy arrays that, where they can, share the caller's memory.

A column takes one of two forms. It holds *values*: floats, or integers that count the unit of its
type. Or it holds *levels*: integer codes into a list of labels. Text and booleans are always
levels. `to_levels` and `to_values` take numbers and times from one form to the other.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from frametree.frames.types import (
    FLOAT32,
    FLOAT64,
    INTEGER,
    TEXT,
    ColumnType,
    Label,
    exact_text,
    label_of,
    parse_exact,
    stored_times,
)
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets

_NUMPY_TYPES = {INTEGER: np.int64, FLOAT32: np.float32, FLOAT64: np.float64}
_SHORT_RANGE = 256  # integers that span no more are always counted, not hashed
_ROWS_WORTH_ARROW = 100_000  # NumPy looks codes up as fast, but first copies them to 64 bits


@dataclass
class Column:
    """One column of a frame.

    Attributes:
        parts: The values, end to end: 32- or 64-bit floats or integers. NaN is missing.
        missing: Which rows are missing whatever `parts` holds there.
        labels: For a column of levels, the label of each code. A negative code is missing.
        ordered: Whether `labels` is in an order that the user declared.
        declared: Whether the user chose a categorical type.
        wide: For integers too wide for 64 bits, their sorted values; `parts` holds ranks.
    """

    name: str
    type: ColumnType
    parts: list[Array]
    missing: Array | None = None
    labels: list[Label] | None = None
    ordered: bool = False
    declared: bool = False
    wide: list[int] | None = None

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @property
    def values(self) -> Array:
        """The parts as one array, which is a copy only if there are several."""
        return self.parts[0] if len(self.parts) == 1 else np.concatenate(self.parts)

    @cached_property
    def present(self) -> int:
        """How many rows have a value."""
        return len(self) - int(np.count_nonzero(self.is_missing()))

    @cached_property
    def label_hashes(self) -> Array:
        """A 64-bit hash of each level's label, which is the same in every chunk and process."""
        import pandas as pd

        assert self.labels is not None
        texts = self.labels if self.type == TEXT else map(str, self.labels)
        return pd.util.hash_array(np.fromiter(texts, object, len(self.labels)), categorize=False)

    def is_missing(self) -> Array:
        if self.labels is not None:
            return self.values < 0
        if self.type.is_float:
            is_nan = np.concatenate([np.isnan(part) for part in self.parts])
            return is_nan if self.missing is None else is_nan | self.missing
        return np.zeros(len(self), bool) if self.missing is None else self.missing

    def to_floats(self) -> Array:
        """Make a new array of the numbers, with NaN for missing."""
        if self.labels is not None:
            return np.array([*self.labels, np.nan], float)[self.values]  # code -1 takes the NaN
        if self.wide is not None:
            floats = np.array([integer / 10**self.type.scale for integer in self.wide])[self.values]
        else:
            with np.errstate(invalid="ignore"):  # under a null, the bits may be a signalling NaN
                floats = np.concatenate(self.parts, dtype=float)
            if self.type.scale:
                floats /= 10.0**self.type.scale
        if self.missing is not None:
            floats[self.missing] = np.nan
        return floats

    def to_levels(self) -> "Column":
        """Give this column as levels. Numbers and times get their labels in rising order."""
        return self._levels if self.labels is None else self

    @cached_property
    def _levels(self) -> "Column":
        missing = self.is_missing()
        if missing.any():
            distinct, present_codes = _factorize(self.values[~missing])
            codes = np.full(len(missing), -1, np.int32)
            codes[~missing] = present_codes
        else:
            distinct, codes = _factorize(self.values)
        if self.type.name == "float32":  # 0.1 stays 0.1, not 0.10000000149
            distinct = distinct.astype(str).astype(float)
        stored = distinct.tolist() if self.wide is None else [self.wide[rank] for rank in distinct]
        labels = [label_of(self.type, value) for value in stored]
        return Column(self.name, self.type, [codes], labels=labels)

    def to_values(self) -> "Column":
        """The inverse of `to_levels`, for numbers and times."""
        if self.labels is None:
            return self
        # Each list ends in a filler, which the missing code, -1, takes.
        if self.type.is_number or self.type.name == "boolean":
            kind = self._type_of_numeric_labels(self.labels)
            stored = np.array([*self.labels, 0], _NUMPY_TYPES[kind])
        else:
            kind = self.type
            stored = np.array([*stored_times(kind, self.labels), 0], np.int64)
        return Column(self.name, kind, [stored[self.values]], self.is_missing())

    def _type_of_numeric_labels(self, labels: list[Label]) -> ColumnType:
        if all(isinstance(label, int) and abs(label) < 2**63 for label in labels):
            return INTEGER
        return FLOAT32 if self.type == FLOAT32 else FLOAT64

    def take(self, rows: Array | slice) -> "Column":
        missing = None if self.missing is None else self.missing[rows]
        if len(self.parts) == 1:
            values = self.values[rows]
        else:
            values = _from_parts(self.parts, self._part_starts, rows)
        return replace(self, parts=[values], missing=missing)

    @cached_property
    def _part_starts(self) -> Array:
        return offsets(np.array([len(part) for part in self.parts]))

    def in_order(self) -> "Column":
        """Give this column with codes that rise as its levels do."""
        if self.labels is None or self.ordered:
            return self
        if self.type != TEXT:
            return self.with_levels(sorted_labels(self.labels))
        # Arrow sorts text as Python does, and lets other threads run meanwhile.
        order = pc.sort_indices(pa.array(self.labels, pa.large_string())).to_numpy()
        new_codes = np.empty(len(order), np.int32)
        new_codes[order] = np.arange(len(order))
        labels = np.fromiter(self.labels, object, len(order))[order].tolist()
        return replace(self, parts=[looked_up(new_codes, self.values, -1)], labels=labels)

    def relabelled(self, kind: ColumnType) -> "Column":
        """Label these levels, which are dates or datetimes, as a column of type `kind` would.

        An instant that `kind` cannot hold, such as noon for a date, keeps its label.
        """
        assert self.labels is not None
        labels: list[Label] = []
        for label in self.labels:
            instant = parse_exact(self.type, str(label))
            fits = instant % kind.step == 0
            labels.append(exact_text(kind if fits else self.type, instant))
        return replace(self, labels=labels)

    def recoded(self, codes: dict[Label, int], absent: int = -1) -> "Column":
        """Give these levels other codes. A label that `codes` lacks gets the code `absent`."""
        assert self.labels is not None
        new_codes = np.fromiter(map(codes.get, self.labels, repeat(absent)), np.int32)
        is_unchanged = (new_codes == np.arange(len(new_codes))).all()
        if is_unchanged:
            recoded = self.values.astype(np.int32, copy=False)
        else:
            recoded = looked_up(new_codes, self.values, -1)
        return replace(self, parts=[recoded], labels=list(codes))

    def with_levels(self, levels: list[Label]) -> "Column":
        """Code these levels by their position in `levels`. Any other becomes missing."""
        if levels == self.labels:
            return replace(self, parts=[self.values.astype(np.int32, copy=False)], labels=levels)
        return self.recoded(dict(zip(levels, count())))


def _from_parts(parts: list[Array], starts: Array, rows: Array | slice) -> Array:
    """Some rows of parts that lie end to end. A stretch, or rising positions, need no join."""
    pieces = [parts[0][:0]]
    if isinstance(rows, slice) and rows.step is None:
        start, stop, _ = rows.indices(starts[-1])
        for i in range(starts.searchsorted(start, "right") - 1, starts.searchsorted(stop)):
            pieces.append(parts[i][max(start - starts[i], 0) : stop - starts[i]])
    elif isinstance(rows, np.ndarray) and _are_few_and_rising(rows, starts[-1]):
        rows_by_part = np.split(rows, rows.searchsorted(starts[1:-1]))
        for part, start, part_rows in zip(parts, starts[:-1], rows_by_part, strict=True):
            pieces.append(part[part_rows - start])
    else:
        return np.concatenate(parts)[rows]
    return np.concatenate(pieces)


def _are_few_and_rising(rows: Array, height: int) -> bool:
    """Whether these are positions, in order, of so few rows that joining the parts is slower."""
    are_few_positions = rows.dtype.kind == "i" and 0 < len(rows) < height // 2
    return are_few_positions and rows[0] >= 0 and bool((rows[1:] >= rows[:-1]).all())


def looked_up(table: Array, codes: Array, missing: float) -> Array:
    """Give `table[codes]`, with `missing` where a code is -1. The result may be read-only."""
    filler = np.array([missing], table.dtype)
    if len(codes) < _ROWS_WORTH_ARROW:
        return np.append(table, filler).take(codes)
    positions = pc.add(pa.array(codes), pa.scalar(1, pa.int32()))
    entries: Array = pa.array(np.append(filler, table)).take(positions).to_numpy()
    return entries


def sorted_labels(labels: Iterable[Label]) -> list[Label]:
    """Sort labels, with text last: a decimal that no float holds has a text label."""
    labels = list(labels)
    if len(set(map(type, labels))) == 1:
        return sorted(labels)
    texts = [label for label in labels if isinstance(label, str)]
    others = [label for label in labels if not isinstance(label, str)]
    return [*sorted(others), *sorted(texts)]


def joined(columns: Sequence[Column]) -> Column:
    """Join parts of one column, end to end. Levels are matched by label."""
    if any(column.labels is not None or column.wide is not None for column in columns):
        columns = [column.to_levels() for column in columns]
        labels = dict.fromkeys(label for column in columns for label in column.labels or ())
        codes = {label: code for code, label in enumerate(labels)}
        columns = [column.recoded(codes) for column in columns]
    has_flags = any(column.missing is not None for column in columns)
    missing = np.concatenate([column.is_missing() for column in columns]) if has_flags else None
    parts = [part for column in columns for part in column.parts if len(part)]
    return replace(columns[0], parts=parts or columns[0].parts, missing=missing)


def _factorize(values: Array) -> tuple[Array, Array]:
    """Give the sorted distinct values, and each value's position among them."""
    if values.dtype.kind == "i" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= max(len(values), _SHORT_RANGE):
            return _factorize_by_counting(values, low, high)
    distinct = np.unique(pa.array(values).unique().to_numpy())  # hashing first leaves less to sort
    return distinct, np.searchsorted(distinct, values).astype(np.int32)


def _factorize_by_counting(values: Array, low: int, high: int) -> tuple[Array, Array]:
    steps = values - low if low else values
    if high - low < 2:  # the two ends are all the values, so there is nothing to count
        return np.arange(high - low + 1) + low, steps.astype(np.int32)
    is_used = np.bincount(steps) > 0
    code_of_step = is_used.cumsum(dtype=np.int32) - 1
    return np.flatnonzero(is_used) + low, code_of_step[steps]
