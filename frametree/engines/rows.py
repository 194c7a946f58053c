"""The interface between the training rows and the search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from frametree.engines.sums import sum_by
from frametree.nodes.partition import SplitTable
from frametree.runtime.primitives import Array
from frametree.runtime.workers import Workers
from frametree.targets.base import Target
from frametree.targets.cells import Summary

T = TypeVar("T")
# Grows subtrees from rows in memory, whose nodes 0, 1, ... are those at the given positions.
Finish = Callable[["Rows", Array], T]

GROUPS = 4  # the pair search tallies each column in this many groups
MANY_VALUES = 64  # a column with more distinct values than this counts as continuous
CONTINUOUS = 2**40  # the cuts that such a column is taken to have


class Division(NamedTuple):
    """The outcome of some splits: their children, and the keys either side of each cut."""

    children: Array
    summary: Summary
    gaps: Array

    def merged(self, other: "Division") -> "Division":
        low = np.maximum(self.gaps[:, 0], other.gaps[:, 0])
        high = np.minimum(self.gaps[:, 1], other.gaps[:, 1])
        return Division(self.children, self.summary.merged(other.summary), np.c_[low, high])


class UnitTally(NamedTuple):
    """A cell for each *part* of the rows, such as a branch, and each unit in it; in order of part.

    Attributes:
        in_time: Whether the units are blocks of time, whose keys rise with it.
    """

    part: Array
    unit: Array
    cells: Array
    in_time: bool = False

    @staticmethod
    def summed(part: Array, unit: Array, cells: Array) -> "UnitTally":
        (part, unit), sums = sum_by([part, unit], {str(k): own for k, own in enumerate(cells.T)})
        return UnitTally(part, unit, sums.T)

    def merged(self, other: "UnitTally") -> "UnitTally":
        both = map(np.concatenate, zip(self[:3], other[:3], strict=True))
        return UnitTally.summed(*both)._replace(in_time=self.in_time)

    @staticmethod
    def of_parts(parts: Sequence["UnitTally"]) -> "UnitTally":
        """Tallies of one part each, end to end."""
        _, units, cells, in_time = zip(*parts, strict=True)
        part = np.arange(len(parts)).repeat(list(map(len, units)))
        return UnitTally(part, np.concatenate(units), np.concatenate(cells), in_time[0])

    def only(self, part: int) -> "UnitTally":
        own = slice(*self.part.searchsorted([part, part + 1]))
        return UnitTally(self.part[:0], self.unit[own].copy(), self.cells[own].copy(), self.in_time)

    @property
    def totals(self) -> Array:
        """The cell of each part."""
        return np.add.reduceat(self.cells, self.part.searchsorted(np.arange(self.part[-1] + 1)))


def merge_tallies(one: list[UnitTally], other: list[UnitTally]) -> list[UnitTally]:
    return list(map(UnitTally.merged, one, other))


class Margin(NamedTuple):
    """How many of a node's rows have each key of a column, and how many have none.

    Keys may stand for the lower ones beside them, but not where a quartile falls.
    """

    keys: Array
    n: Array
    missing: float


def quartiles(n: Array, starts: Array) -> Array:
    """Where the running total of each run (down) of these counts reaches each quarter."""
    reached = np.append(0, n.cumsum())
    before, sizes = reached[starts, None], np.diff(reached[starts], append=reached[-1])[:, None]
    return np.searchsorted(reached, before + np.ceil(sizes * np.arange(1, GROUPS) / GROUPS)) - 1


class Rows(ABC):
    """Training rows, grouped into numbered nodes. Node 0 holds them all.

    A node keeps its rows when it is divided, so it can be divided again in another way.

    Attributes:
        levels: How many levels each nominal column has; -1 for an ordered column.
        cuts: How many cuts each ordered column has at the root.
    """

    target: Target
    levels: Array
    cuts: Array
    workers: Workers

    @abstractmethod
    def summarise(self, nodes: Array, centres: Array) -> Summary:
        """Sum each node's rows about its centre."""

    @abstractmethod
    def divide(self, nodes: Array, splits: SplitTable, centres: Array) -> Division:
        """Split each node by its test, and sum its children about its centre if it has one."""

    @abstractmethod
    def margins(self, nodes: Array, centres: Array, columns: int) -> list[list[Margin]]:
        """For each node, the margins of the first so many columns."""

    @abstractmethod
    def tally_pairs(self, nodes: Array, centres: Array, groups: list[list[Array]]) -> Array:
        """A cell for each node, pair of the first columns, and pair of their groups.

        `groups[node][column]` holds an ordered column's cuts, or the group of each level.
        """

    @abstractmethod
    def tally_units(
        self, nodes: Array, centres: Array, splits: SplitTable | None = None
    ) -> list[UnitTally]:
        """For each way that rows repeat, a tally whose parts are these nodes, or their branches."""

    def settled(self, nodes: Array, summary: Summary | None = None) -> tuple[Array, Summary]:
        """These nodes' own centres, and their summary about them, from one about blank centres."""
        centres = self.target.blank_centres(len(nodes))
        summary = summary or self.summarise(nodes, centres)
        return self.target.settle(self.summarise, nodes, centres, summary)

    def finish_apart(
        self, nodes: Array, n: Array, levels_left: float, finish: Finish[T], together: bool
    ) -> list[tuple[Array, T]]:
        """Move some nodes' rows into memory and finish them there, if that is faster.

        Returns the positions of each bundle of nodes that was moved, and what `finish` made of it.
        Nodes that must stay `together` make one bundle, or none.
        """
        return []
