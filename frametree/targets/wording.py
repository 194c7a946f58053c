"""What text and pictures call a target's figures. Views lay these words out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

import numpy as np

from frametree.frames.words import Unit, level_text, percent, unit_of
from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures
from frametree.targets.forms import Choice, Gauge, Shown, Timeline
from frametree.targets.seen import Range
from frametree.targets.target import Target

Average = Callable[[Array], Array]  # from a figure of every node to that of the rows on show


class Wording(ABC):
    """The words for one kind of target.

    Attributes:
        noun: What kind of tree it is.
        loss_name: On the axis of a picture of a split.
        most_drawn_cuts: How many thresholds that picture scores, if each is costly.
        separator: What joins the parts of an `outcome` on one line.
        counts_events: Whether `Measures.events` are things of which a segment has a share.
        has_median: Whether its figure is a mean, beside which a long tail calls for the median.
    """

    noun: ClassVar[str]
    loss_name: ClassVar[str]
    most_drawn_cuts: ClassVar[int | None] = None
    separator: ClassVar[str] = " "
    counts_events: ClassVar[bool] = False
    has_median: ClassVar[bool] = False

    def __init__(self, target: Target) -> None:
        self.target = target

    @property
    def _unit(self) -> Unit:
        """That in which the target was read from text, such as a currency."""
        return unit_of(self.target.options.readings.get(self.target.name))

    @property
    def topic(self) -> str:
        """What the tree's segments differ in."""
        return self.target.name

    @property
    def event_name(self) -> str:
        """What `Measures.events` adds up."""
        return f"total {self.target.name}"

    @property
    def footnote(self) -> str:
        """What the `outcome` leaves unsaid."""
        return ""

    @property
    def timeline(self) -> Timeline | None:
        """If each segment has a curve over time, the words for it."""
        return None

    @abstractmethod
    def shown(self, nodes: Figures) -> Shown:
        """The one figure of each node that pictures compare."""

    def figure_unit(self, shown: Shown) -> Unit:
        """The unit of what is `shown`: the target's own, unless that is a percentage of rows."""
        if shown.in_percent:
            return Unit()
        return self._unit.of_differences if shown.contrast else self._unit

    @abstractmethod
    def outcome(self, nodes: Figures, average: Average, leaf: int | None) -> list[str]:
        """What is predicted for some rows, in parts. `leaf` is theirs, if they have just one."""

    def beside_outcome(self, nodes: Figures, node: int) -> list[str]:
        """More parts of an `outcome`, for rows that are just those of one node."""
        return []

    def outcome_of_strays(self, nodes: Figures, average: Average, split: int) -> list[str]:
        """The `outcome` of the rows that fit no branch of a split."""
        return self.outcome(nodes, average, None)

    @abstractmethod
    def details(self, nodes: Figures, node: int) -> list[str]:
        """More than the `outcome`, of one node."""

    def captions(self, nodes: Figures, node: int) -> list[str]:
        """What a picture adds beneath a leaf's value. Every node has as many lines."""
        return []

    def choice(self, nodes: Figures, node: int) -> Choice | None:
        """What a node advises, if the figure on show does not say."""
        return None

    def likeliest(self, rates: Array, most: int = 3) -> list[tuple[str, str]]:
        """The likeliest classes with their rates. Two classes keep their order, to line up."""
        listed = [0, 1] if len(rates) == 2 else self._likeliest_codes(rates, most)
        return [(level_text(self.target.classes[k]), percent(rates[k])) for k in listed]

    @staticmethod
    def _likeliest_codes(rates: Array, most: int) -> list[int]:
        by_rate = np.argsort(-rates.round(12), kind="stable")
        return [k for k in by_rate[:most].tolist() if rates[k]]

    # The report, whose reader has no statistics. The defaults are true of any kind of target.

    @property
    def explanation(self) -> str:
        """What its reader must know before the first figure."""
        return ""

    @property
    def caution(self) -> str:
        """What its reader must not conclude."""
        return "A tree shows what goes together, not what causes it."

    def particulars(self, nodes: Figures, node: int) -> list[str]:
        """The amounts that a node's figure is made from, where its rows alone do not tell them."""
        return []

    def limits(self, of_rows: Range) -> Range:
        """The range in which a group's figure must lie, given that of the rows' `Scored.y`."""
        return Range(-np.inf, np.inf)

    def gauges(self, keys: Iterable[str]) -> list[Gauge]:
        """The measures to list, of those with these keys."""
        return [Gauge(key, key.replace("_", " ").capitalize()) for key in keys]

    @property
    def headline(self) -> Gauge | None:
        """The measure of which `performance` speaks, if one can be put in plain words."""
        return None

    def performance(self, value: str, unsplit: str) -> str:
        """What follows "the tree", given its `headline` measure and that of a tree of one leaf."""
        return f"scores {value}, against {unsplit} with no segments"

    def comparison(self, measures: Mapping[str, float]) -> str:
        """What follows "the tree", if its measures hold a comparison of their own."""
        return ""

    # Leaves that hold an equation

    def equation(self, nodes: Figures, node: int, most: int | None = None) -> list[str]:
        """The terms of a node's equation, if it has one; or the `most` that matter most."""
        return []

    def leading_regressors(self, nodes: Figures) -> list[str]:
        """The regressors that move the leaves' predictions most, in order."""
        return []

    def drawn_regressor(self, nodes: Figures, children: list[int], column: str) -> int | None:
        """The regressor against which to draw the fitted lines of a split on a column, if any."""
        return None
