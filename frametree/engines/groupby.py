"""The group-by engine: each tally groups a column by value, and sums. It needs no compiler.

Each column is ranked once (`ranks`), and all the nodes of a level are then tallied in one group-by,
with the node as a further key (`by_value`). This engine fits small frames, and any frame until the
compiled one is ready. It is also the plain reference against which that one is tested.
"""

from itertools import pairwise

import numpy as np

from frametree.engines.block import BlockRows
from frametree.engines.by_value import ByValue, RowCells, Tally
from frametree.engines.ranks import Bins
from frametree.engines.rows import (
    CONTINUOUS,
    GROUPS,
    MANY_VALUES,
    ORDERED,
    Division,
    Margin,
    UnitTally,
    quartiles,
)
from frametree.frames.keys import HIGHEST, MISSING, keys_of
from frametree.nodes.partition import (
    BRANCHES,
    COLUMN,
    CUT,
    SplitTable,
    branches_taken,
    sort_by_branch,
)
from frametree.prepare.plan import Block
from frametree.prepare.units import Units
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets, span_sizes
from frametree.runtime.workers import Workers
from frametree.targets.cells import Layout, NodeSums, Response, W
from frametree.targets.row_cell import cells_of_rows
from frametree.targets.scores import Scores

# Rows are summed a block at a time, so that their cells stay in the processor's cache.
_SUMS_A_BLOCK = 2**17
_FEWEST_BLOCK_ROWS = 2**13
_INDICATOR_ROWS = 2**11  # the same, for the indicators of the pair search
_LONGEST_MARGIN = 1000


