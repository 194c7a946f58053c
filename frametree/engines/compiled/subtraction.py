"""Tally the largest child of a split without reading its rows: the parent, less its siblings.

This is *histogram subtraction*, as in LightGBM and in scikit-learn's histogram-based boosting.
Here a child may have coarser bins than its parent, and another centre, which `fold` allows for.
The test of whether a difference keeps enough digits is this project's own.

At each level, `expect` tallies the large nodes and keeps their bins, the search reads those, and
`note_families` records how the nodes were divided, for the next level's `expect`.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from frametree.engines.compiled import bin_kernels
from frametree.engines.compiled.bins import SKIPPED, Batch, BinnedRows, make_batch, segment_sizes
from frametree.engines.rows import Division
from frametree.nodes.partition import BRANCHES, SplitTable
from frametree.runtime.primitives import FLOAT_BYTES, Array
from frametree.runtime.stretches import offsets, stretches
from frametree.runtime.workers import Workers
from frametree.targets.cells import N

_WORTHWHILE_VISITS = 1_500_000  # a level with fewer rows times columns keeps no bins
_LEAST_MAGNITUDE_SHARE = 1e-4  # a child with less of its ancestor's would lose too many digits
_NOT_KEPT = -1


class KeptBins(NamedTuple):
    """Bins that are tallied already, as the search's kernel sees them.

    Attributes:
        places: For each node that was asked about, its position in `batch`, or -1.
    """

    batch: Batch
    cells: Array
    places: Array

    @staticmethod
    def none(nodes: int) -> "KeptBins":
        """A stand-in of the same types, which holds none of so many nodes."""
        places = np.full(nodes, _NOT_KEPT)
        cells = np.empty((0, 0))
        return KeptBins(Batch(places, cells, places, places), cells, places)


class _Level(NamedTuple):
    """The bins that are kept of one level.

    Attributes:
        batch: Its nodes are in rising order.
        magnitudes: For each node, the size of the sums whose rounding errors its bins carry. That
            is the `Scores.magnitude` of its nearest ancestor, or itself, whose rows were read.
    """

    batch: Batch
    cells: Array
    magnitudes: Array

    def places_of(self, nodes: Array) -> Array:
        """Each node's position in the batch, or `_NOT_KEPT`."""
        members = self.batch.nodes
        nearest = np.minimum(np.searchsorted(members, nodes), len(members) - 1)
        return np.where(members[nearest] == nodes, nearest, _NOT_KEPT)


class _Family(NamedTuple):
    """The children of a node whose bins are kept.

    Attributes:
        parent_place: The parent's position in its `_Level`.
        largest, siblings: The numbers of the child with the most rows, and of the others.
    """

    parent_place: int
    largest: int
    siblings: list[int]


