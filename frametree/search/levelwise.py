"""The search of the group-by engine: all the nodes of a level at once, a column at a time.

1. **Tally.** Each column is tallied by node and value, and `exhaustive` finds its best cuts. Where
   nodes are large, a column with many values is tallied by bins of values, and only the cuts
   between bins are scored. The bins' sums also bound what a cut inside each could gain.
2. **Lead.** At each node, the column with the best cut so far makes its offer. That sets a *bar*.
3. **Follow.** The other columns make theirs, in order of gain, while they can still reach the bar.

Before a binned column makes an offer, its *open* bins are tallied by value: those whose bound
reaches both the bar and the column's best cut so far. So every cut that wins is the exact best.
"""

import math
from typing import NamedTuple

import numpy as np

from frametree.engines.by_value import ByValue
from frametree.engines.groupby import GroupbyRows
from frametree.engines.ranks import Bins
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import runs
from frametree.search.cuts import store_sides
from frametree.search.evidence import chi_square_evidence, cut_evidence, gain_needed_for
from frametree.search.exhaustive import Cuts, best_cuts, bin_bounds
from frametree.search.offers import offer_cut, offer_levels, tie_width
from frametree.search.params import BY_P_VALUE, SearchParams
from frametree.search.splits import Frontier, Splits
from frametree.search.subsets import make_level_work
from frametree.targets.cells import LEFT, make_work
from frametree.targets.kernels import gain_is_fall, losses, node_stats, plain_statistic

# These set only the speed and the memory, and were found by timing.
_BINS_A_ROOT = 2.0  # a node of n rows is tallied in so many times √n bins
_LINES_WORTH_BINS = 3000  # the second tally costs about as much as scoring so many lines
_LEAST_VALUES_A_BIN = 3
_SUMS_AT_ONCE = 2**22  # in the tallies of all the columns


def search(
    rows: GroupbyRows,
    params: SearchParams,
    frontier: Frontier,
    slots: Array,
    splits: Splits,
    share_of_best: float | None,
) -> None:
    """Offer each column's best split of each node to its slot. `slots` is (nodes, columns).

    A node's bar is `share_of_best` times its best score. With None, every column makes its offer.
    """
    if not frontier.allowed.any():
        return
    by_size = frontier.n.argsort(kind="stable")  # nodes of a size want about as many bins
    sums = _bins_for(frontier.n[by_size]) * len(rows.levels) * params.layout.width
    for run in runs(sums, _SUMS_AT_ONCE):
        batch = by_size[run]
        with np.errstate(all="ignore"):
            _Search(rows, params, frontier.take(batch), slots[batch], splits, share_of_best).run()


def _bins_for(n: Array) -> Array:
    """How many bins suit nodes of so many rows."""
    bins: Array = np.ceil(_BINS_A_ROOT * np.sqrt(n))
    return bins


class _Binned(NamedTuple):
    """A column's tally by bins, and the most that a cut in each line's bin can gain."""

    bins: Bins
    table: ByValue
    bounds: Array


