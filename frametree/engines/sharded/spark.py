"""Shards on Spark executors, from a classic session or through Spark Connect.

Each executor keeps what it read on its own disk, and Spark caches only the names of those files.
Spark runs a task where its partition is cached, so a pass finds its files there. Where it does not,
the source is read again and the splits are replayed, so Spark is free to move and retry tasks.
"""

import functools
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, TypeVar

from frametree.engines.compiled.codes import Encoded
from frametree.engines.compiled.rows import CompiledRows
from frametree.engines.rows import Division
from frametree.engines.sharded import executor, jobs
from frametree.engines.sharded.executor import Growth, Partition
from frametree.engines.sharded.first_pass import FirstPass, first_pass_of
from frametree.engines.sharded.rows import FinishBundle, ShardedRows, extract
from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.parcels import Parcel
from frametree.frames.sources import Source
from frametree.nodes.partition import SplitTable
from frametree.prepare.chunk import read_chunk
from frametree.prepare.plan import make_plan
from frametree.prepare.roles import Roles
from frametree.prepare.texts import reads_alike, settled
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers

T = TypeVar("T")

_FEWEST_SHARD_ROWS = 1000
_MOST_SHARD_ROWS = 2**19
_BYTES_A_VALUE = 16  # roughly, while a shard is being read
_MOST_FRUITLESS_RETRIES = 4  # after which the files count as lost

# The addresses of the two parcels that reading a partition gives. An error comes to address 0.
_FIRST_PASS = 0
_PARTITION = 1


class _Pass(NamedTuple):
    """What some tasks give back. Those of all tasks add up.

    Attributes:
        tally: None if they had no rows.
        checksum: Of the rows that were tallied.
        strays: The tasks that ran where their files are not, and so tallied nothing.
    """

    tally: Any = None
    checksum: int = 0
    strays: tuple[int, ...] = ()


def _add_passes(merge: Callable[[Any, Any], Any], first: _Pass, second: _Pass) -> _Pass:
    """The results of both, where `merge` adds up their tallies."""
    tallies = [part.tally for part in (first, second) if part.tally is not None]
    return _Pass(
        functools.reduce(merge, tallies) if tallies else None,
        first.checksum + second.checksum,
        first.strays + second.strays,
    )


class _Stored:
    """A source's rows in the executors' files.

    Attributes:
        cached: A DataFrame of each partition's two parcels. Computing it makes the files.
        partitions: Those parcels that name the files.
        name: Of the view in Spark, and of the folder on each executor.
    """

    def __init__(self, source: Source, roles: Roles) -> None:
        self.source = source
        self.roles = roles
        self.session = source.data.sparkSession
        self.name = f"frametree_{uuid.uuid4().hex}"
        self.cores = jobs.local_cores(self.session)
        # Connect sends and analyses a DataFrame's whole plan for each job. A view is only named.
        self._read(with_first_pass=True).createTempView(self.name)
        self.cached = self.session.table(self.name).persist()
        self.partitions = self.cached.where(f"address = {_PARTITION}")

    @functools.cached_property
    def tasks(self) -> int:
        """How many tasks have a part in a pass."""
        return jobs.count_tasks(self.cached)

    def first_pass(self) -> _Pass:
        """The first pass over all the rows, and their checksum."""
        of_partitions = self.cached.where(f"address = {_FIRST_PASS}")
        add = functools.partial(_add_passes, FirstPass.merged)
        return jobs.merged(of_partitions, self.tasks, add) or _Pass()

    def partitions_afresh(self) -> Any:
        """Partitions that are read in the task that uses them, which must remove their files."""
        return self._read(with_first_pass=False)

    def forget(self) -> None:
        """Drop the files, so that the next pass makes them again."""
        self._remove()
        self.cached.persist()

    def close(self) -> None:
        self._remove()
        self.session.catalog.dropTempView(self.name)

    def _remove(self) -> None:
        self.cached.unpersist(blocking=True)
        jobs.on_every_executor(self.session, functools.partial(executor.remove_folder, self.name))

    def _read(self, with_first_pass: bool) -> Any:
        """A DataFrame whose tasks each store their rows, and give parcels that tell of them."""
        roles = self.roles  # `read` is pickled, and `self` cannot be
        folder = self.name

        def read(frames: Iterator[Frame]) -> Iterator[Parcel]:
            partition, first_pass = executor.store(frames, roles, folder)
            yield Parcel(partition, _PARTITION)
            if with_first_pass:
                yield Parcel(_Pass(first_pass, partition.checksum), _FIRST_PASS)

        rows_that_fit = roles.options.memory_limit // (_BYTES_A_VALUE * len(roles.needed))
        shard_rows = min(max(rows_that_fit, _FEWEST_SHARD_ROWS), _MOST_SHARD_ROWS)
        parcels = self.source.map_partitions(roles.needed, read, shard_rows)
        # Each task sends back a whole tally, so one a core is best, where the cores are known.
        return parcels.coalesce(self.cores) if self.cores else parcels


