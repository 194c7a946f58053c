"""The words for a rate."""

from collections.abc import Iterable
from functools import partial

from frametree.frames.words import Unit, figure, percent, to_digits
from frametree.targets.figures import Figures
from frametree.targets.forms import Gauge, Shown
from frametree.targets.seen import Range
from frametree.targets.wording import Average, Wording

_LEAST_PLAIN_RATE = 0.1  # a smaller one is given per so many units of exposure
_BASES = (100, 1000, 10_000, 100_000, 1_000_000)
_FEWEST_EVENTS = 5  # per so many units
_GAUGES = [
    Gauge("deviance", "Deviance", "The error of its rates, per unit of exposure. Lower is better."),
    Gauge(
        "relative_deviance",
        "Relative deviance",
        "That error over the error of one rate for all rows. Lower is better.",
    ),
    Gauge("events", "Events", "How many there were.", "total"),
    Gauge("expected", "Expected events", "How many it predicts. Nearer those is better.", "total"),
]


class RateWording(Wording):
    noun = "rate"
    loss_name = "mean deviance"
    separator = "  "
    counts_events = True

    @property
    def _in_percent(self) -> bool:
        return self.target.options.trials is not None

    @property
    def _rate_name(self) -> str:
        return f"{self.target.name} per {self.target.weighed_by}"

    def _rate_text(self, nodes: Figures, rate: float) -> str:
        if self._in_percent:
            return percent(rate)
        base = _base_of(float(nodes.value[0]))
        return figure(rate) if base == 1 else f"{to_digits(rate * base, 3)} per {base:,}"

    @property
    def event_name(self) -> str:
        return self.target.name

    @property
    def footnote(self) -> str:
        return f"Rates are {self._rate_name}."

    def shown(self, nodes: Figures) -> Shown:
        return Shown(
            name=f"rate of {self._rate_name}",
            word="rate",
            values=nodes.value,
            in_percent=self._in_percent,
            is_averaged=True,
            write=None if self._in_percent else partial(self._rate_text, nodes),
        )

    def figure_unit(self, shown: Shown) -> Unit:
        """A rate is not in the unit of its events."""
        return Unit()

    def outcome(self, nodes: Figures, average: Average, leaf: int | None) -> list[str]:
        return [f"rate {self._rate_text(nodes, float(average(nodes.value)))}"]

    def details(self, nodes: Figures, node: int) -> list[str]:
        rate = self._rate_text(nodes, float(nodes.value[node]))
        return [f"rate {rate}", *self.particulars(nodes, node)]

    def particulars(self, nodes: Figures, node: int) -> list[str]:
        exposure = nodes.weight[node]
        events = nodes.value[node] * exposure
        weighted = "" if self.target.options.weights is None else ", weighted"
        amounts = f"{figure(events)} {self.target.name} in {figure(exposure)}"
        return [f"{amounts} {self.target.weighed_by}{weighted}"]

    def limits(self, of_rows: Range) -> Range:
        return Range(0, 1 if self._in_percent else of_rows.high)

    def gauges(self, keys: Iterable[str]) -> list[Gauge]:
        return _GAUGES


def _base_of(overall_rate: float) -> int:
    """The least round exposure in which a few events are expected; or 1, if the rate reads well."""
    if overall_rate >= _LEAST_PLAIN_RATE:
        return 1
    return next((base for base in _BASES if overall_rate * base >= _FEWEST_EVENTS), 1)
