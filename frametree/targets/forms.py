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
        strips: The names of the places that a row's target can take, if it is not on a scale.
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
    strips: tuple[str, ...] = ()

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
    """The names of the two axes of a target's curves, and the time at which it predicts."""

    time_name: str
    share_name: str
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
