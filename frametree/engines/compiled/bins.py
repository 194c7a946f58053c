"""Bins: how values get their codes, and how a batch of nodes lays out its tallies.

Bins decide how much work a search does, never what it finds.
"""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from frametree.engines.rows import CONTINUOUS, MANY_VALUES, Margin, Rows, quartiles
from frametree.frames.keys import HIGHEST, MISSING
from frametree.runtime.jit import fitting, helper, inlined
from frametree.runtime.primitives import Array
from frametree.runtime.workers import Workers, offsets, stretches
from frametree.targets.cells import N

SEGMENTS = 64  # codes run linearly between this many quantiles
UNBINNED = 16  # a shift that puts every code, the missing one too, in a single bin
SKIPPED = 17  # the same, for a column that need not be tallied at all
CLOSED, LIVE, SINGLE = range(3)  # a bin cannot win; or must be tallied by value; or holds one value
_FEWEST_BITS, _MOST_BITS = 8, 14
_BINS_A_ROW, _MOST_EXACT_BINS = 0.5, 2**11
# Quantiles crowd towards the ends, where a bin of a given size bounds the gain least tightly.
_QUANTILES = np.sin(np.linspace(0, np.pi / 2, SEGMENTS + 1)) ** 2


class Knots(NamedTuple):
    """The map from a value to its code, a row a column. Missing values get code `2**bits`."""

    bits: int
    knots: Array
    slopes: Array
    on_knot: Array  # the code of a value equal to a knot: a much-repeated value gets its own
    tied: Array  # whether the column repeats values, so that its extremes are worth tracking
    low: Array
    step: Array  # above 0 where values lie on a coarse grid: code = (value - low) * step


class Codes(NamedTuple):
    """What the search knows about each column's codes."""

    bits: Array  # missing values have the code 2**bits
    levels: Array  # how many levels a nominal column has; -1 for an ordered column
    cuts: Array  # how many cuts an ordered column has at the root, or a huge number
    values_before: Array  # distinct values under each code, counting at most two a code
    highest: Array  # the highest key at or under each code


class Batch(NamedTuple):
    """Nodes that are tallied together. A *segment* is one node's bins for one column.

    A segment's last bin is for missing values, unless its shift is `UNBINNED`.
    """

    nodes: Array
    centres: Array
    starts: Array  # where each segment's bins start
    shifts: Array  # in each segment, bin = code >> shift


class Values(NamedTuple):
    """Tallies by exact value: each segment's cells, with rising keys."""

    starts: Array
    sizes: Array
    keys: Array
    cells: Array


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
        return self.target.finer_bins

    def adopt(self, codes: Codes) -> None:
        self.codes, self.levels, self.cuts = codes, codes.levels, codes.cuts

    def expect(self, nodes: Array, centres: Array, rows: Array) -> None:
        """Say which nodes are about to be tallied by bin, in case doing them together is faster."""

    @abstractmethod
    def tally_bins(self, batch: Batch, workers: Workers) -> Array:
        """A cell for every bin of the batch."""

    @abstractmethod
    def tally_values(self, batch: Batch, status: Array, counts: Array, workers: Workers) -> Values:
        """A cell for each distinct value in the `LIVE` bins. Segments hold `counts` such rows."""

    def margins(self, nodes: Array, centres: Array, columns: int) -> list[list[Margin]]:
        codes = self.codes
        sizes, shifts = segment_sizes(codes, np.full(len(nodes), CONTINUOUS))
        batch = make_batch(nodes, centres, sizes, shifts)
        in_bin, last = self.tally_bins(batch, self.workers)[:, N].copy(), batch.starts[1:] - 1
        missing, in_bin[last] = in_bin[last], 0
        # From here on, a line for each bin that has rows.
        bins = np.flatnonzero(in_bin)
        n, segment = in_bin[bins], np.searchsorted(last, bins)
        j, code = segment % len(codes.levels), bins - batch.starts[segment]
        is_ordered, live = codes.levels[j] < 0, np.zeros(len(bins), bool)
        at = quartiles(n, np.unique(segment, return_index=True)[1]).ravel()
        at = at[is_ordered[at] & (j[at] < columns)]
        live[at] = (
            codes.values_before[j[at], code[at] + 1] - codes.values_before[j[at], code[at]] > 1
        )
        status = np.full(len(in_bin), CLOSED, np.int8)
        status[bins[live]] = LIVE
        counts = np.bincount(segment[live], n[live], len(last)).astype(np.int64)
        values = self.tally_values(batch, status, counts, self.workers)
        # A live bin gives way to its values.
        lines = stretches(values.starts[: len(last)], values.sizes)
        found = values.cells[lines, N]
        homes = bins[live][np.searchsorted(n[live].cumsum(), found.cumsum())]
        code[is_ordered] = codes.highest[j[is_ordered], code[is_ordered]]
        homes = np.append(bins[~live], homes)
        order = homes.argsort(kind="stable")
        keys, n = (
            np.append(code[~live], values.keys[lines])[order],
            np.append(n[~live], found)[order],
        )
        edges = np.searchsorted(homes[order], batch.starts).tolist()
        return [
            [
                Margin(keys[edges[k] : edges[k + 1]], n[edges[k] : edges[k + 1]], missing[k])
                for k in range(first, first + columns)
            ]
            for first in range(0, len(last), len(codes.levels))
        ]


@inlined
def bits_for(rows: int, finer: float) -> int:
    """log2 of the bins that suit a node of this size.

    A bound's slack is about sqrt(rows) / bins standard errors, so bins grow as that root.
    """
    return min(int(math.log2(rows) / 2 + 1.9 + finer), _MOST_BITS) if rows > 11 else 0


