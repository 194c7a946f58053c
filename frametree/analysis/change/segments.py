"""Find box after box, each among the rows that the earlier ones left, and put them in order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from frametree.analysis.change.bins import Box
from frametree.analysis.change.contrasts import KINDS, MIX, RATE, Contrast, Metric, N, W, mean
from frametree.analysis.change.screening import steady_columns
from frametree.analysis.change.search import Limits, Search
from frametree.analysis.change.sides import AFTER, BEFORE
from frametree.analysis.change.tallies import Tallies
from frametree.runtime.primitives import Array

# Our own: a segment must matter this much, beside the whole change or the largest segment.
_LEAST_PART = 0.05
_MANY_ROWS = 200_000
_NARROW_BEAM = 2


def boxes_behind_change(tallies: Tallies, limits: Limits, total: Array, most: float) -> list[Box]:
    """At most so many boxes. A row belongs to the first that it is in, and smaller ones go first.

    `total` holds the cells of all the rows, of shape (sides, sums).
    """
    values = mean(total)
    effects = [abs(values[AFTER] - values[BEFORE])]
    kind_of: dict[Box, int] = {}
    is_large = tallies.coding.plan.n > _MANY_ROWS

    def add_best(
        limits: Limits, within: Box, excluded: Sequence[Box], kinds: Sequence[int]
    ) -> bool:
        if len(kind_of) >= most or not limits.columns:
            return False
        effort = _narrowed(limits, is_first=not kind_of) if is_large else limits
        search = Search(tallies, effort, within, excluded)
        share = (search.total[:, W] / total[:, W]).mean()
        best = search.best(_LEAST_PART * max(effects) / share, kinds) if share else None
        if best is not None:
            kind_of[within + best.box] = best.kind
            effects.append(abs(best.effect) * share)
        return best is not None

    while add_best(limits, (), list(kind_of), KINDS):
        pass
    while tallies.coding.roles.options.groups:
        if not add_best(_paired(tallies, limits, list(kind_of)), (), list(kind_of), [RATE]):
            break
    # A segment that was chosen for its share may hold one whose value moved.
    for box in [box for box, kind in kind_of.items() if kind == MIX]:
        add_best(limits, box, [other for other, kind in kind_of.items() if kind == RATE], [RATE])

    boxes = list(kind_of)
    if len(boxes) < 2:
        return boxes
    sizes = tallies.overlaps(boxes).sum(axis=1)
    boxes = [boxes[position] for position in np.argsort(sizes.round(6), kind="stable")]
    return _without_slight(tallies, boxes, _LEAST_PART * max(effects), limits.least_rows)


def _paired(tallies: Tallies, limits: Limits, excluded: Sequence[Box]) -> Limits:
    """A search for units that moved from their own earlier values, if they are on both sides.

    That can be plain though it is slight beside how units differ. It takes the same units before
    and after, so only the columns that describe them can have conditions.
    """
    groups, *_ = tallies.by_unit((), (), excluded)
    variance = groups.paired_variance()
    columns = {} if variance is None else steady_columns(tallies, limits.columns)
    return replace(limits, columns=columns, metric=Metric(limits.metric.zero, variance or np.inf))


def _without_slight(
    tallies: Tallies, boxes: list[Box], least_effect: float, least_rows: float
) -> list[Box]:
    """The boxes that still matter, now that smaller ones have taken the rows that they shared.

    Each is set against the rows that are in none, which it would join.
    """
    while len(boxes) > 1:
        cells = tallies.by_segment(boxes)
        weights = cells[..., W].sum(axis=0)
        effects = [_effect_beside(segment, cells[-1], weights) for segment in cells[:-1]]
        has_rows = cells[:-1, :, N].sum(axis=1) >= least_rows
        parts = np.where(has_rows, effects, 0) / least_effect
        slightest = int(np.argmin(parts.round(6)))
        if parts[slightest] >= 1:
            break
        boxes = boxes[:slightest] + boxes[slightest + 1 :]
    return boxes


def _effect_beside(segment: Array, rest: Array, weights: Array) -> float:
    """How much of the change is down to two segments' differing, in mix or in rate.

    `weights` are those of all the rows, by side.
    """
    both = segment + rest
    contrast = Contrast(segment, both, Metric())
    share = (both[:, W] / weights).mean()
    return float(share * max(abs(contrast.effect(kind)) for kind in KINDS))


def _narrowed(limits: Limits, is_first: bool) -> Limits:
    """A cheaper search, for many rows. Among those, a segment's conditions show one by one."""
    return replace(limits, width=_NARROW_BEAM, look_ahead=limits.look_ahead if is_first else 0)
