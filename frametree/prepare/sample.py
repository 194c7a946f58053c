"""Sample rows by their content alone, so that no order, library or batch size changes the sample.

Each row's values are hashed, and the rows with the least hashes are kept. That is a bottom-k
sketch (Cohen and Kaplan, 2007). The sketch of all the rows can be had from those of its chunks, and
equal rows are drawn together, which is what finding repeated units needs.
"""

import math
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from frametree.frames.column import Column, looked_up
from frametree.frames.types import DAY, EXACT_INTEGERS
from frametree.runtime.primitives import Array
from frametree.runtime.workers import Workers

MOST_ROWS = 2**15  # in a sample
# The sample grows as the root of the table's rows, so that it still holds pairs from small units.
_FEWEST_ROWS = 2**13
_ROWS_PER_ROOT_OF_TABLE = 16
_MOST_INSTANTS = 2**13
_CACHED_ROWS = 2**16  # hashed at a time, so that the work stays in the processor's cache
_ROWS_A_TABLE_ENTRY = 4  # with fewer, a table of hashes saves too little
_NO_LIMIT = np.uint64(2**64 - 1)

_BITS_A_FLOAT_LACKS = 12  # a 64-bit hash is shifted by so many, to be held exactly
_LONG_INTEGER_MODULUS = 2**52 - 47  # a prime
_MIXING_ROUNDS = ((32, 0x9E3779B97F4A7C15), (29, 0xD6E8FEB86659FD93))  # a shift, an odd multiplier
_SALT_STEP = 0x632BE59BD9B4E019
_NAN_BITS = np.float64(np.nan).view(np.uint64)


def sample_size(rows: int) -> int:
    """How many rows the search for units looks at, of a table with so many."""
    return min(max(_FEWEST_ROWS, int(_ROWS_PER_ROOT_OF_TABLE * math.sqrt(rows))), MOST_ROWS)


def numbers_of(column: Column, rows: Array | None = None) -> Array:
    """Floats that are equal where the values are, or NaN. Ordered values keep their order.

    They are of all the rows, or of the `rows` at these rising positions.
    """
    chosen = column if rows is None or len(rows) == len(column) else column.take(rows)
    if column.labels is not None:
        return looked_up(_level_numbers(column), chosen.values, np.nan)
    numbers = chosen.to_floats()
    return numbers * DAY if column.type.name == "date" else numbers


def _level_numbers(column: Column) -> Array:
    """An unordered level becomes a hash of its label, as its code differs from chunk to chunk."""
    assert column.labels is not None
    if column.ordered:
        return np.arange(len(column.labels), dtype=float)
    return (column.label_hashes >> _BITS_A_FLOAT_LACKS).astype(float)


def _distinct_numbers_of(column: Column) -> Array:
    """As `numbers_of`, but identifiers with more digits than a float holds stay apart."""
    numbers = numbers_of(column)
    has_64_bit_integers = column.type.name in ("integer", "decimal") and column.values.itemsize == 8
    if has_64_bit_integers and (is_rounded := np.abs(numbers) >= EXACT_INTEGERS).any():
        numbers[is_rounded] = column.values[is_rounded] % _LONG_INTEGER_MODULUS
    return numbers


def scrambled(keys: Array) -> Array:
    """Mix the bits of unsigned 64-bit integers, in place. Distinct keys stay distinct.

    The shift carries high bits down, and the multiplication carries low bits up.
    """
    for shift, multiplier in _MIXING_ROUNDS:
        keys ^= keys >> shift
        keys *= np.uint64(multiplier)
    return keys


def hashed(numbers: Array, salt: int = 0) -> Array:
    """A hash of each number. Those of several columns, each with its own salt, can be added."""
    # Equal numbers must have equal bits, but there are two zeros and many NaNs.
    canonical = numbers + 0.0
    bits = canonical.view(np.uint64)
    is_nan = np.isnan(canonical)
    if is_nan.any():
        bits[is_nan & (bits != _NAN_BITS)] = _NAN_BITS  # mostly none is, which is quick
    bits += np.uint64(_SALT_STEP * (salt + 1) % 2**64)
    return scrambled(bits)


def row_hashes(columns: list[Column], height: int, workers: Workers) -> Array:
    """A hash of each row's values: the scrambled sum of its columns' hashes. Shape (height,)."""
    columns = [column.to_levels() if column.wide else column for column in columns]
    tables = workers.map(lambda salt: _hash_table(columns[salt], salt), range(len(columns)))
    keys = np.zeros(height, np.uint64)

    def hash_stretch(start: int) -> None:
        rows = slice(start, start + _CACHED_ROWS)
        sums = keys[rows]  # a view
        for salt, (column, (lowest, table)) in enumerate(zip(columns, tables, strict=True)):
            stretch = column.take(rows)
            if len(table):
                entries = pa.array(stretch.values - lowest)
                sums += pc.take(table, entries, boundscheck=False).to_numpy()
            else:
                sums += hashed(_distinct_numbers_of(stretch), salt)
        scrambled(sums)

    workers.map(hash_stretch, range(0, height, _CACHED_ROWS))
    return keys