class _Search:
    """The search of one batch of nodes. The dictionaries are by column.

    Attributes:
        cuts: Each ordered column's best cut so far, at each node.
        binned: The ordered columns that were tallied by bins.
        levels: Each nominal column's tally.
    """

    def __init__(
        self,
        rows: GroupbyRows,
        params: SearchParams,
        frontier: Frontier,
        slots: Array,
        splits: Splits,
        share_of_best: float | None,
    ) -> None:
        self.rows = rows
        self.params = params
        self.frontier = frontier
        self.slots = slots
        self.splits = splits
        self.share_of_best = share_of_best
        most_levels = int(rows.levels.max(initial=0))
        self.work = make_work(params.layout, most_levels + 2)
        self.level_work = make_level_work(params.layout, most_levels)

        columns = np.flatnonzero(frontier.allowed.any(axis=0)).tolist()
        by = [self._bins_of(column) for column in columns]
        tables = rows.tally(frontier.nodes, frontier.centres, by)
        totals = np.zeros((len(slots), params.layout.width))
        totals[:, : len(tables[0].sums)] = tables[0].totals.T
        self.nodes = [
            node_stats(params.layout, total, shape, self.work)
            for total, shape in zip(totals, frontier.shapes, strict=True)
        ]
        self.tolerances = np.array([node.tolerance for node in self.nodes])

        self.cuts: dict[int, Cuts] = {}
        self.binned: dict[int, _Binned] = {}
        self.levels: dict[int, ByValue] = {}
        for column, bins in zip(columns, by, strict=True):
            table = tables.pop(0)  # so that each is freed once it is scored
            if rows.levels[column] >= 0:
                self.levels[column] = table
                continue
            self.cuts[column] = best_cuts(params, column, table, frontier.shapes, self.tolerances)
            if bins.values_a_bin > 1:
                self.binned[column] = _Binned(bins, table, bin_bounds(params, table))

    def _bins_of(self, column: int) -> Bins:
        """What to tally a column by: its values, unless bins would make far fewer lines."""
        values = self.rows.columns[column]
        bin_counts = _bins_for(self.frontier.n)
        lines = np.minimum(self.frontier.n, len(values.keys)).sum()
        are_lines_many = lines > max(_LEAST_VALUES_A_BIN * bin_counts.sum(), _LINES_WORTH_BINS)
        if self.rows.levels[column] >= 0 or not are_lines_many:
            return values
        return values.merged_into(math.ceil(bin_counts.mean()))

    def run(self) -> None:
        allowed = self.frontier.allowed
        is_leader = np.zeros_like(allowed)
        if self.share_of_best is not None:
            is_leader[np.arange(len(allowed)), self._cut_gains().argmax(axis=1)] = True
        for is_due in (allowed & is_leader, allowed & ~is_leader):
            self._open_bins(is_due)
            self._make_offers(is_due)

    def _cut_gains(self) -> Array:
        """The gains of `self.cuts`, of shape (nodes, columns); minus infinity where none is."""
        gains = np.full(self.slots.shape, -np.inf)
        for column, cuts in self.cuts.items():
            gains[:, column] = cuts.gain
        return gains

    def _bar(self, i: int) -> float:
        """The score that a split of the i-th node must tie with, to matter."""
        if self.share_of_best is None:
            return -math.inf
        return float(self.share_of_best * self.splits.score[self.slots[i]].max())

    def _open_bins(self, is_due: Array) -> None:
        """Make these columns' best cuts exact, wherever they may reach the bar."""
        if not self.binned:
            return
        fewest_cuts = int(self.rows.cuts[list(self.binned)].min())
        for_bar = np.array([self._gain_for_bar(i, fewest_cuts) for i in range(len(self.nodes))])
        for column, (bins, table, bounds) in self.binned.items():
            needed = np.maximum(self.cuts[column].gain, for_bar) - 2 * self.tolerances
            needed[~is_due[:, column]] = np.nan  # which no bound reaches
            is_open = (bounds >= needed[table.node]) & (bounds > -np.inf)
            if is_open.any():
                self._look_inside(column, bins, table, is_open)

    def _gain_for_bar(self, i: int, cuts: int) -> float:
        """A gain under which the best of at least so many cuts cannot tie with a node's bar."""
        bar = self._bar(i)
        if self.params.select != BY_P_VALUE or bar == -math.inf:
            return bar
        evidence = bar - 2 * tie_width(self.params, self.nodes[i], bar)
        return gain_needed_for(self.params, self.nodes[i], evidence, cuts, False)

    def _look_inside(self, column: int, bins: Bins, table: ByValue, is_open: Array) -> None:
        """Replace the open lines of a tally with lines by value, and score their nodes again."""
        has_open = np.bincount(table.node, is_open) > 0
        opened = self.frontier.take(has_open)
        renumbered = ByValue((has_open.cumsum() - 1)[table.node], table.keys, table.sums)
        open_bins = renumbered.take(np.flatnonzero(is_open))
        closed_bins = renumbered.take(np.flatnonzero(has_open[table.node] & ~is_open))
        values = self.rows.tally_within(opened.nodes, opened.centres, column, bins, open_bins)
        finer = closed_bins.with_lines(values)
        cuts = best_cuts(self.params, column, finer, opened.shapes, self.tolerances[has_open])
        self.cuts[column].put(has_open, cuts)

    def _make_offers(self, is_due: Array) -> None:
        """Testing a split is slow, so at each node the columns that may gain most go first."""
        gain_bounds = self._cut_gains()
        for column, table in self.levels.items():
            if is_due[:, column].any():
                gain_bounds[:, column] = self._level_gain_bounds(table)
        gain_bounds[~is_due] = -np.inf
        for i, columns in enumerate(np.argsort(-gain_bounds, kind="stable").tolist()):
            for column in columns:
                gain_bound = float(gain_bounds[i, column])
                if not self._may_reach_bar(i, gain_bound):
                    break
                if column in self.levels:
                    self._offer_levels(i, column)
                elif self._may_reach_bar(i, gain_bound, int(self.rows.cuts[column])):
                    self._offer_cut(i, column)

    def _level_gain_bounds(self, table: ByValue) -> Array:
        """The most that a grouping of each node's levels can gain."""
        layout = self.params.layout
        gain_bounds = np.array([node.loss for node in self.nodes])
        if gain_is_fall(layout):  # then no grouping gains more than a branch for each level
            level_losses = losses(layout, table.sums, table.totals.take(table.node, axis=1))
            gain_bounds -= np.bincount(table.node, level_losses)
        gain_bounds[np.diff(table.starts) < 2] = -np.inf
        return gain_bounds

    def _may_reach_bar(self, i: int, gain_bound: float, cuts: int | None = None) -> bool:
        """Whether a split of the i-th node that gains at most so much can tie with its bar.

        If it is known to be the best of so many `cuts`, its evidence is corrected for them.
        """
        if not gain_bound > -math.inf:
            return False
        node = self.nodes[i]
        bar = self._bar(i)
        best_score = gain_bound + 2 * node.tolerance
        if self.params.select == BY_P_VALUE:
            statistic = plain_statistic(self.params.layout, node, best_score)
            if cuts is None:
                best_score = chi_square_evidence(statistic, node.dof)
            else:
                best_score = cut_evidence(self.params, node, statistic, cuts, False)
        return best_score >= bar - 2 * tie_width(self.params, node, bar)

    def _offer_cut(self, i: int, column: int) -> None:
        node = self.nodes[i]
        work = self.work
        cuts = self.cuts[column]
        work.cells[LEFT, : len(cuts.left)] = cuts.left[:, i]
        store_sides(node, work.cells[LEFT], work)
        cut = cuts.gain[i], cuts.key[i], cuts.on_missing[i]
        slot = self.slots[i, column]
        offer_cut(self.params, node, column, self.rows.cuts[column], *cut, work, slot, self.splits)

    def _offer_levels(self, i: int, column: int) -> None:
        table = self.levels[column]
        start, end = table.starts[i : i + 2].tolist()
        levels = end - start
        self.level_work.cells[:levels, : len(table.sums)] = table.sums[:, start:end].T
        self.level_work.keys[:levels] = table.keys[start:end]
        offer_levels(
            self.params,
            self.nodes[i],
            column,
            levels,
            self._bar(i),
            self.work,
            self.level_work,
            self.slots[i, column],
            self.splits,
        )
