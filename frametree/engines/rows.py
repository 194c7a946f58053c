"""The interface between the training rows and the search, and the records that cross it.

The search never sees a row. It names some nodes and asks for a *tally*: their rows, grouped in some
way and summed into *cells* (see `targets.cells`). Tallies of different rows add up, so the rows may
lie in memory, on disk or on a cluster.

Most requests also give each node's *centre*: values near the node's means, which are subtracted
before anything is squared so that the sums keep their digits.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from frametree.engines.sums import sum_by
from frametree.nodes.partition import SplitTable
from frametree.runtime.primitives import Array
from frametree.runtime.workers import Workers
from frametree.targets.cells import NodeSums, W
from frametree.targets.group_by import Lines, LinesOf
from frametree.targets.scores import Scores

T = TypeVar("T")
# Grows subtrees from rows in memory, whose nodes 0, 1, ... are those at the given positions.
Finish = Callable[["Rows", Array], T]

GROUPS = 4  # the pair search tallies each column in this many groups
MANY_VALUES = 64  # a column with more distinct values than this counts as continuous
CONTINUOUS = 2**40  # the cuts that such a column is taken to have
ORDERED = -1  # stands for the number of levels of a column that is cut at thresholds


class Division(NamedTuple):
    """The outcome of some splits.

    Attributes:
        children: The new nodes' numbers, split by split and branch by branch.
        node_sums: The children's sums.
        gaps: Shape (splits, 2). The highest key at or under each cut, and the lowest above it.
    """

    children: Array
    node_sums: NodeSums
    gaps: Array

    def merged(self, other: "Division") -> "Division":
        """The outcome of the same splits, for the rows of both."""
        low = np.maximum(self.gaps[:, 0], other.gaps[:, 0])
        high = np.minimum(self.gaps[:, 1], other.gaps[:, 1])
        node_sums = self.node_sums.merged(other.node_sums)
        return Division(self.children, node_sums, np.column_stack([low, high]))


class UnitTally(NamedTuple):
    """A line for each node and each unit that has rows in it, in order of node.

    Attributes:
        node: The node's position among those that were tallied.
        unit: The unit's key.
        cells: Shape (lines, width). The sums of the line's rows.
        split_off: Shape (lines, splits a node). The weight of the line's rows that take each
            split's second branch. Of a multiway split, every second branch counts.
        in_time: Whether the units are instants, whose keys rise with time.
    """

    node: Array
    unit: Array
    cells: Array
    split_off: Array
    in_time: bool = False

    def summed(self) -> "UnitTally":
        """The tally with one line for each node and unit, where it may have several."""
        amounts = {str(k): amount for k, amount in enumerate([*self.cells.T, *self.split_off.T])}
        (node, unit), sums = sum_by([self.node, self.unit], amounts)
        width = self.cells.shape[1]
        return UnitTally(node, unit, sums[:width].T, sums[width:].T, self.in_time)

    def take(self, lines: Array) -> "UnitTally":
        return UnitTally(
            self.node.take(lines),
            self.unit.take(lines),
            self.cells.take(lines, axis=0),
            self.split_off.take(lines, axis=0),
            self.in_time,
        )

    def with_branches(self, parent: Array, is_split_off: Array) -> "UnitTally":
        """This tally of a tree's nodes, with `split_off` taken from the lines of their children.

        Args:
            parent: Shape (nodes,). The position of each node's parent.
            is_split_off: Shape (nodes, splits a node). Whether the node's rows count as split off,
                in each of its parent's splits.
        """
        import pandas as pd

        unit_codes, unit_keys = pd.factorize(self.unit)
        child_lines = np.flatnonzero(is_split_off.sum(axis=1)[self.node])
        child = self.node[child_lines]
        # A line is looked up by one number that stands for its node and its unit.
        lines = pd.Index(self.node * len(unit_keys) + unit_codes)
        parent_lines = lines.get_indexer(parent[child] * len(unit_keys) + unit_codes[child_lines])
        weight = self.cells[child_lines, W]
        split_off = [
            np.bincount(parent_lines, weight * counts_in_split[child], minlength=len(lines))
            for counts_in_split in is_split_off.T
        ]
        return self._replace(split_off=np.array(split_off).T)

    def merged(self, other: "UnitTally") -> "UnitTally":
        """The tally of the same nodes, for the rows of both."""
        stacked = UnitTally(
            np.concatenate([self.node, other.node]),
            np.concatenate([self.unit, other.unit]),
            np.concatenate([self.cells, other.cells]),
            np.concatenate([self.split_off, other.split_off]),
            self.in_time,
        )
        return stacked.summed()


def merge_tallies(one: list[UnitTally], other: list[UnitTally]) -> list[UnitTally]:
    """Merge two results of `Rows.tally_units`."""
    return list(map(UnitTally.merged, one, other))


class Margin(NamedTuple):
    """The distribution of one column at one node.

    It need be exact only where a quartile falls. Elsewhere, one entry may count the rows of several
    neighbouring values, under a key that is at least the highest of them.

    Attributes:
        keys: The column's keys, from low to high.
        n: How many rows have each.
        missing: How many rows have no value.
    """

    keys: Array
    n: Array
    missing: float


def quartiles(n: Array, starts: Array) -> Array:
    """Where the quartiles fall in several frequency tables, which lie end to end in `n`.

    Args:
        n: How many rows have each value.
        starts: Shape (tables,). Where each table starts in `n`.

    Returns:
        Shape (tables, 3). The first position in `n` at which the table's running total reaches a
        quarter, a half and three quarters of its rows.
    """
    rows_before = np.append(0, n.cumsum())
    before_table = rows_before[starts]
    table_rows = np.diff(before_table, append=rows_before[-1])
    ranks = np.ceil(table_rows[:, None] * np.arange(1, GROUPS) / GROUPS)
    return np.searchsorted(rows_before, before_table[:, None] + ranks) - 1


def pair_count(columns: int) -> int:
    """How many pairs so many columns make. Tallies list them as (0, 1), (0, 2), ... (1, 2), ..."""
    return columns * (columns - 1) // 2


class Rows(ABC):
    """Training rows, grouped into numbered nodes. Node 0 holds them all.

    A node keeps its rows when it is divided, so it can be divided again in another way.
    In every method, `nodes` holds node numbers, and `centres` has a row for each of them.

    Attributes:
        scores: What is summed of each row.
        levels: How many levels each nominal column has; `ORDERED` for the other columns.
        cuts: How many cuts each ordered column has at the root, or `CONTINUOUS`.
    """

    scores: Scores
    levels: Array
    cuts: Array
    workers: Workers

    @abstractmethod
    def summarise(self, nodes: Array, centres: Array) -> NodeSums:
        """Sum each node's rows about its centre."""

    @abstractmethod
    def divide(self, nodes: Array, splits: SplitTable, centres: Array) -> Division:
        """Split each node by its test, and sum its children about the node's centre.

        If `centres` is empty, the children's sums are left blank.
        """

    @abstractmethod
    def margins(self, nodes: Array, centres: Array, columns: int) -> list[list[Margin]]:
        """For each node, the margins of the first so many columns."""

    @abstractmethod
    def tally_pairs(self, nodes: Array, centres: Array, groups: list[list[Array]]) -> Array:
        """Two-way tables of the first columns, of shape (nodes, pairs, GROUPS, GROUPS, width).

        `groups[node][column]` says how the column is coarsened. For an ordered column it holds the
        cuts between groups, and missing values join the last group. For a nominal column it holds
        the group of each level, and then that of missing values.
        """

    @abstractmethod
    def tally_units(
        self, nodes: Array, centres: Array, splits: SplitTable | None = None
    ) -> list[UnitTally]:
        """A tally of these nodes for each way that rows repeat: by `groups`, and by `time`.

        `splits` has equally many tests for each node in turn. Some may have no branches.
        """

    @abstractmethod
    def tally_lines(self, nodes: Array, lines_of: LinesOf) -> Lines:
        """Sum by node and value the lines that a function makes of these nodes' rows.

        It is given some of the rows at a time, and the position of each one's node in `nodes`.
        """

    @abstractmethod
    def rescore(self, nodes: Array) -> None:
        """Score the rows of each node against its own norm. The nodes must share no row."""

    def settled(self, nodes: Array, node_sums: NodeSums | None = None) -> tuple[Array, NodeSums]:
        """Make nodes ready to be searched. Gives a centre for each, and its sums about that.

        Passing `node_sums`, the sums about blank centres, saves a pass over the rows.
        """
        if self.scores.are_relative:
            self.rescore(nodes)
            node_sums = None
        centres = self.scores.blank_centres(len(nodes))
        if node_sums is None:
            node_sums = self.summarise(nodes, centres)
        return self.scores.settle(self.summarise, nodes, centres, node_sums)

    def finish_apart(
        self, nodes: Array, n: Array, levels_left: float, finish: Finish[T], together: bool
    ) -> list[tuple[Array, T]]:
        """Move some nodes' rows into memory and finish their subtrees there, if that is faster.

        Nodes are moved in *bundles* that each fit in memory. Nodes that must stay `together` make
        one bundle, or none. Returns each bundle's positions in `nodes`, and what `finish` made.
        """
        return []
