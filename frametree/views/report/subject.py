"""What the parts of a report share: the findings, and how their figures and rows are written."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from frametree.analysis.findings import Findings, Segment, Verdict
from frametree.analysis.review import Performance, Review
from frametree.analysis.tables import Columns
from frametree.frames.words import counted, figure, level_text, percent
from frametree.nodes.tree import Tree
from frametree.notes import Note
from frametree.runtime.primitives import Array
from frametree.targets.forms import Box, Boxes, Gauge
from frametree.targets.wording import Wording
from frametree.views.class_colors import class_colors
from frametree.views.measure import Measure
from frametree.views.report.conditions import Conditions
from frametree.views.report.markup import Html, tag

# How the report chose the rows that test a tree: the latest, or at random, singly or in wholes.
Choice = Literal["latest", "rows", "units", "periods"]
NO_FIGURE = "–"
_CLOSE_RATES = 0.1  # rates that all lie within so much get a decimal


class Stability(NamedTuple):
    table: Columns
    resamples: int


@dataclass
class Subject:
    """A tree's findings, with the user's names for its columns.

    Attributes:
        choice: None if the user gave the tree and the rows.
        cross_validated: The performance of trees like this one, if no rows were held out.
    """

    review: Review
    findings: Findings
    measure: Measure
    choice: Choice | None
    cross_validated: Performance | None
    stability: Stability | None
    rows_left_out: list[Note]

    @property
    def tree(self) -> Tree:
        """Under the user's names. `review.tree` has the real ones."""
        return self.measure.tree

    @property
    def wording(self) -> Wording:
        return self.tree.target.wording

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.tree)

    @property
    def is_checked(self) -> bool:
        return self.review.is_checked

    # Rows

    @property
    def own_rows(self) -> str:
        """A word for the tree's own rows."""
        return "training" if self.tree.model.rows == "training" else "earlier"

    @property
    def checking_rows(self) -> str:
        """A word for the rows that were given to check it."""
        if not self.is_checked:
            return self.own_rows
        is_held_out = self.choice or self.review.refitted.model.rows == "held-out"
        return "held-out" if is_held_out else "review"

    def the(self, whose: str, noun: str = "rows") -> str:
        """As in "the training rows". With only one set of rows, it needs no name."""
        return f"the {whose} {noun}" if self.is_checked else f"the {noun}"

    @property
    def size_name(self) -> str:
        """What a segment's share is of."""
        weighted = "" if self.review.roles.options.weights is None else "weighted "
        return weighted + (self.tree.target.weighed_by or "rows")

    # Figures

    def text(self, value: float) -> str:
        """A value of the figure by which segments are compared."""
        if math.isnan(value):
            return NO_FIGURE
        value = float(f"{value:.12g}")  # a lazy source may be summed in any order
        if self._needs_a_decimal and 0.01 < value < 0.99:
            return f"{value:.1%}"
        return self.measure.text(value)

    def range_text(self, low: float, high: float) -> str:
        """As in "2 to 5 per 1,000": words that follow both ends are written once."""
        start, end = self.text(low), self.text(high)
        number, space, unit = start.partition(" ")
        return f"{number if space and end.endswith(space + unit) else start} to {end}"

    @cached_property
    def _needs_a_decimal(self) -> bool:
        measure = self.measure
        is_plain_percent = measure.in_percent and measure.write is None and measure.written is None
        return is_plain_percent and np.ptp(measure.values) < _CLOSE_RATES

    def gauge_text(self, gauge: Gauge, measures: dict[str, float]) -> str:
        value = measures.get(gauge.key, math.nan)
        if math.isnan(value):
            return NO_FIGURE
        if gauge.write is not None:
            return gauge.write(value)
        if gauge.form == "share":
            return percent(value)
        if gauge.form == "score":
            return f"{value:.2f}" if value >= 0 else "below 0"
        if gauge.form != "difference":
            return figure(value)
        is_rounding_error = abs(value) < 1e-9 * np.abs(self.measure.values).max()
        difference = 0.0 if is_rounding_error else value
        if self.measure.written is not None:
            return self.measure.text(difference)
        return self.measure.unit.of_differences.around(figure(difference))

    def particulars(self, node: int, quartiles: Array | None) -> list[str]:
        """What else to know of a leaf's or the root's figure, in the checking rows."""
        refitted = self.review.refitted
        if not refitted.n[node]:
            return []
        lines = self.wording.particulars(refitted, node)
        if boxes := self._checked_boxes:
            marks = zip(boxes.words, boxes.values[node], strict=True)
            lines += [f"{words} {self.text(value)}" for words, value in marks]
        if quartiles is not None and not np.isnan(quartiles).any():
            low, median, high = map(self.text, quartiles)
            lines.append(f"median {median}")
            if low != high:
                lines.append(f"middle half {low} to {high}")
        return lines

    def box(self, segment: Segment) -> Box | None:
        """The box plot of a leaf's checking rows, if the tree has quantiles and it has rows."""
        has_box = segment.number is not None and segment.checked.n > 0
        return self._checked_boxes.of(segment.node) if has_box and self._checked_boxes else None

    @cached_property
    def _checked_boxes(self) -> Boxes | None:
        return self.measure.boxes and self.wording.shown(self.review.refitted).boxes

    def class_name(self, code: int) -> str:
        return level_text(self.tree.target.classes[code])

    def predicted_class(self, segment: Segment) -> str:
        return self.class_name(self.tree.value[segment.node])

    # Colours, as classes of the style sheet

    def tone(self, node: int) -> str:
        """That of the node's predicted class, or of its side of the overall figure."""
        if self.measure.is_stacked:
            return self.hue(int(self.tree.value[node]))
        return "high" if self.measure.values[node] > self.measure.overall else "low"

    @cached_property
    def coloured_classes(self) -> list[int]:
        return list(class_colors(self.tree))

    def hue(self, code: int) -> str:
        coloured = self.coloured_classes
        return f"hue{coloured.index(code)}" if code in coloured else "rest"


def rows(count: int, whose: str = "") -> str:
    """As in "1 row" or "300 training rows"."""
    return counted(count, f"{whose} row".lstrip(), f"{whose} rows".lstrip())


def verdict_flag(verdict: Verdict) -> Html:
    return tag(f"span.flag.{verdict.name.lower()}", verdict.value)


def segment_flag(segment: Segment) -> Html:
    """A far-off figure from a handful of rows is not "close", though it cannot be called."""
    if segment.verdict is None:
        return Html()
    if segment.interval is None:
        return tag("span.flag.too_close", "too few to call")
    return verdict_flag(segment.verdict)
