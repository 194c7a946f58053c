"""A node table's columns as NumPy arrays, whatever a file format did to their types.

A table may come back from CSV, JSON or a database with its rows in another order, its integers as
floats, its flags as text, and a class such as "01" as the number 1. Each method reads a column as
the type that it should have, or refuses the table.
"""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from frametree.errors import TreeError, listing
from frametree.frames.arrow import plain, whole
from frametree.frames.frame import Frame
from frametree.frames.readers import pandas_to_arrow
from frametree.frames.types import Label
from frametree.nodes.checks import broken, require
from frametree.nodes.tree import NONE
from frametree.runtime.primitives import Array

# What Python and the libraries raise at a cell that holds the wrong thing.
DAMAGE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    pa.ArrowException,
    pl.exceptions.PolarsError,
)


class TableCells:
    """A table's columns as arrays in node order.

    Attributes:
        order: The table's rows, in order of their `node`.
        nodes: The `node` column in that order, as floats that are not yet checked.
    """

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        nodes = self._floats("node")
        self.order = nodes.argsort()
        self.nodes = nodes[self.order]

    def has(self, name: str) -> bool:
        return self._header(name) in self.frame.position

    def _header(self, name: str) -> str:
        """A column's name in this table. Polars leaves the quotes in a CSV's header doubled."""
        return name if name in self.frame.position else name.replace('"', '""')

    def numbers(self, name: str) -> Array:
        """A column as floats, with NaN for an empty cell."""
        return self._floats(name)[self.order]

    def integers(self, name: str, empty: float = np.nan) -> Array:
        """A column of whole numbers. An empty cell is refused, unless `empty` stands in for it."""
        numbers = self.numbers(name)
        numbers = np.where(np.isnan(numbers), empty, numbers)
        is_int64 = (np.abs(numbers) < 2.0**63) & (numbers == np.floor(numbers))
        require(is_int64.all(), f"a cell of `{name}` is empty, or not a whole number")
        return numbers.astype(np.int64)

    def matrix(self, names: Sequence[str]) -> Array:
        """Several columns of floats, in the shape (nodes, names), even if there are no names."""
        columns = np.array([self.numbers(name) for name in names])
        return columns.reshape(-1, len(self.nodes)).T

    def flags(self, name: str) -> Array:
        """A column of booleans. An empty cell is false."""
        try:
            flags: Array = self.numbers(name) == 1
        except TreeError:  # a CSV read as text
            words = [(text or "false").lower() for text in self.texts(name)]
            require(set(words) <= {"false", "true"}, f"a cell of `{name}` is not true or false")
            flags = np.array(words) == "true"
        return flags

    def texts(self, name: str) -> list[Any]:
        """A column as text, with None for a null."""
        return self._arrow_text(name).to_numpy(zero_copy_only=False)[self.order].tolist()

    def positions(self, name: str, words: Sequence[str]) -> Array:
        """Each cell's position in `words`, or `NONE` for an empty cell."""
        position_of = {None: NONE, "": NONE} | {word: i for i, word in enumerate(words)}
        encoded = self._arrow_text(name).dictionary_encode(null_encoding="encode")
        distinct_texts = encoded.dictionary.to_pylist()
        for text in set(distinct_texts) - position_of.keys():
            candidates = _possible_originals(text, words)
            require(len(candidates) == 1, f"its {name!r} column holds {text!r}")
            position_of[text] = candidates[0]
        distinct_positions = np.array([position_of[text] for text in distinct_texts])
        positions: Array = distinct_positions[encoded.indices.to_numpy()]
        return positions[self.order]

    def means(self) -> Array:
        """The `prediction` column of a tree that predicts numbers."""
        means = self.numbers("prediction")
        require(np.isfinite(means).all(), "a prediction is empty")
        return means

    def classes(self, labels: Sequence[Label], rates: Array) -> Array:
        """The `prediction` column of a tree that predicts classes, as positions in `labels`.

        A CSV reader retypes "01", "true" and dates, and empties "None". Of the classes that such a
        cell could have been, it gets the commonest by `rates`, whose shape is (nodes, classes).
        """
        self._require_column("prediction")
        column = self.frame.column("prediction").to_levels()
        assert column.labels is not None
        recoded = column.recoded({label: position for position, label in enumerate(labels)})
        positions: Array = recoded.values[self.order].astype(np.int64)
        codes = column.values[self.order]  # of the cells as they are spelt; negative if empty
        for code in np.unique(codes[positions < 0]).tolist():
            if code < 0:
                candidates = np.arange(len(labels))
            else:
                candidates = np.array(_possible_originals(column.labels[code], labels))
            require(len(candidates), f"a prediction is not one of {listing(labels)}")
            has_code = codes == code
            commonest = rates[has_code][:, candidates].argmax(axis=1)
            positions[has_code] = candidates[commonest]
        return positions

    def _require_column(self, name: str) -> None:
        require(self.has(name), f"it lacks the column {name!r}")

    def _floats(self, name: str) -> Array:
        """A column as floats, in the table's own order."""
        self._require_column(name)
        native = self.frame.native(self._header(name))
        try:
            if self.frame.library == "pandas":
                return native.array.to_numpy(float, na_value=np.nan)
            if self.frame.library == "pyarrow":
                return plain(native).cast(pa.float64(), safe=False).to_numpy()
            return native.cast(pl.Float64).to_numpy()
        except DAMAGE_ERRORS:
            raise broken(f"a cell of `{name}` is not a number") from None

    def _arrow_text(self, name: str) -> Any:
        """A column as one Arrow array of text, in the table's own order."""
        self._require_column(name)
        native = self.frame.native(name)
        if self.frame.library == "polars":
            return native.cast(pl.String).to_arrow()
        array = pandas_to_arrow(name, native) if self.frame.library == "pandas" else native
        return whole(plain(array).cast(pa.large_string()))


def _possible_originals(cell: object, words: Sequence[object]) -> list[int]:
    """The positions of the words that a CSV reader might have turned into this cell."""
    meaning = _meaning(cell)
    return [position for position, word in enumerate(words) if _meaning(word) == meaning]


def _meaning(value: object) -> object:
    """What the spellings of one number, date, time or boolean share. Other values are as given."""
    text = str(value)
    for parse in (Decimal, dt.datetime.fromisoformat, dt.time.fromisoformat):
        with suppress(ValueError, ArithmeticError):
            return parse(text)
    return text.lower() if text.lower() in ("true", "false") else value
