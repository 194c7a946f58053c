"""The strongest pair of columns at a node: one that may matter though neither column does alone.

1. Each column is coarsened to four groups, and each pair of columns is tallied in a 4 x 4 table.
2. A *halving* puts a column's four groups on two sides. A halving of each column of a pair
   collapses its table to 2 x 2: four *quarters*.
3. Of all those with enough rows in each quarter, the one that fits best is tested as a split into
   four branches.

`grow.interactions` corrects that test for the number of tables, and turns the pair into a split.
"""

import functools
from typing import NamedTuple

import numpy as np

from frametree.engines.rows import GROUPS, Margin, Rows, quartiles
from frametree.frames.keys import HIGHEST
from frametree.limits import MAX_PAIR_COLUMNS
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets
from frametree.search.admissible import is_large_enough
from frametree.search.evidence import split_statistic
from frametree.search.params import SearchParams
from frametree.search.splits import Frontier
from frametree.targets.cells import N, make_work
from frametree.targets.kernels import groups_gain, node_stats, rough_fits

QUARTERS = 4
# Each halving gives the side of each group, with 1 for the high side.
_CUTS = [[0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]]  # these keep the groups in order
_HALVINGS = np.array([*_CUTS, [0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 0, 1], [0, 1, 1, 0]])
_IS_ON_SIDE = np.stack([1.0 - _HALVINGS, _HALVINGS], axis=1)  # (halvings, sides, groups)
# Times a 4 x 4 table's cells, this gives the quarters under every two halvings.
# Shape (halvings * halvings * QUARTERS, GROUPS * GROUPS).
_COLLAPSE = np.einsum("usg,vrh->uvsrgh", _IS_ON_SIDE, _IS_ON_SIDE).reshape(-1, GROUPS**2)

_MOST_SUMS = 400_000  # in one node's tables; many classes therefore mean fewer columns
_TIE = 1e-9  # of the best fit


class Half(NamedTuple):
    """One column of a pair, with its halving.

    Attributes:
        groups: An ordered column's three cuts; or each level's group, and then that of missing.
        sides: The side of each group. An ordered column's missing values are in the last group.
        margin: The column's values at the node.
    """

    column: int
    groups: Array
    sides: Array
    margin: Margin


class Pair(NamedTuple):
    """A node's best 2 x 2 table.

    Attributes:
        statistic, dof: The chi-square of a split into its quarters, and its degrees of freedom.
        tables_tried: The number of 2 x 2 tables that it was the best of.
    """

    first: Half
    second: Half
    statistic: float
    dof: float
    tables_tried: int


def best_pairs(rows: Rows, params: SearchParams, frontier: Frontier) -> list[Pair | None]:
    """For each node, the 2 x 2 table that fits best, or None if none has large enough quarters."""
    most_pairs = _MOST_SUMS / (GROUPS**2 * params.layout.width)
    most_columns = int((2 * most_pairs) ** 0.5)
    levels = rows.levels[: min(MAX_PAIR_COLUMNS, most_columns)]
    margins = rows.margins(frontier.nodes, frontier.centres, len(levels))
    groups = [_coarse_groups(node_margins, levels) for node_margins in margins]
    tables = rows.tally_pairs(frontier.nodes, frontier.centres, groups)
    return [
        _best_pair(params, tables[i], shape, groups[i], margins[i], is_nominal=levels >= 0)
        for i, shape in enumerate(frontier.shapes)
    ]


def _coarse_groups(margins: list[Margin], levels: Array) -> list[Array]:
    """Each column's `Half.groups` at one node. They depend only on sizes, never on the target.

    An ordered column is cut at its exact quartiles. Levels are dealt into the groups like cards,
    largest first, so that the groups are of about one size.
    """
    key_counts = np.array([len(margin.keys) for margin in margins])
    all_keys = np.concatenate([margin.keys for margin in margins])
    all_rows = np.concatenate([margin.n for margin in margins])
    at_quartiles = quartiles(all_rows, offsets(key_counts)[:-1])
    cuts = np.append(all_keys, HIGHEST)[at_quartiles]  # (columns, 3)
    cuts[key_counts == 0] = HIGHEST  # the column is all missing
    groups = list(cuts)
    for column in np.flatnonzero(levels >= 0).tolist():
        margin = margins[column]
        level_rows = np.zeros(levels[column] + 1)
        level_rows[margin.keys] = margin.n
        level_rows[-1] = margin.missing
        rank_by_size = (-level_rows).argsort(kind="stable").argsort()
        groups[column] = rank_by_size % GROUPS
    return groups


