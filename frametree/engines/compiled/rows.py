"""The compiled engine for rows in memory. It makes the buffers, and divides work among threads.

The loops themselves are in `row_kernels`, `bin_kernels`, `knots`, `pairs` and `units`.
"""

import copy
import functools
from typing import Any, Self

import numpy as np

from frametree.engines.block import BlockRows
from frametree.engines.compiled import bin_kernels, row_kernels
from frametree.engines.compiled.bin_kernels import Coded, ValueWork
from frametree.engines.compiled.bins import Batch, Values, bits_for
from frametree.engines.compiled.codes import (
    Encoded,
    few_keys,
    make_codes,
    merge_extremes,
    pack_codes,
    recode,
)
from frametree.engines.compiled.knots import (
    EncodeWork,
    Knots,
    blank_extremes,
    encode,
    make_knots,
    sample_columns,
)
from frametree.engines.compiled.pairs import sum_pairs
from frametree.engines.compiled.row_kernels import Divided, Dividing
from frametree.engines.compiled.subtraction import SubtractingRows
from frametree.engines.compiled.units import sum_units
from frametree.engines.rows import (
    MANY_VALUES,
    ORDERED,
    Division,
    Margin,
    UnitTally,
)
from frametree.frames.keys import make_store
from frametree.nodes.partition import BRANCHES, SplitTable, make_scratch
from frametree.prepare.plan import Block
from frametree.prepare.units import Units
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import in_pieces, offsets, runs, span_sizes
from frametree.runtime.workers import Workers, is_worth_threads, threads_for
from frametree.targets.cells import NodeSums, empty_cells
from frametree.targets.row_cell import four_sum_layout
from frametree.targets.scores import Scores

_ROWS_A_SAMPLED_ROW = 16
_FEWEST_SAMPLED, _MOST_SAMPLED = 512, 8192
_MOST_ROWS_A_CODE = 256  # on average, until the codes run out of bits
_ENCODE_CHUNK_ROWS = 2048
_PIECE_ROWS = 2**19  # a node with more rows is summed in pieces, which threads can share
# Threads take whole nodes if none has more than this part of one thread's rows.
_LARGEST_WHOLE_NODE = 0.7
_RUNS_A_THREAD = 4  # of whole nodes, so that the threads end at nearly the same time