@contextmanager
def open_on_spark(source: Source, roles: Roles, workers: Workers) -> Iterator["SparkRows"]:
    """The rows of a Spark DataFrame, in executors' files that last as long as the context."""
    with closing(_Stored(source, roles)) as stored:
        first_pass, checksum, _ = stored.first_pass()
        if first_pass is None:  # there are no rows, which `make_plan` will explain
            first_pass = first_pass_of(read_chunk(source.empty, roles, SERIAL), roles)
        workers.report("reading", first_pass.profile.rows, None)
        final_roles = settled(roles, first_pass.profile.texts) if roles.findings is None else roles
        if reads_alike(roles, final_roles):
            plan = make_plan(first_pass.profile, final_roles)
            yield SparkRows(stored, checksum, Growth(plan, first_pass.knots(plan)), workers)
            return
    # Some text has turned out to be numbers or dates, so the source is read again.
    with open_on_spark(source, final_roles, workers) as rows:
        yield rows


class SparkRows(ShardedRows):
    """Rows on Spark executors. A pass is one Spark job.

    Attributes:
        checksum: Of the rows as they were first read. Every pass must match it.
        growth: What each task is sent, so that it can bring its shards up to date.
    """

    levels_a_move = 8

    def __init__(self, stored: _Stored, checksum: int, growth: Growth, workers: Workers) -> None:
        super().__init__(growth.plan, workers)
        self.stored = stored
        self.checksum = checksum
        self.growth = growth
        self.learn_codes(self._pass(lambda _, encoded: encoded, Encoded.merged))

    def divide(self, nodes: Array, splits: SplitTable, centres: Array) -> Division:
        division = super().divide(nodes, splits, centres)
        divisions = (*self.growth.divisions, (nodes, splits, centres))
        self.growth = self.growth._replace(divisions=divisions)
        return division

    def use_norms(self, nodes: Array, norms: list[Any]) -> None:
        """Executors keep no scores, so each pass is sent the norms."""
        self.growth = self.growth._replace(norms=(nodes, norms))

    def each(self, tally: Callable[[CompiledRows], T], merge: Callable[[T, T], T]) -> T:
        return self._pass(lambda rows, _: tally(rows), merge)

    def _pass(self, tally: Callable[[CompiledRows, Encoded], T], merge: Callable[[T, T], T]) -> T:
        """Tally every shard. Stray tasks are tried again, and then the source is read again."""
        add = functools.partial(_add_passes, merge)

        def job(partitions: Any, keep_files: bool = True) -> _Pass:
            task = functools.partial(_tally_partitions, self.growth, tally, add, keep_files)
            return jobs.merged(jobs.mapped(partitions, task), self.stored.tasks, add) or _Pass()

        total = job(self.stored.partitions)
        # Spark moves a task whose executor is busy. With less to do, that executor takes it.
        fruitless_retries = 0
        while total.strays and fruitless_retries < _MOST_FRUITLESS_RETRIES:
            retried = job(jobs.only_tasks(self.stored.partitions, total.strays))
            if len(retried.strays) == len(total.strays):
                fruitless_retries += 1
            total = add(total._replace(strays=()), retried)
        if total.strays:
            # All are read again: a new plan of the source may deal its rows to other partitions.
            self.stored.forget()
            total = job(self.stored.partitions_afresh(), keep_files=False)
        self._check(total.checksum)
        result: T = total.tally
        return result

    def gather(self, bundles: list[Array], finish: FinishBundle[T]) -> list[T]:
        """One shuffle sends each bundle's extracts to a task of its own, which finishes it."""

        def finish_bundle(bundle: int, parts: list[_Pass]) -> _Pass:
            extracts = [part.tally for part in parts]
            checksum = sum(part.checksum for part in parts)
            return _Pass(finish(bundle, extracts, SERIAL), checksum)

        # Spark may run a shuffle's tasks anywhere, and again later, so they read the source.
        deal = functools.partial(_deal_partitions, self.growth, bundles)
        dealt = jobs.mapped(self.stored.partitions_afresh(), deal)
        finished = jobs.by_address(dealt, len(bundles), finish_bundle)
        for bundle in finished:
            self._check(bundle.checksum)
        return [bundle.tally for bundle in finished]

    def _check(self, checksum: int) -> None:
        if checksum % 2**64 != self.checksum % 2**64:
            raise DataError(
                "The Spark DataFrame gave other rows when it was computed again. "
                "Write it to storage, or checkpoint it, and fit on that."
            )


def _tally_partitions(
    growth: Growth,
    tally: Callable[[CompiledRows, Encoded], Any],
    add: Callable[[_Pass, _Pass], _Pass],
    keep_files: bool,
    arriving: Iterator[Partition],
) -> Iterator[Parcel]:
    """One task of a pass."""
    partitions = list(arriving)
    if not all(partition.is_here() for partition in partitions):
        yield Parcel(_Pass(strays=(jobs.task_number(),)))
        return
    total = _Pass(checksum=sum(partition.checksum for partition in partitions))
    for partition in partitions:
        for name in partition.shards:
            of_shard = tally(*executor.open_shard(name, growth))
            total = add(total, _Pass(of_shard))
        if not keep_files:
            partition.remove()
    executor.freeze_imports()
    yield Parcel(total)


def _deal_partitions(
    growth: Growth, bundles: list[Array], partitions: Iterator[Partition]
) -> Iterator[Parcel]:
    """One task of a shuffle: each shard's rows of each bundle, addressed to that bundle."""
    for partition in partitions:
        for position, name in enumerate(partition.shards):
            rows, _ = executor.open_shard(name, growth)
            checksum = partition.checksum if position == 0 else 0  # once for the partition
            for bundle, nodes in enumerate(bundles):
                yield Parcel(_Pass(extract(rows, nodes), checksum), address=bundle)
        partition.remove()