def _best_pair(
    params: SearchParams,
    tables: Array,
    shape: Array,
    groups: list[Array],
    margins: list[Margin],
    is_nominal: Array,
) -> Pair | None:
    """One node's best pair. `tables` has shape (pairs of columns, GROUPS, GROUPS, width)."""
    layout = params.layout
    first_columns, second_columns = _pairs_of(len(groups))
    group_rows = np.empty((len(groups), GROUPS))
    group_rows[first_columns] = tables[..., N].sum(axis=2)
    group_rows[second_columns] = tables[..., N].sum(axis=1)

    is_usable = _distinct_halvings(group_rows)  # (columns, halvings)
    is_usable[~is_nominal, len(_CUTS) :] = False
    key_counts = np.array([len(margin.keys) for margin in margins])
    is_usable[is_nominal & (key_counts > 2 * params.most_listed)] = False  # too many to list

    # A candidate is a pair of columns, with a halving of each.
    is_candidate = is_usable[first_columns, :, None] & is_usable[second_columns, None, :]
    candidates = np.flatnonzero(is_candidate)
    collapsed = _COLLAPSE @ tables.reshape(len(tables), GROUPS**2, layout.width)
    quarters = collapsed.reshape(-1, QUARTERS, layout.width).take(candidates, axis=0)
    is_admissible = is_large_enough(params, quarters.T).all(axis=0)
    if not is_admissible.any():
        return None
    candidates = candidates[is_admissible]
    quarters = quarters[is_admissible]  # (candidates, QUARTERS, width)

    total = tables[0].sum(axis=(0, 1))
    fits = rough_fits(layout, quarters, total)
    best = int((fits >= fits.max() * (1 - _TIE)).argmax())  # the first of those that tie
    work = make_work(layout)
    node = node_stats(layout, total, shape, work)
    gain = groups_gain(layout, node, quarters[best], work)

    def half(column: int, halving: np.intp) -> Half:
        return Half(column, groups[column], _HALVINGS[halving], margins[column])

    pair, first_halving, second_halving = np.unravel_index(candidates[best], is_candidate.shape)
    return Pair(
        half(int(first_columns[pair]), first_halving),
        half(int(second_columns[pair]), second_halving),
        statistic=split_statistic(params, node, quarters[best], gain, work),
        dof=(QUARTERS - 1) * node.dof,
        tables_tried=len(candidates),
    )


@functools.cache
def _pairs_of(columns: int) -> tuple[Array, ...]:
    """The first and the second column of each pair."""
    return np.triu_indices(columns, 1)


def _distinct_halvings(group_rows: Array) -> Array:
    """Whether each halving of each column divides its rows, in a way that no earlier one does.

    Where groups are empty, several halvings make one division, which must count as one test.
    `group_rows` has shape (columns, GROUPS), and the result (columns, halvings).
    """
    # Each group that has rows gets a power of two, so that a sum identifies a set of them.
    group_ids = np.where(group_rows > 0, 2.0 ** np.arange(GROUPS), 0.0)
    high_side = group_ids @ _HALVINGS.T
    low_side = group_ids.sum(axis=1, keepdims=True) - high_side
    division = np.minimum(high_side, low_side)  # the same if the sides swap, and 0 if one is empty
    is_same = division[:, :, None] == division[:, None, :]
    repeats_earlier = np.tril(is_same, -1).any(axis=2)
    is_distinct: Array = (division > 0) & ~repeats_earlier
    return is_distinct
