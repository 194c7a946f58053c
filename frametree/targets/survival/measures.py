"""How well survival is predicted: concordance, and the deviance of each row's expected events.

The deviance is that of a Poisson count, whose mean is the tree's cumulative hazard at the row's
duration times its node's hazard ratio (LeBlanc and Crowley, 1992).
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures, Scored, Tally
from frametree.targets.forms import Curve
from frametree.targets.measures import Measures
from frametree.targets.survival.concordance import concordance
from frametree.targets.survival.life_table import chance_interval
from frametree.targets.survival.lifetimes import Lifetimes
from frametree.targets.survival.summary import figure_of

if TYPE_CHECKING:
    from frametree.targets.survival.target import Survival

_HALF_AN_EVENT = 0.5


class SurvivalMeasures(Measures):
    target: Survival

    def errors(self, nodes: Figures, rows: Scored) -> Array:
        """Each row's deviance."""
        expected = self._expected_events(nodes, rows)
        deviance: Array = 2 * (expected - rows.y - rows.y * np.log(expected))
        return np.maximum(deviance, 0)

    def _expected_events(self, nodes: Figures, rows: Scored) -> Array:
        """None is 0, or an event would cost infinitely.

        So a node that saw no event is taken to have seen half of one, if it expected more. So are
        all the rows, before their first.
        """
        half_an_event = _HALF_AN_EVENT * nodes.weight[0] / nodes.n[0]
        if_no_events = half_an_event / np.maximum(figure_of(nodes, "expected"), half_an_event)
        ratio = figure_of(nodes, "hazard_ratio")
        ratio = np.where(ratio > 0, ratio, if_no_events)
        hazard = self.target.baseline.at(rows.auxiliary[:, 0])
        expected: Array = ratio[rows.nodes] * np.maximum(hazard, _HALF_AN_EVENT / nodes.n[0])
        return expected

    def tally(self, nodes: Figures, rows: Scored) -> tuple[Array, float]:
        """The deviance, that of the root's hazard, the events, and those expected."""
        deviance = self.errors(nodes, rows)
        null_deviance = self._errors_at_root(nodes, rows)
        expected = self._expected_events(nodes, rows)
        return rows.sums(len(nodes), deviance, null_deviance, rows.y, expected), 0.0

    def table(self, rows: Scored) -> Lifetimes:
        durations = np.ascontiguousarray(rows.auxiliary[:, 0])
        nodes = rows.nodes.astype(np.int64)
        events = rows.weight * rows.y
        return Lifetimes(nodes, durations, events, rows.weight).summed()

    def overall(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        deviance, null_deviance, events, expected = tally.sums.sum(axis=0)
        tables = tally.table.tables()
        return {
            "concordance": concordance(nodes.value[list(tables)].tolist(), list(tables.values())),
            "deviance": deviance / tally.weight.sum(),
            "relative_deviance": deviance / null_deviance if null_deviance > 0 else np.nan,
            "events": events,
            "expected": expected,
        }

    def mean_error(self, overall: Mapping[str, float]) -> float:
        return overall["deviance"]

    def error_columns(self, nodes: Figures, tally: Tally, weight: Array) -> dict[str, Any]:
        deviance, _, events, expected = tally.sums.T
        return {
            "prediction": nodes.value,
            "observed": self._risks(tally.table, len(nodes)),
            "events": events,
            "expected": expected,
            "deviance": deviance / weight,
        }

    def events(self, nodes: Figures, tally: Tally) -> Array:
        """The events by the horizon that there would be if no row were censored."""
        return np.where(tally.weight > 0, self._risks(tally.table, len(nodes)) * tally.weight, 0)

    def averages(self, rows: Scored, y: Array, groups: Array, count: int) -> Array:
        lifetimes = self.table(rows._replace(nodes=groups))
        return self._risks(lifetimes, max(count, groups.max() + 1))

    def _risks(self, lifetimes: Lifetimes, count: int) -> Array:
        """Of so many nodes. It is NaN where the curve ends before the horizon."""
        risks = np.full(count, np.nan)
        horizon = lifetimes.rounded(self.target.horizon)
        for node, table in lifetimes.tables().items():
            risk, size, _ = table.estimate_at(horizon)
            if size:
                risks[node] = risk
        return risks

    def curves(self, tally: Tally, effective: Array, confidence: float) -> dict[int, Curve]:
        curves = {}
        for node, table in tally.table.tables().items():
            sizes = table.sizes * (effective[node] / table.at_risk[0])
            low, high = chance_interval(table.survival, sizes, confidence)
            lines = np.flatnonzero(table.events)
            curves[node] = Curve(
                time=table.time[lines],
                at_risk=table.at_risk[lines],
                events=table.events[lines],
                survival=table.survival[lines],
                ci_low=low[lines],
                ci_high=high[lines],
                end=float(table.time[-1]),
            )
        return curves
