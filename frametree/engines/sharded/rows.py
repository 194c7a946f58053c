"""What is the same whether shards lie on disk or on Spark executors.

Near the root, every request is one pass over the shards. Once nodes are small enough, their rows
are gathered from all the shards into memory, and their subtrees are finished there.
"""

import operator
import threading
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from frametree.engines.compiled.bins import Batch, Values, make_batch
from frametree.engines.compiled.codes import Encoded, make_codes
from frametree.engines.compiled.rows import CompiledRows
from frametree.engines.compiled.subtraction import SubtractingRows
from frametree.engines.lines import merge_lines
from frametree.engines.rows import ORDERED, Division, Finish, UnitTally, merge_tallies
from frametree.engines.sharded import values
from frametree.frames.column import joined
from frametree.nodes.partition import SplitTable
from frametree.prepare.plan import Block, Plan
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets, runs
from frametree.runtime.workers import SERIAL, Workers
from frametree.targets.cells import NodeSums, Response
from frametree.targets.group_by import Lines, LinesOf

T = TypeVar("T")

_LEAST_BYTES = 2**27  # for one pass's tallies: any less would only multiply the passes
_MANY_NODES = 256  # past this, a level's tallies cost more than moving the rows does
# Roughly what a row takes in a fit in memory.
_BYTES_A_FEATURE = 11
_BYTES_A_REGRESSOR = 16
_OTHER_BYTES_A_ROW = 64


class Extract(NamedTuple):
    """A copy of one shard's rows of some nodes.

    Attributes:
        block: The rows, node by node. Its `order` is empty.
        sizes: How many rows each node has.
    """

    block: Block
    sizes: Array


# Finishes a bundle of nodes, given its number, every shard's extract of it, and threads to use.
FinishBundle = Callable[[int, list[Extract], Workers], T]


