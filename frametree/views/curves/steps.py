"""Which survival curves to draw, and the corners of each. It needs no matplotlib."""

from typing import NamedTuple

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.forms import Curve

USUAL_CURVES = 6
MOST_CURVES = 12
_MOST_STEPS = 400  # more are too fine to see


class Steps(NamedTuple):
    """The corners of a curve and of its interval, from time 0 to the end of its follow-up."""

    time: Array
    survival: Array
    low: Array
    high: Array


def spread_over(ranked: list[int], most: int) -> list[int]:
    """All the nodes or, of more than `most`, so many that are evenly spaced from first to last."""
    places = np.linspace(0, len(ranked) - 1, min(most, len(ranked))).round()
    return [ranked[int(place)] for place in places]


def steps_of(curve: Curve) -> Steps:
    """Of very many steps, only the last in each short stretch of time is taken."""
    lines = np.arange(len(curve.time))
    if len(lines) > _MOST_STEPS:
        stretch = np.ceil(curve.time / curve.end * _MOST_STEPS)
        lines = lines[np.diff(stretch, append=np.inf) > 0]

    def corners(heights: Array) -> Array:
        return np.append(1.0, heights[lines]).repeat(2)

    time = np.r_[0, curve.time[lines].repeat(2), curve.end]
    return Steps(time, corners(curve.survival), corners(curve.ci_low), corners(curve.ci_high))
