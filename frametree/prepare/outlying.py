"""Notice a value of the target that lies far from the rest: a slip, or a code for "missing".

Only the few lowest and highest distinct values are looked at. Some of them lie *apart* if the gap
to the others is many times the others' whole range. The rule and its constants are this project's
own. It only makes a note: what the search does about wild values is in fence.py.
"""

from typing import NamedTuple

import numpy as np

from frametree.frames.types import number_text
from frametree.frames.words import counted
from frametree.notes import Note
from frametree.prepare.fence import MOST_WILD
from frametree.runtime.primitives import Array
from frametree.targets.target import Target

_AT_AN_END = MOST_WILD  # distinct values at either end, which are enough for the fence too
_MOST_APART = 3  # of them, that may lie apart together, as the codes 97, 98 and 99 do
_FEWEST_OTHERS = 3
_SAMPLED = 4096  # rows, or more of a long column
_LONGEST_STEP = 61  # between sampled rows
# A gap, as a multiple of the range of the other values. Long tails seldom repeat a value.
_FAR_ONCE, _FAR_REPEATED = 10, 2
_REPEATED = 3  # rows


class Ends(NamedTuple):
    """A column's few lowest and highest distinct values, in order, and how many rows have each."""

    values: Array
    rows: Array

    @staticmethod
    def of(y: Array, counts: Array | None) -> "Ends":
        sample = np.unique(y[:: min(len(y) // _SAMPLED + 1, _LONGEST_STEP)])
        if len(sample) > 2 * _AT_AN_END:  # the column's ends lie at or beyond the sample's
            is_near_an_end = (y <= sample[_AT_AN_END]) | (y >= sample[-_AT_AN_END])
            y = y[is_near_an_end]
            counts = None if counts is None else counts[is_near_an_end]
        if counts is None:
            return _ends(*np.unique(y, return_counts=True))
        return _ends(y, counts)

    def merged(self, other: "Ends") -> "Ends":
        return _ends(np.append(self.values, other.values), np.append(self.rows, other.rows))


def _ends(values: Array, rows: Array) -> Ends:
    """Add up the rows of equal values, and keep the values at either end."""
    distinct, position = np.unique(values, return_inverse=True)
    rank = np.arange(len(distinct))
    is_at_an_end = (rank < _AT_AN_END) | (rank >= len(distinct) - _AT_AN_END)
    return Ends(distinct[is_at_an_end], np.bincount(position, rows, len(distinct))[is_at_an_end])


def note_on_outlying(target: Target, ends: Ends | None) -> list[Note]:
    """The note, if some values lie apart. They are never changed: they may be true."""
    if ends is None or not target.is_averaged:
        return []
    others = _values_not_apart(ends)
    if others is None:
        return []
    is_apart = (ends.values < others[0]) | (ends.values > others[-1])
    named = [
        f"{number_text(value)} in {counted(int(rows), 'row', 'rows')}"
        for value, rows in zip(ends.values[is_apart].tolist(), ends.rows[is_apart], strict=True)
    ]
    least, greatest = map(number_text, others[[0, -1]].tolist())
    statement = (
        f"The data held {target.name!r} = {' and '.join(named)}, though its other values "
        f"run from {least} to {greatest}."
    )
    fix = "If that is a slip or a code, make it missing."
    return [Note("outlying", (target.name,), statement, fix)]


def _values_not_apart(ends: Ends) -> Array | None:
    """The values left once as many as can be are set apart at either end. None if none can be."""
    counts = range(_MOST_APART + 1)
    choices = [(lowest, highest) for lowest in counts for highest in counts if lowest or highest]
    for lowest, highest in sorted(choices, key=sum, reverse=True):
        stop = len(ends.values) - highest
        if stop - lowest < _FEWEST_OTHERS:
            continue
        others = ends.values[lowest:stop]
        below = Ends(ends.values[:lowest], ends.rows[:lowest])
        above = Ends(ends.values[stop:], ends.rows[stop:])
        if all(_lie_apart(side, others) for side in (below, above) if len(side.values)):
            return others
    return None


def _lie_apart(end: Ends, others: Array) -> bool:
    """Whether the values at one end are far from the others. Both are in order."""
    gap = max(others[0] - end.values[-1], end.values[0] - others[-1])
    is_clear_of_the_smallest = gap > _FAR_REPEATED * (others[_FEWEST_OTHERS - 1] - others[0])
    if not is_clear_of_the_smallest or (end.values == 0).any():  # zero is often a true value
        return False
    are_whole = not (end.values % 1).any()
    are_like_codes = are_whole and end.rows.mean() >= _REPEATED
    least_ratio = _FAR_REPEATED if are_like_codes else _FAR_ONCE
    if gap > least_ratio * (others[-1] - others[0]):
        return True
    # Among amounts, a negative code need only stand well clear of the smallest few.
    is_only_negative = len(end.values) == 1 and end.values[0] < 0 <= others[0]
    return bool(are_like_codes and is_only_negative)
