"""Sum the rows of a box by side, and by bin or by unit. The search sees the rows only so.

The rows are coded once and held, if that takes less than `memory_limit`. Otherwise each tally is
a pass over the source.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from frametree.analysis.change.bins import Bins, Box, Condition
from frametree.analysis.change.by_unit import UnitSums
from frametree.analysis.change.contrasts import SUMS, in_full, row_sums
from frametree.analysis.change.sides import AFTER, BEFORE, Sides
from frametree.analysis.scoring import score
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.nodes.tree import Tree
from frametree.prepare.chunk import read_chunk
from frametree.prepare.plan import Plan
from frametree.prepare.roles import Roles
from frametree.prepare.units import FEWEST_PERIODS, INSTANTS, PERIODS_JOINED, UNNAMED, units_of
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets
from frametree.runtime.workers import SERIAL, Workers

T = TypeVar("T")

_MOST_BLOCK_ROWS = 2**16
_MOST_BLOCK_BINS = 2**21  # rows times columns
_BLOCKS_A_THREAD = 4  # whose tallies are held before they are merged
_SAMPLED_ROWS = 2**15
_BYTES_A_BIN, _OTHER_BYTES_A_ROW = 4, 64
_INSTANTS_A_PERIOD = INSTANTS // (FEWEST_PERIODS * PERIODS_JOINED)  # which makes 56 periods


class Block(NamedTuple):
    """Some rows of one side.

    Attributes:
        bins: Shape (columns, rows).
        sums: What each row adds to a cell, as `row_sums` gives it. Shape (rows, sums).
        units: Each row's unit, for each way in which rows repeat.
    """

    side: int
    bins: Array
    sums: Array
    units: list[Array]


@dataclass(frozen=True)
class Coding:
    """How a frame's rows become blocks. On Spark, it goes to the executors.

    Attributes:
        root: A tree of one leaf, for the target.
        lowest: The lowest value. It is taken from them all, so that squares keep their digits.
        event_size: As in `row_sums`.
    """

    root: Tree
    roles: Roles
    plan: Plan
    sides: Sides
    columns: list[Bins]
    lowest: float
    event_size: float | None = None

    @property
    def needed(self) -> list[str]:
        return [*self.roles.needed, self.sides.by, *(bins.feature.name for bins in self.columns)]

    def blocks(self, frame: Frame, workers: Workers = SERIAL) -> list[Block]:
        frame = frame.silenced()
        chunk = read_chunk(frame, self.roles, workers)
        if not len(chunk.order):
            return []
        rows = score(frame, self.root, self.roles)
        values = self.root.target.wording.shown(self.root).of_rows(rows.y)
        if self.plan.fence is not None:
            values = values.clip(*self.plan.fence)
        weight = rows.weight / self.plan.weight_unit
        sums = row_sums(self.roles.options, rows.n, weight, values - self.lowest, self.event_size)
        units = [
            _coarse(unit.keys, unit.in_time)[chunk.of_used_rows(unit.codes)]
            for unit in units_of(chunk, self.roles.options, self.plan.instants)
        ]
        bins = np.empty((len(self.columns), len(weight)), np.int32)

        def code(column: int) -> None:
            bins[column] = chunk.of_used_rows(self.columns[column].of_rows(frame))

        workers.map(code, range(len(self.columns)))
        side_of_row = chunk.of_used_rows(self.sides.of_rows(frame))
        block_rows = min(_MOST_BLOCK_ROWS, _MOST_BLOCK_BINS // max(len(bins), 1))
        parts = []
        for side in (BEFORE, AFTER):
            members = np.flatnonzero(side_of_row == side)
            parts += np.split(members, range(block_rows, len(members), block_rows))

        def block_of(part: Array) -> Block:
            side = int(side_of_row[part[0]])
            keys = [unit[part] for unit in units]
            return Block(side, bins.take(part, axis=1), sums.take(part, axis=0), keys)

        return workers.map(block_of, [part for part in parts if len(part)])


def _coarse(keys: Array, in_time: bool) -> Array:
    """The keys of units, with instants joined into periods."""
    return np.where(keys < UNNAMED, keys // _INSTANTS_A_PERIOD, keys) if in_time else keys


class Tallies:
    """The rows of both sides. In each method, a row that is in any `excluded` box is left out."""

    def __init__(self, source: Source, coding: Coding, memory_limit: int, workers: Workers) -> None:
        self.source = source
        self.coding = coding
        self.columns = coding.columns
        self.workers = workers
        self._bin_counts = np.array([bins.missing + 1 for bins in coding.columns], np.int32)
        self._excluded: tuple[Box, ...] = ()
        self._by_bin: dict[frozenset[Condition], list[Array]] = {}
        self._held: list[Block] | None = None
        size = coding.plan.rows * (_BYTES_A_BIN * len(coding.columns) + _OTHER_BYTES_A_ROW)
        if source.kind == "memory" or (source.kind != "spark" and size < memory_limit):
            code = functools.partial(coding.blocks, workers=workers)
            self._held = source.reduce(coding.needed, code, operator.add)

    def reduce(self, tally: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Tally each block, and merge the tallies."""
        if self._held is not None:
            at_once = _BLOCKS_A_THREAD * self.workers.count
            starts = range(0, len(self._held), at_once)
            held = (self._held[start : start + at_once] for start in starts)
            tallies = (each for blocks in held for each in self.workers.map(tally, blocks))
            return functools.reduce(merge, tallies)
        coding = self.coding  # `self` cannot go to Spark's executors

        def merged(tallies: list[T]) -> list[T]:
            """Their total, in a list that is empty if there are none."""
            return [functools.reduce(merge, tallies)] if tallies else []

        (total,) = self.source.reduce(
            coding.needed,
            lambda frame: merged(list(map(tally, coding.blocks(frame)))),
            lambda first, second: merged(first + second),
        )
        return total

    def by_segment(self, boxes: Sequence[Box]) -> Array:
        """Shape (boxes + 1, sides, sums). A row goes to its first box, or else last."""
        bin_counts = self._bin_counts

        def tally(block: Block) -> Array:
            cells = np.zeros((len(boxes) + 1, 2, SUMS))
            is_free = np.ones(len(block.sums), bool)
            for position, box in enumerate([*boxes, ()]):
                is_taken = is_free & _inside(block, box, bin_counts)
                cells[position, block.side] = in_full(is_taken @ block.sums)
                is_free &= ~is_taken
            return cells

        return self.reduce(tally, np.add)

    def by_bin(self, boxes: Sequence[Box], excluded: Sequence[Box]) -> list[list[Array]]:
        """For each box and each column, the cells of its bins, of shape (bins, sides, sums).

        They are remembered until other boxes are `excluded`. Those that are new take one pass.
        """
        if tuple(excluded) != self._excluded:
            self._excluded = tuple(excluded)
            self._by_bin.clear()
        keys = [frozenset(box) for box in boxes]
        new = {key: box for key, box in zip(keys, boxes, strict=True) if key not in self._by_bin}
        bin_counts = self._bin_counts
        starts = offsets(bin_counts).astype(np.int32)

        def tally(block: Block) -> Array:
            cells = np.zeros((len(new), starts[-1], 2, SUMS))
            is_free = _outside(block, excluded, bin_counts)
            for position, box in enumerate(new.values()):
                rows = np.flatnonzero(is_free & _inside(block, box, bin_counts))
                cells[position, :, block.side] = _summed_by_bin(block, rows, starts)
            return cells

        if new:
            tallies: Array = self.reduce(tally, operator.add)
            for key, cells in zip(new, tallies, strict=True):
                self._by_bin[key] = np.split(cells, starts[1:])[:-1]
        return [self._by_bin[key] for key in keys]

    def by_unit(self, box: Box, within: Box, excluded: Sequence[Box]) -> list[UnitSums]:
        """The rows `within` one box, by unit and by whether they are in another too."""
        bin_counts = self._bin_counts

        def tally(block: Block) -> list[UnitSums]:
            rows = _outside(block, excluded, bin_counts) & _inside(block, within, bin_counts)
            is_inside = _inside(block, box, bin_counts)[rows]
            sums = in_full(block.sums[rows])
            return [UnitSums.of(keys[rows], is_inside, block.side, sums) for keys in block.units]

        return self.reduce(tally, lambda first, second: list(map(UnitSums.merged, first, second)))

    def overlaps(self, boxes: Sequence[Box]) -> Array:
        """Shape (boxes, boxes). Each box's rows, counted by the first box that they are in."""
        bin_counts = self._bin_counts

        def tally(block: Block) -> Array:
            is_inside = np.array([_inside(block, box, bin_counts) for box in boxes])
            is_first = is_inside & ~np.roll(np.logical_or.accumulate(is_inside), 1, axis=0)
            is_first[0] = is_inside[0]
            rows: Array = (is_inside * block.sums[:, 0]) @ is_first.T
            return rows

        return self.reduce(tally, np.add)

    def bins_of_some_groups(self) -> Array:
        """Shape (1 + columns, rows). The key of the group and the bins, for some groups' rows."""
        one_in = 1 + self.coding.plan.rows // _SAMPLED_ROWS

        def tally(block: Block) -> Array:
            keys = block.units[0]
            is_drawn = (keys % one_in == 0) & (keys < UNNAMED)  # keys are hashes
            return np.vstack([keys[is_drawn], block.bins[:, is_drawn]])

        return self.reduce(tally, lambda first, second: np.hstack([first, second]))

    def cell_numbers(self, columns: Sequence[int]) -> list[Array]:
        """For each side, a number for each row's combination of bins in these columns."""
        shape = tuple(self._bin_counts[list(columns)])

        def tally(block: Block) -> list[Array]:
            numbers = np.ravel_multi_index(tuple(block.bins[list(columns)]), shape)
            return [numbers if side == block.side else numbers[:0] for side in (BEFORE, AFTER)]

        return self.reduce(tally, lambda first, second: list(map(np.append, first, second)))


def _inside(block: Block, box: Sequence[Condition], bin_counts: Array) -> Array:
    is_inside = np.ones(len(block.sums), bool)
    for condition in box:
        is_inside &= condition.passes(block.bins[condition.column], bin_counts[condition.column])
    return is_inside


def _outside(block: Block, boxes: Sequence[Box], bin_counts: Array) -> Array:
    is_outside = np.ones(len(block.sums), bool)
    for box in boxes:
        is_outside &= ~_inside(block, box, bin_counts)
    return is_outside


def _summed_by_bin(block: Block, rows: Array, starts: Array) -> Array:
    """Every column's cells, end to end: the matrix of which rows are in which bins, times sums."""
    from scipy.sparse import csc_array

    columns = len(block.bins)
    bins = np.add(block.bins.take(rows, axis=1).T, starts[:-1], order="C").ravel()
    row_starts = np.arange(len(rows) + 1, dtype=np.int32) * np.int32(columns)
    membership = csc_array((np.ones(len(bins)), bins, row_starts), (starts[-1], len(rows)))
    return in_full(membership @ block.sums.take(rows, axis=0))
