"""The scores of classes: for each class, whether the row is in it."""

import math
from functools import cached_property

import numpy as np

from frametree.errors import OptionError
from frametree.runtime.primitives import Array
from frametree.targets.balance import is_weighted
from frametree.targets.cells import ENTROPY, GINI, OUTCOMES, TINY, Layout, NodeSums, W
from frametree.targets.classes.kernels import squared_weight_slot
from frametree.targets.scores import Scores

_MOST_BITS = 62  # of `Layout.also_positive`


class ClassScores(Scores):
    bound_looseness = 0.0

    @property
    def kind(self) -> int:
        return ENTROPY if self.target.options.criterion == "entropy" else GINI

    @property
    def outcomes(self) -> int:
        return max(len(self.target.classes), 1)

    @property
    def sum_names(self) -> list[str]:
        count = len(self.target.classes)
        names = [f"class {code}" for code in range(max(count, 2))]  # a cell has four sums at least
        if is_weighted(self.target.options):
            names += [f"class {code} squared" for code in range(count)]
        return names

    @cached_property
    def layout(self) -> Layout:
        """Only a monotone rule makes the search ask which classes are positive."""
        if not self.target.options.monotone or self.target.positive is None:
            return super().layout
        first, *others = sorted(self.target.positive_codes)
        if others and others[-1] - first > _MOST_BITS:
            raise OptionError(
                f"With `monotone`, the classes in `positive` must lie within {_MOST_BITS} places "
                f"among those of {self.target.name!r}. Merge them into one class, and fit again."
            )
        return super().layout._replace(also_positive=sum(1 << (k - first - 1) for k in others))

    @property
    def impurity_unit(self) -> float:
        """Users see entropy in bits."""
        return math.log(2) if self.kind == ENTROPY else 1.0

    def loss_column(self, n: float) -> tuple[str, float]:
        return "entropy", 1

    @property
    def value_slot(self) -> int:
        return OUTCOMES + min(self.target.positive_codes)

    def values_of(self, centres: Array, node_sums: NodeSums) -> Array:
        positive_weights = self._outcome_sums(node_sums.cells)[:, self.target.positive_codes]
        rates: Array = positive_weights.sum(axis=1) / node_sums.cells[:, W]
        return rates

    def outcome_scale(self, fitted: Array) -> Array:
        """1 / sqrt(rate), as in Pearson's residuals; 0 for a class that the node lacks."""
        scale: Array = (fitted > 0) / np.sqrt(np.maximum(fitted, TINY))
        return scale

    def squared_score_sums(self, cells: Array, fitted: Array) -> Array:
        """A row's residual is 1 - rate for its own class, and -rate for each other."""
        in_class = self._squared_weights(cells)
        in_others = cells[:, self.layout.w2, None] - in_class
        squared_scores: Array = in_class * (1 - fitted) ** 2 + in_others * fitted**2
        return squared_scores

    def _squared_weights(self, cells: Array) -> Array:
        """Each cell's sum of squared weights in each class: (cells, classes)."""
        first = squared_weight_slot(self.layout, OUTCOMES)
        return cells[:, first : first + self.outcomes]
