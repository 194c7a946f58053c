"""Score every cut of a column at once, from its tally by node and value.

The running sums of that tally are the low sides of all its cuts, so one array expression gives
every gain. `levelwise` does this for each column, and lets their best cuts compete.

Sums lie the other way here than in compiled code: many cells have shape (width, cells).
"""

from typing import NamedTuple

import numpy as np

from frametree.engines.by_value import ByValue
from frametree.frames.keys import HIGHEST, MISSING
from frametree.runtime.primitives import Array
from frametree.search.admissible import is_admissible
from frametree.search.cuts import HIGH, LOW, NO_SIDE
from frametree.search.params import SearchParams, direction_of
from frametree.targets.cells import MARGIN, Layout, N
from frametree.targets.kernels import bounds, split_gains


class Cuts(NamedTuple):
    """Candidate cuts of one column, node by node and lowest first.

    Attributes:
        node: Shape (cuts,). The node's position among those that were tallied.
        key: The highest key on the low side, or `HIGHEST` if missing values are split off alone.
        on_missing: `LOW`, `HIGH` or `NO_SIDE`. Each `LOW` is followed by the same cut with `HIGH`.
        left: Shape (width, cuts). The sums of the low side.
    """

    node: Array
    key: Array
    on_missing: Array
    left: Array
    gain: Array

    @staticmethod
    def blank(nodes: int, width: int) -> "Cuts":
        """A place for one cut of each node."""
        return Cuts(
            node=np.arange(nodes),
            key=np.zeros(nodes, np.int64),
            on_missing=np.full(nodes, NO_SIDE),
            left=np.zeros((width, nodes)),
            gain=np.full(nodes, -np.inf),
        )

    def take(self, positions: Array) -> "Cuts":
        return Cuts(*[field[..., positions] for field in self])

    def put(self, positions: Array, cuts: "Cuts") -> None:
        """Replace the cuts at these positions with others of the same nodes."""
        for field, replacement in zip(self[1:], cuts[1:], strict=True):
            field[..., positions] = replacement

    def better_sides(self, tolerance: float) -> "Cuts":
        """Each cut at a value once, with missing values where they gain more, or low on a tie."""
        low = np.flatnonzero(self.on_missing == LOW)
        high = low + 1
        low_wins = self.gain[low] >= self.gain[high] - tolerance
        is_wanted = self.key != HIGHEST
        is_wanted[np.where(low_wins, high, low)] = False
        return self.take(is_wanted)


def score_cuts(layout: Layout, table: ByValue) -> Cuts:
    """Every cut of a column, with its gain, whether or not it is admissible.

    There is a cut above each of a node's values but the last. If the node has missing values, each
    cut is scored with them on either side, and one more splits them off alone.
    """
    line, on_missing, left = _low_sides(table)
    node = table.node[line]
    is_last = table.is_last_value[line]
    # With all the values, and no missing ones to split off, the high side would be empty.
    is_cut = np.flatnonzero(~is_last | (on_missing == HIGH))
    node = node[is_cut]
    left = left.take(is_cut, axis=1)
    return Cuts(
        node,
        key=np.where(is_last, HIGHEST, table.keys[line])[is_cut],
        on_missing=on_missing[is_cut],
        left=left,
        gain=split_gains(layout, left, table.totals, node),
    )


def _low_sides(table: ByValue) -> tuple[Array, Array, Array]:
    """The rows up to and with each value: twice, if missing values may join them or not.

    Returns, for each such side, its last value's line, where the missing values go, and its sums.
    """
    up_to_line = table.running
    is_missing = table.keys == MISSING
    if not is_missing.any():
        return np.arange(len(is_missing)), np.full(len(is_missing), NO_SIDE), up_to_line

    missing = np.zeros_like(table.totals)  # (width, nodes)
    missing[:, table.node[is_missing]] = table.sums[:, is_missing]
    has_missing = missing[N, table.node] > 0
    has_side = np.empty((len(is_missing), 2), bool)  # by line, and side for the missing values
    has_side[:, LOW] = has_missing & ~is_missing
    has_side[:, HIGH] = ~is_missing
    line, side = has_side.nonzero()
    left = up_to_line.take(line, axis=1) + missing.take(table.node[line], axis=1) * (side == LOW)
    return line, np.where(has_missing[line], side, NO_SIDE), left


def best_cuts(
    params: SearchParams, column: int, table: ByValue, shapes: Array, tolerances: Array
) -> Cuts:
    """For each node, the lowest admissible cut that ties with its best.

    Where a node has no admissible cut, the gain is minus infinity.
    """
    cuts = score_cuts(params.layout, table)
    right = table.totals.take(cuts.node, axis=1) - cuts.left
    # Missing values have no place in the column's order, so no direction applies to them alone.
    direction = direction_of(params, column) * (cuts.key != HIGHEST)
    # Only monotone rules read the shapes: their limits and margin, for each cut.
    limits = shapes.T[: MARGIN + 1, cuts.node] if len(params.directions) else shapes
    admissible = is_admissible(params, limits, cuts.left, right, direction)

    best_gain = np.full(len(tolerances), -np.inf)
    np.maximum.at(best_gain, cuts.node[admissible], cuts.gain[admissible])
    tied = np.flatnonzero(admissible & (cuts.gain >= (best_gain - tolerances)[cuts.node]))
    is_first_of_node = np.ones(len(tied), bool)
    is_first_of_node[1:] = cuts.node[tied[1:]] != cuts.node[tied[:-1]]
    lowest = cuts.take(tied[is_first_of_node])

    best = Cuts.blank(len(tolerances), len(table.sums))
    best.put(lowest.node, lowest)
    return best


def bin_bounds(params: SearchParams, table: ByValue) -> Array:
    """For each line of a tally by bins, the most that a cut inside the bin or above it can gain."""
    line, _, through = _low_sides(table)
    before = through - table.sums.take(line, axis=1)
    node = table.node[line]
    side_bounds = bounds(params.layout, before, through, table.totals, node)
    is_low_side_small = through[N] < params.min_leaf
    is_high_side_small = table.totals[N, node] - before[N] <= params.min_leaf
    side_bounds[is_low_side_small | is_high_side_small] = -np.inf

    line_bounds = np.full(len(table.node), -np.inf)
    np.maximum.at(line_bounds, line, side_bounds)
    return line_bounds
