"""The figures of classes: each node's class rates, the class it predicts, and Pearson's test."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from frametree.errors import TreeError
from frametree.frames.types import Label, label_series
from frametree.runtime.primitives import Array
from frametree.targets.cells import ENTROPY, TINY, NodeSums
from frametree.targets.figures import Figures, SavedColumns, Scored, Segments
from frametree.targets.inference import score_p, wilson_interval
from frametree.targets.summary import Estimates, Summary, is_close
from frametree.targets.target import Target

_POSITIVE_RATE = "positive_rate"
_TIED_RATES = 2e-12  # relative; of tied classes, the first is predicted
_LARGEST_SAFE_LABEL = 1e14  # any file format keeps so many digits


def miss_costs(target: Target) -> Array:
    """What it costs to misclassify a row of each class, and last of a new one."""
    given = dict(target.options.costs or ())
    return np.array([*(given.get(label, 1.0) for label in target.classes), 1.0])


def positive_column(target: Target, length: int) -> pl.Series:
    """A table's `positive` column: the class, or as text several."""
    codes = target.positive_codes
    if len(codes) > 1:
        return pl.Series([target.positive_text] * length, dtype=pl.String)
    return target.summary.prediction_column(np.full(length, codes[0]))


class ClassSummary(Summary):
    def estimates(self, centres: Array, node_sums: NodeSums) -> Estimates:
        scores = self.target.scores
        rates = scores.fitted_values(node_sums.cells)
        if scores.kind == ENTROPY:
            impurity = (rates * -np.log2(np.maximum(rates, TINY))).sum(axis=1)
        else:
            impurity = (rates * (1 - rates)).sum(axis=1)
        savings = self._savings(rates)
        is_best = savings >= savings.max(axis=1, keepdims=True) * (1 - _TIED_RATES)
        return Estimates(
            value=is_best.argmax(axis=1),
            sd=np.full(len(rates), np.nan),
            impurity=np.where(scores.is_pure(centres, node_sums), 0.0, impurity),
            rates=rates,
        )

    def _savings(self, rates: Array) -> Array:
        """The expected cost that predicting each class avoids. Bayes' rule takes the greatest."""
        costs = miss_costs(self.target)[:-1]
        return rates * (costs / costs.max())

    def rank(self, nodes: Figures) -> Array:
        """The rates that are free: those of the classes present, less one."""
        free_rates: Array = np.count_nonzero(nodes.rates, axis=1) - 1
        return free_rates

    def p_values(self, nodes: Figures, rank: Array) -> Array:
        """Pearson's chi-square test of branches by classes, without continuity correction."""
        from scipy import special

        observed = nodes.rates[1:]
        expected = nodes.rates[nodes.parent[1:]]
        distance = ((observed - expected) ** 2 / np.maximum(expected, TINY)).sum(axis=1)
        chi_square = nodes.effective * nodes.branch_mean(distance)
        p_values: Array = special.chdtrc((nodes.branches - 1) * rank, chi_square)
        return p_values

    # The node table

    @property
    def rate_names(self) -> list[str]:
        return [f"prob_{label}" for label in self.target.classes]

    def spread_columns(self, nodes: Figures) -> dict[str, Array]:
        names = self.rate_names
        return {names[code]: nodes.rates[:, code] for code in self.target.listed_codes}

    def read(self, table: SavedColumns) -> dict[str, Any]:
        rates = table.matrix(self.rate_names)
        return {
            "value": table.classes(self.target.classes, rates),
            "rates": rates,
            "sd": np.full(len(rates), np.nan),
            "kind_figures": {},
        }

    def requirements(self, nodes: Figures) -> Iterator[tuple[str, Array]]:
        yield "each `prob_<class>` of node {} is zero", nodes.rates.sum(axis=1) > 0

    def exact_values(self, nodes: Figures) -> Array:
        return nodes.value

    def survives_rounding(self, nodes: Figures, error: float, is_changed: bool) -> bool:
        """Rounding can turn one class into another, as it does 2**60 + 1 into 2**60."""
        are_short_integers = all(
            isinstance(label, int) and abs(label) < _LARGEST_SAFE_LABEL
            for label in self.target.classes
        )
        return not is_changed or self.target.type.name == "text" or are_short_integers

    def invariants(self, nodes: Figures, is_whole: Array) -> dict[str, Array]:
        is_empty = nodes.n == 0
        savings = self._savings(nodes.rates)
        of_prediction = savings[np.arange(len(nodes)), nodes.value]
        is_best = is_close(of_prediction, savings.max(axis=1), 1)
        return {
            "rates do not sum to 1": is_empty | is_close(nodes.rates.sum(axis=1), 1, 1),
            "`prediction` is not the mode": is_empty | is_best,
            **super().invariants(nodes, is_whole),
        }

    def outcomes(self, rows: Scored) -> list[Array]:
        return [rows.y == code for code in range(len(self.target.classes))]

    def means(self, nodes: Figures) -> Array:
        return nodes.rates

    # Predictions

    def prediction_column(self, values: Array) -> pl.Series:
        return label_series(self.target.type, self.target.classes)[values].alias("prediction")

    def rate_outputs(self, nodes: Figures) -> dict[str, Array]:
        rates = self.spread_columns(nodes)
        if isinstance(self.target.positive, list):
            rates[_POSITIVE_RATE] = self.node_values(nodes)
        return rates

    @property
    def compared_output(self) -> str:
        if isinstance(self.target.positive, list):
            return _POSITIVE_RATE
        return self.rate_names[self.target.positive_codes[0]]

    def exported(self, nodes: Figures, node: int) -> Label:
        return self.target.classes[int(nodes.value[node])]

    def coefficients(self, nodes: Figures) -> tuple[Array, Array]:
        raise TreeError(
            "A classification tree has no coefficients. Use rules, or fit a numeric target with "
            'leaves="linear".'
        )

    # Segments, which are compared on their rate of `positive`

    def node_values(self, nodes: Figures) -> Array:
        codes = self.target.positive_codes
        rates: Array = nodes.rates[:, codes].sum(axis=1)
        return rates.round(14) if len(codes) > 1 else rates  # so that equal sums tie

    def segments(self, nodes: Figures) -> Segments:
        segments = super().segments(nodes)
        # The rate of rows that stop at an inner node is a difference, with rounding in it.
        rate = np.where(nodes.is_leaf, segments.value, segments.value.round(13).clip(0, 1))
        return segments._replace(value=rate, variance=rate * (1 - rate))

    def interval(self, segments: Segments, confidence: float) -> dict[str, Array]:
        return wilson_interval(segments.value, segments.effective, confidence)

    def change_p(self, before: Segments, after: Segments) -> Array:
        return score_p(before, after, lambda rate: rate * (1 - rate))

    def segment_columns(self, nodes: Figures, at: Array, confidence: float) -> dict[str, Any]:
        segments = self.segments(nodes).take(at)
        events = np.nan_to_num(segments.value) * segments.weight
        return {
            "positive": positive_column(self.target, len(at)),
            "events": events if self.target.options.weights else events.round(),
            "rate": segments.value,
            **self.interval(segments, confidence),
            "lift": segments.value / self.node_values(nodes)[0],
            "event_share": events / events.sum(),
        }

    # Refitting

    @property
    def differs_two_ways(self) -> bool:
        return len(self.target.classes) <= 2

    def _predicted(self, nodes: Figures) -> Array:
        return nodes.rates
