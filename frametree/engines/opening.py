"""Open the user's data as `Rows` that can be tallied, and make the plan of the fit.

Rows in memory go to the group-by engine, or to the compiled one if it is worth its start-up. A lazy
source is read until it passes `memory_limit`. If it ends first it is fitted in memory, and
otherwise from shards on disk. Spark's rows stay on its executors.
"""

import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from frametree.engines.compiled.rows import CompiledRows
from frametree.engines.groupby import GroupbyRows
from frametree.engines.rows import Rows
from frametree.engines.sharded.disk import open_on_disk
from frametree.engines.sharded.spark import open_on_spark
from frametree.errors import OptionError
from frametree.frames.frame import Frame
from frametree.frames.sources import BATCH_ROWS, BYTES_A_VALUE, Source, concatenated, size_of
from frametree.options import Options
from frametree.prepare.chunk import as_read, read_chunk, with_texts_in_order
from frametree.prepare.plan import Plan, make_block, make_plan
from frametree.prepare.profile import profile_of
from frametree.prepare.roles import Roles, resolve_roles
from frametree.prepare.texts import count_texts, settled
from frametree.runtime.jit import machine_code
from frametree.runtime.workers import SERIAL, Workers, is_worth_threads

# The work that threads could share, in the visits that runtime/workers.py counts.
_VISITS_TO_FIT_A_CELL = 2
_VISITS_TO_READ_A_ROW = 4
_VISITS_TO_SCAN_A_ROW = 0.4  # once it is read

# For a rough forecast of the group-by engine's time.
_GROUPBY_SECONDS_A_SUM = 3.5e-9  # for each value and level
_GROUPBY_SECONDS_A_COLUMN = 3e-4  # at each level
_GROUPBY_SECONDS_A_NODE = 1e-3
_SLOWER_WITH_UNITS = 2
_USUAL_DEPTH = 12
_UNREACHED_DEPTH = 40
_ROWS_A_TESTED_NODE = 200  # where significance tests stop the growth
_NODES_GROWN_A_LEAF = 4  # for each of `max_leaves`, before pruning
_SOLVING_STEPS_A_SUM = 24  # a linear leaf takes the cube of its terms in such steps

_FIT_OVERHEAD = 1.5  # a fit in memory takes this many times its columns' size
_FEWEST_SHARD_ROWS = 64


@contextmanager
def open_rows(
    data: Any, target: object, options: Options, screen: bool, fits: int = 1
) -> Iterator[tuple[Rows, Plan]]:
    """Open the training rows, and give their plan. With `screen`, identifier-like text is left out.

    The engine is chosen for the work of so many `fits`. Any notes on the rows are in the plan, and
    it is for the caller to warn of them.
    """
    source = Source.of(data)
    roles = resolve_roles(source, target, options, screen)
    cells = source.empty.height * len(roles.features)
    parallel = source.kind != "memory" or _are_worth_threads(cells, _VISITS_TO_FIT_A_CELL)
    with Workers(parallel, options.progress) as workers:
        if source.kind == "spark":
            _refuse_groupby(options, "on Spark")
            with open_on_spark(source, roles, workers) as on_spark:
                yield on_spark, on_spark.plan
        elif source.kind == "memory":
            yield _in_memory(next(source.frames(roles.needed)), roles, workers, fits)
        else:
            yield from _open_lazy(source, roles, workers, fits)


def _are_worth_threads(items: int, visits_each: float) -> bool:
    """Whether there is enough work for threads in the items after the first."""
    return is_worth_threads((items - 1) * visits_each)


