"""A change as steps from the value before to the value after, and the words for each figure."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from frametree.analysis.change.explanation import Change
from frametree.analysis.change.rules import Rule
from frametree.frames.words import Unit, counted, percent
from frametree.nodes.branches import level_names
from frametree.nodes.model import Feature
from frametree.views import wording
from frametree.views.drawing.scale import Scale, scale_for
from frametree.views.measure import NumberFormat, measure_of

ARROW, MINUS, NO_VALUE = "→", "\N{MINUS SIGN}", "none"
_POINTS = Unit("", " points", " point")
_LEAST_PLAIN_STEP = 1e-6  # a change that is smaller has no fixed number of decimals
_FINER_SHARE = 0.05  # a share that moved by less gets a decimal


class Step(NamedTuple):
    """One segment. Pairs hold a figure before and after.

    Attributes:
        number: As the table's `node`.
        start: The value that the steps before it have reached.
    """

    number: int
    rule: Rule
    n: tuple[int, int]
    shares: tuple[float, float]
    values: tuple[float, float]
    interval: tuple[float, float]
    p_value: float
    start: float
    mix: float
    rate: float

    @property
    def effect(self) -> float:
        return self.mix + self.rate

    @property
    def turn(self) -> float:
        """Where its mix effect ends, and its rate effect starts."""
        return self.start + self.mix

    @property
    def end(self) -> float:
        return self.start + self.effect


class Waterfall:
    """A change, with the user's names for its columns and format for its numbers.

    Attributes:
        periods: The two levels of `by` as conditions, such as "month = 5".
        values: The overall value before and after.
        steps: The segments with the largest effect first, but that of all other rows last.
    """

    def __init__(
        self, change: Change, labels: Mapping[Any, Any] | None, number_format: NumberFormat
    ) -> None:
        self.change = change
        self.measure = measure_of(change.root, labels, number_format)
        names = {str(name): str(label) for name, label in (labels or {}).items()}
        by = Feature(names.get(change.sides.by, change.sides.by), change.sides.type, "level")
        self.levels = level_names(by, change.sides.labels)
        self.periods = [f"{by.name} = {level}" for level in self.levels]
        self.values = _pair(change.overall, "value", 0)
        self.n = _pair(change.overall, "n", 0)
        self.p_value = float(change.overall["p_value"][0])
        self.steps = _steps(change, names, self.values[0])
        self._largest_step = max(abs(size) for step in self.steps for size in (step.mix, step.rate))

    @property
    def total(self) -> float:
        return self.values[1] - self.values[0]

    @property
    def title(self) -> str:
        return f"What moved the {self.measure.name}"

    @property
    def size_name(self) -> str:
        """What shares are of."""
        target = self.measure.tree.target
        return wording.weighted(self.measure.tree) + (target.weighed_by or "rows")

    @property
    def rows(self) -> str:
        """Which rows are compared, and what the tests count."""
        before, after = (
            f"{counted(n, 'row', 'rows')} with {period}"
            for n, period in zip(self.n, self.periods, strict=True)
        )
        tree = self.measure.tree
        return f"{before}, and {after}{wording.weighting(tree)}{wording.units(tree)}."

    @property
    def cautions(self) -> list[str]:
        """On values so far from the rest that they may be the whole change."""
        return [note.statement for note in self.change.notes if note.kind == "outlying"]

    def scale(self, steps: int) -> Scale:
        """Round ticks that span the waterfall, and need not include zero."""
        reached = np.array([(step.start, step.turn, step.end) for step in self.steps]).ravel()
        measure = self.measure
        written = measure.written or measure.write
        if measure.in_percent and written is None:
            in_points = scale_for(100 * reached, False, steps, unit=Unit("", "%", "%"))
            return Scale([tick / 100 for tick in in_points.ticks], in_points.labels)
        return scale_for(reached, False, steps, written, measure.unit)

    def rule(self, step: Step) -> tuple[str, str]:
        """A segment's conditions, and its exceptions if it has any."""
        text, exceptions = step.rule.parts(self.change.root, wording.MOST_LEVELS)
        return text, f"except where {', or where '.join(exceptions)}" if exceptions else ""

    def value(self, value: float) -> str:
        """A mean or a rate, with the digits that show the steps."""
        if math.isnan(value):
            return NO_VALUE
        return self._written(value, Unit("", "%", "%") if self.measure.in_percent else None)

    def size(self, difference: float) -> str:
        """A difference, without its sign."""
        unit = _POINTS if self.measure.in_percent else self.measure.unit.of_differences
        return self._written(abs(difference), unit)

    def signed(self, difference: float) -> str:
        size = self.size(difference)
        if size == self.size(0):
            return size
        return ("+" if difference > 0 else MINUS) + size

    def values_of(self, step: Step) -> str:
        return f" {ARROW} ".join(map(self.value, step.values))

    def shares_of(self, step: Step) -> list[str]:
        before, after = step.shares
        is_too_coarse = 0 < abs(after - before) < _FINER_SHARE
        texts = [percent(share) for share in step.shares]
        return [
            f"{share:.1%}" if is_too_coarse and "." not in text and 0 < share < 1 else text
            for share, text in zip(step.shares, texts, strict=True)
        ]

    def _written(self, number: float, unit: Unit | None) -> str:
        measure = self.measure
        factor = 100 if measure.in_percent else 1
        step = float(f"{factor * self._largest_step:.2g}")
        if measure.written or measure.write:
            return measure.text(number)
        if step < _LEAST_PLAIN_STEP:
            return (unit or measure.unit).around(f"{factor * number:,.6g}")
        least_decimals = 1 if measure.in_percent else 0
        decimals = max(1 - math.floor(math.log10(step)), least_decimals)  # two digits of the step
        return (unit or measure.unit).around(f"{factor * number:z,.{decimals}f}")


def _pair(columns: Mapping[str, Any], name: str, position: int) -> tuple[Any, Any]:
    return columns[f"{name}_before"][position].item(), columns[f"{name}_after"][position].item()


def _steps(change: Change, names: Mapping[str, str], start: float) -> list[Step]:
    figures = change.segments
    steps = []
    for position in np.argsort(change.numbers == 0, kind="stable"):
        step = Step(
            number=int(change.numbers[position]),
            rule=change.rules[position].renamed(names),
            n=_pair(figures, "n", position),
            shares=_pair(figures, "share", position),
            values=_pair(figures, "value", position),
            interval=(figures["ci_low"][position], figures["ci_high"][position]),
            p_value=float(figures["p_value"][position]),
            start=start,
            mix=float(figures["mix_effect"][position]),
            rate=float(figures["rate_effect"][position]),
        )
        steps.append(step)
        start = step.end
    return steps
