"""Shards on Spark executors.

Each executor keeps what it read on its own disk, as sending it through the JVM on every pass costs
more than tallying it. That is only a cache: a task that lands elsewhere reads its partition again,
and replays the splits that it has not seen, so Spark is free to move and retry tasks.
"""

import functools
import gc
import math
import mmap
import os
import pickle
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from frametree.engines.compiled.codes import Knots
from frametree.engines.compiled.rows import CompiledRows
from frametree.engines.rows import Division
from frametree.engines.sharded.first_pass import FirstPass, fingerprint, first_pass_of
from frametree.engines.sharded.rows import Encoded, ShardedRows, extract, merge_encoded, shard_rows
from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.nodes.partition import SplitTable
from frametree.prepare.chunk import read_chunk
from frametree.prepare.plan import Plan, make_block, make_plan
from frametree.prepare.roles import Roles
from frametree.prepare.texts import reads_alike, settled
from frametree.runtime.primitives import Array
from frametree.runtime.spill import pack, unpack
from frametree.runtime.workers import SERIAL, Workers

T = TypeVar("T")

_MOST_SHARD_ROWS = 2**19
_MOST_MERGED = 16  # tasks' results that meet in one place


class _Partition(NamedTuple):
    """What reading a partition left: its files and their fingerprint, or what is wrong with it."""

    files: list[str]
    mark: int
    first_pass: FirstPass | None
    error: DataError | None = None
    kept: bool = False  # whether its files serve later passes too

    def merged(self, other: "_Partition") -> "_Partition":
        first_passes = [part.first_pass for part in (self, other) if part.first_pass]
        first_pass = functools.reduce(FirstPass.merged, first_passes) if first_passes else None
        return _Partition(
            self.files + other.files, self.mark + other.mark, first_pass, self.error or other.error
        )


class _Pass(NamedTuple):
    """A tally if there were rows, their fingerprint, and the tasks that found no files."""

    tally: list[Any]
    mark: int
    elsewhere: list[int]


def _scratch_folders() -> list[str]:
    """Where this executor keeps its own blocks, which Spark removes with the application."""
    return os.environ["SPARK_LOCAL_DIRS"].split(",")


def _local(name: str) -> Path:
    folders = _scratch_folders()
    return Path(folders[zlib.crc32(name.encode()) % len(folders)], name)


def _remove(folder: str) -> None:
    for scratch in _scratch_folders():
        shutil.rmtree(Path(scratch, folder), ignore_errors=True)


@functools.cache
def _settle_in() -> None:
    """Spark collects garbage after every task. Spare it the search through our libraries."""
    gc.collect()
    gc.freeze()


def _merged(results: Any, zero: T, merge: Callable[[T, T], T]) -> T:
    """Merge an RDD, on the executors first if it has many partitions."""
    depth = math.ceil(math.log(max(results.getNumPartitions(), 2), _MOST_MERGED))
    total: T = results.treeAggregate(zero, merge, merge, depth)
    return total


def _save(name: str, value: Any) -> None:
    path, draft = _local(name), Path(f"{_local(name)}.{uuid.uuid4()}")
    path.parent.mkdir(exist_ok=True)
    with draft.open("wb") as file:
        file.writelines(pack(value))
    draft.replace(path)


