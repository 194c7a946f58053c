"""The figures of a survival tree. A node's value is its risk: 1 less its curve at the horizon.

`impurity` and `gain` are those of the rows' log-rank scores at the root. The rest come from each
node's life table:

- `events`, and those `expected` at the hazard of all the rows. `hazard_ratio` is their ratio.
- `median_duration`, or NaN if the curve does not fall to a half.
- `follow_up`, its longest duration, and the weight still `at_risk` at the horizon.
- `information`: what the rows tell of the risk, as a share of what they would with no censoring.
  At 0, the curve ends before the horizon, and the risk is a projection.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.cells import Response
from frametree.targets.figures import Figures, Scored, Segments
from frametree.targets.group_by import GroupBy, Lines
from frametree.targets.inference import score_p
from frametree.targets.mean.summary import MeanSummary
from frametree.targets.summary import Summary
from frametree.targets.survival.life_table import LifeTable, chance_interval, sums_by_key
from frametree.targets.survival.lifetimes import Lifetimes
from frametree.targets.survival.log_rank import log_rank_p
from frametree.targets.survival.scores import steps_and_events

if TYPE_CHECKING:
    from frametree.targets.survival.target import Survival

_LEADING_FIGURES = ("events", "hazard_ratio", "median_duration")  # they follow `prediction`
_FIGURES = (*_LEADING_FIGURES, "expected", "follow_up", "at_risk", "information")
_AMOUNTS = ("events", "expected", "at_risk", "information")  # each is 0 for a node with no rows


def figure_of(nodes: Figures, name: str) -> Array:
    """One of the figures above, of shape (nodes,)."""
    return nodes.kind_figures[name][:, 0]


def hazard_ratios(events: Array, expected: Array) -> Array:
    """Rows of which no events are expected tell nothing, and get 1."""
    ratios: Array = np.divide(events, expected, out=np.ones(np.shape(events)), where=expected > 0)
    return ratios


def risk_at_ratio(nodes: Figures, hazard_ratio: Array) -> Array:
    """The risk of rows whose hazard is so many times the root's."""
    risk: Array = 1 - (1 - nodes.value[0]) ** hazard_ratio
    return risk


