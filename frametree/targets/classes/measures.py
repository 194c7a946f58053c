"""How well classes are predicted: accuracy, cost, Brier score, log loss, AUC and KS.

A tally's `sums` have a column for each class's weight, and a last one for classes new to the tree.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.classes.summary import miss_costs, positive_column
from frametree.targets.figures import Figures, Scored, Tally
from frametree.targets.measures import Measures

_LEAST_RATE = np.finfo(float).eps  # keeps the log loss finite


class ClassMeasures(Measures):
    def errors(self, nodes: Figures, rows: Scored) -> Array:
        """The cost of each row that is misclassified."""
        is_missed = rows.y != nodes.value[rows.nodes]
        return np.where(is_missed, miss_costs(self.target)[rows.y], 0)

    def squared_errors(self, nodes: Figures, rows: Scored) -> Array:
        return _brier_scores(nodes)[rows.nodes, rows.y]

    def tally(self, nodes: Figures, rows: Scored) -> tuple[Array, float]:
        columns = len(self.target.classes) + 1
        sums = np.bincount(rows.nodes * columns + rows.y, rows.weight, len(nodes) * columns)
        return sums.reshape(-1, columns), 0.0

    def check(self, tally: Tally) -> None:
        has_known_class = tally.sums[:, :-1].any()
        if not has_known_class:
            raise self.target.unknown_classes()

    def _totals(self, nodes: Figures, class_weights: Array) -> dict[str, Array]:
        """Each node's total of the measures that are means over rows."""
        rates = _rates_with_new_class(nodes)
        totals = {}
        if self.target.options.costs:
            is_missed = np.arange(rates.shape[1]) != nodes.value[:, None]
            totals["cost"] = (class_weights * is_missed) @ miss_costs(self.target)
        totals["accuracy"] = class_weights[np.arange(len(nodes)), nodes.value]
        totals["brier"] = (class_weights * _brier_scores(nodes)).sum(axis=1)
        log_likelihood = (class_weights * np.log(np.maximum(rates, _LEAST_RATE))).sum(axis=1)
        totals["log_loss"] = 0.0 - log_likelihood  # a bare minus would make 0 into -0
        return totals

    def overall(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        totals = self._totals(nodes, tally.sums)
        class_weights = tally.sums.sum(axis=0)
        is_present = class_weights > 0
        classified_right = np.bincount(nodes.value, totals["accuracy"], len(class_weights))
        recalls = classified_right[is_present] / class_weights[is_present]
        areas = [
            _area_under_roc(nodes.rates[:, code], tally.sums[:, code], tally.weight)
            for code in np.flatnonzero(is_present[:-1])
        ]
        has_auc = is_present.sum() > 1
        return {
            **{name: total.sum() / tally.weight.sum() for name, total in totals.items()},
            "balanced_accuracy": recalls.mean(),
            "auc": float(np.mean(areas)) if has_auc else np.nan,
            "ks": float(self.separation(nodes, tally).max()),
        }

    def mean_error(self, overall: Mapping[str, float]) -> float:
        return overall.get("cost", 1 - overall["accuracy"])

    def error_columns(self, nodes: Figures, tally: Tally, weight: Array) -> dict[str, Any]:
        summary = self.target.summary
        return {
            "prediction": summary.prediction_column(nodes.value),
            "positive": positive_column(self.target, len(nodes)),
            "predicted_rate": summary.node_values(nodes),
            "observed_rate": self.events(nodes, tally) / weight,
            **{name: total / weight for name, total in self._totals(nodes, tally.sums).items()},
        }

    def events(self, nodes: Figures, tally: Tally) -> Array:
        events: Array = tally.sums[:, self.target.positive_codes].sum(axis=1)
        return events

    def separation(self, nodes: Figures, tally: Tally) -> Array:
        """Its greatest value is the two-sample Kolmogorov-Smirnov statistic."""
        _, rank = np.unique(-self.target.summary.node_values(nodes), return_inverse=True)
        events = self.events(nodes, tally)

        def share_so_far(weights: Array) -> Array:
            running: Array = np.bincount(rank, weights).cumsum()
            return running / (running[-1] or np.nan)

        return np.abs(share_so_far(events) - share_so_far(tally.weight - events))[rank]

    def bin_columns(self, n: Array, weight: Array, events: Array) -> dict[str, Array]:
        """Weight of evidence and information value, as credit scorecards use them.

        `woe` is above 0 where a bin is richer in the positive class. A class that a bin lacks
        counts as half a row, or as the rows expected at its overall rate if that is less: having
        none of a class is never evidence for it.
        """
        has_two_sides = len(self.target.classes) == 2 or isinstance(self.target.positive, list)
        if not has_two_sides:
            return {}
        half_a_row = weight.sum() / n.sum() / 2

        def shares(of_class: Array) -> Array:
            if_lacking = np.minimum(half_a_row / of_class.sum(), weight / weight.sum())
            return np.where(of_class > 1e-12 * weight, of_class / of_class.sum(), if_lacking)

        event_shares = shares(events)
        other_shares = shares(weight - events)
        woe = np.log(event_shares / other_shares)
        return {"woe": woe, "iv": (event_shares - other_shares) * woe}


def _rates_with_new_class(nodes: Figures) -> Array:
    """Each node's class rates, and a rate of 0 for a class that is new to the tree."""
    return np.column_stack([nodes.rates, np.zeros(len(nodes))])


def _brier_scores(nodes: Figures) -> Array:
    """Brier's (1950) score of a row of each class, or of a new one: (nodes, classes + 1).

    It is the squared distance from the node's rates to the row's indicator of its class.
    """
    rates = _rates_with_new_class(nodes)
    scores: Array = 1 - 2 * rates + (rates * rates).sum(axis=1, keepdims=True)
    # With two classes, the score is by custom that of one class's rate.
    return scores / 2 if nodes.rates.shape[1] <= 2 else scores


def _area_under_roc(rates: Array, events: Array, weight: Array) -> float:
    """The chance that an event gets a higher rate than another row, with ties counted as half.

    That is the Mann-Whitney form of the area under the ROC curve. Arrays have an entry a node.
    """
    _, rank = np.unique(rates, return_inverse=True)
    events_at = np.bincount(rank, events)
    others_at = np.bincount(rank, weight - events)
    others_below = others_at.cumsum() - others_at / 2
    return float(events_at / events_at.sum() @ others_below / (others_at.sum() or np.nan))