class GroupbyRows(BlockRows):
    """Rows in memory, tallied with operations on whole arrays.

    Attributes:
        columns: Each column, with a bin for each of its values.
    """

    def __init__(self, block: Block, scores: Scores, workers: Workers) -> None:
        super().__init__(block, scores, workers)
        self.columns = [Bins.of(keys_of(column)) for column in block.columns]
        self.cuts = np.array([_cut_count(values, block.order) for values in self.columns], np.int64)

    def _blocks(self, rows: int) -> list[slice]:
        """So many rows, a block at a time."""
        size = max(_SUMS_A_BLOCK // self.scores.layout.width, _FEWEST_BLOCK_ROWS)
        return [slice(start, start + size) for start in range(0, rows, size)]

    def tally(self, nodes: Array, centres: Array, by: list[Bins]) -> list[ByValue]:
        """Group each node's rows by each column's bins. For classes, it is a contingency table."""
        return self._tally_rows(*self._members(nodes), centres, by)

    def tally_within(
        self, nodes: Array, centres: Array, column: int, bins: Bins, wanted: ByValue
    ) -> ByValue:
        """Group by value the rows of the `wanted` lines, of a tally of these nodes by `bins`."""
        is_wanted = np.zeros((len(nodes), len(bins.keys)), bool)
        is_wanted[wanted.node, bins.of_keys(wanted.keys)] = True
        parts = [self.rows_of(node) for node in nodes]
        parts = [
            rows[mask.take(bins.of_rows(rows))] for rows, mask in zip(parts, is_wanted, strict=True)
        ]
        node = np.arange(len(nodes)).repeat([len(rows) for rows in parts])
        rows = np.concatenate(parts, dtype=np.intp)
        return self._tally_rows(rows, node, centres, [self.columns[column]])[0]

    def _tally_rows(
        self, rows: Array, node: Array, centres: Array, by: list[Bins]
    ) -> list[ByValue]:
        """A block's cells are worked out once, and serve for every column."""
        tallies: list[Tally] = []
        for block in self._blocks(len(rows)):
            response = self.block.response.take(rows[block])
            sums = self.scores.row_sums(response, centres.take(node[block], axis=0))
            tallies = tallies or [Tally(bins, rows, node, len(sums)) for bins in by]
            cells = RowCells(list(sums.values()))
            for tally in tallies:
                tally.add(block, cells)
        return [tally.by_value() for tally in tallies]

    def summarise(self, nodes: Array, centres: Array) -> NodeSums:
        rows, node = self._members(nodes)
        node_sums = NodeSums.blank(self.scores.layout, len(nodes))
        for block in self._blocks(len(rows)):
            owner = node[block]
            response = self.block.response.take(rows[block])
            by_row = _row_sums(self.scores.layout, response, centres.take(owner, axis=0))
            in_block = owner[np.diff(owner, prepend=-1) > 0]
            so_far = node_sums.take(in_block).merged(by_row.by(owner))
            for field, sums in zip(node_sums, so_far, strict=True):
                field[in_block] = sums
        return node_sums

    def divide(self, nodes: Array, splits: SplitTable, centres: Array) -> Division:
        child_spans = []
        gaps = np.empty((len(nodes), 2), np.int64)
        for i, (node, test) in enumerate(zip(nodes, splits.tests, strict=True)):
            rows = self.rows_of(node)
            keys = self.columns[test[COLUMN]].keys_of_rows(rows)
            branch = branches_taken(splits, i, keys)
            # Rows that take no branch are sorted last, and belong to no child.
            edges = self.spans[node, 0] + sort_by_branch(rows, branch, test[BRANCHES])
            child_spans.append(np.column_stack([edges[:-1], edges[1:]]))
            is_low = keys <= test[CUT]
            gaps[i] = (
                keys.compress(is_low).max(initial=MISSING),
                keys.compress(~is_low).min(initial=HIGHEST),
            )
        children = self.add_nodes(np.concatenate(child_spans))
        if not len(centres):
            return Division(children, NodeSums.blank(self.scores.layout, len(children)), gaps)
        parent_centres = centres.repeat(splits.tests[:, BRANCHES], axis=0)
        return Division(children, self.summarise(children, parent_centres), gaps)

    def margins(self, nodes: Array, centres: Array, columns: int) -> list[list[Margin]]:
        rows, node = self._members(nodes)
        row_counts = RowCells([self.block.response.n[rows]])
        margins: list[list[Margin]] = [[] for _ in nodes]
        for values, levels in zip(self.columns[:columns], self.levels, strict=False):
            tally = Tally(values, rows, node, slots=1)
            tally.add(slice(None), row_counts)
            table = tally.by_value()
            for i, (start, end) in enumerate(pairwise(table.starts)):
                keys = table.keys[start:end]
                n = table.sums[0, start:end]
                known = len(keys) - 1 if keys[-1] == MISSING else len(keys)
                margin = Margin(keys[:known], n[:known], missing=n[known:].sum())
                is_long = levels == ORDERED and known > _LONGEST_MARGIN
                margins[i].append(_about_quartiles(margin) if is_long else margin)
        return margins

    def sum_units(
        self, nodes: Array, centres: Array, splits: SplitTable, units: Units
    ) -> UnitTally:
        """Make a line of each row, and then sum the lines of each node and unit."""
        rows, node = self._members(nodes)
        response = self.block.response.take(rows)
        _, cells = cells_of_rows(self.scores.layout, response, centres.take(node, axis=0))
        splits_a_node = len(splits.tests) // len(nodes)
        split_off = np.zeros((splits_a_node, len(rows)))
        starts = offsets(span_sizes(self.spans[nodes]))
        for test in np.flatnonzero(splits.tests[:, BRANCHES]).tolist():
            position, place = divmod(test, splits_a_node)
            members = slice(starts[position], starts[position + 1])
            keys = self.columns[splits.tests[test, COLUMN]].keys_of_rows(rows[members])
            is_split_off = branches_taken(splits, test, keys) & 1  # the odd branches
            split_off[place, members] = cells[W, members] * is_split_off
        return UnitTally(node, units.codes[rows], cells.T, split_off.T).summed()

    def keys(self, columns: Array, rows: Array) -> Array:
        return np.array([self.columns[j].keys_of_rows(rows) for j in columns])

    def sum_pairs(self, rows: Array, centre: Array, group: Array) -> Array:
        """Every two-way table at once, as Z' diag(amounts) Z for the groups' indicators Z."""
        columns = len(group)
        products = np.zeros((self.scores.layout.width, columns * GROUPS, columns * GROUPS))
        for start in range(0, len(rows), _INDICATOR_ROWS):
            block = slice(start, start + _INDICATOR_ROWS)
            sums = self.scores.row_sums(self.block.response.take(rows[block]), centre[None])
            indicators = np.eye(GROUPS).take(group.T[block], axis=0).reshape(-1, columns * GROUPS)
            for slot, (adding_rows, amounts) in enumerate(RowCells(list(sums.values())).addends):
                adding = indicators[adding_rows]
                products[slot] += (adding.T * amounts) @ adding
        by_group = products.reshape(-1, columns, GROUPS, columns, GROUPS)
        tables = by_group.transpose(1, 3, 2, 4, 0)  # (column, column, group, group, slot)
        first, second = np.triu_indices(columns, 1)
        return tables[first, second]


def _row_sums(layout: Layout, response: Response, centres: Array) -> NodeSums:
    """The sums of each row, as if it were a node by itself. `centres` has a row for each."""
    weight = response.weight
    residual, cells = cells_of_rows(layout, response, centres)
    cube = weight * residual * residual * residual

    # Clipping took e from a residual r, and so (r + e)² - r² = e (2r + e) from its square.
    actual_y = response.unclipped_y if len(response.unclipped_y) else response.y
    clipped_off = actual_y - response.y
    weighted_off = weight * clipped_off

    has_x = np.isfinite(response.x)
    centred_x = np.where(has_x, response.x - centres[:, 1 : 1 + layout.terms], 0.0)
    values = np.column_stack([actual_y, response.x])
    is_known = np.isfinite(values)
    return NodeSums(
        cells=cells.T,
        cubes=cube,
        fourths=cube * residual,
        clipped_sum=weighted_off,
        clipped_squares=weighted_off * (2 * residual + clipped_off),
        present=weight[:, None] * has_x,
        far_squares=weight[:, None] * (centred_x * residual[:, None]) ** 2,
        low=np.where(is_known, values, np.inf),
        high=np.where(is_known, values, -np.inf),
    )


def _about_quartiles(margin: Margin) -> Margin:
    """The margin with an entry for each quartile's value, and one for each stretch beside them."""
    (at_quartiles,) = quartiles(margin.n, np.zeros(1, int))
    last_entries = np.r_[at_quartiles - 1, at_quartiles, len(margin.keys) - 1]
    last_entries = np.unique(last_entries.clip(0))
    n = np.diff(margin.n.cumsum()[last_entries], prepend=0)
    return Margin(margin.keys[last_entries], n, margin.missing)


def _cut_count(values: Bins, rows: Array) -> int:
    """How many cuts lie between these rows' distinct values, or `CONTINUOUS` if they are many."""
    occurs = np.zeros(len(values.keys), bool)
    occurs[values.of_rows(rows)] = True
    count = int(np.count_nonzero(occurs[:-1]))
    return count - 1 if count <= MANY_VALUES else CONTINUOUS