class SubtractingRows(BinnedRows):
    """Keeps the bins of a level's large nodes until their children are tallied.

    Rows with weights are never subtracted, as their sums do not subtract safely.

    Attributes:
        kept_bytes: How large one level's kept bins may be.
        rows_a_kept_bin: With fewer rows a bin, moving a node's bins costs more than reading it.
    """

    kept_bytes = 2**27
    rows_a_kept_bin = 96
    _level: _Level | None = None
    _families: tuple[_Family, ...] = ()

    @abstractmethod
    def read_bins(self, batch: Batch, wanted: Array, workers: Workers) -> Array:
        """`tally_bins`, from the rows of the `wanted` nodes. The others' cells are zero."""

    def note_families(self, nodes: Array, splits: SplitTable, division: Division) -> None:
        """Record which children could be had by subtraction. Every `divide` must call this."""
        self._families = ()
        if self._level is None:
            return
        places = self._level.places_of(nodes)
        first_child = offsets(splits.tests[:, BRANCHES])
        cells = division.node_sums.cells
        magnitudes = self.scores.magnitude(cells)
        families = []
        for i in np.flatnonzero(places != _NOT_KEPT).tolist():
            branches = slice(first_child[i], first_child[i + 1])
            largest_branch = cells[branches, N].argmax()
            least_magnitude = _LEAST_MAGNITUDE_SHARE * self._level.magnitudes[places[i]]
            if magnitudes[branches][largest_branch] > least_magnitude:
                siblings = division.children[branches].tolist()
                largest = siblings.pop(largest_branch)
                families.append(_Family(places[i], largest, siblings))
        self._families = tuple(families)

    def forget_bins(self) -> None:
        self._level = None
        self._families = ()

    def expect(self, nodes: Array, centres: Array, rows: Array) -> None:
        """Tally and keep the bins of a level's large nodes. `rows` holds each node's size."""
        parents = self._level
        families = list(self._families)
        self.forget_bins()
        if rows.sum() * len(self.levels) < _WORTHWHILE_VISITS:
            return

        layout = self.scores.layout
        sizes, shifts = segment_sizes(self.codes, rows, self.finer_bins)
        can_subtract = self.scores.subtracts and not layout.weighted
        subtraction_pays = can_subtract & (rows >= sizes.mean(axis=1) * self.rows_a_kept_bin)
        worth_deriving = set(nodes[subtraction_pays].tolist())
        families = [family for family in families if family.largest in worth_deriving]

        # A node too large for one thread is tallied here too, where threads can share its rows.
        needs_threads = rows * self.workers.count > rows.sum()
        # Each node to be kept, and the node whose bins it takes. A family takes its largest's.
        binned_like = {node: node for node in nodes[subtraction_pays | needs_threads].tolist()}
        for family in families:
            binned_like |= dict.fromkeys(family.siblings, family.largest)
        if not binned_like:
            return

        members = sorted(binned_like)
        position = {node: i for i, node in enumerate(nodes.tolist())}
        bins_from = [position[binned_like[node]] for node in members]
        if sizes[bins_from].sum() * layout.width * FLOAT_BYTES > self.kept_bytes:
            return
        # A sibling that is not to be searched has no centre of its own, and borrows that too.
        centre_from = [position.get(node, position[binned_like[node]]) for node in members]
        batch = make_batch(
            np.array(members), centres[centre_from], sizes[bins_from], shifts[bins_from]
        )
        self._level = self._tally_level(batch, parents, families)

    def _tally_level(self, batch: Batch, parents: _Level | None, families: list[_Family]) -> _Level:
        """Derive the bins of each family's largest child, and read those of all other nodes."""
        derived = np.searchsorted(batch.nodes, [family.largest for family in families])
        is_read = np.ones(len(batch.nodes), bool)
        is_read[derived] = False
        cells = self.read_bins(batch, is_read, self.workers)
        magnitudes = self.scores.magnitude(_node_totals(batch, cells))
        if parents is not None and families:
            parent_places = np.array([family.parent_place for family in families])
            parent_pairs = np.column_stack([parent_places, derived])
            bin_kernels.fold(parents.batch, parents.cells, batch, cells, parent_pairs, 1.0)

            siblings = [node for family in families for node in family.siblings]
            their_largest = derived.repeat([len(family.siblings) for family in families])
            sibling_pairs = np.column_stack([np.searchsorted(batch.nodes, siblings), their_largest])
            bin_kernels.fold(batch, cells, batch, cells, sibling_pairs, -1.0)
            magnitudes[derived] = parents.magnitudes[parent_places]
        return _Level(batch, cells, magnitudes)

    def tally_bins(self, batch: Batch, workers: Workers) -> Array:
        """Copy the nodes whose kept bins are at least as fine as these, and read the others."""
        level = self._level
        if level is None:
            return self.read_bins(batch, np.ones(len(batch.nodes), bool), workers)
        columns = len(self.levels)
        places = level.places_of(batch.nodes)
        kept_shifts = level.batch.shifts.reshape(-1, columns)[places]
        asked_shifts = batch.shifts.reshape(-1, columns)
        column_fits = (kept_shifts <= asked_shifts) & (asked_shifts != SKIPPED)
        is_copied = (places != _NOT_KEPT) & column_fits.all(axis=1)
        cells = self.read_bins(batch, ~is_copied, workers)
        pairs = np.column_stack([places[is_copied], np.flatnonzero(is_copied)])
        bin_kernels.fold(level.batch, level.cells, batch, cells, pairs, 1.0)
        return cells

    def stored_bins_of(self, nodes: Array) -> KeptBins:
        """The kept bins, and where among them these nodes are."""
        if self._level is None:
            return KeptBins.none(len(nodes))
        return KeptBins(self._level.batch, self._level.cells, self._level.places_of(nodes))


def _node_totals(batch: Batch, cells: Array) -> Array:
    """A cell for each node. Any one column's bins add up to it, so one with few is used."""
    shape = len(batch.nodes), -1
    starts = batch.starts[:-1].reshape(shape)
    sizes = np.diff(batch.starts).reshape(shape)
    column = sizes[0].argmin()
    bins = cells[stretches(starts[:, column], sizes[:, column])]
    return np.add.reduceat(bins, offsets(sizes[:, column])[:-1])
