"""A column of labels, whose leaves predict a class and give the rate of each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from frametree.errors import DataError, OptionError, listing
from frametree.frames.column import Column
from frametree.frames.text import Levels
from frametree.frames.types import Label
from frametree.limits import MAX_CLASSES, MAX_LEVELS
from frametree.options import listed_values
from frametree.runtime.primitives import Array
from frametree.targets.classes.measures import ClassMeasures
from frametree.targets.classes.scores import ClassScores
from frametree.targets.classes.summary import ClassSummary
from frametree.targets.classes.wording import ClassWording
from frametree.targets.figures import Figures
from frametree.targets.seen import Seen
from frametree.targets.target import Parts, Target, label_named, listed_costs


class Classes(Target):
    parts = Parts(ClassScores, ClassSummary, ClassMeasures, ClassWording)
    task = "classification"
    read_as = "level"

    def checked(self, seen: Seen) -> Self:
        count = len(seen.labels)
        if count > MAX_CLASSES:
            counted = f"over {MAX_LEVELS:,}" if count > MAX_LEVELS else f"{count:,}"
            raise DataError(
                f"The target {self.name!r} has {counted} classes, and the limit is "
                f"{MAX_CLASSES}. Merge its rare classes or, if it is a quantity, convert it to "
                'numbers and fit with task="regression".'
            )
        target = replace(self, classes=tuple(seen.labels), positive=seen.usual_positive)
        # A tree's own costs are a list already, and may name classes that these rows lack.
        if isinstance(self.options.costs, Mapping):
            what = f"a class of {self.name!r}"
            costs = listed_costs(self.options.costs, target.type, target.classes, what)
            return replace(target, options=replace(self.options, costs=costs))
        return target

    def for_refit_of(self, old: Target) -> Self:
        """The old classes come first, and the same one is reported on."""
        if not old.classes:
            return self
        was, now = old.type.family, self.type.family
        if was != now and {was, now} != {"boolean", "number"}:
            raise DataError(
                f"The target {self.name!r} held {was} values when the tree was fitted, but holds "
                f"{now} values here. Convert it back to that type."
            )
        if not set(self.classes) & set(old.classes):
            raise old.unknown_classes()

        new_classes = [label for label in self.classes if label not in old.classes]
        classes = (*old.classes, *new_classes)
        column_type = old.type
        # The old type may be too narrow for the new classes: booleans for 2, or integers for 0.5.
        if new_classes and (old.type.is_number or old.type.name == "boolean"):
            column_type = old.type if old.type.is_float else self.type
            if column_type.is_number:
                classes = tuple(int(label) if type(label) is bool else label for label in classes)

        labels = [classes[code] for code in old.positive_codes]
        positive = labels if isinstance(old.positive, list) else labels[0]
        options = replace(self.options, positive=None if old.options.positive is None else positive)
        return replace(self, type=column_type, options=options, classes=classes, positive=positive)

    @property
    def fit_options(self) -> dict[str, Any]:
        if self.options.monotone:  # a rule is about `positive`, so other rows may not choose anew
            return super().fit_options | {"positive": self.positive}
        return super().fit_options

    def values(self, column: Column) -> Array:
        return self.class_codes(column).astype(float)

    def observed(self, column: Column, rows: Array) -> Array:
        return self.class_codes(column)[rows]

    @property
    def for_scored(self) -> Self:
        return replace(super().for_scored, classes=(*self.classes, "new classes"))

    def strata(self, column: Column) -> Array:
        return column.to_levels().values

    def class_named(self, positive: Any) -> Label | list[Label]:
        return class_among(self, positive)

    def soundness(self) -> dict[str, bool]:
        return {"classes": bool(self.classes), "regressors": not self.regressors}

    def completed(self, nodes: Figures) -> Self:
        """Format 1 has no `positive`: it was the rarest class, and on a tie the last."""
        if self.positive is not None:
            return self
        rates = nodes.rates[0].round(12)
        if len(rates) > 2:
            rates = np.where(rates > 0, rates, np.inf)
        last_rarest = np.flatnonzero(rates == rates.min())[-1]
        return replace(self, positive=self.classes[last_rarest])


def class_among(target: Target, positive: Any) -> Label | list[Label]:
    """The class that the user means by `positive` or, for a list, the classes in their order."""
    names = listed_values(positive)
    if names is None:
        return _one_class(target, positive)
    labels = {_one_class(target, name) for name in names}
    if not labels or len(labels) == len(target.classes) > 1:
        raise OptionError(
            f"`positive` lists {'every' if labels else 'no'} class of {target.name!r}, so its rate "
            f"would be the same everywhere. Choose some of {listing(target.classes, 12)}."
        )
    in_order = [target.classes[code] for code in target.listed_codes]
    return [label for label in in_order if label in labels]


def _one_class(target: Target, positive: Any) -> Label:
    """Text may be in any case, as it may in new rows, unless case tells two classes apart."""
    spelling = Levels(levels=tuple(map(str, target.classes)))
    name = positive
    if isinstance(positive, str) and spelling.is_sound():
        (name,) = spelling.spelt([positive])
    label = label_named(target.type, target.classes, name)
    if label is None:
        raise OptionError(
            f"positive={positive!r} is not a class of {target.name!r}. "
            f"Choose from {listing(target.classes, 12)}."
        )
    return label
