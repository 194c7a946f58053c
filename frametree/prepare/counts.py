"""Count how often each text occurs in a column, for the recognisers in recognise/.

The counts of chunks can be merged in any order. Past the limit on levels only a sample of the texts
is counted. It is chosen by checksum, so that every chunk chooses the same texts.
"""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from frametree.frames.column import Column
from frametree.frames.text import Reading, read_as
from frametree.limits import MAX_LEVELS
from frametree.runtime.primitives import Array

_SAMPLED_TEXTS = 4096
_ROWS_WORTH_ARROW = 100_000  # Arrow counts no faster than NumPy, but lets other threads run
_TYPICAL_QUANTILE = 0.99


def rows_by_code(codes: Array, counts: Array | None = None) -> Array:
    """Count the rows of each code, and skip the missing code, -1. `counts` weights the rows."""
    if counts is None and len(codes) > _ROWS_WORTH_ARROW:
        distinct_codes, frequencies = pa.array(codes).value_counts().flatten()
        codes = distinct_codes.to_numpy()
        counts = frequencies.to_numpy()
    bins = np.add(codes, 1, dtype=np.intp)  # bin 0 takes the missing rows, and is dropped
    return np.bincount(bins, counts)[1:]


class _LazyCounts(Mapping[str, float]):
    """The rows of each text, counted on first use. Most columns are judged by their texts alone."""

    def __init__(self, texts: list[str], codes: Array) -> None:
        self.code_of = dict(zip(texts, range(len(texts)), strict=True))
        self.codes = codes

    @cached_property
    def rows(self) -> list[float]:
        return rows_by_code(self.codes).tolist()

    def __getitem__(self, text: str) -> float:
        code = self.code_of[text]  # first, so that an unknown text costs no count
        return self.rows[code]

    def values(self) -> Any:
        """All the counts at once, which `Mapping` would ask for one by one."""
        return self.rows

    def __contains__(self, text: object) -> bool:
        return text in self.code_of

    def __iter__(self) -> Iterator[str]:
        return iter(self.code_of)

    def __len__(self) -> int:
        return len(self.code_of)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the counts, which are smaller than the codes of every row."""
        return dict, (dict(self),)


class TextCounts(NamedTuple):
    """How many rows each text of a column has.

    Attributes:
        rows: The rows of each text, or of a sample of the texts.
        total: The rows of all the texts, sampled or not.
        is_whole: Whether `rows` has every text.
        is_declared: Whether the user gave the column a categorical type.
        top: The column's first cells, from rows that may be more lines of a file's header.
    """

    rows: Mapping[str, float]
    total: float
    is_whole: bool
    is_declared: bool = False
    top: tuple[str | None, ...] = ()

    @staticmethod
    def of(column: Column, codes: Array, counts: Array | None = None) -> "TextCounts":
        """Count some of a column's `codes`. With `counts`, each stands for so many rows."""
        rows = rows_by_code(codes, counts)
        used = np.flatnonzero(rows)
        labels: Any = column.labels
        texts = labels if len(used) == len(labels) else [labels[code] for code in used.tolist()]
        counted = _sampled_if_many(texts, rows[used], float(rows.sum()), is_whole=True)
        return counted._replace(is_declared=column.declared)

    @staticmethod
    def of_whole(column: Column) -> "TextCounts":
        """Count every row of a column, once each."""
        labels: Any = column.labels
        may_have_unused_levels = column.declared
        if may_have_unused_levels or len(labels) > MAX_LEVELS:
            return TextCounts.of(column, column.values)
        return TextCounts(_LazyCounts(labels, column.values), float(column.present), is_whole=True)

    def merged(self, other: "TextCounts") -> "TextCounts":
        rows = Counter(self.rows)
        rows.update(other.rows)
        counted = _sampled_if_many(
            list(rows),
            np.fromiter(rows.values(), float),
            total=self.total + other.total,
            is_whole=self.is_whole and other.is_whole,
        )
        return counted._replace(is_declared=self.is_declared, top=self.top)

    @property
    def typical_rows(self) -> Mapping[str, float]:
        """`rows`, capped so that a common text that was sampled by chance cannot dominate."""
        if self.is_whole:
            return self.rows
        cap = float(np.quantile(list(self.rows.values()), _TYPICAL_QUANTILE))
        return {text: min(rows, cap) for text, rows in self.rows.items()}


def _sampled_if_many(texts: list[str], rows: Array, total: float, is_whole: bool) -> TextCounts:
    """Keep all the texts or, once there have been too many, those with the lowest checksums."""
    is_whole = is_whole and len(texts) <= MAX_LEVELS
    if not is_whole and len(texts) > _SAMPLED_TEXTS:
        checksums = np.fromiter(map(zlib.crc32, map(str.encode, texts)), np.uint32, len(texts))
        highest_sampled = np.partition(checksums, _SAMPLED_TEXTS - 1)[_SAMPLED_TEXTS - 1]
        sampled = np.flatnonzero(checksums <= highest_sampled)
        texts = [texts[position] for position in sampled.tolist()]
        rows = rows[sampled]
    return TextCounts(dict(zip(texts, rows.tolist(), strict=True)), total, is_whole)


def read_and_lost(
    column: Column, reading: Reading, rows: Array, counts: Array
) -> tuple[Column, TextCounts]:
    """Apply a reading to a column of text, and count the texts in `rows` that became missing.

    `counts` has an entry for each row of the column, or is empty if each row counts once.
    """
    converted = read_as(column, reading)
    lost_rows = rows[converted.is_missing()[rows]]
    lost_counts = counts[lost_rows] if len(counts) else None
    return converted, TextCounts.of(column, column.values[lost_rows], lost_counts)


def merged_by_name(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Join two chunks' summaries of columns. Where both have a column, call its `merged`."""
    in_both = {name: first[name].merged(second[name]) for name in first if name in second}
    return {**first, **second, **in_both}
