"""The forms in which a target hands a node's prediction to exports, pictures and reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from frametree.frames.words import figure, percent
from frametree.runtime.primitives import Array

Limits = tuple[float, float] | None  # the range that a number is held to, if any
_MOST_RIVALS_NAMED = 2


class Term(NamedTuple):
    """One regressor's part in a prediction: `coef * (x - mean)`."""

    name: str
    coef: float
    mean: float
    range: Limits


class Formula(NamedTuple):
    """A number that a node predicts, as exports spell it."""

    constant: float
    terms: list[Term]
    range: Limits


class Box(NamedTuple):
    """One node's box plot. `low` and `high` end its whiskers, or are its sides if it has none.

    Attributes:
        lines: The values that are marked across it, or across a whisker.
        median: The one of those that is bold, if any.
    """

    low: float
    bottom: float
    top: float
    high: float
    lines: list[float]
    median: float | None


class Boxes(NamedTuple):
    """The box plots of a tree's nodes.

    Attributes:
        values: Shape (nodes, marks), rising across.
        names, words: What each mark is called, in short and in full.
        sides, median: The marks between which a box runs, and the one that is bold, if any.
        key: Sentences that say what a box shows.
    """

    values: Array
    names: list[str]
    words: list[str]
    sides: tuple[int, int]
    median: int | None
    key: str

    def of(self, node: int) -> Box:
        values = self.values[node].tolist()
        bottom, top = (values[side] for side in self.sides)
        median = None if self.median is None else values[self.median]
        return Box(values[0], bottom, top, values[-1], values, median)


@dataclass(frozen=True)
class Shown:
    """The one figure of a node that pictures compare.

    Attributes:
        name, word: What it is, in full and in a word.
        of_rows: From scored rows' targets to the amounts that it averages.
        spread: Its text has the digits to show differences of this size.
        from_overall: Bars start at the root's value, not at zero.
        is_stacked: Every class is on show, and the figure is the rate of the likeliest.
        is_averaged: It is a figure of groups of rows, and says little of any one.
        contrast: For a difference, what it is between, as in "from arm = old to new".
        write: How it is written, if neither as a plain number nor as a percentage.
        parts: Figures of each node, by name, that a picture of groups of rows shows instead.
            `Measures.averages` then has a row for each. `parts_name` says what they are.
        of_strays: For each split, the figure of the rows that fit no branch, if it is not what is
            left when the branches are taken from the node.
        strips: The names of the places that a row's target can take, if it is not on a scale.
        boxes: How each node's rows spread along the figure's scale, if the tree knows.
    """

    name: str
    word: str
    values: Array
    of_rows: Callable[[Array], Array] = np.asarray
    spread: float = np.nan
    in_percent: bool = False
    from_overall: bool = False
    is_stacked: bool = False
    is_averaged: bool = False
    contrast: str = ""
    write: Callable[[float], str] | None = None
    parts: dict[str, Array] = field(default_factory=dict)
    parts_name: str = ""
    of_strays: Array | None = None
    strips: tuple[str, ...] = ()
    boxes: Boxes | None = None

    @property
    def start(self) -> float:
        return float(self.values[0]) if self.from_overall else 0

    def text(self, value: float) -> str:
        if self.write is not None:
            return self.write(value)
        return percent(value) if self.in_percent else figure(value, self.spread)


class Choice(NamedTuple):
    """What a node advises, where its figure does not say.

    Attributes:
        noun: What is chosen, as in "best arm".
        rivals: The other choices that its rows cannot rule out, likeliest first.
    """

    noun: str
    chosen: str
    rivals: list[str]

    def __str__(self) -> str:
        if len(self.rivals) > _MOST_RIVALS_NAMED:
            return f"{self.chosen} (or {len(self.rivals)} others)"
        return f"{self.chosen} (or {', '.join(self.rivals)})" if self.rivals else self.chosen


class Gauge(NamedTuple):
    """One of a target's measures, as a report presents it.

    Attributes:
        key: Its key in `Measures.overall`.
        meaning: A few words on what it is, and on which way is better.
        form: A "share" is a percentage, a "score" has two decimals, and a "difference" is in the
            target's own unit. A "total" is a number that adds up over rows; the others average.
            An "error" is the standard error of such an average.
        write: How it is written, if not as its form says.
    """

    key: str
    name: str
    meaning: str = ""
    form: Literal["number", "share", "score", "difference", "total", "error"] = "number"
    higher_is_better: bool = False
    write: Callable[[float], str] | None = None


class Timeline(NamedTuple):
    """The words for a target's curves, and the time at which it predicts.

    Attributes:
        state: What a curve gives the share of rows that are in, such as "still without churn".
    """

    time_name: str
    state: str
    horizon: float


class Curve(NamedTuple):
    """A survival curve. Each array has an entry for each time with events.

    Attributes:
        end: The longest time for which a row was watched.
    """

    time: Array
    at_risk: Array
    events: Array
    survival: Array
    ci_low: Array
    ci_high: Array
    end: float
