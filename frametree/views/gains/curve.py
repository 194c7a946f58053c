"""The points of a cumulative gains chart, for the picture and for the report alike."""

from typing import NamedTuple

import numpy as np

from frametree.analysis.tables import Columns
from frametree.runtime.primitives import Array

_MOST_DOTS = 58


class GainsCurve(NamedTuple):
    """The origin, and then a point for each segment, highest first.

    Attributes:
        rows: The share of all rows that are in the segments so far.
        events: The share of all events that are in them; or the height of the Qini curve.
        is_qini: Whether it is that curve, which is in the target's units.
    """

    rows: Array
    events: Array
    is_qini: bool = False

    @property
    def is_dotted(self) -> bool:
        """Whether the segments are few enough for each to have a dot."""
        return len(self.rows) - 1 <= _MOST_DOTS


def gains_curve(gains: Columns) -> GainsCurve | None:
    """The curve of a table of gains, or None if its rows have no events, or lack an arm."""
    rows = np.append(0, gains["cumulative_share"])
    if "qini" in gains:
        heights = np.append(0, gains["qini"])
        is_known = ~np.isnan(heights)
        return GainsCurve(rows[is_known], heights[is_known], True) if is_known[-1] else None
    events = np.append(0, gains["cumulative_event_share"])
    return None if np.isnan(events).any() else GainsCurve(rows, events)