def _open_lazy(
    source: Source, roles: Roles, workers: Workers, fits: int
) -> Iterator[tuple[Rows, Plan]]:
    """Yield a lazy source's rows once: in memory if they fit, or else in shards on disk."""
    options = roles.options
    # Each thread holds a shard, and the reader holds more.
    shard_bytes = options.memory_limit // (2 + 2 * workers.count)
    shard_rows = shard_bytes // (BYTES_A_VALUE * len(roles.needed))
    batch_rows = min(max(shard_rows, _FEWEST_SHARD_ROWS), BATCH_ROWS)
    with closing(source.frames(roles.needed, batch_rows)) as frames:
        held = _take(frames, options.memory_limit / _FIT_OVERHEAD)
        next_frame = next(frames, None)
        if next_frame is None:
            yield _in_memory(concatenated(held), roles, workers, fits)
            return
        _refuse_groupby(options, "past `memory_limit`")
        held.append(next_frame)
        del next_frame  # or it would stay in memory for the whole fit
        with open_on_disk(_regrouped(held, frames, shard_bytes), roles, workers) as on_disk:
            yield on_disk, on_disk.plan


def _refuse_groupby(options: Options, where: str) -> None:
    if options.engine == "groupby":
        raise OptionError(
            f'engine="groupby" needs its rows in memory, and these are {where}. '
            "Leave `engine` out: the tree is the same."
        )


def _take(frames: Iterator[Frame], size: float) -> list[Frame]:
    """Take frames until they pass this size in bytes, or run out."""
    taken = []
    for frame in frames:
        taken.append(frame)
        size -= size_of(frame)
        if size < 0:
            break
    return taken


def _regrouped(held: list[Frame], rest: Iterator[Frame], size: int) -> Iterator[Frame]:
    """The held frames, let go one by one, and then the rest, in frames of about this size."""
    frames = itertools.chain((held.pop(0) for _ in range(len(held))), rest)
    while group := _take(frames, size):
        yield concatenated(group)
        del group


def _in_memory(frame: Frame, roles: Roles, workers: Workers, fits: int) -> tuple[Rows, Plan]:
    """Prepare one frame, which is the only chunk, and hand it to an engine."""
    readers = workers if _are_worth_threads(frame.height, _VISITS_TO_READ_A_ROW) else SERIAL
    scanners = workers if _are_worth_threads(frame.height, _VISITS_TO_SCAN_A_ROW) else SERIAL
    chunk = with_texts_in_order(read_chunk(frame, roles, readers), readers)
    roles = settled(roles, count_texts(chunk, roles, scanners))
    chunk = as_read(chunk, roles)
    plan = make_plan(profile_of(chunk, roles, scanners, is_only_chunk=True), roles)
    block = make_block(chunk, plan, scanners)
    del chunk  # frees the columns that the block has coded anew

    engine = roles.options.engine
    if engine == "auto":
        engine = "compiled" if machine_code.expect(fits * _groupby_seconds(plan)) else "groupby"
    if engine == "compiled" and block.columns:
        return CompiledRows.prepared(block, plan.target.scores, workers), plan
    return GroupbyRows(block, plan.target.scores, workers), plan


def _groupby_seconds(plan: Plan) -> float:
    """Roughly how long the group-by engine would take: a cost a sum, a column and a node."""
    options = plan.model.options
    is_tested = options.max_p is not None
    depth = _USUAL_DEPTH
    nodes = plan.rows / (_ROWS_A_TESTED_NODE if is_tested else options.min_leaf)
    if is_tested and options.max_leaves is not None:
        nodes = min(nodes, _NODES_GROWN_A_LEAF * options.max_leaves)
    if options.max_depth is not None:
        depth = min(depth, options.max_depth)
        nodes = min(nodes, 2 ** min(options.max_depth, _UNREACHED_DEPTH))
    sums_a_value = plan.layout.width + plan.layout.terms**3 / _SOLVING_STEPS_A_SUM
    seconds_a_column = plan.rows * sums_a_value * _GROUPBY_SECONDS_A_SUM + _GROUPBY_SECONDS_A_COLUMN
    seconds = depth * len(plan.labels) * seconds_a_column + nodes * _GROUPBY_SECONDS_A_NODE
    return seconds * _SLOWER_WITH_UNITS if plan.has_units else seconds
