"""The figures of several arms: each one's effect, and the best of them.

A node's `value` is the position of its best arm, and its `sd` that of its rows within their arms.
To the figures of an effect this kind adds the treated arms' `effects`, and each arm's `sd`: its
mean's standard error, times the root of the arm's share of the node's effective rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from frametree.errors import TreeError
from frametree.frames.types import Label, label_series
from frametree.runtime.primitives import Array
from frametree.targets.arms import choice
from frametree.targets.cells import TINY, NodeSums
from frametree.targets.effect.kernels import CONTROL, TREATED
from frametree.targets.effect.summary import (
    ClassEffectSummary,
    EffectSummary,
    arm_means_of,
    arm_shares_of,
    segment_arms,
)
from frametree.targets.figures import Figures, SavedColumns, Segments
from frametree.targets.summary import Estimates, Summary, is_close


class BestArmSummary(EffectSummary):
    def _with_errors(self, estimates: Estimates, variances: Array, shares: Array) -> Estimates:
        assert estimates.kind_figures is not None
        sd = np.sqrt(estimates.impurity)
        return estimates._replace(
            value=choice.best_arms(self.target, estimates.kind_figures["arms"], sd),
            sd=sd,
            kind_figures=estimates.kind_figures | {"sd": np.sqrt(variances * shares)},
        )

    def estimate(self, parent: Array, centres: Array, node_sums: NodeSums) -> dict[str, Any]:
        figures = super().estimate(parent, centres, node_sums)
        of_arms = figures["kind_figures"]
        of_arms["effects"] = _effects(of_arms["arms"])
        return figures

    def _scaled_variances(self, nodes: Figures) -> Array:
        variances: Array = nodes.kind_figures["sd"] ** 2 / np.maximum(arm_shares_of(nodes), TINY)
        return variances

    def free_outcomes(self, nodes: Figures) -> Array:
        return np.full(len(nodes), len(self.target.arms) - 1)

    # The node table

    @property
    def kind_columns(self) -> dict[str, list[str]]:
        arms = self.target.arms
        return {
            "effects": [f"effect_{arm}" for arm in arms[TREATED:]],
            "n": [f"n_{arm}" for arm in arms],
            "arms": [f"mean_{arm}" for arm in arms],
            "sd": [f"sd_{arm}" for arm in arms],
            "share": [f"share_{arm}" for arm in arms[TREATED:]],
        }

    def read(self, table: SavedColumns) -> dict[str, Any]:
        kind_figures = {key: table.matrix(names) for key, names in self.kind_columns.items()}
        return {
            "value": table.classes(
                self.target.arms, choice.worths(self.target, kind_figures["arms"])
            ),
            "rates": table.matrix([]),
            "sd": table.numbers("sd"),
            "kind_figures": kind_figures,
        }

    def requirements(self, nodes: Figures) -> Iterator[tuple[str, Array]]:
        for key, figures in nodes.kind_figures.items():
            if key != "sd":  # an arm of one row has none
                yield "a figure of the arms of node {} is empty", np.isfinite(figures.sum(axis=1))

    def exact_values(self, nodes: Figures) -> Array:
        return nodes.value

    def survives_rounding(self, nodes: Figures, error: float, is_changed: bool) -> bool:
        return not is_changed or self.target.prediction_type.name == "text"

    def invariants(self, nodes: Figures, is_whole: Array) -> dict[str, Array]:
        means = arm_means_of(nodes)
        worths = choice.worths(self.target, means)
        scale = np.abs(worths).max() + np.nan_to_num(nodes.sd[0])
        is_best = is_close(choice.of_chosen(worths, nodes.value), worths.max(axis=1), scale)
        are_gaps = is_close(nodes.kind_figures["effects"], _effects(means), scale).min(axis=1)
        return {
            "`prediction` is not the best arm": is_best,
            "an `effect_<arm>` is not that arm's mean less the control's": are_gaps,
        }

    # Predictions

    def prediction_column(self, values: Array) -> pl.Series:
        arms = label_series(self.target.prediction_type, self.target.arms)
        return arms[values].alias("prediction")

    def exported(self, nodes: Figures, node: int) -> Label:
        return self.target.arms[int(nodes.value[node])]

    def coefficients(self, nodes: Figures) -> tuple[Array, Array]:
        raise TreeError(
            "A tree that predicts the best arm has no coefficients. Use rules, which gives each "
            "arm's effect and its interval."
        )

    # Segments, which are compared on the benefit of the arm that they predict

    def node_values(self, nodes: Figures) -> Array:
        return choice.of_chosen(choice.benefits(self.target, arm_means_of(nodes)), nodes.value)

    def judged_values(self, old: Figures, new: Figures) -> Array:
        """New rows judge the arms that the tree chose, and not the ones that they would."""
        return old.value

    def segments(self, nodes: Figures) -> Segments:
        """Rows that stop at an inner node get a benefit, but no interval."""
        _, means = segment_arms(nodes)
        benefit = choice.of_chosen(choice.benefits(self.target, means.T), nodes.value)
        variances, sizes = choice.difference_errors(nodes, np.arange(len(nodes)), nodes.value)
        size = sizes[:, CONTROL]
        # The variance of one row that would give a mean of `size` rows this standard error.
        variance = np.where(nodes.is_leaf, variances[:, CONTROL] * (size - 1), np.nan)
        segments = Summary.segments(self, nodes)
        return segments._replace(value=benefit, variance=variance, effective=size)

    def segment_columns(self, nodes: Figures, at: Array, confidence: float) -> dict[str, Any]:
        segments = self.segments(nodes).take(at)
        is_leaf = nodes.is_leaf[at]
        rivals = choice.rivals(self.target, nodes, at, confidence)
        columns = {
            "is_clear": is_leaf & np.array([not others for others in rivals]),
            "benefit": segments.value,
            **self.interval(segments, confidence),
        }
        n, means = (figures[:, at] for figures in segment_arms(nodes))
        margins = choice.margins(nodes, at, np.full(len(at), CONTROL), confidence)
        margins[~is_leaf] = np.nan
        for position, arm in enumerate(self.target.arms):
            columns[f"n_{arm}"] = n[position]
            columns[f"mean_{arm}"] = means[position]
            if position != CONTROL:
                effect = means[position] - means[CONTROL]
                columns[f"effect_{arm}"] = effect
                columns[f"ci_low_{arm}"] = effect - margins[:, position]
                columns[f"ci_high_{arm}"] = effect + margins[:, position]
        return columns

    # Refitting

    def clear_empty(self, nodes: Figures, is_empty: Array) -> None:
        super().clear_empty(nodes, is_empty)
        nodes.kind_figures["sd"][is_empty] = np.nan

    @property
    def differs_two_ways(self) -> bool:
        return len(self.target.arms) == 2

    def _predicted(self, nodes: Figures) -> Array:
        """The arms' means about their own, so that which is the control does not matter."""
        means = arm_means_of(nodes)
        departures: Array = means - means.mean(axis=1, keepdims=True)
        return departures


class ClassBestArmSummary(BestArmSummary, ClassEffectSummary):
    """With the variances of rates."""


def _effects(means: Array) -> Array:
    """(nodes, treated arms)."""
    effects: Array = means[:, TREATED:] - means[:, CONTROL, None]
    return effects