class ShardedRows(SubtractingRows):
    """Rows in shards. Subclasses say how to make a pass, and how to gather rows.

    Spark pickles the functions that are given to `each` and `gather`, so they must not hold `self`.

    Attributes:
        levels_a_move: How many levels of passes cost as much as gathering the nodes' rows.
        rows_that_fit: The largest node that fits in memory, with repeated rows counted in full.
    """

    levels_a_move: int
    rows_a_kept_bin = 4

    def __init__(self, plan: Plan, workers: Workers) -> None:
        machine_code.require()
        self.plan = plan
        self.scores = plan.target.scores
        self.workers = workers
        limit = plan.model.options.memory_limit
        self.batch_bytes = max(limit // 5, _LEAST_BYTES)
        self.value_bytes = max(limit // 4, _LEAST_BYTES)
        self.kept_bytes = self.batch_bytes
        row_bytes = (
            _BYTES_A_FEATURE * len(plan.labels)
            + _BYTES_A_REGRESSOR * plan.layout.terms
            + _OTHER_BYTES_A_ROW
        )
        self.rows_that_fit = limit / row_bytes * plan.n / plan.rows

    @abstractmethod
    def each(self, tally: Callable[[CompiledRows], T], merge: Callable[[T, T], T]) -> T:
        """One pass: tally every shard, and merge the tallies."""

    @abstractmethod
    def gather(self, bundles: list[Array], finish: FinishBundle[T]) -> list[T]:
        """Bring together the rows of each bundle of nodes, and `finish` it."""

    def learn_codes(self, encoded: Encoded) -> None:
        """Take in what encoding all the shards showed."""
        levels = [
            len(labels) if feature.split == "level" else ORDERED
            for feature, labels in zip(self.plan.model.features, self.plan.labels, strict=True)
        ]
        self.use_codes(make_codes(np.array(levels, np.int64), encoded))

    def summarise(self, nodes: Array, centres: Array) -> NodeSums:
        return self.each(lambda rows: rows.summarise(nodes, centres), NodeSums.merged)

    def divide(self, nodes: Array, splits: SplitTable, centres: Array) -> Division:
        division = self.each(lambda rows: rows.divide(nodes, splits, centres), Division.merged)
        self.note_families(nodes, splits, division)
        return division

    def read_bins(self, batch: Batch, wanted: Array, workers: Workers) -> Array:
        cells = np.zeros((batch.starts[-1], self.scores.layout.width))
        if not wanted.any():
            return cells
        # Only the wanted nodes' bins travel, and a thread adds all its shards into one array.
        sizes = np.diff(batch.starts).reshape(len(wanted), -1)
        shifts = batch.shifts.reshape(len(wanted), -1)
        part = make_batch(batch.nodes[wanted], batch.centres[wanted], sizes[wanted], shifts[wanted])
        of_thread: dict[int, Array] = {}

        def tally(rows: CompiledRows) -> Array:
            thread = threading.get_ident()
            if thread not in of_thread:
                of_thread[thread] = np.zeros((part.starts[-1], rows.layout.width))
            return rows.tally_into(of_thread[thread], part, rows.spans[part.nodes], afresh=False)

        def merge(total: Array, more: Array) -> Array:
            is_added_already = more is total
            return total if is_added_already else operator.iadd(total, more)

        is_wanted_bin = wanted.repeat(sizes.sum(axis=1))
        cells[is_wanted_bin] = self.each(tally, merge)
        return cells

    def tally_values(self, batch: Batch, status: Array, counts: Array, workers: Workers) -> Values:
        def tally(rows: CompiledRows) -> list[Values]:
            return [values.packed(rows.tally_values(batch, status, counts, SERIAL))]

        return values.merged(self.each(tally, operator.add))

    def tally_pairs(self, nodes: Array, centres: Array, groups: list[list[Array]]) -> Array:
        return self.each(lambda rows: rows.tally_pairs(nodes, centres, groups), operator.iadd)

    def tally_units(
        self, nodes: Array, centres: Array, splits: SplitTable | None = None
    ) -> list[UnitTally]:
        return self.each(lambda rows: rows.tally_units(nodes, centres, splits), merge_tallies)

    def rescore(self, nodes: Array) -> None:
        def merge(first: list[Any], second: list[Any]) -> list[Any]:
            return [one.merged(other) for one, other in zip(first, second, strict=True)]

        self.use_norms(nodes, self.each(lambda rows: rows.norms(nodes), merge))

    def use_norms(self, nodes: Array, norms: list[Any]) -> None:
        """Have every shard score these nodes' rows against their norms."""
        self.each(lambda rows: rows.use_norms(nodes, norms), lambda *_: None)

    def tally_lines(self, nodes: Array, lines_of: LinesOf) -> Lines:
        return self.each(lambda rows: rows.tally_lines(nodes, lines_of), merge_lines)

    def finish_apart(
        self, nodes: Array, n: Array, levels_left: float, finish: Finish[T], together: bool
    ) -> list[tuple[Array, T]]:
        bundles = self._bundles_worth_moving(n, levels_left, together)
        if not bundles:
            return []
        scores = self.scores
        root_cuts = self.cuts

        def finish_bundle(bundle: int, extracts: list[Extract], workers: Workers) -> T:
            block, spans = _joined(extracts)
            rows = CompiledRows.prepared(block, scores, workers)
            rows.spans = spans
            # Tests are corrected for the cuts that a column has in all the data.
            rows.use_codes(rows.codes._replace(cuts=root_cuts))
            return finish(rows, bundles[bundle])

        finished = self.gather([nodes[bundle] for bundle in bundles], finish_bundle)
        return list(zip(bundles, finished, strict=True))

    def _bundles_worth_moving(self, n: Array, levels_left: float, together: bool) -> list[Array]:
        """Given the sizes of a level's nodes, the positions of those in each bundle to move."""
        rows_moved_with = np.full(len(n), n.sum()) if together else n
        movable = np.flatnonzero(rows_moved_with <= self.rows_that_fit)
        if not len(movable):
            return []
        are_many = len(movable) > _MANY_NODES
        hold_most_rows = n[movable].sum() >= n.sum() / 2
        saves_passes = hold_most_rows and levels_left > self.levels_a_move
        if not (are_many or saves_passes):
            return []
        bundle_rows = np.inf if together else self.rows_that_fit / 2
        return [movable[run] for run in runs(n[movable], bundle_rows)]


def shard_rows(block: Block, plan: Plan) -> CompiledRows:
    """The engine of one shard. It has one thread, as shards are tallied side by side."""
    return CompiledRows(block, plan.target.scores, SERIAL)


def extract(shard: CompiledRows, nodes: Array) -> Extract:
    """Copy these nodes' rows out of a shard."""
    rows_by_node = [shard.rows_of(node) for node in nodes]
    rows = np.concatenate(rows_by_node)
    columns = [column.take(rows) for column in shard.block.columns]
    block = Block(columns, shard.block.response.take(rows), order=rows[:0])
    return Extract(block, np.array([len(of_node) for of_node in rows_by_node]))


def _joined(extracts: list[Extract]) -> tuple[Block, Array]:
    """One block of all the extracts, and each node's span of its order.

    The extracts are used up, so that each column's pieces are freed as soon as they are joined.
    """
    blocks = [part.block for part in extracts]
    sizes = np.array([part.sizes for part in extracts])  # (shards, nodes)
    extracts.clear()
    columns = []
    while blocks[0].columns:
        column = joined([block.columns.pop(0) for block in blocks])
        columns.append(replace(column, parts=[column.values]))
    pieces_by_field = zip(*[block.response for block in blocks], strict=True)
    response = Response(*map(np.concatenate, pieces_by_field))

    shard_count, node_count = sizes.shape
    node_of_row = np.tile(np.arange(node_count), shard_count).repeat(sizes.ravel())
    order = np.argsort(node_of_row, kind="stable").astype(np.int32)
    edges = offsets(sizes.sum(axis=0))
    return Block(columns, response, order), np.column_stack([edges[:-1], edges[1:]])
