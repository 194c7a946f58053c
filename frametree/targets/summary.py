"""A target's figures: how they come from a node's sums, how they are saved, and what they predict.

Everything after `estimate` reads `Figures` alone, and so works on a saved table with no rows at
hand. The defaults here are those of a leaf that predicts one number.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from frametree.frames.types import Label
from frametree.runtime.primitives import Array
from frametree.targets.balance import balance_of
from frametree.targets.cells import N, NodeSums, W
from frametree.targets.figures import Figures, SavedColumns, Scored, Segments
from frametree.targets.forms import Formula
from frametree.targets.group_by import GroupBy
from frametree.targets.inference import student_interval, welch_p
from frametree.targets.target import Target

ALIKE = 1e-9  # the relative change in a prediction that a file format may make
_LEAST_GAIN = 1e-13  # of a node's impurity; less is rounding


class Estimates(NamedTuple):
    """The `Figures` that depend on the kind of target.

    Attributes:
        rank: How many coefficients each node fits, if its sums know better than `Summary.rank`.
    """

    value: Array
    sd: Array
    impurity: Array
    rates: Array | None = None
    kind_figures: dict[str, Array] | None = None
    rank: Array | None = None


class Summary(ABC):
    """The figures of one kind of target.

    Attributes:
        takes_group_by: Whether `grouped_figures` reads the rows, which must then stay at hand.
    """

    takes_group_by: ClassVar[bool] = False

    def __init__(self, target: Target) -> None:
        self.target = target

    # From sums to figures

    @abstractmethod
    def estimates(self, centres: Array, node_sums: NodeSums) -> Estimates:
        """The figures of each node by itself."""

    def gains(self, nodes: Figures) -> Array:
        """The fall in impurity from each node to its children."""
        return nodes.impurity - nodes.branch_mean(nodes.impurity[1:])

    @abstractmethod
    def p_values(self, nodes: Figures, rank: Array) -> Array:
        """The plain test of each node's split, as if it had been chosen in advance."""

    def rank(self, nodes: Figures) -> Array:
        """How many coefficients each node fits."""
        return np.ones(len(nodes))

    def free_outcomes(self, nodes: Figures) -> Array:
        """In how many ways two branches of each node can differ, for the test between units."""
        classes_present = np.count_nonzero(nodes.rates, axis=1)
        return np.asarray(np.maximum(classes_present - 1, 1))

    def estimate(self, parent: Array, centres: Array, node_sums: NodeSums) -> dict[str, Any]:
        """Every field of `Figures` but `parent`, and the `p_value` of each split."""
        cells = node_sums.cells
        estimates = self.estimates(centres, node_sums)
        weight = cells[:, W]
        squared_weights = cells[:, self.target.scores.layout.w2]
        nodes = Figures(
            parent=parent,
            n=cells[:, N].astype(np.int64),
            weight=weight,
            effective=weight * (weight / squared_weights),
            value=estimates.value,
            rates=np.empty((len(cells), 0)) if estimates.rates is None else estimates.rates,
            sd=estimates.sd,
            impurity=estimates.impurity,
            gain=np.full(len(cells), np.nan),
            kind_figures=estimates.kind_figures or {},
        )
        gain = self.gains(nodes)
        gain[gain <= _LEAST_GAIN * nodes.impurity] = 0
        nodes.gain = np.where(nodes.is_leaf, np.nan, gain)
        p_value = np.where(nodes.is_leaf, np.nan, self.retest(nodes, estimates.rank))
        names = [field.name for field in fields(Figures) if field.name != "parent"]
        return {name: getattr(nodes, name) for name in names} | {"p_value": p_value}

    def retest(self, nodes: Figures, rank: Array | None = None) -> Array:
        """`p_values`, with 1 where there are no degrees of freedom, and so no evidence."""
        with np.errstate(all="ignore"):
            p_values = self.p_values(nodes, self.rank(nodes) if rank is None else rank)
        return np.where(p_values >= 0, p_values, 1.0)

    def grouped_figures(self, nodes: Figures, p_value: Array, group_by: GroupBy) -> dict[str, Any]:
        """The figures that take a group-by of the rows, to replace those of `estimate`.

        Any of `value`, `sd`, `kind_figures` and `p_value` may be given. The nodes are depth first,
        each has rows, and every row is in one leaf. A node may have just one child. Any units have
        already been counted, in `nodes.effective` and `p_value`.
        """
        return {}

    # The node table

    @property
    def rate_names(self) -> list[str]:
        """The table's columns for `Figures.rates`."""
        return []

    @property
    def kind_columns(self) -> dict[str, list[str]]:
        """The table's last columns, for each array of `Figures.kind_figures`."""
        return {}

    def spread_columns(self, nodes: Figures) -> dict[str, Array]:
        """The columns that follow `prediction`."""
        return {"sd": nodes.sd}

    def read(self, table: SavedColumns) -> dict[str, Any]:
        """Each node's `value`, `rates`, `sd` and `kind_figures`, from a saved table."""
        return {
            "value": table.means(),
            "rates": table.matrix([]),
            "sd": table.numbers("sd"),
            "kind_figures": {key: table.matrix(names) for key, names in self.kind_columns.items()},
        }

    def requirements(self, nodes: Figures) -> Iterator[tuple[str, Array]]:
        """Faults that no fit writes, with `{}` for a node, each with the nodes free of it."""
        yield from ()

    def exact_values(self, nodes: Figures) -> Array:
        """The values whose last bits do not depend on the order of a sum, for a checksum."""
        return np.empty(0)

    def survives_rounding(self, nodes: Figures, error: float, is_changed: bool) -> bool:
        """Whether a table predicts as it did, after a file format took its last digits.

        Numbers moved by up to `error` beyond that. `is_changed`: so did the `exact_values`.
        """
        return not error or bool(np.abs(nodes.value).min() * ALIKE > error)

    # What `frametree.testing` checks

    def invariants(self, nodes: Figures, is_whole: Array) -> dict[str, Array]:
        """Faults, each with the nodes that are free of it. `is_whole`: all its rows go on."""
        is_fall = is_close(nodes.left_at(nodes.loss), nodes.gain * nodes.share, nodes.loss)
        return {"`gain` is not the fall in impurity": ~is_whole | is_fall}

    def row_invariants(self, nodes: Figures, rows: Scored) -> dict[str, Array]:
        """As `invariants`, for figures other than `means`, given the rows that they are from."""
        return {}

    def outcomes(self, rows: Scored) -> list[Array]:
        """The amounts that a node averages, for each row."""
        return [rows.y]

    def means(self, nodes: Figures) -> Array:
        """Each node's mean of each of the `outcomes`: (nodes, outcomes)."""
        return nodes.value[:, None]

    # Predictions

    def predict(self, nodes: Figures, at: Array, x: list[Array]) -> Array:
        """The value for each row, given the node that it ends `at`, and each regressor."""
        return nodes.value[at]

    def prediction_column(self, values: Array) -> pl.Series:
        """Values of nodes, or of `predict`, as users get them."""
        return pl.Series("prediction", values)

    def rate_outputs(self, nodes: Figures) -> dict[str, Array]:
        """Each node's rates, by the names under which `augment` and exports give them."""
        return {}

    @property
    def compared_output(self) -> str:
        """The output that holds the figure by which views compare nodes."""
        return "prediction"

    def python_values(self, nodes: Figures) -> list[Any]:
        """What each node predicts, for `to_dict`."""
        return self.prediction_column(nodes.value).to_list()

    def exported(self, nodes: Figures, node: int) -> Formula | Label:
        """What a node predicts, for SQL and expressions: a number, or a label of the target."""
        return Formula(float(nodes.value[node]), [], None)

    def used_regressors(self, nodes: Figures) -> list[str]:
        """The regressors that `predict` needs."""
        return []

    def along_regressor(self, nodes: Figures, node: int, regressor: int, count: int) -> list[Array]:
        """An `x` for `predict`: one regressor spans its range in a node, with the rest fixed."""
        return []

    def coefficients(self, nodes: Figures) -> tuple[Array, Array]:
        """Each node's value, or its intercept and slopes (across); and their standard errors.

        By default `sd` is defined so that the standard error is sd / sqrt(effective rows).
        """
        size = np.where(nodes.n > 0, nodes.effective, np.nan)
        return nodes.value, nodes.sd / np.sqrt(size)

    # Segments: the rows that end at each node. Most end at leaves, but new levels can stop sooner.

    def node_values(self, nodes: Figures) -> Array:
        """The one number by which nodes are compared: a mean, a rate or an effect."""
        return nodes.value

    def judged_values(self, old: Figures, new: Figures) -> Array:
        """The `value` of each node, where its `new` figures are to be set beside its `old`."""
        return new.value

    def sizes(self, nodes: Figures) -> Array:
        """What each node's share is of. Weights that balance the arms say nothing of that."""
        is_balanced = bool(balance_of(self.target.options).columns)
        return nodes.n if is_balanced else nodes.weight

    @property
    def keeps_variances(self) -> bool:
        """Whether the table tells how much a segment's rows vary about the segment's value."""
        return True

    def segments(self, nodes: Figures) -> Segments:
        """What is left of each node when its children are taken away."""
        n = nodes.left_at(nodes.n)
        weight = np.where(n > 0, nodes.left_at(nodes.weight), 0)
        values = self.node_values(nodes)
        variances = np.nan_to_num(nodes.sd**2)
        centred = values - values[0]  # so that squares keep their digits
        with np.errstate(all="ignore"):
            mean = nodes.left_at(nodes.weight * centred) / weight
            mean_square = nodes.left_at(nodes.weight * (variances + centred**2)) / weight
            value = np.where(nodes.is_leaf, values, values[0] + mean)
            variance = np.where(nodes.is_leaf, variances, np.maximum(mean_square - mean**2, 0))
            effective = nodes.effective * n / nodes.n
        return Segments(n, weight, *np.where(n > 0, (value, variance, effective), np.nan))

    def interval(self, segments: Segments, confidence: float) -> dict[str, Array]:
        """`ci_low` and `ci_high` of each segment's value."""
        dof = segments.effective - 1
        return student_interval(segments.value, segments.variance, dof, confidence)

    def change_p(self, before: Segments, after: Segments) -> Array:
        """The p-value of each segment's change in value."""
        return welch_p(before, after)

    @abstractmethod
    def segment_columns(self, nodes: Figures, at: Array, confidence: float) -> dict[str, Any]:
        """The target's own columns in `rules`, for the segments `at` some nodes."""

    # Refitting

    def clear_empty(self, nodes: Figures, is_empty: Array) -> None:
        """Clear the figures that a node with no rows cannot take from its parent."""
        nodes.sd[is_empty] = np.nan
        nodes.impurity[is_empty] = np.nan

    @property
    def differs_two_ways(self) -> bool:
        """Whether one branch can differ from another only by being higher or lower."""
        return True

    def agreement(self, old: Figures, new: Figures, covariances: Array) -> Array:
        """The covariance, over each split's new rows, of what it adds to old and new predictions.

        It is negative where the new rows reverse the split. `covariances` are those of the
        regressors, in each node.
        """
        was = self._predicted(old)
        now = self._predicted(new)[:, : was.shape[1]]  # new rows may add classes
        above = old.parent[1:]
        return new.branch_covariance(was[1:] - was[above], now[1:] - now[above])

    def _predicted(self, nodes: Figures) -> Array:
        """The figures (across) in which a split's branches differ."""
        return nodes.value[:, None]


def is_close(a: Any, b: Any, scale: Any) -> Array:
    """Whether two figures agree, but for rounding in sums of this `scale`."""
    return np.abs(a - b) <= 1e-7 * scale