class CompiledRows(BlockRows, SubtractingRows):
    """Rows in memory, tallied by kernels. Nothing can be tallied by bin until they have codes.

    Attributes:
        binned: Shape (rows, columns). Each value's code, once `encode` has been called.
        rooms: Each thread's scratch space, which the search keeps here from level to level.
    """

    binned: Array = np.empty((0, 0), np.uint16)

    def __init__(self, block: Block, scores: Scores, workers: Workers) -> None:
        super().__init__(block, scores, workers)
        machine_code.require()
        self.layout = scores.layout
        self.store = make_store(block.columns)
        self.workspaces: dict[int, Any] = {}

    @classmethod
    def prepared(cls, block: Block, scores: Scores, workers: Workers) -> Self:
        """An engine with codes, for a block that holds all the rows."""
        rows = cls(block, scores, workers)
        count = len(block.order)
        sample_size = min(max(count // _ROWS_A_SAMPLED_ROW, _FEWEST_SAMPLED), _MOST_SAMPLED)
        sample = sample_columns(block.columns, block.order, sample_size)
        # Codes that are finer than the bins tell more values apart, and those not used are dropped.
        bin_bits = bits_for(count, scores.extra_bin_bits)
        code_bits = max(bin_bits, (count // _MOST_ROWS_A_CODE).bit_length())
        encoded = rows.encode(make_knots(sample, code_bits))
        packed_bits = rows._drop_unused_codes(encoded.extremes)
        rows.use_codes(make_codes(rows.levels, encoded, packed_bits))
        return rows

    def encode(self, knots: Knots) -> Encoded:
        """Give each value its code, in `binned`."""
        order = self.block.order
        columns = len(self.levels)
        self.binned = np.empty((len(self.block.response.y), columns), np.uint16)

        def work(_: int, counter: Array) -> Array:
            extremes = blank_extremes(knots)
            scratch = EncodeWork.of(_ENCODE_CHUNK_ROWS)
            encode(self.store, knots, self.levels, order, counter, scratch, self.binned, extremes)
            return extremes

        chunks, _ = in_pieces(np.array([[0, len(order)]]), _ENCODE_CHUNK_ROWS)
        of_threads = self.workers.share(work, threads_for(span_sizes(chunks) * columns))
        extremes = functools.reduce(merge_extremes, of_threads)
        return Encoded(extremes, self._distinct_keys(extremes))

    def _distinct_keys(self, extremes: Array) -> list[Array | None]:
        """The keys of each ordered column that has few, and None for the other columns."""
        low, high = extremes[..., 0], extremes[..., 1]
        uses_few_codes = (low <= high).sum(axis=1) <= MANY_VALUES
        distinct: list[Array | None] = [None] * len(self.levels)
        for j in np.flatnonzero(uses_few_codes & (self.levels == ORDERED)).tolist():
            if (low[j] < high[j]).any():  # values share a code, so they must be read
                distinct[j] = few_keys(self.keys(np.array([j]), self.block.order)[0])
            else:
                distinct[j] = low[j][low[j] == high[j]]
        return distinct

    def _drop_unused_codes(self, extremes: Array) -> Array:
        """Renumber the codes in `extremes` and in `binned`. Returns each column's bits."""
        order = self.block.order
        bits, new_codes = pack_codes(extremes)
        is_packed = 2**bits < extremes.shape[1]
        columns = np.flatnonzero(is_packed & (self.levels == ORDERED))
        threads = self.workers.count if is_worth_threads(len(order) * len(columns)) else 1
        parts = np.array_split(order, threads)
        self.workers.map(lambda rows: recode(columns, new_codes, rows, self.binned), parts)
        return bits

    def resampled(self, counts: Array, workers: Workers) -> Self:
        resample = super().resampled(counts, workers)
        resample.workspaces = {}  # resamples may be searched side by side
        return resample

    @property
    def coded(self) -> Coded:
        block = self.block
        return Coded(self.layout, block.response, self.store, self.binned, block.order, self.spans)

    def keys(self, columns: Array, rows: Array) -> Array:
        return row_kernels.read_keys(self.store, columns, rows)

    def summarise(self, nodes: Array, centres: Array) -> NodeSums:
        layout = self.layout
        block = self.block
        pieces, node_of_piece = in_pieces(self.spans[nodes], _PIECE_ROWS)
        piece_centres = centres[node_of_piece]
        sums = NodeSums.blank(layout, len(pieces))

        def work(_: int, counter: Array) -> None:
            cell = np.zeros(layout.width)
            row_kernels.summarise(
                layout, block.response, block.order, pieces, piece_centres, counter, cell, sums
            )

        self.workers.share(work, threads_for(span_sizes(pieces)))
        return sums.by(node_of_piece) if len(pieces) > len(nodes) else sums

    def divide(self, nodes: Array, splits: SplitTable, centres: Array) -> Division:
        layout = self.layout
        block = self.block
        spans = self.spans[nodes]
        sizes = span_sizes(spans)
        most_rows = int(sizes.max())
        branches = splits.tests[:, BRANCHES]
        child_count = int(branches.sum())
        # One thread divides a node. If that is huge, its children are summed later by all threads.
        sums_later = len(centres) > 0 and most_rows > 2 * _PIECE_ROWS
        dividing = Dividing(
            spans,
            splits,
            centres[:0] if sums_later else centres,
            first_child=offsets(branches),
            queue=(-sizes).argsort(),  # largest first, so that the threads end together
        )
        out = Divided(
            child_spans=np.empty((child_count, 2), np.int64),
            node_sums=NodeSums.blank(layout, child_count),
            gaps=np.empty_like(spans),
        )

        def work(_: int, counter: Array) -> None:
            scratch = make_scratch(most_rows, child_count)
            cell = np.zeros(layout.width)
            row_kernels.divide(
                layout, block.response, self.store, block.order, dividing, counter, scratch, cell,
                out,
            )  # fmt: skip

        self.workers.share(work, threads_for(sizes))
        children = self.add_nodes(out.child_spans)
        node_sums = out.node_sums
        if sums_later:
            node_sums = self.summarise(children, centres.repeat(branches, axis=0))
        division = Division(children, node_sums, out.gaps)
        self.note_families(nodes, splits, division)
        return division

    def sum_units(
        self, nodes: Array, centres: Array, splits: SplitTable, units: Units
    ) -> UnitTally:
        return sum_units(self.coded, nodes, centres, splits, units, self.workers)

    def margins(self, nodes: Array, centres: Array, columns: int) -> list[list[Margin]]:
        """Margins only count rows, so wide cells are cut to their first four sums."""
        if self.layout.width == 4:
            return super().margins(nodes, centres, columns)
        counting = copy.copy(self)
        counting.layout = four_sum_layout(self.layout)
        counting.forget_bins()
        return counting.margins(nodes, centres, columns)

    def sum_pairs(self, rows: Array, centre: Array, group: Array) -> Array:
        return sum_pairs(self.layout, self.block.response, rows, centre, group)

    def tally_into(self, cells: Array, batch: Batch, spans: Array, afresh: bool = True) -> Array:
        """Tally a span for each node of the batch, on this thread. Returns `cells`.

        Unless `afresh`, the rows are added to what `cells` holds.
        """
        bin_kernels.tally_bins(self.coded, spans, batch, np.zeros(self.layout.width), cells, afresh)
        return cells

    def read_bins(self, batch: Batch, wanted: Array, workers: Workers) -> Array:
        """Threads share the nodes or, where one node is most of the work, its rows."""
        spans = np.where(wanted[:, None], self.spans[batch.nodes], 0)
        sizes = span_sizes(spans)
        if workers.count == 1 or not is_worth_threads(sizes.sum() * len(self.levels)):
            return self.tally_into(self._cells_for(batch), batch, spans)
        if sizes.max() <= _LARGEST_WHOLE_NODE * sizes.sum() / workers.count:
            return self._bins_sharing_nodes(batch, spans, workers)
        return self._bins_sharing_rows(batch, spans, workers)

    def _cells_for(self, batch: Batch) -> Array:
        return empty_cells(batch.starts[-1], self.layout.width)

    def _bins_sharing_nodes(self, batch: Batch, spans: Array, workers: Workers) -> Array:
        """Threads take runs of whole nodes, and write to different parts of one array."""
        cells = self._cells_for(batch)

        def tally(run: slice) -> None:
            segments = slice(run.start * len(self.levels), None)
            part = Batch(
                batch.nodes[run], batch.centres[run], batch.starts[segments], batch.shifts[segments]
            )
            self.tally_into(cells, part, spans[run])

        sizes = span_sizes(spans)
        workers.map(tally, runs(sizes, sizes.sum() / (_RUNS_A_THREAD * workers.count) + 1))
        return cells

    def _bins_sharing_rows(self, batch: Batch, spans: Array, workers: Workers) -> Array:
        """Each thread tallies a part of every node into an array of its own, and these add up."""
        sizes = span_sizes(spans)

        def tally(part: int) -> Array:
            starts = spans[:, 0] + sizes * part // workers.count
            ends = spans[:, 0] + sizes * (part + 1) // workers.count
            return self.tally_into(self._cells_for(batch), batch, np.column_stack([starts, ends]))

        cells, *others = workers.map(tally, range(workers.count))
        for other in others:
            cells += other
        return cells

    def tally_values(self, batch: Batch, status: Array, counts: Array, workers: Workers) -> Values:
        """Threads share the columns."""
        coded = self.coded
        stored_rows = span_sizes(self.spans[batch.nodes])
        # `counts` overstates the rows here if they are repeated, or if this is one shard of many.
        live_rows = np.minimum(counts.reshape(len(stored_rows), -1), stored_rows[:, None])
        starts = offsets(np.where(live_rows > 0, live_rows + 1, 0))  # see `tally_node_values`
        lines = starts[-1]
        values = Values(
            starts,
            sizes=np.zeros(len(counts), np.int64),
            keys=np.empty(lines, np.int64),
            cells=empty_cells(lines, self.layout.width),
        )

        def tally(columns: slice) -> None:
            work = ValueWork.of(coded, lines, live_rows[:, columns].max())
            first, end = columns.start, columns.stop
            bin_kernels.tally_values(coded, batch, status, first, end, work, values)

        workers.map(tally, runs(live_rows.sum(axis=0), lines / workers.count + 1))
        return values
