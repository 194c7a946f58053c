"""Test whether rows that share a value have alike targets, by one-way analysis of variance.

The target becomes `Scores`, which `Groups` sums by group. The mean square between groups is then
set against the mean square within them, which gives an intraclass correlation and a z statistic.
repeats.py uses these to choose the units. They never enter a p-value that a user sees.
"""

import math
from typing import NamedTuple

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.seen import Scoring

_MOST_CLASSES = 8  # only the commonest classes get a score
_FEWEST_GROUPS = 5
_LEAST_DOF_WITHIN = 5
# The mean square within groups is at least this share of the variance. Groupings that agree
# exactly then get a finite z, which grows with their degrees of freedom.
_LEAST_WITHIN_SHARE = 0.01
_LEAST_F_RATIO = 1e-9  # keeps its logarithm finite


class Agreement(NamedTuple):
    """How alike the targets of one group's rows are.

    Attributes:
        correlation: The intraclass correlation, which is the share of the target's variance that
            the rows of a group have in common. The estimate is not clipped to lie from 0 to 1.
        z: The log of the F ratio, over its standard error. It is about standard normal if the
            groups mean nothing.
    """

    correlation: float
    z: float


NO_AGREEMENT = Agreement(0, 0)


class Scores:
    """A target as numbers with a mean of zero, which no outlier can dominate.

    By `scoring`, it has one score, its mid-rank or its value; or else an indicator for each of its
    commonest classes. Sums of squares are added over the scores.

    Attributes:
        values: The centred scores, of shape (scores, rows).
        squares: Each row's sum of squared scores, of shape (rows,).
        variance: The mean of `squares`.
        square_dispersion: The variance of `squares` over their squared mean. For one score this
            is the kurtosis less 1. It is large when a class is rare.
    """

    def __init__(self, target: Array, scoring: Scoring) -> None:
        _, codes, frequencies = np.unique(target, return_inverse=True, return_counts=True)
        if scoring == "classes":
            commonest = np.argsort(-frequencies, kind="stable")[:_MOST_CLASSES]
            scores = codes == commonest[:, None]
        elif scoring == "values":
            scores = target[None, :]
        else:
            mid_ranks = frequencies.cumsum() - frequencies / 2
            scores = mid_ranks[codes][None, :]
        self.values = scores - scores.mean(axis=1, keepdims=True)
        self.squares = (self.values**2).sum(axis=0)
        self.variance = float(self.squares.mean())
        self.square_dispersion = float(self.squares.var()) / max(self.variance**2, 1e-300)


class Groups:
    """The target's scores, summed by group.

    `codes` holds each row's group, from 0 up with none unused, or -1 for a row in no group.

    Attributes:
        sizes: The rows of each group, of shape (groups,).
        sums: The sums of the scores, of shape (scores, groups).
        sum_of_squares: The sum of the squared scores of the rows that are in a group.
        rows: How many rows are in a group.
    """

    def __init__(self, codes: Array, scores: Scores) -> None:
        self.scores = scores
        bins = codes + 1  # bin 0 takes the rows in no group, and is dropped
        self.sizes = np.bincount(bins)[1:]
        self.sums = np.array([np.bincount(bins, score)[1:] for score in scores.values])
        self.sum_of_squares = float((scores.squares * (codes >= 0)).sum())  # `@` would wake threads
        self.rows = int(self.sizes.sum())

    def agreement(self) -> Agreement:
        """Compare the spread of the groups' means with the spread within groups."""
        if not self._can_be_tested():
            return NO_AGREEMENT
        explained_by_grand_mean = (self.sums.sum(axis=1) ** 2).sum() / self.rows
        squares_between = self._explained_by_group_means() - explained_by_grand_mean
        dof_between = len(self.sizes) - 1
        mean_size = self.rows / len(self.sizes)
        return self._against_within(squares_between / dof_between, dof_between, mean_size)

    def agreement_beyond_trend(self, order: Array) -> Agreement:
        """As `agreement`, but a smooth trend in the means of the groups, in `order`, is damped.

        The mean square between groups comes from the step from each group's mean to the next.
        This is the mean square successive difference (von Neumann et al. 1941). Weighting the
        steps for groups of unequal size is this project's own. A trend still counts by its step
        between neighbours, so with large groups and little noise it can give a large z.
        """
        if not self._can_be_tested():
            return NO_AGREEMENT
        sizes = self.sizes[order]
        steps = np.diff(self.sums[:, order] / sizes)  # (scores, groups - 1)
        # A step's variance is that of one row, over this precision.
        precisions = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
        mean_square_between = (precisions * steps**2).sum() / len(precisions)
        # Neighbouring steps share a group, which costs a third of their degrees of freedom.
        dof_between = len(precisions) * 2 / 3
        typical_size = 2 * precisions.mean()  # twice a precision is the harmonic mean of two sizes
        return self._against_within(mean_square_between, dof_between, typical_size)

    @property
    def effective_repeated(self) -> float:
        """How many groups have several rows: Kish's (1965) count, by their rows after the first."""
        return self._dof_within**2 / max(float(((self.sizes - 1) ** 2).sum()), 1)

    @property
    def _dof_within(self) -> int:
        return self.rows - len(self.sizes)

    def _can_be_tested(self) -> bool:
        is_large_enough = (
            len(self.sizes) >= _FEWEST_GROUPS and self._dof_within >= _LEAST_DOF_WITHIN
        )
        return is_large_enough and self.scores.variance > 0

    def _explained_by_group_means(self) -> float:
        return float((self.sums**2 / self.sizes).sum())

    def _against_within(
        self, mean_square_between: float, dof_between: float, group_size: float
    ) -> Agreement:
        """Set a mean square between groups against the mean square within them.

        For normal data, the log of their ratio F has a variance of about 2 / dof_within +
        2 / dof_between (Fisher 1924, whose z is half that log). The term that is added for heavy
        tails is this project's own.

        The mean square between groups exceeds the one within by `group_size` times the variance
        that a group's rows share, on average. That gives the intraclass correlation.
        """
        variance = self.scores.variance
        squares_within = self.sum_of_squares - self._explained_by_group_means()
        mean_square_within = max(squares_within / self._dof_within, _LEAST_WITHIN_SHARE * variance)

        # Where most rows are alone in their group, the mean square within rests on the few others,
        # and varies with how many of the target's rare values happen to be among them.
        lone_rows = np.count_nonzero(self.sizes == 1)
        heavy_tails = self.scores.square_dispersion * lone_rows / self.rows
        standard_error = math.sqrt((2 + heavy_tails) / self._dof_within + 2 / dof_between)
        f_ratio = max(mean_square_between / mean_square_within, _LEAST_F_RATIO)
        z = math.log(f_ratio) / standard_error

        correlation = (mean_square_between - mean_square_within) / (group_size * variance)
        return Agreement(correlation, z)
