"""Open data for tallying, with the engine that suits it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from frametree.frames.sources import Source
from frametree.options import Options
from frametree.runtime.jit import fitting
from frametree.runtime.workers import SERIAL, Workers
from frametree.tally.block import Block, BlockRows
from frametree.tally.census import take_census
from frametree.tally.compiled import CompiledRows
from frametree.tally.groupby import GroupbyRows
from frametree.tally.piece import read_piece, resolve_roles
from frametree.tally.plan import Plan, make_block, make_plan
from frametree.tally.rows import Rows

_CELLS_WORTH_THREADS = 60_000
_ROWS_WORTH_READING_IN_THREADS = 50_000
_INTERPRETED_SECONDS_A_CELL = 1e-4


@contextmanager
def open_rows(
    data: Any, target: object, options: Options, screen: bool
) -> Iterator[tuple[Rows, Plan]]:
    """The training rows and their plan. With `screen`, identifier-like text is left out."""
    source = Source.of(data)
    roles = resolve_roles(source, target, options, screen)
    frames = list(source.frames(roles.needed, 2**31))
    (frame,) = frames
    parallel = frame.height * len(roles.features) > _CELLS_WORTH_THREADS
    with Workers(parallel, options.progress) as workers:
        piece = read_piece(
            frame, roles, workers if frame.height > _ROWS_WORTH_READING_IN_THREADS else SERIAL
        )
        plan = make_plan(take_census(piece, roles), roles)
        block = make_block(piece, plan)
        del piece
        yield block_rows(block, plan, workers), plan


def block_rows(block: Block, plan: Plan, workers: Workers) -> BlockRows:
    engine, layout = plan.model.options.engine, plan.layout
    cells = len(block.order) * len(block.columns) * (1 + layout.terms**2 / 8 + layout.classes / 8)
    compiled = fitting.expect(
        float("inf") if engine == "compiled" else cells * _INTERPRETED_SECONDS_A_CELL
    )
    if compiled and engine != "groupby" and block.columns:
        return CompiledRows.prepared(block, layout, workers)
    return GroupbyRows(block, layout, workers)
