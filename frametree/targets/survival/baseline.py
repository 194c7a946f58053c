"""The cumulative hazard of all of a tree's rows, in the few points that a node table keeps.

A row's expected events are this, at its duration, times its node's hazard ratio. That is how other
rows are judged, and how a curve that ends too soon is carried on to the horizon.
"""

from typing import NamedTuple

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.survival.life_table import LifeTable

_POINTS_BY_RANK = 32
_POINTS_BY_TIME = 8  # for a long tail with few events
_DIGITS = 6  # so that the order of a sum does not show


class Baseline(NamedTuple):
    """Points that straight lines join. They run from time 0 to the longest duration."""

    times: tuple[float, ...] = ()
    hazards: tuple[float, ...] = ()

    @staticmethod
    def of(table: LifeTable) -> "Baseline":
        """Its points are evenly spaced among the times with events, and then in time."""
        with_events = np.flatnonzero(table.events)
        count = min(len(with_events), _POINTS_BY_RANK)
        spaced = with_events[np.linspace(0, len(with_events) - 1, count).round().astype(int)]
        even_times = np.linspace(0, table.time[-1], _POINTS_BY_TIME)
        lines = np.union1d(spaced, table.time.searchsorted(even_times))
        points = {0.0: 0.0}
        points |= {float(table.time[k]): _rounded(table.cumulative_hazard[k]) for k in lines}
        return Baseline(tuple(points), tuple(points.values()))

    @property
    def end(self) -> float:
        return self.times[-1]

    def at(self, times: Array | float) -> Array:
        """The cumulative hazard. It is level past the end."""
        return np.asarray(np.interp(times, self.times, self.hazards))

    def continued_by(self, other: "Baseline") -> "Baseline":
        """This one, and past its end the hazard of another."""
        later = [time for time in other.times if time > self.end]
        gap = self.hazards[-1] - other.at(self.end)
        hazards = map(_rounded, other.at(np.array(later)) + gap)
        return Baseline((*self.times, *later), (*self.hazards, *hazards))

    def is_sound(self) -> bool:
        """Whether a fit could have made it."""
        numbers = (*self.times, *self.hazards)
        if not all(type(number) is float and 0 <= number < np.inf for number in numbers):
            return False
        rises = all(list(values) == sorted(values) for values in self)
        return rises and len(self.times) == len(self.hazards) > 0


def _rounded(hazard: Array | float) -> float:
    return float(f"{hazard:.{_DIGITS}g}")
