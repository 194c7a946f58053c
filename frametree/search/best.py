"""The best splits of some nodes, by the search that suits the engine. All find the same.

Each column offers its best split to a *slot* of a `Splits`, which keeps the best offer. So columns
compete if they share a slot, and are all reported if each has its own.
"""

import numpy as np

from frametree.engines.compiled.bins import BinnedRows
from frametree.engines.compiled.rows import CompiledRows
from frametree.engines.groupby import GroupbyRows
from frametree.engines.rows import Rows
from frametree.runtime.primitives import Array
from frametree.search import levelwise, nodewise, stepwise
from frametree.search.params import BY_RATIO, SearchParams
from frametree.search.splits import Frontier, Splits
from frametree.search.state import Request


def best_splits(rows: Rows, params: SearchParams, frontier: Frontier) -> Splits:
    """The winning split of each node, in a slot for each node."""
    most_levels = np.minimum(frontier.n, rows.levels.max(initial=0))
    splits = Splits.blank(most_levels)
    slots = np.arange(len(frontier.n)).repeat(len(rows.levels))
    _search(rows, params, frontier, slots, splits, share_of_best=1.0)
    return splits


def each_column(
    rows: Rows, params: SearchParams, frontier: Frontier, share_of_best: float | None = None
) -> Splits:
    """Each column's best split of each node, with its cells, in slot `node * columns + column`.

    Give `share_of_best` if only the columns that reach that share of their node's best score
    matter. The search is then faster, and may leave the others with a worse split, or none.
    """
    most_levels = np.minimum(frontier.n[:, None], rows.levels.clip(0)).ravel()
    splits = Splits.blank(most_levels, params.layout.width)
    _search(rows, params, frontier, np.arange(len(most_levels)), splits, share_of_best)
    return splits


def _search(
    rows: Rows,
    params: SearchParams,
    frontier: Frontier,
    slots: Array,
    splits: Splits,
    share_of_best: float | None,
) -> None:
    """Fill in `splits`. `slots` has an entry for each node and, within it, each column."""
    slots = slots.reshape(frontier.allowed.shape)
    if params.select == BY_RATIO:  # a bound on the gain sets none on the gain ratio
        share_of_best = None
    if isinstance(rows, GroupbyRows):
        levelwise.search(rows, params, frontier, slots, splits, share_of_best)
        return
    assert isinstance(rows, BinnedRows)
    request = Request.of(frontier, slots, share_of_best)
    rows.expect(frontier.nodes, frontier.centres, frontier.n)
    if isinstance(rows, CompiledRows) and len(slots):
        nodewise.search(rows, params, request, splits)
    if not request.is_done.all():
        stepwise.search(rows, params, request, splits)
