"""Shards on Spark executors. Tasks keep no state, so Spark is free to move and retry them."""

import functools
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.nodes.partition import Tests
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers
from frametree.tally.bins import Knots
from frametree.tally.compiled import CompiledRows
from frametree.tally.piece import Roles, read_piece
from frametree.tally.plan import Plan, make_block, make_plan
from frametree.tally.rows import Division
from frametree.tally.shards import ShardedRows, extract, merge_encoded, shard_rows
from frametree.tally.survey import Survey, fingerprint, take_survey

T = TypeVar("T")

_TASKS_A_CORE = 2


@contextmanager
def open_on_spark(source: Source, roles: Roles, workers: Workers) -> Iterator["SparkRows"]:
    from pyspark import StorageLevel

    def read(frames: Iterator[Frame]) -> Iterator[Any]:
        for frame in frames:
            try:
                piece = read_piece(frame, roles, SERIAL)
                yield piece, take_survey(piece, roles), fingerprint(piece)
            except DataError as error:  # raised on the driver, where it reads as it should
                yield error

    def first_look(stored: Iterator[Any]) -> Iterator[Any]:
        found = [
            entry if isinstance(entry, DataError) else entry[1:]
            for entry in map(pickle.loads, stored)
        ]
        return iter(found and [functools.reduce(_merge_looks, found)])

    stored = source.map_partitions(roles.needed, read).rdd.map(lambda row: bytes(row[0]))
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

    levels_a_move = 1

    def __init__(self, stored: Any, mark: int, plan: Plan, knots: Knots, workers: Workers) -> None:
        super().__init__(plan, workers)
        self.stored, self.mark, self.knots = stored, mark, knots
        self.divisions: list[tuple[Array, Tests]] = []
        self.learn_codes(self.each(lambda rows: rows.encode(knots), merge_encoded))

    def divide(self, nodes: Array, splits: Tests, centres: Array) -> Division:
        division = super().divide(nodes, splits, centres)
        self.divisions.append((nodes, splits))
        return division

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
            for entry in map(pickle.loads, stored):
                if isinstance(entry, DataError):
                    raise entry
                rows = shard_rows(make_block(entry[0], plan), plan)
                rows.knots = knots
                for nodes, splits in divisions:
                    rows.divide(nodes, splits, np.zeros((len(nodes), 1 + 2 * plan.layout.terms)))
                yield rows, entry[2]

        return shards

    def _check(self, mark: int) -> None:
        if (mark - self.mark) % 2**64:
            raise DataError(
                "The Spark DataFrame gave other rows when a lost partition was computed again. "
                "Write it to storage, or checkpoint it, and fit on that."
            )
