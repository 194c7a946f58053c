"""Shards on Spark executors. Tasks keep no state, so Spark is free to move and retry them."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.nodes.partition import BRANCHES, Tests
from frametree.runtime.primitives import Array
from frametree.runtime.stash import pack, unpack
from frametree.runtime.workers import SERIAL, Workers
from frametree.tally import bin_kernels
from frametree.tally.bins import Batch, Knots, make_batch, segment_sizes
from frametree.tally.cells import N
from frametree.tally.compiled import CompiledRows
from frametree.tally.piece import Roles, read_piece
from frametree.tally.plan import Plan, make_block, make_plan
from frametree.tally.rows import Division, Summary
from frametree.tally.shards import ShardedRows, bin_tallier, extract, merge_encoded, shard_rows
from frametree.tally.survey import Survey, fingerprint, take_survey

T = TypeVar("T")

_TASKS_A_CORE = 1


@contextmanager
def open_on_spark(source: Source, roles: Roles, workers: Workers) -> Iterator["SparkRows"]:
    from pyspark import RDD, StorageLevel
    from pyspark.serializers import NoOpSerializer

    def read(frames: Iterator[Frame]) -> Iterator[bytes]:
        for frame in frames:
            entry: Any
            try:
                piece = read_piece(frame, roles, SERIAL)
                entry = piece, take_survey(piece, roles), fingerprint(piece)
            except DataError as error:  # raised on the driver, where it reads as it should
                entry = error
            yield b"".join(pack(entry))

    def first_look(stored: Iterator[bytes]) -> Iterator[Any]:
        entries = (e if isinstance(e, DataError) else e[1:] for e in map(unpack, stored))
        if (first := next(entries, None)) is not None:
            yield functools.reduce(_merge_looks, entries, first)

    # The cache holds the bytes as they are: pickling them again would copy them on every pass.
    packed = source.map_partitions(roles.needed, read)._jdf
    context = source.data.sparkSession.sparkContext
    stored = RDD(
        getattr(packed, "as")(context._jvm.org.apache.spark.sql.Encoders.BINARY()).toJavaRDD(),
        context,
        NoOpSerializer(),
    )
    stored = stored.coalesce(_TASKS_A_CORE * stored.context.defaultParallelism)
    stored.persist(StorageLevel.MEMORY_AND_DISK)
    try:
        nothing = take_survey(read_piece(source.empty, roles, SERIAL), roles), 0
        look = functools.reduce(
            _merge_looks, stored.mapPartitions(first_look).collect() or [nothing]
        )
        if isinstance(look, DataError):
            raise look
        plan = make_plan(look[0].census, roles)
        yield SparkRows(stored, look[1], plan, look[0].knots(plan), workers)
    finally:
        stored.unpersist(blocking=True)


def _merge_looks(a: Any, b: Any) -> Any:
    if isinstance(a, DataError) or isinstance(b, DataError):
        return a if isinstance(a, DataError) else b
    return Survey.merged(a[0], b[0]), a[1] + b[1]


class SparkRows(ShardedRows):
    """A task rebuilds its shards from the cached pieces, by replaying the splits so far."""

    levels_a_move = 4

    def __init__(self, stored: Any, mark: int, plan: Plan, knots: Knots, workers: Workers) -> None:
        super().__init__(plan, workers)
        self.stored, self.mark, self.knots = stored, mark, knots
        self.divisions: list[tuple[Array, Tests, Array]] = []
        self.sizes = np.array([plan.n])  # of each node so far
        self.ahead: tuple[Batch, Array] | None = None
        self.learn_codes(self.each(lambda rows: rows.encode(knots), merge_encoded))

    def summarise(self, nodes: Array, centres: Array) -> Summary:
        self.ahead = None  # its centres are too far off to move
        return super().summarise(nodes, centres)

    def divide(self, nodes: Array, splits: Tests, centres: Array) -> Division:
        """Tally the children's bins too, as finely as any could need: it saves the next pass."""
        branches, first = splits.tests[:, BRANCHES], len(self.sizes)
        children = np.arange(first, first + branches.sum())
        sizes, shifts = segment_sizes(self.codes, self.sizes[nodes].repeat(branches))
        self.ahead = None
        if self.plan.layout.terms or sizes.sum() * 8 * self.plan.layout.width > self.batch_bytes:
            division = super().divide(nodes, splits, centres)
        else:
            batch = make_batch(children, centres.repeat(branches, axis=0), sizes, shifts)
            tally, add = bin_tallier(batch)
            division, cells = self.each(
                lambda rows: (rows.divide(nodes, splits, centres), tally(rows)),
                lambda a, b: (a[0].merged(b[0]), add(a[1], b[1])),
            )
            self.ahead = batch, cells
        self.divisions.append((nodes, splits, centres))
        self.sizes = np.append(self.sizes, division.summary.sums[:, N].astype(np.int64))
        return division

    def tally_bins(self, batch: Batch, workers: Workers) -> Array:
        if self.ahead and np.isin(batch.nodes, self.ahead[0].nodes).all():
            position = batch.nodes - self.ahead[0].nodes[0]
            shifts = self.ahead[0].shifts.reshape(-1, len(self.codes.levels))[position]
            if (shifts.ravel() <= batch.shifts).all():
                cells = np.zeros((batch.starts[-1], self.plan.layout.width))
                bin_kernels.fold(
                    *self.ahead,
                    batch,
                    cells,
                    np.column_stack([position, np.arange(len(position))]),
                    1.0,
                )
                return cells
        return super().tally_bins(batch, workers)

    def each(self, tally: Callable[[CompiledRows], T], merge: Callable[[T, T], T]) -> T:
        shards = self._shards()

        def both(a: tuple[T, int], b: tuple[T, int]) -> tuple[T, int]:
            return merge(a[0], b[0]), a[1] + b[1]

        tallies = self.stored.mapPartitions(
            lambda stored: ((tally(rows), mark) for rows, mark in shards(stored))
        )
        found: T
        found, mark = tallies.reduce(both)
        self._check(mark)
        return found

    def gather(self, bundles: list[Array], finish: Callable[[int, list[Any]], T]) -> list[T]:
        shards = self._shards()

        def deal(stored: Iterator[bytes]) -> Iterator[tuple[int, Any]]:
            for rows, mark in shards(stored):
                for number, nodes in enumerate(bundles):
                    yield number, (extract(rows, nodes), mark)

        def finish_bundle(entry: tuple[int, Any]) -> tuple[int, T, int]:
            number, parts = entry[0], list(entry[1])
            return (
                number,
                finish(number, [part for part, _ in parts]),
                sum(mark for _, mark in parts),
            )

        dealt = self.stored.mapPartitions(deal).groupByKey(len(bundles), int)
        finished = sorted(dealt.map(finish_bundle).collect(), key=lambda entry: entry[0])
        for _, _, mark in finished:
            self._check(mark)
        return [result for _, result, _ in finished]

    def _shards(self) -> Callable[[Iterator[bytes]], Iterator[tuple[CompiledRows, int]]]:
        plan, knots, divisions = self.plan, self.knots, list(self.divisions)

        def shards(stored: Iterator[bytes]) -> Iterator[tuple[CompiledRows, int]]:
            for entry in map(unpack, stored):
                if isinstance(entry, DataError):
                    raise entry
                piece = replace(
                    entry[0], order=entry[0].order.copy(), counts=entry[0].counts.copy()
                )
                rows = shard_rows(make_block(piece, plan), plan)
                rows.knots = knots
                for nodes, splits, centres in divisions:
                    rows.divide(nodes, splits, centres)
                yield rows, entry[2]

        return shards

    def _check(self, mark: int) -> None:
        if (mark - self.mark) % 2**64:
            raise DataError(
                "The Spark DataFrame gave other rows when a lost partition was computed again. "
                "Write it to storage, or checkpoint it, and fit on that."
            )
