"""The words for classes and their rates."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from frametree.frames.words import level_text, percent
from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures
from frametree.targets.forms import Gauge, Shown
from frametree.targets.seen import Range
from frametree.targets.wording import Average, Wording

_MOST_LISTED = 20
_ACCURACY = Gauge(
    "accuracy", "Accuracy", "Rows whose class is predicted right. Higher is better.", "share", True
)
_AUC = Gauge(
    "auc",
    "AUC",
    "How well it ranks rows, from 0.5 by chance to 1. Higher is better.",
    "score",
    True,
)
_GAUGES = [
    Gauge("cost", "Cost per row", "The average cost of its mistakes. Lower is better."),
    _ACCURACY,
    Gauge(
        "balanced_accuracy",
        "Balanced accuracy",
        "Accuracy if every class were as common. Higher is better.",
        "share",
        True,
    ),
    _AUC,
    Gauge(
        "ks", "KS", "How far it sets the classes apart, up to 1. Higher is better.", "score", True
    ),
    Gauge("brier", "Brier score", "The squared error of its rates. Lower is better."),
    Gauge(
        "log_loss", "Log loss", "Like the Brier score, but harder on sure misses. Lower is better."
    ),
]


class ClassWording(Wording):
    noun = "classification"
    loss_name = "entropy (bits)"
    separator = ", "
    counts_events = True

    @property
    def _event(self) -> str:
        return f"{self.target.name} = {self.target.positive_text}"

    @property
    def event_name(self) -> str:
        return f"rows with {self._event}"

    @property
    def footnote(self) -> str:
        options = self.target.options
        sentences = []
        if options.costs:
            costs = [f"{level_text(label)} costs {cost:g}" for label, cost in options.costs]
            sentences.append(f"Missing a row of {', of '.join(costs)}, and of any other class 1.")
        if options.monotone:
            sentences.append(f"The monotone rules are about the rate of {self._event}.")
        return " ".join(sentences)

    def shown(self, nodes: Figures) -> Shown:
        """The rate of `positive`, if it was named or is one of two classes."""
        target = self.target
        of_positive = Shown(
            name=f"rate of {self._event}",
            word="rate",
            values=target.summary.node_values(nodes),
            of_rows=lambda y: 1.0 * np.isin(y, target.positive_codes),
            in_percent=True,
            is_averaged=True,
            strips=(*map(level_text, target.classes), "new classes"),
        )
        if target.options.positive is not None or len(target.classes) <= 2:
            return of_positive
        return replace(
            of_positive,
            name="share of the likeliest class",
            values=nodes.rates.max(axis=1),
            of_rows=np.zeros_like,
            is_stacked=True,
        )

    def outcome(self, nodes: Figures, average: Average, leaf: int | None) -> list[str]:
        if isinstance(self.target.positive, list):
            rate = float(average(self.target.summary.node_values(nodes)))
            rates = [f"{self.target.positive_text} {percent(rate)}"]
        else:
            rates = self._in_brief(average(nodes.rates))
        return rates if leaf is None else [*rates, *self.captions(nodes, leaf)]

    def details(self, nodes: Figures, node: int) -> list[str]:
        return [", ".join(self._listed(nodes.rates[node], _MOST_LISTED))]

    def _in_brief(self, rates: Array) -> list[str]:
        return self._listed(rates, 3)

    def _listed(self, rates: Array, most: int) -> list[str]:
        return [f"{name} {rate}" for name, rate in self.likeliest(rates, most)]

    def captions(self, nodes: Figures, node: int) -> list[str]:
        if not self.target.options.costs:  # then the prediction is plainly the likeliest class
            return []
        return [f"predicts {level_text(self.target.classes[nodes.value[node]])}"]

    @property
    def _has_many_classes(self) -> bool:
        return len(self.target.classes) > 2

    def limits(self, of_rows: Range) -> Range:
        return Range(0, 1)

    def gauges(self, keys: Iterable[str]) -> list[Gauge]:
        """KS is of one class against the rest, and so says little of many."""
        listed = set(keys) - {"ks"} if self._has_many_classes else set(keys)
        return [gauge for gauge in _GAUGES if gauge.key in listed]

    @property
    def headline(self) -> Gauge:
        """Of two classes one is often rare, and then accuracy is high whatever the tree does."""
        return _ACCURACY if self._has_many_classes else _AUC._replace(form="share")

    def performance(self, value: str, unsplit: str) -> str:
        if self._has_many_classes:
            return (
                f"gets {self.target.name} right in {value} of rows. "
                f"In the same test, one answer for all rows is right in {unsplit}"
            )
        return (
            f"can tell a row with {self._event} from a row without it {value} of the time. "
            f"A coin toss would manage {unsplit}"
        )
