"""What the group-by engine and the compiled engine share: one block of rows in memory.

The columns never move. `block.order` lists row numbers, and each node owns a span of it. Dividing
a node sorts its span by branch, so that the children's spans lie within their parent's.
"""

import copy
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from frametree.engines.lines import merge_lines, summed
from frametree.engines.rows import GROUPS, ORDERED, Rows, UnitTally, pair_count
from frametree.engines.sums import with_missing_last
from frametree.nodes.partition import SplitTable, no_splits
from frametree.prepare.plan import Block
from frametree.prepare.units import Units
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import in_pieces, runs, span_sizes, stretches
from frametree.runtime.workers import SERIAL, Workers, is_worth_threads
from frametree.targets.group_by import Lines, LinesOf
from frametree.targets.scores import Scores

_PAIR_CHUNK_ROWS = 2**15
_ROWS_A_RUN = 2**16
_PAIR_CHUNKS_AT_ONCE = 32


class BlockRows(Rows):
    """Rows in memory.

    Attributes:
        spans: Shape (nodes, 2). Where each node's rows start and end in `block.order`.
    """

    def __init__(self, block: Block, scores: Scores, workers: Workers) -> None:
        self.block = block
        self.scores = scores
        self.workers = workers
        levels = [ORDERED if c.labels is None else len(c.labels) for c in block.columns]
        self.levels = np.array(levels, np.int64)
        self.spans = _root_span(block)

    def resampled(self, counts: Array, workers: Workers) -> Self:
        """An engine for the rows of `block.order`, each counted so many times."""
        order = self.block.order
        counts_by_row = np.zeros(len(self.block.response.y))
        counts_by_row[order] = counts
        response = self.block.response._replace(counts=counts_by_row)
        if self.scores.are_relative:  # resamples may be searched side by side
            response = response._replace(y=response.y.copy())
        resample = copy.copy(self)
        resample.block = replace(self.block, response=response, order=order[counts > 0])
        resample.workers = workers
        resample.spans = _root_span(resample.block)
        return resample

    def rows_of(self, node: int) -> Array:
        """A node's row numbers, as a view of `block.order`."""
        return self.block.order[self.spans[node, 0] : self.spans[node, 1]]

    def _members(self, nodes: Array) -> tuple[Array, Array]:
        """The rows of these nodes, and the position of each one's node."""
        start, end = self.spans[nodes].T
        rows = self.block.order.take(stretches(start, end - start)).astype(np.intp)
        return rows, np.arange(len(nodes)).repeat(end - start)

    def add_nodes(self, spans: Array) -> Array:
        """Make a node of each span, and return their numbers."""
        first = len(self.spans)
        self.spans = np.concatenate([self.spans, spans])
        return np.arange(first, len(self.spans))

    @abstractmethod
    def keys(self, columns: Array, rows: Array) -> Array:
        """The keys of these columns in these rows, of shape (columns, rows)."""

    @abstractmethod
    def sum_pairs(self, rows: Array, centre: Array, group: Array) -> Array:
        """The two-way tables of some rows of one node, of shape (pairs, GROUPS, GROUPS, width).

        `group` has shape (columns, rows), and holds each row's group in each column.
        """

    @abstractmethod
    def sum_units(
        self, nodes: Array, centres: Array, splits: SplitTable, units: Units
    ) -> UnitTally:
        """One of the tallies of `tally_units`, with the units' codes in place of their keys."""

    def tally_pairs(self, nodes: Array, centres: Array, groups: list[list[Array]]) -> Array:
        width = self.scores.layout.width
        chunks, node_of_chunk = in_pieces(self.spans[nodes], _PAIR_CHUNK_ROWS)

        def tally_chunk(chunk: int) -> Array:
            i = node_of_chunk[chunk]
            rows = self.block.order[slice(*chunks[chunk])]
            return self.sum_pairs(rows, centres[i], self._groups_of_rows(rows, groups[i]))

        tables = np.zeros((len(nodes), pair_count(len(groups[0])), GROUPS, GROUPS, width))
        for first in range(0, len(chunks), _PAIR_CHUNKS_AT_ONCE):
            batch = range(len(chunks))[first : first + _PAIR_CHUNKS_AT_ONCE]
            for chunk, table in zip(batch, self.workers.map(tally_chunk, batch), strict=True):
                tables[node_of_chunk[chunk]] += table
        return tables

    def _groups_of_rows(self, rows: Array, groups: list[Array]) -> Array:
        """Each row's group in each column, given one node's `groups` as in `tally_pairs`."""
        is_ordered = self.levels[: len(groups)] == ORDERED
        group = np.empty((len(groups), len(rows)), np.int8)

        ordered = np.flatnonzero(is_ordered)
        if len(ordered):
            keys = with_missing_last(self.keys(ordered, rows))  # so that it passes every cut
            cuts = with_missing_last(np.array([groups[j] for j in ordered]))
            has_passed = keys > cuts.T[:, :, None]  # (cuts, columns, rows)
            group[ordered] = has_passed.view(np.int8).sum(axis=0, dtype=np.int8)

        nominal = np.flatnonzero(~is_ordered)
        if len(nominal):
            codes = np.maximum(self.keys(nominal, rows), -1)  # a missing key takes the last entry
            for j, column_codes in zip(nominal.tolist(), codes, strict=True):
                group[j] = groups[j].take(column_codes)
        return group

    def tally_units(
        self, nodes: Array, centres: Array, splits: SplitTable | None = None
    ) -> list[UnitTally]:
        splits = no_splits() if splits is None else splits
        tallies = []
        for units in self.block.units:
            tally = self.sum_units(nodes, centres, splits, units)
            tallies.append(tally._replace(unit=units.keys[tally.unit], in_time=units.in_time))
        return tallies

    def rescore(self, nodes: Array) -> None:
        def rescore_node(node: int) -> None:
            rows, codes = self._rows_and_codes(node)
            self.block.response.y[rows] = self.scores.rescored(codes, self._norm_of(rows, codes))

        is_shared = is_worth_threads(span_sizes(self.spans[nodes]).mean())
        (self.workers if is_shared else SERIAL).map(rescore_node, nodes.tolist())

    def norms(self, nodes: Array) -> list[Any]:
        """The first half of `rescore`, for a shard: the norm of its rows of each node."""
        return [self._norm_of(*self._rows_and_codes(node)) for node in nodes]

    def use_norms(self, nodes: Array, norms: list[Any]) -> None:
        """The second half, given the norms of all the shards."""
        for node, norm in zip(nodes, norms, strict=True):
            rows, codes = self._rows_and_codes(node)
            self.block.response.y[rows] = self.scores.rescored(codes, norm)

    @cached_property
    def _score_codes(self) -> Array:
        return self.scores.codes_of(self.block.response)

    def _rows_and_codes(self, node: int) -> tuple[Array, Array]:
        """Both as the integers that NumPy indexes with, or it would convert them at each use."""
        rows = self.rows_of(node).astype(np.intp)
        return rows, self._score_codes.take(rows).astype(np.intp)

    def _norm_of(self, rows: Array, codes: Array) -> Any:
        response = self.block.response
        amounts = [each.take(rows) for each in (response.counts, response.weights) if len(each)]
        return self.scores.norm_of(codes, reduce(np.multiply, amounts) if amounts else None)

    def tally_lines(self, nodes: Array, lines_of: LinesOf) -> Lines:
        """Threads take runs of nodes, whose rows are few enough to stay in the cache."""
        sizes = span_sizes(self.spans[nodes])

        def tally(run: slice) -> Lines:
            rows, node = self._members(nodes[run])
            return summed(lines_of(self.block.response.take(rows), run.start + node))

        return merge_lines(*self.workers.map(tally, runs(sizes, _ROWS_A_RUN)))


def _root_span(block: Block) -> Array:
    """The spans of a tree that is only a root."""
    return np.array([[0, len(block.order)]], np.int64)
