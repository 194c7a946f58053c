"""Estimate each row's chance of each arm, and the weights that then make the arms alike.

The chances, or propensity scores, come from a multinomial logistic regression whose terms are the
leaves of some trees and the terms of some columns (propensity_terms.py). grow/balancing.py chooses
both.

A row is weighted by its *overlap*, 1 / the sum of 1 / each arm's chance, over its chance of its own
arm. These are the generalised overlap weights of Li and Li (2019), "Propensity score weighting for
causal inference with multiple treatments". With two arms that is the row's chance of the other
arm, as in Li, Morgan and Zaslavsky (2018), and each term of the regression then has the same mean
in both. Scaling the weights to be about 1, and giving none to rows that have no chance of some arm,
are this project's own.
"""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.frames.types import Label
from frametree.limits import MAX_ARMS
from frametree.nodes.model import Feature
from frametree.nodes.routing import route
from frametree.nodes.tree import Tree
from frametree.prepare.chunk import read_chunk
from frametree.prepare.propensity_information import information
from frametree.prepare.propensity_terms import ColumnTerms, indicators
from frametree.prepare.roles import Roles
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL

_FEWEST_FOR_A_TERM = 10  # rows of the smallest arm that a single number is expected to have
_UNMATCHED_RATIO = 0.002  # a chance of an arm under this fraction of the arm's share counts as none
_LEAST_OVERLAP = 0.005  # as a share of the smallest arm's rows

# A slight ridge penalty keeps the coefficients finite where terms are collinear, or where the rows
# of a term are all in one arm.
_LEAST_RIDGE = 1e-5
_RIDGE_PER_ROW = 1e-10
_MOST_STEPS = 60
_TOLERANCE_PER_ROW = 1e-12  # of the fall in loss that the next step promises
_ROUNDING = 1e-9  # a loss that rises by a smaller fraction has not risen
_LEAST_CHANCE = 1e-300  # keeps its logarithm and its inverse finite


class Arms(NamedTuple):
    """The arms of the rows that take part. Which is the control changes no weight.

    Attributes:
        labels: In their order as text.
        shares: Each arm's share of the weight.
        rows: The rows of all the arms.
        smallest: The rows of the arm that has fewest.
        row_weight: The mean weight of a row.
        untargeted: How many other rows have no target.
    """

    labels: list[Label]
    shares: Array
    rows: float
    smallest: float
    row_weight: float
    untargeted: int


def arms_of(source: Source, roles: Roles) -> Arms | None:
    """Measure the arms in one pass. Gives None if there are too few or too many."""

    def tally(frame: Frame) -> tuple[Counter[Any], Counter[Any], int]:
        chunk = read_chunk(frame, roles, SERIAL)
        arm = frame.column(roles.options.treatment).to_levels()
        labels = arm.labels or []
        codes = chunk.of_used_rows(arm.values)
        rows = np.bincount(codes, chunk.n, len(labels))
        weights = np.bincount(codes, chunk.weight, len(labels))
        used = np.flatnonzero(rows)[: MAX_ARMS + 1].tolist()  # enough to show too many
        rows_by_arm = Counter({labels[code]: rows[code] for code in used})
        weight_by_arm = Counter({labels[code]: weights[code] for code in used})
        return rows_by_arm, weight_by_arm, chunk.untargeted

    def merge(first: Any, second: Any) -> Any:
        return tuple(map(operator.add, first, second))

    rows_by_arm, weight_by_arm, untargeted = source.reduce(roles.needed, tally, merge)
    if not 2 <= len(rows_by_arm) <= MAX_ARMS:
        return None
    labels = sorted(rows_by_arm, key=str)
    return Arms(
        labels=labels,
        shares=np.array([weight_by_arm[label] for label in labels]) / weight_by_arm.total(),
        rows=rows_by_arm.total(),
        smallest=min(rows_by_arm.values()),
        row_weight=weight_by_arm.total() / rows_by_arm.total(),
        untargeted=untargeted,
    )


