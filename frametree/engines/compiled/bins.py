"""How many bins each node gets for each column, and where their cells lie in one array.

A bin is a code shifted right, so one set of codes serves for coarse bins and for fine ones. Bins
decide how much work a search does, never what it finds. The constants are this project's own.
"""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from frametree.engines.compiled.codes import Codes
from frametree.engines.compiled.knots import MOST_BITS
from frametree.engines.rows import ORDERED, Margin, Rows, quartiles
from frametree.runtime.jit import helper, inlined, machine_code
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets, stretches
from frametree.runtime.workers import Workers
from frametree.targets.cells import N

# Two special shifts.
UNBINNED = 16  # puts every code, the missing one too, in a single bin
SKIPPED = 17  # the same, for a column that need not be tallied at all

# A bin's status. `LIVE` is the only odd one, so `status & LIVE` tests for it without a jump.
CLOSED = 0  # it cannot hold the best cut
LIVE = 1  # it must be tallied by exact value
SINGLE = 2  # it holds one value

_BITS_OVER_ROOT = 1.9  # log2 of a node's bins, less log2 of the root of its rows
_FEWEST_BINNED_ROWS = 12
_MANY_COLUMNS = 300  # too many for finer bins to stay in the cache
_HUGE_NODE = 2**40  # a node of so many rows gets a bin for each code
# Any other node gets a bin for each code of a column that is within these three limits.
_MOST_VALUES_A_CODE = 1.25
_MOST_BINS_A_ROW = 0.5
_MOST_EXACT_BINS = 2**11
# A node gets a bin for each level of a nominal column, unless nearly all would be empty.
_MOST_LEVELS_A_ROW = 4
_SPARE_LEVELS = 8


class Batch(NamedTuple):
    """Nodes that are tallied together, into one array with a cell for each bin.

    A *segment* is one node's bins for one column. That of the node at position `i` and column `j`
    has the number `i * columns + j`. Its last bin is for missing values, unless it has only one.

    Attributes:
        starts: Shape (segments + 1,). Where each segment's bins start, and where the last end.
        shifts: Shape (segments,). Within a segment, bin = code >> shift.
    """

    nodes: Array
    centres: Array
    starts: Array
    shifts: Array


class Values(NamedTuple):
    """A tally by exact value: a line for each segment and value, with rising keys in a segment.

    Attributes:
        starts: Shape (segments + 1,). Where the space for each segment's lines starts.
        sizes: Shape (segments,). How many lines each has, which may leave some space unused.
        keys: Shape (lines,).
        cells: Shape (lines, width).
    """

    starts: Array
    sizes: Array
    keys: Array
    cells: Array

    def used_lines(self) -> Array:
        return stretches(self.starts[: len(self.sizes)], self.sizes)


@inlined
def bits_for(rows: int, finer: float) -> int:
    """log2 of the bins that suit a node of this size, with `finer` bits more than usual.

    A bound's slack is about sqrt(rows) / bins standard errors, so bins grow as that root.
    """
    if rows < _FEWEST_BINNED_ROWS:
        return 0
    return min(int(math.log2(rows) / 2 + _BITS_OVER_ROOT + finer), MOST_BITS)


@helper
def lay_out(codes: Codes, rows: int, finer: float, sizes: Array, shifts: Array) -> None:
    """Write each column's number of bins and its shift, for a node of this size."""
    usual_bits = bits_for(rows, finer)
    for j in range(len(codes.levels)):
        levels = codes.levels[j]
        if levels == ORDERED:
            code_bits = codes.bits[j]
            code_count = 1 << code_bits
            # If most codes hold one value, a bin for each leaves little to be tallied by value.
            has_few_values = codes.values_before[j, -1] <= _MOST_VALUES_A_CODE * code_count
            has_few_codes = code_count <= min(rows * _MOST_BINS_A_ROW, _MOST_EXACT_BINS)
            bits = code_bits if has_few_values and has_few_codes else min(usual_bits, code_bits)
            sizes[j] = (1 << bits) + 1
            shifts[j] = code_bits - bits
        elif levels > _MOST_LEVELS_A_ROW * rows + _SPARE_LEVELS:
            sizes[j] = 1
            shifts[j] = UNBINNED
        else:
            sizes[j] = levels + 1
            shifts[j] = 0


@machine_code.kernel
def _lay_out_each(codes: Codes, rows: Array, finer: float, sizes: Array, shifts: Array) -> None:
    for i in range(len(rows)):
        lay_out(codes, rows[i], finer, sizes[i], shifts[i])


def segment_sizes(codes: Codes, rows: Array, finer: float = 0.0) -> tuple[Array, Array]:
    """The number of bins and the shift, each of shape (nodes, columns), given the nodes' sizes."""
    sizes, shifts = np.empty((2, len(rows), len(codes.levels)), np.int64)
    _lay_out_each(codes, rows, finer, sizes, shifts)
    return sizes, shifts


