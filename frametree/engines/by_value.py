"""The group-by engine's tally: `GROUP BY node, value`, with the sums of a cell.

Each pair of a node and a value, or of a node and a bin of values, has a number: its *line*. A row's
cell is added to its line, so a tally is one scattered addition for each sum of a cell.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from frametree.engines.ranks import Bins, are_dense
from frametree.engines.sums import sum_by, with_missing_last
from frametree.frames.keys import MISSING
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets
from frametree.targets.cells import N

_SPARSE_SHARE = 0.4  # a sum that fewer of the rows add to, such as a class's, visits only those


@dataclass
class ByValue:
    """A tally of one column, with a line for each node and value, sorted by both.

    A line may also stand for a bin of neighbouring values, under the highest one's key.

    Attributes:
        node: Shape (lines,). The node's position among those that were tallied.
        keys: Shape (lines,). The value's key. A node's missing values come last.
        sums: Shape (sums, lines). Each line's cell is a column.
    """

    node: Array
    keys: Array
    sums: Array

    @staticmethod
    def of(node: Array, keys: Array, sums: Mapping[str, Array]) -> "ByValue":
        """The tally of some rows, given each one's node, key and amounts to sum."""
        (node, keys), totals = sum_by([node, keys], sums)
        return ByValue(node, keys, totals)

    @cached_property
    def starts(self) -> Array:
        """Where each node's lines start, and where the last node's end."""
        return offsets(np.bincount(self.node))

    @cached_property
    def totals(self) -> Array:
        """Each node's sums over all its values, of shape (sums, nodes)."""
        return np.add.reduceat(self.sums, self.starts[:-1], axis=1)

    @cached_property
    def running(self) -> Array:
        """The cumulative `sums`, starting afresh at each node."""
        cumulative = np.empty_like(self.sums)
        for start, end in pairwise(self.starts.tolist()):
            np.add.accumulate(self.sums[:, start:end], axis=1, out=cumulative[:, start:end])
        return cumulative

    @property
    def is_last_value(self) -> Array:
        """Whether each line has its node's highest value."""
        known_rows = np.bincount(self.node, self.sums[N] * (self.keys != MISSING))
        is_last: Array = self.running[N] == known_rows[self.node]
        return is_last

    def take(self, lines: Array) -> "ByValue":
        return ByValue(self.node[lines], self.keys[lines], self.sums.take(lines, axis=1))

    def with_lines(self, other: "ByValue") -> "ByValue":
        """The lines of two tallies of the same nodes, which have no value in common."""
        node = np.append(self.node, other.node)
        keys = np.append(self.keys, other.keys)
        both = ByValue(node, keys, np.hstack([self.sums, other.sums]))
        return both.take(np.lexsort([with_missing_last(keys), node]))


class RowCells:
    """The cells of some rows, made ready once to be added to the tallies of many columns.

    Attributes:
        addends: For each slot of a cell, the rows that add to it, and what they add.
    """

    def __init__(self, sums: list[Array]) -> None:
        """`sums` holds, for each slot of a cell, what each row adds to it."""
        self.addends: list[tuple[Array | slice, Array]] = []
        for amounts in sums:
            adds = amounts != 0
            is_sparse = np.count_nonzero(adds) < _SPARSE_SHARE * len(amounts)
            adding_rows = np.flatnonzero(adds) if is_sparse else slice(None)
            self.addends.append((adding_rows, amounts[adding_rows]))

    def add_to(self, sums: Array, lines: Array) -> None:
        """Add each row's cell to its line, which is a column of `sums`."""
        for slot_sums, (adding_rows, amounts) in zip(sums, self.addends, strict=True):
            np.add.at(slot_sums, lines[adding_rows], amounts)


class Tally:
    """A tally of one column's bins, to which rows are added a block at a time.

    It has a line for every node and bin, unless those far outnumber the rows. Then the rows are
    sorted first, to find the pairs of a node and a bin that occur.
    """

    def __init__(self, bins: Bins, rows: Array, node: Array, slots: int) -> None:
        """`rows` are those to be tallied, in order of `node`. A cell has so many `slots`."""
        self.bins = bins
        self.rows = rows
        self.node = node
        self.occurring: Array | None = None
        lines = (int(node[-1]) + 1) * len(bins.keys)
        if not are_dense(lines, len(rows)):
            self.occurring, self.lines = np.unique(self._pairs(slice(None)), return_inverse=True)
            lines = len(self.occurring)
        self.sums = np.zeros((slots, lines))

    def _pairs(self, block: slice) -> Array:
        """For each row of a block, one number for its node and its bin, which sorts by both."""
        pairs: Array = self.node[block] * len(self.bins.keys)
        pairs += self.bins.of_rows(self.rows[block])
        return pairs

    def add(self, block: slice, cells: RowCells) -> None:
        """Add the cells of a block of the rows."""
        cells.add_to(self.sums, self._pairs(block) if self.occurring is None else self.lines[block])

    def by_value(self) -> ByValue:
        """The lines that have rows."""
        pairs = self.occurring
        sums = self.sums
        if pairs is None:
            pairs = np.flatnonzero(sums[N] > 0)
            sums = sums.take(pairs, axis=1)
        node = pairs // len(self.bins.keys)
        return ByValue(node, self.bins.keys[pairs - node * len(self.bins.keys)], sums)