def terms_of(
    source: Source, roles: Roles, arms: Arms, feature: Feature, trees: Sequence[Tree]
) -> ColumnTerms:
    """Choose a column's terms. A number gets its own only if each arm should have rows at it."""
    least_rows = _FEWEST_FOR_A_TERM * arms.rows / arms.smallest
    return ColumnTerms.of(source, roles, feature, trees, least_rows)


class _Observations(NamedTuple):
    """The rows of one frame that take part in the regression.

    Attributes:
        design: The sparse design matrix, of shape (rows, terms). The others have shape (rows,).
        arm: The position of the row's arm among the `Arms.labels`.
        counts: How many rows it stands for.
        weights: Its count times its weight, scaled so that all the weights sum to all the counts.
    """

    design: Any
    arm: Array
    counts: Array
    weights: Array


class _Sums(NamedTuple):
    """The sums over rows that one step of Newton's method needs, before the ridge penalty.

    Attributes:
        loss: The negative log-likelihood.
        score: The gradient of the log-likelihood, with an entry a coefficient.
        information: The Hessian of the loss, sparse, with a row and a column a coefficient.
        overlap: As in `Propensity`.
        unmatched: As in `Propensity`.
    """

    loss: float
    score: Array
    information: Any
    overlap: float
    unmatched: float

    def merged(self, other: "_Sums") -> "_Sums":
        return _Sums._make(map(operator.add, self, other))


