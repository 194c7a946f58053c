"""A number, or classes, read with the column that `treatment` names."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from frametree.errors import DataError, OptionError, listing
from frametree.frames.column import Column
from frametree.frames.types import Label
from frametree.limits import MAX_ARMS
from frametree.options import Options
from frametree.runtime.primitives import Array
from frametree.targets.classes.target import class_among
from frametree.targets.effect.measures import EffectMeasures
from frametree.targets.effect.scores import EffectScores
from frametree.targets.effect.summary import ClassEffectSummary, EffectSummary
from frametree.targets.effect.wording import ClassEffectWording, EffectWording, rate_of_positive
from frametree.targets.figures import Scored
from frametree.targets.mean.target import Mean
from frametree.targets.seen import Seen
from frametree.targets.target import Parts, Target, label_named


class Effect(Mean):
    parts = Parts(EffectScores, EffectSummary, EffectMeasures, EffectWording)

    def checked(self, seen: Seen) -> Self:
        return super().checked(seen)._with_arms(seen)

    def _with_arms(self, seen: Seen) -> Self:
        control = self._control_among(seen)
        treated = [arm for arm in seen.arms if arm != control]
        options = replace(self.options, control=control)
        return replace(self, arms=(control, *treated), options=options)

    def _control_among(self, seen: Seen) -> Label:
        treatment = self.options.treatment
        arms = seen.arms
        if len(arms) < 2:
            raise DataError(
                f"An effect compares two arms or more, and the treatment {treatment!r} holds "
                f"{listing(arms)}. Include both, or all of them."
            )
        if len(arms) > MAX_ARMS:
            raise DataError(
                f"The treatment {treatment!r} holds {listing(arms, 6)}, and the limit is "
                f"{MAX_ARMS} arms. Merge similar arms, or filter the rows to fewer."
            )
        named = self.options.control
        if named is None:
            if arms == list(range(len(arms))):
                return arms[0]
            raise OptionError(
                f"Say which arm of {treatment!r} is the baseline: "
                f"control={' or '.join(map(repr, arms))}."
            )
        control = label_named(seen.types[treatment], arms, named)
        if control is None:
            raise OptionError(
                f"control={named!r} is not an arm of {treatment!r}. Choose from {listing(arms)}."
            )
        return control

    def for_refit_of(self, old: Target) -> Self:
        if self.options.treatment == old.options.treatment and {*self.arms} != {*old.arms}:
            raise DataError(
                f"The tree compares the arms {listing(old.arms)} of {self.options.treatment!r}, "
                f"and the data has {listing(self.arms)}. "
                f"Pass rows of the same {_word_for(old.arms)}."
            )
        return self

    @staticmethod
    def idle_rows(options: Options, target: Column, auxiliary: Column) -> Array:
        """None may be left out for having no arm: that could bias the effect, so it is refused."""
        if (auxiliary.is_missing() & ~target.is_missing()).any():
            raise DataError(
                f"The treatment {auxiliary.name!r} has missing values. Drop those rows, or give "
                "each its arm."
            )
        return np.zeros(len(target), bool)

    def with_auxiliary(self, y: Array, column: Column | None) -> tuple[Array, Array]:
        """One column: the row's position among the `arms`, or below 0 if it is in none."""
        assert column is not None
        codes = {label: code for code, label in enumerate(self.arms)}
        arm = column.to_levels().recoded(codes).values
        return y, arm.astype(float)[:, None]

    def scored(self, rows: Scored) -> Scored:
        if (rows.auxiliary < 0).any():
            raise DataError(
                f"The tree compares the arms {listing(self.arms)} of {self.options.treatment!r}, "
                f"and the data has another. Filter the rows to those {_word_for(self.arms)}."
            )
        return rows

    def compared_groups(self, rows: Scored) -> dict[Label, Array]:
        return {arm: rows.auxiliary[:, 0] == code for code, arm in enumerate(self.arms)}

    def check_comparable(self, by: str, values: Array) -> None:
        if np.isnan(values).all():
            every_arm = "both arms" if len(self.arms) == 2 else "every arm"
            raise OptionError(
                f"No segment has {every_arm} of {self.options.treatment!r} in one level of {by!r}, "
                "so there are no effects to compare. `rules` gives each arm's own figures."
            )

    def soundness(self) -> dict[str, bool]:
        are_distinct = 2 <= len({*self.arms}) == len(self.arms) <= MAX_ARMS
        return super().soundness() | {"arms": are_distinct and self.arms[0] == self.options.control}


class ClassEffect(Effect):
    """The effect on the rate of `positive`: a mean of ones and zeros."""

    parts = Parts(EffectScores, ClassEffectSummary, EffectMeasures, ClassEffectWording)
    task = "classification"
    read_as = "level"
    is_averaged = False

    def checked(self, seen: Seen) -> Self:
        if len(seen.labels) > 2 and self.options.positive is None:
            raise DataError(
                f"An effect is on a number or on two classes, and {self.name!r} has "
                f"{listing(seen.labels, 6)}. Name the class or classes of interest as `positive`."
            )
        classes = tuple(seen.labels)
        positive: Any = seen.usual_positive
        if self.type.family in ("boolean", "number") and {*classes} <= {0, 1}:
            classes = tuple(map(type(positive), (0, 1)))
            positive = classes[1]  # even if no row has it
        target = replace(self, classes=classes)
        if self.options.positive is not None:
            positive = class_among(target, self.options.positive)
        return replace(target, positive=positive)._with_arms(seen)

    def for_refit_of(self, old: Target) -> Self:
        target = super().for_refit_of(old)
        if not old.classes:
            return target
        if len(old.classes) == 2 and not set(self.classes) <= set(old.classes):
            raise old.unknown_classes()
        options = replace(self.options, positive=old.options.positive)
        return replace(
            target, type=old.type, options=options, classes=old.classes, positive=old.positive
        )

    @property
    def fit_options(self) -> dict[str, Any]:
        return super().fit_options | {"positive": self.positive}

    def values(self, column: Column) -> Array:
        return np.isin(self.class_codes(column), self.positive_codes).astype(float)

    def observed(self, column: Column, rows: Array) -> Array:
        codes = self.class_codes(column)[rows]
        # A tree that saw one class cannot know the name of the other.
        if len(self.classes) == 2 and (codes == len(self.classes)).any():
            raise self.unknown_classes()
        return np.isin(codes, self.positive_codes).astype(float)

    def class_named(self, positive: Any) -> Label | list[Label]:
        named = replace(self, positive=class_among(self, positive))
        if self.positive is None or named.positive_codes != self.positive_codes:
            raise OptionError(
                f"This tree's effects are on {rate_of_positive(self)}. For another class, fit "
                f"again with positive={positive!r}."
            )
        return self.positive

    def soundness(self) -> dict[str, bool]:
        is_named = self.options.positive is not None
        has_two_sides = self.positive is not None and (len(self.classes) <= 2 or is_named)
        return super().soundness() | {"classes": has_two_sides, "target_type": True}


def _word_for(arms: tuple[Label, ...]) -> str:
    return "two" if len(arms) == 2 else "arms"
