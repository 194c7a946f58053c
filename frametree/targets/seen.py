"""What a first look at the rows tells a target."""

from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np

from frametree.frames.types import ColumnType, Label
from frametree.limits import MAX_SIZE
from frametree.runtime.primitives import Array

# How the guess at the units scores a target: by its classes, by its ranks, or as it is.
Scoring = Literal["classes", "ranks", "values"]


class Range(NamedTuple):
    """The extremes of a numeric column. Those of no values are the wrong way round."""

    low: float = np.inf
    high: float = -np.inf

    @staticmethod
    def of(values: Array) -> "Range":
        return Range(float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))

    def merged(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))

    @property
    def can_be_summed(self) -> bool:
        """Whether powers of its values neither overflow nor vanish."""
        is_too_narrow = 0 < self.high - self.low < 1 / MAX_SIZE
        return max(-self.low, self.high) <= MAX_SIZE and not is_too_narrow

    def off_scale(self, name: str) -> str:
        return (
            f"Column {name!r} runs from {self.low:g} to {self.high:g}, and to be averaged its "
            f"scale must lie between {1 / MAX_SIZE:g} and {MAX_SIZE:g}."
        )


class Seen(NamedTuple):
    """A first look at the rows.

    Attributes:
        labels: The target's values in order, if it may be classified.
        class_rows: The rows of each of those.
        types, ranges: Those of the columns that were read, by name.
        arms: The values of the treatment, if there is one.
        survey: What `Target.survey` found in all the rows.
    """

    labels: list[Label]
    class_rows: Counter[Label]
    types: dict[str, ColumnType]
    ranges: dict[str, Range]
    arms: list[Label]
    survey: Any = None

    @property
    def usual_positive(self) -> Label:
        """The class that says yes, if one does, so that no direction hangs on which is the rarer.

        Otherwise the rarest, and on a tie the last.
        """
        spelt = {str(label).strip().casefold(): label for label in self.labels}
        for word in ("yes", "true", "1", "1.0"):
            if word in spelt:
                return spelt[word]
        for no, yes in (("n", "y"), ("f", "t")):  # alone, either letter may stand for anything
            if spelt.keys() == {no, yes}:
                return spelt[yes]
        return min(reversed(self.labels), key=self.class_rows.__getitem__)
