"""The best splits of some nodes, by the search that suits the engine. Both find the same."""

import numpy as np

from frametree.engines.compiled.bins import BinnedRows
from frametree.engines.compiled.rows import CompiledRows
from frametree.engines.groupby import GroupbyRows
from frametree.engines.rows import Rows
from frametree.runtime.primitives import Array
from frametree.search import exhaustive, nodewise, stepwise
from frametree.search.bound import Asked
from frametree.search.params import BY_RATIO, SearchParams
from frametree.search.splits import Frontier, Splits


def best_splits(rows: Rows, params: SearchParams, frontier: Frontier) -> Splits:
    """A slot for each node, with its winning split."""
    splits = Splits.blank(np.minimum(frontier.n, rows.levels.max(initial=0)))
    slots = np.arange(len(frontier.n)).repeat(len(rows.levels))
    return _search(rows, params, frontier, slots, splits, 1.0)


def each_column(
    rows: Rows, params: SearchParams, frontier: Frontier, keenness: float = 0
) -> Splits:
    """A slot for each node and, within it, each column, with its best split and its cells.

    A column under this share of its node's best score may be left with a worse split, or none.
    """
    room = np.minimum(frontier.n[:, None], rows.levels.clip(0)).ravel()
    splits = Splits.blank(room, params.layout.width)
    return _search(rows, params, frontier, np.arange(len(room)), splits, keenness)


def _search(
    rows: Rows, params: SearchParams, frontier: Frontier, slots: Array, out: Splits, keenness: float
) -> Splits:
    slots = slots.reshape(frontier.allowed.shape)
    if isinstance(rows, GroupbyRows):
        exhaustive.search(rows, params, frontier, slots, out)
        return out
    assert isinstance(rows, BinnedRows)
    competing = params.select != BY_RATIO and keenness > 0  # a gain ratio has no bound
    bars = np.full(len(slots), np.inf if competing else -np.inf)
    asked = Asked(frontier, slots, bars, keenness or 1.0, np.zeros(len(slots), bool))
    rows.expect(frontier.nodes, frontier.centres, frontier.n)
    if isinstance(rows, CompiledRows) and len(slots):
        nodewise.search(rows, params, asked, out)
    if not asked.is_done.all():
        stepwise.search(rows, params, asked, out)
    return out