class SurvivalSummary(MeanSummary):
    target: Survival
    takes_group_by = True

    def grouped_figures(self, nodes: Figures, p_value: Array, group_by: GroupBy) -> dict[str, Any]:
        """A split's p-value is the log-rank test's, unless a test by units is more cautious."""
        mean_weight = nodes.weight[0] / nodes.n[0]
        lines = group_by(partial(_lines_of_rows, mean_weight))
        amounts = lines.amounts
        # The tables are by step. They hold weights over their mean, whose squares stay finite.
        tables = Lifetimes(lines.node, lines.value, amounts["events"], amounts["exits"]).tables()
        squared_weights = np.bincount(lines.node, amounts.get("squares", amounts["exits"]))

        children: dict[int, list[int]] = {}
        log_rank = np.full(len(nodes), np.nan)
        for node in reversed(range(len(nodes))):  # children come after their parents
            if below := children.get(node):
                branches = [tables[child] for child in below]
                tables[node] = LifeTable.merged(*branches)
                squared_weights[node] = squared_weights[below].sum()
                row_weight = squared_weights[node] / tables[node].at_risk[0]
                log_rank[node] = log_rank_p(tables[node], branches, row_weight)
            children.setdefault(nodes.parent[node], []).append(node)

        horizon = self.target.surveyed.rounded(self.target.horizon)
        by_node = [self._figures_of(tables[node], tables[0], horizon) for node in range(len(nodes))]
        figures = {name: np.array([each[name] for each in by_node]) for name in by_node[0]}
        for name in ("events", "expected", "at_risk"):
            figures[name] *= mean_weight
        risk = figures.pop("risk")
        information = figures["information"]
        options = self.target.options
        has_units = bool(options.groups) or options.time is not None
        return {
            "value": risk,
            "sd": np.sqrt(risk * (1 - risk) / np.where(information > 0, information, np.nan)),
            "kind_figures": {name: values[:, None] for name, values in figures.items()},
            "p_value": np.maximum(log_rank, p_value) if has_units else log_rank,
        }

    def _figures_of(self, by_step: LifeTable, root: LifeTable, horizon: float) -> dict[str, float]:
        """A node's risk and other figures. Both tables are by step."""
        events = by_step.events.sum()
        expected = root.expected_in(by_step)
        hazard_ratio = float(hazard_ratios(events, np.array(expected)))
        table = LifeTable(self.target.surveyed.time[by_step.time], by_step.events, by_step.exits)
        follow_up = table.time[-1]
        risk, size, at_risk = table.estimate_at(horizon)
        if not size:
            risk = self._projected(risk, follow_up, events, expected)
        return {
            "risk": risk,
            "events": events,
            "hazard_ratio": hazard_ratio,
            "median_duration": table.median,
            "expected": expected,
            "follow_up": follow_up,
            "at_risk": at_risk,
            "information": size / table.at_risk[0],
        }

    def _projected(self, risk: float, follow_up: float, events: float, expected: float) -> float:
        """The risk at the horizon of a curve that has reached `risk` when it ends, before that.

        It goes on at the hazard of all the rows, times the node's ratio. That ratio leans on 1 as
        on one more event, so that a node which has had no time for events is not taken to be safe.
        This rule is our own.
        """
        baseline = self.target.baseline
        hazard_to_come = baseline.at(self.target.horizon) - baseline.at(follow_up)
        ratio = (events + 1) / (expected + 1)
        return float(1 - (1 - risk) * np.exp(-ratio * hazard_to_come))

    # The node table

    @property
    def kind_columns(self) -> dict[str, list[str]]:
        return {name: [name] for name in _FIGURES}

    def spread_columns(self, nodes: Figures) -> dict[str, Array]:
        return {name: figure_of(nodes, name) for name in _LEADING_FIGURES} | {"sd": nodes.sd}

    def requirements(self, nodes: Figures) -> Iterator[tuple[str, Array]]:
        yield "the `prediction` of node {} is no chance", (nodes.value >= 0) & (nodes.value <= 1)
        for name in (*_AMOUNTS, "hazard_ratio", "follow_up"):
            values = figure_of(nodes, name)
            is_sound = np.isfinite(values) & (values >= 0)
            yield f"`{name}` of node {{}} is empty or out of range", is_sound

    # What `frametree.testing` checks. Risks do not add up, but events do.

    def outcomes(self, rows: Scored) -> list[Array]:
        return [rows.y]

    def means(self, nodes: Figures) -> Array:
        weight = np.where(nodes.weight > 0, nodes.weight, 1)
        return (figure_of(nodes, "events") / weight)[:, None]

    def coefficients(self, nodes: Figures) -> tuple[Array, Array]:
        return Summary.coefficients(self, nodes)

    # Segments

    def segments(self, nodes: Figures) -> Segments:
        """A segment's effective size is that of the uncensored rows that would tell as much.

        The table has no curve for the rows that stop at a split. Their risk is that which their
        hazard ratio implies.
        """
        n = nodes.left_at(nodes.n)
        weight = np.where(n > 0, nodes.left_at(nodes.weight), 0)
        ratio = hazard_ratios(_left_at(nodes, "events"), _left_at(nodes, "expected"))
        risk = np.where(nodes.is_leaf, nodes.value, risk_at_ratio(nodes, ratio))
        effective = nodes.effective * figure_of(nodes, "information") * n / nodes.n.clip(1)
        return Segments(n, weight, *np.where(n > 0, (risk, risk * (1 - risk), effective), np.nan))

    def interval(self, segments: Segments, confidence: float) -> dict[str, Array]:
        low, high = chance_interval(1 - segments.value, segments.effective, confidence)
        return {"ci_low": 1 - high, "ci_high": 1 - low}

    def change_p(self, before: Segments, after: Segments) -> Array:
        """There is no test of a risk that is a projection."""
        are_known = (before.effective > 0) & (after.effective > 0)
        p_value = score_p(before, after, lambda risk: risk * (1 - risk))
        return np.where(are_known, p_value, np.nan)

    def segment_columns(self, nodes: Figures, at: Array, confidence: float) -> dict[str, Any]:
        segments = self.segments(nodes).take(at)
        events = _left_at(nodes, "events")[at]
        ratio = hazard_ratios(events, _left_at(nodes, "expected")[at])
        has_curve = nodes.is_leaf[at] & (segments.n > 0)
        return {
            "risk": segments.value,
            **self.interval(segments, confidence),
            "events": events,
            "hazard_ratio": np.where(segments.n > 0, ratio, np.nan),
            "median_duration": np.where(has_curve, figure_of(nodes, "median_duration")[at], np.nan),
            "at_risk": _left_at(nodes, "at_risk")[at],
        }

    # Refitting

    def clear_empty(self, nodes: Figures, is_empty: Array) -> None:
        super().clear_empty(nodes, is_empty)
        for name in _AMOUNTS:
            nodes.kind_figures[name][is_empty] = 0

    def _predicted(self, nodes: Figures) -> Array:
        """Splits are chosen by the hazard over all times, and so are judged by it."""
        return nodes.kind_figures["hazard_ratio"]


def _left_at(nodes: Figures, name: str) -> Array:
    """How much of a figure that adds up is of the rows that end at each node, less rounding."""
    amounts = figure_of(nodes, name)
    left = nodes.left_at(amounts)
    return np.where(left > 1e-9 * amounts, left, 0)


def _lines_of_rows(mean_weight: float, rows: Response, leaf: Array) -> Lines:
    """The rows' weights by leaf and step. They are added up here, where counting is fast."""
    steps, events = steps_and_events(rows.auxiliary[:, 0])
    weight = rows.weight / mean_weight
    amounts = {"events": weight * events, "exits": weight}
    if len(rows.weights):
        amounts["squares"] = weight * (rows.weights / mean_weight)
    step_count = steps.max(initial=0) + 1
    keys, sums = sums_by_key(leaf * step_count + steps, *amounts.values())
    return Lines(keys // step_count, keys % step_count, dict(zip(amounts, sums, strict=True)))