def _load(name: str) -> Any:
    with _local(name).open("rb") as file:
        return unpack(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


@contextmanager
def open_on_spark(source: Source, roles: Roles, workers: Workers) -> Iterator["SparkRows"]:
    folder = f"frametree-{uuid.uuid4()}"

    def read(frames: Iterator[Frame]) -> Iterator[bytes]:
        found = _Partition([], 0, None)
        try:
            for frame in frames:
                chunk, name = read_chunk(frame, roles, SERIAL), f"{folder}/{uuid.uuid4()}"
                found = found.merged(
                    _Partition([name], fingerprint(chunk), first_pass_of(chunk, roles))
                )
                _save(name, chunk)
        except DataError as error:  # raised on the driver, where it reads as it should
            found = found._replace(error=error)
        yield pickle.dumps(found)

    rows = min(max(roles.options.memory_limit // (16 * len(roles.needed)), 1000), _MOST_SHARD_ROWS)
    fresh = source.map_partitions(roles.needed, read, rows).rdd.map(
        lambda row: pickle.loads(row[0])
    )
    # Each task sends back a whole tally, so one a core is best. But a cluster's cores come and go.
    if fresh.context.master.partition("[")[0] == "local":
        fresh = fresh.coalesce(fresh.context.defaultParallelism)
    cached = fresh.map(lambda partition: partition._replace(kept=True)).cache()
    try:
        whole = _merged(
            cached.map(lambda part: part._replace(files=[])),
            _Partition([], 0, None),
            _Partition.merged,
        )
        if whole.error:
            raise whole.error
        first_pass = whole.first_pass or first_pass_of(
            read_chunk(source.empty, roles, SERIAL), roles
        )
        final = settled(roles, first_pass.profile.texts) if roles.findings is None else roles
        if reads_alike(roles, final):
            plan = make_plan(first_pass.profile, final)
            yield SparkRows(cached, fresh, whole.mark, plan, first_pass.knots(plan), workers)
            return
    finally:
        cached.unpersist(blocking=True)
        tasks = 2 * cached.context.defaultParallelism
        everywhere = cached.context.parallelize(range(tasks), tasks)
        everywhere.foreach(lambda _: _remove(folder))
    with open_on_spark(source, final, workers) as as_read:  # now that its text can be read
        yield as_read


class SparkRows(ShardedRows):
    """`cached` knows where each partition's files are; `fresh` reads the partition again."""

    levels_a_move = 8

    def __init__(
        self, cached: Any, fresh: Any, mark: int, plan: Plan, knots: Knots, workers: Workers
    ) -> None:
        super().__init__(plan, workers)
        self.cached, self.fresh, self.mark, self.knots = cached, fresh, mark, knots
        self.divisions: list[tuple[Array, SplitTable, Array]] = []
        self.learn_codes(self._pass(lambda _, encoded: encoded, merge_encoded))

    def divide(self, nodes: Array, splits: SplitTable, centres: Array) -> Division:
        division = super().divide(nodes, splits, centres)
        self.divisions.append((nodes, splits, centres))
        return division

    def each(self, tally: Callable[[CompiledRows], T], merge: Callable[[T, T], T]) -> T:
        return self._pass(lambda rows, _: tally(rows), merge)

    def _pass(self, tally: Callable[[CompiledRows, Encoded], T], merge: Callable[[T, T], T]) -> T:
        shards = self._shards()

        def visit(task: int, partitions: Iterable[_Partition]) -> Iterator[_Pass]:
            partitions = list(partitions)
            if not all(_local(name).exists() for part in partitions for name in part.files):
                yield _Pass([], 0, [task])
                return
            for part in partitions:
                for shard in shards(part):
                    yield _Pass([tally(*shard)], 0, [])
                yield _Pass([], part.mark, [])
            _settle_in()

        def both(a: _Pass, b: _Pass) -> _Pass:
            tallies = a.tally + b.tally
            return _Pass(
                tallies and [functools.reduce(merge, tallies)],
                a.mark + b.mark,
                a.elsewhere + b.elsewhere,
            )

        found = _merged(self.cached.mapPartitionsWithIndex(visit), _Pass([], 0, []), both)
        if found.elsewhere:
            again = self.fresh.mapPartitionsWithIndex(visit)
            summed = again.context.runJob(
                again, lambda passes: [functools.reduce(both, passes)], found.elsewhere
            )
            found = functools.reduce(both, summed, found)
        self._check(found.mark)
        total: T = found.tally[0]
        return total

    def gather(self, bundles: list[Array], finish: Callable[[int, list[Any]], T]) -> list[T]:
        shards = self._shards()

        def deal(partition: _Partition) -> Iterator[tuple[int, Any]]:
            for position, (rows, _) in enumerate(shards(partition)):
                for number, nodes in enumerate(bundles):
                    yield number, (extract(rows, nodes), 0 if position else partition.mark)

        def finish_bundle(entry: tuple[int, Any]) -> tuple[int, T, int]:
            number, parts = entry[0], list(entry[1])
            return (
                number,
                finish(number, [part for part, _ in parts]),
                sum(mark for _, mark in parts),
            )

        # Spark may run a shuffle's tasks anywhere, and again later, so they read the source.
        dealt = self.fresh.flatMap(deal).groupByKey(len(bundles), int)
        finished = sorted(dealt.map(finish_bundle).collect(), key=lambda entry: entry[0])
        for _, _, mark in finished:
            self._check(mark)
        return [result for _, result, _ in finished]

    def _shards(self) -> Callable[[_Partition], Iterator[tuple[CompiledRows, Encoded]]]:
        plan, knots, divisions = self.plan, self.knots, list(self.divisions)

        def shards(partition: _Partition) -> Iterator[tuple[CompiledRows, Encoded]]:
            for name in partition.files:
                rows = shard_rows(make_block(_load(name), plan), plan)
                if not _local(f"{name}.codes").exists():
                    _save(f"{name}.codes", (rows.encode(knots), rows.binned))
                encoded, rows.binned = _load(f"{name}.codes")
                done = 0
                if _local(f"{name}.order").exists():
                    done, rows.block.order, rows.spans = _load(f"{name}.order")
                for nodes, splits, centres in divisions[done:]:
                    rows.divide(nodes, splits, centres[:0])
                if done < len(divisions):
                    _save(f"{name}.order", (len(divisions), rows.block.order, rows.spans))
                yield rows, encoded
                for suffix in () if partition.kept else ("", ".codes", ".order"):
                    _local(name + suffix).unlink(missing_ok=True)

        return shards

    def _check(self, mark: int) -> None:
        if (mark - self.mark) % 2**64:
            raise DataError(
                "The Spark DataFrame gave other rows when it was computed again. "
                "Write it to storage, or checkpoint it, and fit on that."
            )
