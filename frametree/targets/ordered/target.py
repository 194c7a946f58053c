"""A column of labels, some or all of which the option `order` puts along a scale."""

from dataclasses import replace
from typing import Any, Self

from frametree.frames.types import Label
from frametree.targets.classes.measures import ClassMeasures
from frametree.targets.classes.target import Classes
from frametree.targets.ordered.scores import OrderedScores
from frametree.targets.ordered.summary import OrderedSummary
from frametree.targets.ordered.wording import OrderedWording
from frametree.targets.seen import Seen
from frametree.targets.target import Parts, Target


class Ordered(Classes):
    """In a fit the scale's classes come first, lowest first. A refit adds new ones at the end."""

    parts = Parts(OrderedScores, OrderedSummary, ClassMeasures, OrderedWording)

    def checked(self, seen: Seen) -> Self:
        """Unless `positive` names another, the class to report on is the top of the scale."""
        target = super().checked(seen)
        points = [target.classes[code] for code in target.scale]
        return replace(
            target,
            classes=tuple(target.classes[code] for code in target.listed_codes),
            positive=points[-1] if points else target.positive,
        )

    def for_refit_of(self, old: Target) -> Self:
        """A class that was off the scale stays off it."""
        off_scale = set(old.classes) - set(old.options.order or old.classes)
        order = [label for label in self.options.order if label not in off_scale]
        target = super().for_refit_of(old)
        return replace(target, options=replace(target.options, order=order))

    @property
    def scale(self) -> dict[int, float]:
        order = self.options.order
        steps = max(len(order) - 1, 1)
        codes = {label: code for code, label in enumerate(self.classes)}
        return {codes[label]: step / steps for step, label in enumerate(order) if label in codes}

    def class_named(self, positive: Any) -> Label | list[Label]:
        """Among several classes, a point of the scale that no row has adds nothing."""
        if isinstance(positive, list):
            absent = [label for label in self.options.order if label not in self.classes]
            positive = [label for label in positive if label not in absent] or positive
        return super().class_named(positive)
