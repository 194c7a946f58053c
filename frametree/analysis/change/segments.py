"""Find box after box, each among the rows that the earlier ones left, and put them in order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from frametree.analysis.change.bins import Box
from frametree.analysis.change.contrasts import KINDS, MIX, RATE, W, mean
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

    def add_best(within: Box, excluded: Sequence[Box], kinds: Sequence[int]) -> bool:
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

    while add_best((), list(kind_of), KINDS):
        pass
    # A segment that was chosen for its share may hold one whose value moved.
    for box in [box for box, kind in kind_of.items() if kind == MIX]:
        add_best(box, [other for other, kind in kind_of.items() if kind == RATE], [RATE])

    boxes = list(kind_of)
    if len(boxes) < 2:
        return boxes
    sizes = tallies.overlaps(boxes).sum(axis=1)
    return [boxes[position] for position in np.argsort(sizes.round(6), kind="stable")]


def _narrowed(limits: Limits, is_first: bool) -> Limits:
    """A cheaper search, for many rows. Among those, a segment's conditions show one by one."""
    return replace(limits, width=_NARROW_BEAM, look_ahead=limits.look_ahead if is_first else 0)
