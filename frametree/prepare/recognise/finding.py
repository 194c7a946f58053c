"""What the recognisers in this folder share.

Each looks at a column's distinct cells (`Texts`), and may give a `Finding`: how to read the column,
or why it cannot be read. A cell that a reading fails on is a *stray*. `are_slips` says how many
strays a reading may have; its limits are this project's own.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from frametree.errors import listing
from frametree.frames.text import Reading, are_placeholders, is_placeholder
from frametree.runtime.primitives import Array

MANY = 20  # distinct values: more are hardly a list of levels
_GLANCED_AT = 40  # cells, in the quick test of a pattern
_STRAY_SHARE = 0.02  # of the rows
_WORDS_FOR_NO_VALUE = 2
_MOST_BLANKS = 300  # that a tree keeps, so that its own rows give no second warning
_DIGITS_AS_ONES = bytes.maketrans(b"023456789", b"111111111")


class Finding(NamedTuple):
    """A column's reading, with an example as its `note`; or no reading, and why not.

    Attributes:
        caveat: What the reading had to assume.
        is_unusable: The text would mislead as levels too.
        fix: How to have the column read, or read otherwise. It may hold a long line of code.
        sampled_from: If only a sample of its texts was looked at, how many cells the column has.
    """

    reading: Reading | None
    note: str
    caveat: str = ""
    is_unusable: bool = False
    fix: str = ""
    sampled_from: float = 0


class Patterns(NamedTuple):
    """Texts with every digit written as 1, such as `$1,111`. Many numbers or dates have only a few.

    Attributes:
        distinct: The patterns, in order of their first text.
        codes: Each text's position in `distinct`, of shape (texts,).
    """

    distinct: list[str]
    codes: Array

    @staticmethod
    def of(texts: Any) -> "Patterns":
        """Find the patterns of an Arrow array. In UTF-8, a digit's byte is in no other letter."""
        nulls, offsets, characters = texts.buffers()
        as_ones = pa.py_buffer(bytes(characters or b"").translate(_DIGITS_AS_ONES))
        buffers = [nulls, offsets, as_ones]
        patterns = pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
        coded = patterns.dictionary_encode()
        return Patterns(coded.dictionary.to_pylist(), coded.indices.to_numpy())

    def spread(self, marks: list[bool]) -> Array:
        """From a mark for each pattern to one for each text."""
        return np.array(marks, bool)[self.codes]


@dataclass
class Texts:
    """The distinct cells of a column, and how many rows have each.

    `array`, `rows`, and the masks that the methods take have an entry for each of `filled`.
    """

    name: str
    counts: Mapping[str, float]

    @cached_property
    def cells(self) -> list[str]:
        """All the cells, sorted."""
        return sorted(self.counts)

    @cached_property
    def _cell_array(self) -> Any:
        return pa.array(self.cells, pa.large_string())

    @cached_property
    def _is_filled(self) -> Array:
        return ~are_placeholders(self._cell_array)

    @cached_property
    def filled(self) -> list[str]:
        """The cells that are no placeholder for a missing value, sorted."""
        return list(compress(self.cells, self._is_filled.tolist()))

    @cached_property
    def array(self) -> Any:
        return self._cell_array.filter(self._is_filled)

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns.of(self.array)

    @cached_property
    def rows(self) -> Array:
        unsorted = list(self.counts)
        order = sorted(range(len(unsorted)), key=unsorted.__getitem__)
        rows: Array = np.array(list(self.counts.values()))[order]
        return rows[self._is_filled]

    @cached_property
    def _glance(self) -> list[str]:
        spaced_evenly = self.cells[:: len(self.counts) // _GLANCED_AT + 1]
        return [text for text in spaced_evenly if not is_placeholder(text)]

    def look_like(self, pattern: re.Pattern[str]) -> bool:
        """Whether half of a few cells match. This quick test spares most columns a closer look."""
        matching = sum(bool(pattern.search(text)) for text in self._glance)
        if matching == 0:
            return False
        if 2 * matching >= len(self._glance):
            return True
        # A few rows of stray text may hold most of the distinct cells, so sample by row as well.
        sampled_rows = np.linspace(0, self.rows.sum(), _GLANCED_AT)[:-1]
        positions = np.searchsorted(self.rows.cumsum(), sampled_rows)
        common = [self.filled[i] for i in positions.tolist()]
        return 2 * sum(bool(pattern.search(text)) for text in common) >= len(common)

    def where(self, chosen: Array) -> list[str]:
        return [self.filled[i] for i in np.flatnonzero(chosen).tolist()]

    def blanks(self, read: Array) -> tuple[str, ...]:
        """The first cells that are not `read`, for a reading's `blanks`."""
        return tuple(self.where(~read)[:_MOST_BLANKS])

    def are_read(self, read: Array) -> bool:
        """Whether the cells that are not `read` may be taken for missing."""
        values = int(read.sum())
        if values == len(read):  # so the rows need not be counted
            return values >= 2
        stray_rows = self.rows[~read]
        return values >= 2 and are_slips(len(stray_rows), stray_rows.sum(), values, self.rows.sum())


def are_slips(strays: int, stray_rows: float, values: float, rows: float) -> bool:
    """Whether stray texts are rare, or are a word or two for no value among many values.

    `strays` and `values` count distinct cells: those that were not read, and those that were.
    """
    if values > MANY and strays <= _WORDS_FOR_NO_VALUE:
        return True
    always_allowed = 1 if rows >= MANY else 0
    return bool(stray_rows <= max(_STRAY_SHARE * rows, always_allowed))


def odd_spaces(texts: Iterable[str]) -> list[str]:
    """Tabs, no-break spaces and the like, of those in the texts."""
    joined = "".join(texts)
    if joined.isprintable():  # which none of them is
        return []
    return sorted(c for c in set(joined) if c != " " and (c.isspace() or c in "\u200b\ufeff"))


def conversion(name: str, in_pandas: str, in_polars: str) -> str:
    """Code to paste, from two templates in which `@` is the column."""
    in_pandas = in_pandas.replace("@", f"data[{name!r}].astype(str).str")
    in_polars = in_polars.replace("@", f"pl.col({name!r}).str")
    return assignment(name, in_pandas, in_polars)


def assignment(name: str, in_pandas: str, in_polars: str) -> str:
    """Code to paste, which replaces a column."""
    return (
        f"`data[{name!r}] = {in_pandas}` (pandas) or "
        f"`data = data.with_columns({in_polars})` (Polars)"
    )


def with_strays(what: str, read: list[str], strays: list[str]) -> str:
    """Why a column of numbers or dates is not read as such."""
    return f"it has {what} such as {read[0]!r}, but also {listing(strays, 3)}"


def without_strays(code: str) -> str:
    """The fix for such a column, given code that converts it."""
    return f"Rewrite those cells or, to make them missing, run {code}"
