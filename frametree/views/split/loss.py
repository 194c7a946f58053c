"""The loss that cutting a node's rows leaves: their entropy or squared error, within the parts.

The rows are summed by their place on the axis, and the sums are scored by the code that the search
uses. Losses are on the scale of `scan_thresholds`.
"""

from typing import Any

import numpy as np

from frametree.engines.by_value import ByValue
from frametree.engines.sums import sum_by
from frametree.frames.keys import MISSING
from frametree.nodes.tree import Tree
from frametree.runtime.primitives import Array
from frametree.search.exhaustive import score_cuts
from frametree.targets.cells import N, W
from frametree.targets.figures import Scored
from frametree.targets.kernels import loss_left, losses
from frametree.targets.target import Target

_SUMS_AT_ONCE = 2**23


def loss_of(tree: Tree, rows: Scored, groups: Array) -> float:
    """The loss that is left within groups, given each row's group."""
    target = tree.target.for_scored
    table = _sums_by(target, rows, groups)
    loss = loss_left(target.scores.layout, table.sums, table.totals)
    return float(_rescaled(target, table, loss))


def loss_curve(tree: Tree, rows: Scored, x: Array, cuts: list[float]) -> tuple[Array, Array]:
    """Thresholds of x, and the loss that each leaves with the missing values on its better side."""
    target = tree.target.for_scored
    thresholds = np.unique(x[~np.isnan(x)])[:-1]
    if not len(thresholds):
        return np.empty(0), np.empty(0)
    if most := target.wording.most_drawn_cuts:
        thresholds = _thinned(thresholds, most, cuts)
    bins = np.where(np.isnan(x), MISSING, np.searchsorted(thresholds, x))
    table = _sums_by(target, rows, bins)
    gains = score_cuts(target.scores.layout, table).better_sides(0).gain
    unsplit = losses(target.scores.layout, table.totals, table.totals)
    return thresholds, _rescaled(target, table, unsplit - gains)


def _thinned(thresholds: Array, most: int, cuts: list[float]) -> Array:
    """So many thresholds, evenly spaced in rank, and those that part the rows as the `cuts` do."""
    evenly_spaced = np.linspace(0, len(thresholds) - 1, most).round().astype(int)
    at_cuts = (np.searchsorted(thresholds, cuts, "right") - 1).clip(0)
    return thresholds[np.union1d(evenly_spaced, at_cuts)]


def _sums_by(target: Target, rows: Scored, keys: Array) -> ByValue:
    """The target's sums for each distinct key, as the table of a single node."""
    response = target.response(rows)
    # Sums are taken about the means of the target and of any regressors, to keep their digits.
    centres = target.scores.blank_centres(1)
    for slot, values in enumerate([rows.y, *rows.x]):
        finite = values[np.isfinite(values)]
        centres[0, slot] = finite.mean() if len(finite) else 0

    # A linear fit has many sums a row, so rows are summed a batch at a time.
    batch_count = 1 + len(keys) * target.scores.layout.width // _SUMS_AT_ONCE
    batch_keys, batch_sums = [], []
    for batch in np.array_split(keys.argsort(), batch_count):
        (distinct,), sums = sum_by(
            [keys[batch]], target.scores.row_sums(response.take(batch), centres)
        )
        batch_keys.append(distinct)
        batch_sums.append(sums)
    keys = np.hstack(batch_keys)
    columns = {str(slot): sums for slot, sums in enumerate(np.hstack(batch_sums))}
    return ByValue.of(np.zeros_like(keys), keys, columns)


def _rescaled(target: Target, table: ByValue, loss: Any) -> Any:
    """A loss of the search's as `scan_thresholds` gives it."""
    n, weight = table.totals[[N, W], 0]
    impurity = np.maximum(loss, 0) / (weight * target.scores.impurity_unit)
    _, factor = target.scores.loss_column(n)
    return impurity * factor
