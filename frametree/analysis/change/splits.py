"""The conditions that one box offers, each with its cell and its cost.

Each column's bins are put in a few orders, and a condition takes the first so many of an order, or
all but those. Its *cost* is the logarithm of the number of conditions like it, which is what
Bonferroni's correction takes from the evidence.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from frametree.analysis.change.bins import Bins, Condition
from frametree.analysis.change.contrasts import RATE, Contrast, Metric, N, change_in, mean
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets

_MOST_INDEPENDENT_CUTS = 40  # our own: neighbouring cuts test nearly the same rows
_MOST_LISTED_LEVELS = 500
_LEAST_OWN_PART = 0.5  # our own: of a set's effect, to be found in its levels one by one


class _Order(NamedTuple):
    """Some of a column's bins, and the cost of taking the first one, the first two, and so on."""

    column: int
    bins: Array
    costs: Array


class Splits:
    """The conditions on some columns, for the rows of one box. The second half negates the first.

    Attributes:
        cells: Shape (conditions, sides, sums). The rows that pass each.
        column, cost: Shape (conditions,).
    """

    def __init__(
        self, kind: int, by_bin: Sequence[Array], columns: Mapping[int, Bins], metric: Metric
    ) -> None:
        self._kind = kind
        self._metric = metric
        self._by_bin = by_bin
        self.total = by_bin[0].sum(axis=0)
        self._orders = [
            order
            for column, bins in columns.items()
            for order in _orders(kind, column, bins, by_bin[column], metric)
        ]
        sizes = np.array([len(order.costs) for order in self._orders], int)
        self._starts = offsets(sizes)
        running = [by_bin[o.column][o.bins[: len(o.costs)]].cumsum(axis=0) for o in self._orders]
        firsts = np.concatenate([by_bin[0][:0], *running])
        self.cells = np.concatenate([firsts, self.total - firsts])
        self.column = np.tile(np.repeat([order.column for order in self._orders], sizes), 2)
        costs = np.concatenate([[], *(order.costs for order in self._orders)])
        self.cost = np.tile(costs, 2) + np.log(max(len(columns), 1))

    def evidence(self) -> Array:
        """That each condition makes a difference within the box. Its negation has the same."""
        firsts = self.cells[: self._starts[-1]]
        return np.tile(Contrast(firsts, self.total, self._metric).evidence(self._kind), 2)

    def fewest_rows(self) -> Array:
        """The rows that pass each condition, or that fail it if those are fewer."""
        rows = self.cells[..., N].sum(axis=-1)
        return np.minimum(rows, self.total[:, N].sum() - rows)

    def condition(self, position: int) -> Condition:
        is_negated, position = divmod(position, self._starts[-1])
        number = self._starts.searchsorted(position, side="right") - 1
        order = self._orders[number]
        bins = frozenset(order.bins[: position - self._starts[number] + 1].tolist())
        if is_negated:
            bins = frozenset(range(len(self._by_bin[order.column]))) - bins
        return Condition(order.column, bins)


def _orders(kind: int, column: int, bins: Bins, cells: Array, metric: Metric) -> Iterator[_Order]:
    has_rows = cells[..., N].sum(axis=1) > 0
    if has_rows.sum() < 2:
        return
    if bins.is_ordered:
        yield from _orders_of_cuts(column, bins, has_rows)
    else:
        yield from _orders_of_levels(kind, column, cells, np.flatnonzero(has_rows), metric)


def _orders_of_cuts(column: int, bins: Bins, has_rows: Array) -> Iterator[_Order]:
    """From the lowest bin up; and the same after the missing values, if there are any."""
    rising = np.arange(bins.missing)
    cost = np.log(min(has_rows.sum() - 1, _MOST_INDEPENDENT_CUTS))
    if not has_rows[bins.missing]:
        yield _Order(column, rising, np.full(len(rising) - 1, cost))
        return
    cost += np.log(2)
    yield _Order(column, rising, np.full(len(rising) - 1, cost))
    of_missing_alone = np.log(2)
    costs = np.append(of_missing_alone, np.full(len(rising) - 1, cost))
    yield _Order(column, np.append(bins.missing, rising), costs)


def _orders_of_levels(
    kind: int, column: int, cells: Array, levels: Array, metric: Metric
) -> Iterator[_Order]:
    """The levels by how surely each moved, in each way that it can: up to half of them.

    Each size of a set has half the budget of the size before, shared among the sets of that size.
    """
    from scipy import special

    if len(levels) == 2:
        yield _Order(column, levels, np.zeros(1))
        return
    sizes = np.arange(1, min(len(levels) // 2, _MOST_LISTED_LEVELS) + 1)
    log_sets = -np.log(len(levels) + 1) - special.betaln(len(levels) - sizes + 1, sizes + 1)
    costs = log_sets + sizes * np.log(2)
    contrast = Contrast(cells[levels], cells.sum(axis=0), metric)
    if kind == RATE:
        z = contrast.rate_z()
        scores = [z, -z]
    else:
        share_z = contrast.share_z
        gap_z = contrast.gap_z()
        scores = [np.minimum(a * share_z, b * gap_z) for a in (1, -1) for b in (1, -1)]
    effects_of = _moves_in_rate if kind == RATE else _mix_effects
    for score in scores:
        order = np.argsort(-score.round(9), kind="stable")
        together, one_by_one = effects_of(contrast, order[: len(sizes)])
        # A set is not offered if its effect comes of which levels were put in it.
        is_made_up = one_by_one * np.sign(together) < _LEAST_OWN_PART * np.abs(together)
        yield _Order(column, levels[order], np.where(is_made_up, np.inf, costs))


@np.errstate(all="ignore")
def _moves_in_rate(levels: Contrast, order: Array) -> tuple[Array, Array]:
    """How much more than all rows the first level moved, the first two, and so on.

    That is given for them together, and then level by level. These differ where the mix of the
    levels shifted.
    """
    cells, _ = levels.cells
    together = change_in(mean(cells[order].cumsum(axis=0))) - change_in(mean(levels.total))
    changes = change_in(mean(cells))
    shares = np.where(np.isnan(changes), 0, levels.shares.mean(axis=1))
    parts = shares * np.nan_to_num(changes)
    return together, parts[order].cumsum() / shares[order].cumsum() - parts.sum() / shares.sum()


def _mix_effects(levels: Contrast, order: Array) -> tuple[Array, Array]:
    """Those of the first level, of the first two, and so on: together, and level by level.

    These differ where one level brings the change in share, and another the gap in value.
    """
    shares = levels.shares[order].mean(axis=1)
    shifts = change_in(levels.shares[order])
    above_average = levels.gap()[order] * (1 - shares)
    together = shifts.cumsum() * (shares * above_average).cumsum() / shares.cumsum()
    return together, (shifts * above_average).cumsum()
