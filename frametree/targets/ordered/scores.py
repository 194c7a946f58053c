"""The scores of classes along a scale: those of any classes, and for units also their ranks."""

from functools import cached_property

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.cells import Layout
from frametree.targets.classes.scores import ClassScores
from frametree.targets.scores import Scores


def centred_ranks(rates: Array, scale: list[int]) -> Array:
    """Each class's mean rank among the rows on the scale, less that of all, as a share of rows.

    These are Bross's (1958) ridits, centred. A class off the scale gets 0. `rates` and the result
    are (nodes, classes), and `scale` lists the classes' positions, lowest first.
    """
    on_scale = rates[:, scale]
    through = on_scale.cumsum(axis=1)
    ranks = np.zeros_like(rates)
    ranks[:, scale] = through - (on_scale + through[:, -1:]) / 2
    return ranks


class OrderedScores(ClassScores):
    @cached_property
    def layout(self) -> Layout:
        """Without `adjust` the search tests nothing, and only ranks splits by their gain."""
        points = len(self.target.scale) if self.target.options.adjust else 0
        return super().layout._replace(points=points)

    @property
    def contrasts(self) -> list[Scores]:
        return [_RankScores(self.target)]


class _RankScores(ClassScores):
    """For the tests by units, one outcome: a row's centred rank.

    Units mostly differ in how high they lie. A correlation over all the classes would dilute that.
    """

    def score_sums(self, cells: Array, fitted: Array) -> Array:
        ranks = centred_ranks(fitted, list(self.target.scale))
        sums: Array = (self._outcome_sums(cells) * ranks).sum(axis=1, keepdims=True)
        return sums

    def squared_score_sums(self, cells: Array, fitted: Array) -> Array:
        ranks = centred_ranks(fitted, list(self.target.scale))
        sums: Array = (self._squared_weights(cells) * ranks**2).sum(axis=1, keepdims=True)
        return sums

    def outcome_scale(self, fitted: Array) -> Array:
        return np.ones(1)