@helper
def lay_out(codes: Codes, rows: int, finer: float, sizes: Array, shifts: Array) -> None:
    """Write the bins and the shift of each column, for a node of this size."""
    usual = bits_for(rows, finer)
    for j in range(len(codes.levels)):
        bits, levels = codes.bits[j], codes.levels[j]
        # With a bin for each code, few values need a second tally. That pays unless most are empty.
        are_few = codes.values_before[j, -1] <= 1.25 * (1 << bits)
        if not (are_few and 1 << bits <= min(rows * _BINS_A_ROW, _MOST_EXACT_BINS)):
            bits = min(usual, bits)
        sizes[j], shifts[j] = (1 << bits) + 1, codes.bits[j] - bits
        if levels >= 0:
            sizes[j], shifts[j] = (1, UNBINNED) if levels > 4 * rows + 8 else (levels + 1, 0)


@fitting.kernel
def _lay_out_each(codes: Codes, rows: Array, finer: float, sizes: Array, shifts: Array) -> None:
    for i in range(len(rows)):
        lay_out(codes, rows[i], finer, sizes[i], shifts[i])


def segment_sizes(codes: Codes, rows: Array, finer: float = 0.0) -> tuple[Array, Array]:
    """The bins and the shift of each node (down) and column (across)."""
    sizes, shifts = np.empty((2, len(rows), len(codes.levels)), np.int64)
    _lay_out_each(codes, rows, finer, sizes, shifts)
    return sizes, shifts


def make_batch(nodes: Array, centres: Array, sizes: Array, shifts: Array) -> Batch:
    return Batch(nodes, centres, offsets(sizes), shifts.ravel())


def make_knots(sample: Array, bits: int) -> Knots:
    """Knots from a sample: a row of floats for each column, with NaN for missing."""
    bits = min(max(bits, _FEWEST_BITS), _MOST_BITS)
    per_segment = 2**bits // SEGMENTS
    sample = np.sort(sample.clip(-1e300, 1e300))
    last = np.maximum((sample == sample).sum(axis=1) - 1, 0)
    at = (last[:, None] * _QUANTILES).round().astype(np.int64)
    knots = np.take_along_axis(sample, at, axis=1)
    knots[np.isnan(knots)] = 0
    # The sample's extremes are not the column's.
    knots[:, 0] -= 2 * (knots[:, 1] - knots[:, 0])
    knots[:, -1] += 2 * (knots[:, -1] - knots[:, -2])
    widths = np.diff(knots)
    slopes = per_segment / np.where(widths > 1e-300, widths, np.inf)
    position = np.arange(SEGMENTS)
    opens_run = np.ones(widths.shape, bool)
    opens_run[:, 1:] = widths[:, :-1] > 0
    run_start = np.maximum.accumulate(opens_run * position, axis=1)
    gaps = np.diff(sample)
    tied = (gaps == 0).any(axis=1) | (last < MANY_VALUES)
    # A grid is given a margin of a quarter either side, for values that the sample missed.
    span = np.nansum(gaps, axis=1)
    gap = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    step = 2**bits / np.where((span > 1e-290) & (span / 2 ** (bits - 1) < gap), 1.5 * span, np.inf)
    on_knot = (run_start + position) * per_segment // 2
    return Knots(bits, knots, slopes, on_knot, tied, sample[:, 0] - span / 4, step)


def blank_extremes(knots: Knots) -> Array:
    """The lowest and highest key of each column and code, before any row is seen."""
    extremes = np.empty((len(knots.tied), 2**knots.bits, 2), np.int64)
    extremes[knots.tied] = HIGHEST, MISSING
    extremes[~knots.tied] = MISSING, HIGHEST
    return extremes


def merge_extremes(a: Array, b: Array) -> Array:
    return np.stack([np.minimum(a[..., 0], b[..., 0]), np.maximum(a[..., 1], b[..., 1])], axis=-1)


def pack_codes(extremes: Array) -> tuple[Array, Array]:
    """Renumber, in place, the codes of each column that uses at most half of them.

    Returns each column's bits, and the new number of each code.
    """
    used, size = extremes[..., 0] <= extremes[..., 1], extremes.shape[1]
    ranks = np.empty((len(used), size + 1), np.uint16)
    ranks[:, :size] = used.cumsum(axis=1, dtype=np.uint16) - used
    bits = np.ceil(np.log2(used.sum(axis=1).clip(1))).astype(np.int64)
    ranks[:, size] = 1 << bits
    for j in np.flatnonzero(1 << bits < size).tolist():
        own = extremes[j, used[j]]
        extremes[j, : len(own)], extremes[j, len(own) :] = own, (HIGHEST, MISSING)
    return bits, ranks


def make_codes(
    levels: Array, distinct: list[Array | None], extremes: Array, bits: Array | None = None
) -> Codes:
    """`distinct` holds each column's keys, or None if it has more than `MANY_VALUES`."""
    low, high = extremes[..., 0], extremes[..., 1]
    before = np.zeros((len(levels), low.shape[1] + 1), np.int32)
    np.add(low <= high, low < high, dtype=np.int32).cumsum(axis=1, out=before[:, 1:])
    cuts = np.array([CONTINUOUS if keys is None else len(keys) - 1 for keys in distinct], np.int64)
    bits = np.full(len(levels), low.shape[1].bit_length() - 1) if bits is None else bits
    return Codes(bits, levels, cuts, before, np.maximum.accumulate(high, axis=1))


def few_keys(keys: Array) -> Array | None:
    """The distinct keys that are not missing, or None if there are many."""
    keys = np.sort(keys[keys != MISSING])
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    return keys if len(keys) <= MANY_VALUES else None