def make_batch(nodes: Array, centres: Array, sizes: Array, shifts: Array) -> Batch:
    """A batch whose segments are as `segment_sizes` gives them."""
    return Batch(nodes, centres, offsets(sizes), shifts.ravel())


class BinnedRows(Rows):
    """Rows that are tallied by bin first, and by value only where that leaves a doubt.

    Attributes:
        batch_bytes: How large a batch's tallies by bin should be.
        value_bytes: How large one tally by exact value may be.
    """

    codes: Codes
    batch_bytes = 2**25
    value_bytes = 2**26

    @property
    def finer_bins(self) -> float:
        """How many bits finer than usual the bins are. Scores with a loose bound want more."""
        return self.scores.extra_bin_bits if len(self.levels) < _MANY_COLUMNS else 0.0

    def use_codes(self, codes: Codes) -> None:
        self.codes = codes
        self.levels = codes.levels
        self.cuts = codes.cuts

    def expect(self, nodes: Array, centres: Array, rows: Array) -> None:
        """Say which nodes are about to be tallied by bin, in case doing them together is faster."""

    @abstractmethod
    def tally_bins(self, batch: Batch, workers: Workers) -> Array:
        """A cell for every bin of the batch, of shape (bins, width)."""

    @abstractmethod
    def tally_values(self, batch: Batch, status: Array, counts: Array, workers: Workers) -> Values:
        """A cell for each distinct value in the bins whose `status` is `LIVE`.

        `counts` says how many rows each segment has in those bins.
        """

    def margins(self, nodes: Array, centres: Array, columns: int) -> list[list[Margin]]:
        """Count the rows by code, and then by value in the codes where a quartile falls."""
        sizes, shifts = segment_sizes(self.codes, np.full(len(nodes), _HUGE_NODE))
        batch = make_batch(nodes, centres, sizes, shifts)
        rows_in_bin = self.tally_bins(batch, self.workers)[:, N].copy()
        missing_bins = batch.starts[1:] - 1
        missing = rows_in_bin[missing_bins]
        rows_in_bin[missing_bins] = 0

        bins, keys, n = self._exact_at_quartiles(batch, rows_in_bin, columns)
        edges = np.searchsorted(bins, batch.starts).tolist()

        def margin(segment: int) -> Margin:
            lines = slice(edges[segment], edges[segment + 1])
            return Margin(keys[lines], n[lines], missing[segment])

        stride = len(self.levels)
        return [[margin(i * stride + j) for j in range(columns)] for i in range(len(nodes))]

    def _exact_at_quartiles(
        self, batch: Batch, rows_in_bin: Array, columns: int
    ) -> tuple[Array, Array, Array]:
        """The lines of all margins, end to end: each one's bin, key and number of rows.

        The batch has a bin for each code. A bin with rows makes one line or, if a quartile of one
        of the first so many columns falls in it, a line for each of its values.
        """
        codes = self.codes
        bins = np.flatnonzero(rows_in_bin)
        n = rows_in_bin[bins]
        segment = np.searchsorted(batch.starts, bins, side="right") - 1
        column = segment % len(codes.levels)
        code = bins - batch.starts[segment]
        is_ordered = codes.levels[column] == ORDERED
        keys = code.copy()  # a level's key is its code
        keys[is_ordered] = codes.highest[column[is_ordered], code[is_ordered]]

        _, segment_starts = np.unique(segment, return_index=True)
        at = quartiles(n, segment_starts).ravel()
        at = at[is_ordered[at] & (column[at] < columns)]
        values_before = codes.values_before[column[at], code[at]]
        values_through = codes.values_before[column[at], code[at] + 1]
        is_live = np.zeros(len(bins), bool)
        is_live[at] = values_through - values_before > 1

        status = np.full(len(rows_in_bin), CLOSED, np.int8)
        status[bins[is_live]] = LIVE
        live_rows = np.bincount(segment[is_live], n[is_live], minlength=len(batch.shifts))
        values = self.tally_values(batch, status, live_rows.astype(np.int64), self.workers)
        value_lines = values.used_lines()
        value_n = values.cells[value_lines, N]
        # Values and live bins count the same rows in one order, so running totals match them up.
        value_bins = bins[is_live][np.searchsorted(n[is_live].cumsum(), value_n.cumsum())]

        # Each live bin gives way to its values.
        bins = np.append(bins[~is_live], value_bins)
        keys = np.append(keys[~is_live], values.keys[value_lines])
        n = np.append(n[~is_live], value_n)
        order = bins.argsort(kind="stable")
        return bins[order], keys[order], n[order]
