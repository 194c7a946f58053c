"""A column as NumPy arrays that, where they can, share the caller's memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from frametree.frames.types import (
    FLOAT32,
    FLOAT64,
    INTEGER,
    ColumnType,
    Label,
    exact_text,
    label_of,
    parse_exact,
    stored_times,
)
from frametree.runtime.primitives import Array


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
        return self.parts[0] if len(self.parts) == 1 else np.concatenate(self.parts)

    @cached_property
    def present(self) -> int:
        """How many rows have a value."""
        return len(self) - int(np.count_nonzero(self.is_missing()))

    def is_missing(self) -> Array:
        if self.labels is not None:
            return self.values < 0
        if self.type.is_float:
            nan = np.concatenate([np.isnan(part) for part in self.parts])
            return nan if self.missing is None else nan | self.missing
        return np.zeros(len(self), bool) if self.missing is None else self.missing

    def to_floats(self) -> Array:
        """A new array of the numbers, with NaN for missing."""
        if self.labels is not None:
            return np.array([*self.labels, np.nan], float)[self.values]
        if self.wide is not None:
            floats = np.array([v / 10**self.type.scale for v in self.wide])[self.values]
        else:
            floats = np.concatenate(self.parts, dtype=float)
            if self.type.scale:
                floats /= 10.0**self.type.scale
        if self.missing is not None:
            floats[self.missing] = np.nan
        return floats

    def to_levels(self) -> "Column":
        """This column as labelled codes. Numbers and times get their labels in rising order."""
        return self._levels if self.labels is None else self

    @cached_property
    def _levels(self) -> "Column":
        missing = self.is_missing()
        some_missing = bool(missing.any())
        distinct, codes = factorize(self.values[~missing] if some_missing else self.values)
        if some_missing:
            present, codes = codes, np.full(len(missing), -1, np.int32)
            codes[~missing] = present
        if self.type.name == "float32":  # 0.1 stays 0.1, not 0.10000000149
            distinct = distinct.astype(str).astype(float)
        stored = distinct.tolist() if self.wide is None else [self.wide[rank] for rank in distinct]
        labels = [label_of(self.type, value) for value in stored]
        return Column(self.name, self.type, [codes], labels=labels)

    def to_values(self) -> "Column":
        """The inverse of `to_levels`, for numbers and times."""
        if self.labels is None:
            return self
        if self.type.is_number or self.type.name == "boolean":
            whole = all(isinstance(label, int) and abs(label) < 2**63 for label in self.labels)
            kind = INTEGER if whole else FLOAT32 if self.type == FLOAT32 else FLOAT64
            stored = np.array(
                [*self.labels, 0], {INTEGER: "i8", FLOAT32: "f4", FLOAT64: "f8"}[kind]
            )
        else:
            kind = self.type
            stored = np.array([*stored_times(kind, self.labels), 0], np.int64)
        return Column(self.name, kind, [stored[self.values]], self.is_missing())

    def take(self, rows: Array | slice) -> "Column":
        missing = None if self.missing is None else self.missing[rows]
        return replace(self, parts=[self.values[rows]], missing=missing)

    def in_order(self) -> "Column":
        """This column, with codes that rise as its levels do."""
        if self.labels is None or self.ordered:
            return self
        return self.recoded({label: code for code, label in enumerate(sorted_labels(self.labels))})

    def relabelled(self, kind: ColumnType) -> "Column":
        """These levels, which are dates or datetimes, labelled as in a column of another type."""
        assert self.labels is not None
        instants = [parse_exact(self.type, str(label)) for label in self.labels]
        labels = [exact_text(kind if t % kind.step == 0 else self.type, t) for t in instants]
        return replace(self, labels=list(labels))

    def recoded(self, codes: dict[Label, int], absent: int = -1) -> "Column":
        """This column of levels under other codes, with `absent` for labels that have none."""
        assert self.labels is not None
        lookup = [codes.get(label, absent) for label in self.labels]
        if lookup == list(range(len(lookup))):
            recoded = self.values.astype(np.int32, copy=False)
        else:
            recoded = np.array([*lookup, -1], np.int32).take(self.values)
        return replace(self, parts=[recoded], labels=list(codes))


def sorted_labels(labels: Iterable[Label]) -> list[Label]:
    # A decimal that no float holds has a text label among numeric ones.
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def joined(columns: Sequence[Column]) -> Column:
    """Parts of one column, end to end. Levels are matched by label."""
    if any(column.labels is not None or column.wide is not None for column in columns):
        columns = [column.to_levels() for column in columns]
        labels = dict.fromkeys(label for column in columns for label in column.labels or ())
        codes = {label: code for code, label in enumerate(labels)}
        columns = [column.recoded(codes) for column in columns]
    masked = any(column.missing is not None for column in columns)
    missing = np.concatenate([column.is_missing() for column in columns]) if masked else None
    parts = [part for column in columns for part in column.parts if len(part)]
    return replace(columns[0], parts=parts or columns[0].parts, missing=missing)


def factorize(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, and each value's position among them."""
    distinct: Any
    if values.dtype.kind == "i" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= max(len(values), 256):
            shifted = values - low if low else values
            if high - low < 2:  # its two ends are all its values
                return np.arange(high - low + 1) + low, shifted.astype(np.int32)
            seen = np.bincount(shifted) > 0
            return np.flatnonzero(seen) + low, (seen.cumsum(dtype=np.int32) - 1)[shifted]
    distinct = np.unique(pa.array(values).unique().to_numpy())
    return distinct, np.searchsorted(distinct, values).astype(np.int32)