@dataclass(frozen=True)
class Propensity:
    """A logistic regression for the chance that a row is in each arm.

    The log odds of an arm against the first are those of their overall shares, plus the design
    matrix times that arm's coefficients.

    Attributes:
        trees: Each adds an indicator for each node at which rows end.
        columns: The terms of single columns.
        coefficients: Those of each arm but the first, end to end. None until it is `fitted`.
        overlap: The weighted sum of the rows' overlaps. It is roughly how many rows of the
            smallest arm have a counterpart in every other.
        unmatched: How many rows have no chance of one of the arms.
    """

    roles: Roles
    arms: Arms
    trees: tuple[Tree, ...] = ()
    columns: tuple[ColumnTerms, ...] = ()
    coefficients: Array | None = None
    overlap: float = 0
    unmatched: int = 0

    @property
    def names(self) -> list[str]:
        return [terms.feature.name for terms in self.columns]

    @property
    def has_overlap(self) -> bool:
        """False if the terms give away the arm of nearly every row."""
        return self.overlap >= max(_LEAST_OVERLAP * self.arms.smallest, 1)

    def weights(self, frame: Frame) -> Array:
        """Give each row's overlap weight, over that of a row whose chances are the overall ones.

        So such a row weighs 1. An unmatched row weighs 0.
        """
        assert self.coefficients is not None
        chances = self._chances(self._design(frame), self.coefficients)
        arm = self._arm(frame)
        shares = self.arms.shares
        weights = _overlap(chances) / chances[arm, np.arange(len(arm))]
        usual_weights = _overlap(shares) / shares[arm]
        return np.where(self._is_unmatched(chances), 0.0, weights / usual_weights)

    def fitted(self, source: Source) -> "Propensity":
        """Minimise the log loss plus a ridge penalty, by Newton's method with step halving.

        Each step takes one pass over the rows.
        """
        from scipy import sparse
        from scipy.sparse.linalg import spsolve

        sums_at = self._summing_pass(source)
        no_rows = source.empty.without_rows()
        count = self._design(no_rows).shape[1] * (len(self.arms.labels) - 1)
        ridge = max(_LEAST_RIDGE, _RIDGE_PER_ROW * self.arms.rows)

        coefficients = np.zeros(count)
        step = np.zeros(count)
        best_loss = np.inf
        for _ in range(_MOST_STEPS):
            trial = coefficients + step
            sums = sums_at(trial)
            loss = sums.loss + ridge * trial @ trial / 2
            has_overshot = loss > best_loss * (1 + _ROUNDING)
            if has_overshot:
                step /= 2
                continue
            coefficients = trial
            best_loss = loss

            score = sums.score - ridge * coefficients
            hessian = sums.information + ridge * sparse.identity(count)
            step = spsolve(sparse.csc_matrix(hessian), score)
            # This is the squared Newton decrement: twice the fall in loss that the step promises.
            if score @ step < _TOLERANCE_PER_ROW * self.arms.rows:
                coefficients = coefficients + step
                break
        return replace(
            self, coefficients=coefficients, overlap=sums.overlap, unmatched=int(sums.unmatched)
        )

    def _summing_pass(self, source: Source) -> Callable[[Array], _Sums]:
        """Make a function from coefficients to the sums over all rows.

        The design matrix of rows in memory is built once. Any other source is read at each call.
        """
        if source.kind == "memory":
            (frame,) = source.frames(source.names)
            observations = self._observations(frame)
            return lambda coefficients: self._sums(observations, coefficients)
        return lambda coefficients: source.reduce(
            [*self.roles.needed, *self.names],
            lambda batch: self._sums(self._observations(batch), coefficients),
            _Sums.merged,
        )

    def _observations(self, frame: Frame) -> _Observations:
        chunk = read_chunk(frame, self.roles, SERIAL)
        return _Observations(
            design=self._design(frame)[chunk.order],
            arm=chunk.of_used_rows(self._arm(frame)),
            counts=chunk.n,
            weights=chunk.weight / self.arms.row_weight,
        )

    def _sums(self, observations: _Observations, coefficients: Array) -> _Sums:
        """Sum over rows, with design X, weights w, chances p, and y for whether a row is in an arm.

        Arm a's score is X' w (y_a - p_a).
        """
        design, arm, counts, weights = observations
        chances = self._chances(design, coefficients)
        modelled = range(1, len(chances))
        scores = [design.T @ (weights * ((arm == a) - chances[a])) for a in modelled]
        return _Sums(
            loss=-np.sum(weights * np.log(chances[arm, np.arange(len(arm))])),
            score=np.concatenate(scores),
            information=information(design, weights, chances),
            overlap=np.sum(weights * _overlap(chances)),
            unmatched=np.sum(counts[self._is_unmatched(chances)]),
        )

    def _design(self, frame: Frame) -> Any:
        """Build the sparse design matrix, of shape (rows, terms)."""
        from scipy import sparse

        intercept = indicators(np.zeros(frame.height, np.int64), 1)
        tree_terms = [indicators(route(frame, tree), len(tree)) for tree in self.trees]
        column_terms = [matrix for terms in self.columns for matrix in terms.matrices(frame)]
        return sparse.hstack([intercept, *tree_terms, *column_terms], format="csr")

    def _chances(self, design: Any, coefficients: Array) -> Array:
        """Give each row's chance of each arm, of shape (arms, rows)."""
        from scipy import special

        shares = self.arms.shares
        log_odds = np.zeros((len(shares), design.shape[0]))
        log_odds[1:] = (design @ coefficients.reshape(len(shares) - 1, -1).T).T
        chances = special.softmax(log_odds + np.log(shares)[:, None], axis=0)
        return np.asarray(np.maximum(chances, _LEAST_CHANCE))

    def _arm(self, frame: Frame) -> Array:
        """Each row's position among the arms. A row that is in none takes no part, and gets 0."""
        arm = frame.column(self.roles.options.treatment).to_levels()
        positions: Array = arm.with_levels(self.arms.labels).values.clip(0)
        return positions

    def _is_unmatched(self, chances: Array) -> Array:
        is_ruled_out = chances < _UNMATCHED_RATIO * self.arms.shares[:, None]
        return np.asarray(is_ruled_out.any(axis=0))


def _overlap(chances: Array) -> Array:
    """Li and Li's tilting function of the arms' chances (down). With two arms it is p (1 - p)."""
    overlap: Array = 1 / (1 / chances).sum(axis=0)
    return overlap