def _hash_table(column: Column, salt: int) -> tuple[Any, Any]:
    """A column's lowest value or code, and an Arrow array of the hash of each from there up.

    The table is empty unless the column holds levels, or whole numbers in a short range.
    """
    if column.labels is not None:
        numbers = np.append(np.nan, _level_numbers(column))
        return np.int32(-1), pa.array(hashed(numbers, salt))  # narrower codes could overflow
    no_table = 0, ()
    if column.missing is not None or column.type.is_float or not len(column):
        return no_table
    low = min(int(part.min()) for part in column.parts if len(part))
    high = max(int(part.max()) for part in column.parts if len(part))
    if high - low >= min(len(column), _CACHED_ROWS) // _ROWS_A_TABLE_ENTRY:
        return no_table
    every_value = replace(column, parts=[np.arange(high - low + 1) + low])
    return low, pa.array(hashed(_distinct_numbers_of(every_value), salt))


class Least(NamedTuple):
    """A bottom-k sketch: every row whose key is under `limit`.

    Attributes:
        keys: Of shape (rows,).
        values: Of shape (columns, rows).
        limit: It falls until no more than `size` rows are under it. Rows with equal keys are
            all in or all out.
    """

    keys: Array
    values: Array
    limit: Any
    size: int

    @staticmethod
    def of(keys: Array, columns: list[Array], limit: Any, size: int) -> "Least":
        if len(keys) > size:
            limit = min(limit, np.partition(keys, size)[size])
        rows = np.flatnonzero(keys < limit)
        return Least(keys[rows], np.array([column[rows] for column in columns]), limit, size)

    @property
    def share(self) -> float:
        """The share of all the keys that lie under the limit, if they are hashes."""
        return float(self.limit) / 2**64

    def take(self, rows: Array) -> "Least":
        return self._replace(keys=self.keys[rows], values=self.values.take(rows, axis=1))

    def cut_to(self, size: int) -> "Least":
        """The sketch of the same rows with a smaller `size`."""
        if len(self.keys) <= size:
            return self
        return Least.of(self.keys, list(self.values), self.limit, size)

    def merged(self, other: "Least") -> "Least":
        keys = np.append(self.keys, other.keys)
        values = np.hstack([self.values, other.values])
        return Least.of(keys, list(values), min(self.limit, other.limit), self.size)


def _sampled_values(values: Array) -> Array:
    """A bottom-k sample of the distinct values, in order."""
    distinct = np.unique(values[~np.isnan(values)])
    return Least.of(hashed(distinct), [distinct], _NO_LIMIT, _MOST_INSTANTS).values[0]


def _rows_with_low_keys(keys: Array, size: int) -> Array:
    """Rows that include a sample of this size, so that not every key need be ranked.

    Hashes are spread evenly, so it is known beforehand which range holds about twice a sample. If
    it holds too few, as it may where rows repeat, this gives all the rows.
    """
    ranges = max(len(keys) // (2 * size), 1)
    in_first_range = np.flatnonzero(keys < _NO_LIMIT // np.uint64(ranges))
    return in_first_range if len(in_first_range) > size else np.arange(len(keys))


class Sample(NamedTuple):
    """A sample of the rows, for finding their units. Those of chunks can be merged.

    Attributes:
        rows: The columns that `names` lists, and last the target. Rows that agree in all of those
            columns are drawn together.
        instants: For each column of times, some of its distinct values.
        nominal: The columns that hold levels with no order.
    """

    names: list[str]
    rows: Least
    instants: dict[str, Array]
    nominal: set[str]

    @staticmethod
    def of(
        columns: list[Column],
        times: list[Column],
        target: Column,
        order: Array,
        size: int,
        workers: Workers,
    ) -> "Sample":
        """Sample at most `size` of the rows that `order` lists, by their values in `columns`."""
        keys = row_hashes(columns, len(target), workers)
        if len(order) < len(keys):
            keys = keys[order]
        candidates = _rows_with_low_keys(keys, size)
        sketch = Least.of(keys[candidates], [order[candidates]], _NO_LIMIT, size)
        sampled_rows = sketch.values[0]
        values = [numbers_of(column, sampled_rows) for column in (*columns, target)]
        return Sample(
            names=[column.name for column in columns],
            rows=sketch._replace(values=np.array(values)),
            instants={column.name: _sampled_values(numbers_of(column, order)) for column in times},
            nominal={c.name for c in columns if c.labels is not None and not c.ordered},
        )

    def without(self, unwanted: Container[str]) -> "Sample":
        """The sample of the same rows, less some columns."""
        is_wanted = [name not in unwanted for name in self.names]
        if all(is_wanted):
            return self
        return self._replace(
            names=[name for name in self.names if name not in unwanted],
            rows=self.rows._replace(values=self.rows.values[[*is_wanted, True]]),
            instants={name: each for name, each in self.instants.items() if name not in unwanted},
        )

    def with_target(self, convert: Callable[[Array], Array]) -> "Sample":
        """The sample with its target's values converted."""
        *columns, target = self.rows.values
        return self._replace(rows=self.rows._replace(values=np.array([*columns, convert(target)])))

    def merged(self, other: "Sample") -> "Sample":
        instants = {
            name: _sampled_values(np.append(values, other.instants[name]))
            for name, values in self.instants.items()
        }
        return self._replace(rows=self.rows.merged(other.rows), instants=instants)
