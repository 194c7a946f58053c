"""The words for a survival tree."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from frametree.frames.words import figure, percent, to_digits
from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures
from frametree.targets.forms import Gauge, Shown, Timeline
from frametree.targets.seen import Range
from frametree.targets.survival.horizon import in_handy_unit
from frametree.targets.survival.summary import figure_of, hazard_ratios
from frametree.targets.wording import Average, Wording

if TYPE_CHECKING:
    from frametree.targets.survival.target import Survival

_THIN_INFORMATION = 0.1  # a risk that rests on a smaller share of its rows is called rough
_CONCORDANCE = Gauge(
    "concordance",
    "Concordance",
    "Of two rows, how often the one with the higher risk has the event first. Chance gives 50%.",
    "share",
    higher_is_better=True,
)
_GAUGES = [
    _CONCORDANCE,
    Gauge("deviance", "Deviance", "The error of its hazards, per row. Lower is better."),
    Gauge(
        "relative_deviance",
        "Relative deviance",
        "That error over the error of one hazard for all rows. Lower is better.",
    ),
    Gauge("events", "Events", "How many there were, at any time.", "total"),
    Gauge("expected", "Expected events", "How many it predicts. Nearer those is better.", "total"),
]


class SurvivalWording(Wording):
    target: Survival
    noun = "survival"
    loss_name = "squared log-rank scores"
    separator = "  "
    counts_events = True

    def _time_text(self, time: float) -> str:
        """With its unit, if that is known."""
        if self.target.unit is None:
            return figure(time)
        time, unit = in_handy_unit(time, self.target.unit)
        number = figure(time)
        return f"{number} {unit}" if number == "1" else f"{number} {unit}s"

    @property
    def _by_horizon(self) -> str:
        """As in "within 12 months", or "by time = 365"."""
        horizon = self._time_text(self.target.horizon)
        if self.target.unit is None:
            return f"by {self.target.options.duration} = {horizon}"
        return f"within {horizon}"

    @property
    def _event(self) -> str:
        """A column of codes, such as `status`, does not name its event as `left` does."""
        name = self.target.name
        return f"{name} = 1" if self.target.type.is_number else name

    @property
    def _timely_event(self) -> str:
        return f"{self._event} {self._by_horizon}"

    @property
    def event_name(self) -> str:
        return f"events {self._by_horizon}"

    @property
    def footnote(self) -> str:
        return f"Risk is the chance of {self._timely_event}. Hazards are against all rows."

    @property
    def timeline(self) -> Timeline:
        name = self.target.options.duration
        is_coded = self.target.type.is_number
        return Timeline(
            time_name=f"{name} (days)" if self.target.has_timedeltas else name,
            state="with no event yet" if is_coded else f"still without {self.target.name}",
            horizon=self.target.horizon,
        )

    def shown(self, nodes: Figures) -> Shown:
        name = f"risk of {self._timely_event}"
        strays = self.target.summary.segments(nodes).value
        return Shown(name, "risk", nodes.value, in_percent=True, is_averaged=True, of_strays=strays)

    def outcome(self, nodes: Figures, average: Average, leaf: int | None) -> list[str]:
        def per_row(name: str) -> Array:
            return average(figure_of(nodes, name) / np.where(nodes.weight > 0, nodes.weight, 1))

        parts = [f"risk {percent(float(average(nodes.value)))}"]
        if per_row("expected") > 0:
            parts.append(_hazard_text(hazard_ratios(per_row("events"), per_row("expected"))))
        if leaf is not None:
            parts += [*self._median(nodes, leaf), *self._doubt(nodes, leaf)]
        return parts

    def outcome_of_strays(self, nodes: Figures, average: Average, split: int) -> list[str]:
        risk = self.target.summary.segments(nodes).value[split]
        _, *hazard = self.outcome(nodes, average, None)
        return [f"risk about {percent(risk)}", *hazard]

    def details(self, nodes: Figures, node: int) -> list[str]:
        risk = f"risk {percent(nodes.value[node])}"
        return [risk, *self.particulars(nodes, node)] if nodes.n[node] else [risk]

    def particulars(self, nodes: Figures, node: int) -> list[str]:
        events = figure_of(nodes, "events")[node]
        noun = "event" if events == 1 else "events"
        weighted = "" if self.target.options.weights is None else ", weighted"
        parts = [f"{figure(events)} {noun} at any time{weighted}"]
        if node:
            parts.append(_hazard_text(figure_of(nodes, "hazard_ratio")[node]))
        return [*parts, *self._median(nodes, node), *self._doubt(nodes, node)]

    def captions(self, nodes: Figures, node: int) -> list[str]:
        hazard = _hazard_text(figure_of(nodes, "hazard_ratio")[node]) if nodes.n[node] else ""
        if not _is_doubtful(nodes).any():
            return [hazard]
        if not _is_doubtful(nodes)[node]:
            return [hazard, ""]
        return [hazard, "rough" if figure_of(nodes, "information")[node] else "projected"]

    def _median(self, nodes: Figures, node: int) -> list[str]:
        median = figure_of(nodes, "median_duration")[node]
        is_known = nodes.n[node] and not np.isnan(median)
        return [f"median {self._time_text(median)}"] if is_known else []

    def _doubt(self, nodes: Figures, node: int) -> list[str]:
        """Why a node's risk should not be taken at its word, if it should not."""
        if not _is_doubtful(nodes)[node]:
            return []
        if figure_of(nodes, "information")[node]:
            return ["risk is rough: few rows were watched so long"]
        follow_up = self._time_text(figure_of(nodes, "follow_up")[node])
        return [f"risk is projected: watched only to {follow_up}"]

    # The report

    @property
    def explanation(self) -> str:
        return (
            f"Risk is the chance of {self._timely_event}. A row that was watched for less time, "
            "with no event, counts for as long as it was watched. A hazard of 2x means that events "
            "come twice as fast as among all the rows."
        )

    def limits(self, of_rows: Range) -> Range:
        return Range(0, 1)

    def gauges(self, keys: Iterable[str]) -> list[Gauge]:
        return _GAUGES

    @property
    def headline(self) -> Gauge:
        return _CONCORDANCE

    def performance(self, value: str, unsplit: str) -> str:
        return (
            f"picks which of two rows has the event first {value} of the time, "
            f"against {unsplit} by guessing"
        )


def _hazard_text(ratio: Array) -> str:
    return f"hazard {to_digits(float(ratio), 2)}x"


def _is_doubtful(nodes: Figures) -> Array:
    """Whether each node has rows, of which too few were watched until the horizon."""
    return (nodes.n > 0) & (figure_of(nodes, "information") < _THIN_INFORMATION)
