"""A number, or two classes, read with a treatment whose best arm is to be predicted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

from frametree.errors import DataError, OptionError, listing
from frametree.frames.types import ColumnType, Label
from frametree.targets.arms import choice
from frametree.targets.arms.measures import BestArmMeasures
from frametree.targets.arms.summary import BestArmSummary, ClassBestArmSummary
from frametree.targets.arms.wording import BestArmWording, ClassBestArmWording
from frametree.targets.effect.kernels import LEAST_ARM
from frametree.targets.effect.scores import EffectScores
from frametree.targets.effect.summary import arm_rows_of
from frametree.targets.effect.target import ClassEffect, Effect
from frametree.targets.figures import Figures
from frametree.targets.seen import Seen
from frametree.targets.target import Parts, listed_costs

_LONGEST_CODE = 2  # letters; in so short a name, such as `Aa`, the case may mean something


class BestArm(Effect):
    parts = Parts(EffectScores, BestArmSummary, BestArmMeasures, BestArmWording)

    def _with_arms(self, seen: Seen) -> Self:
        treatment = self.options.treatment
        if self.options.monotone:
            raise OptionError(
                f"`monotone` orders numbers, and this tree predicts the best arm of {treatment!r}. "
                "Leave it out, or compare two arms without `costs` or `better`."
            )
        _refuse_two_spellings(treatment, seen.arms)
        target = replace(super()._with_arms(seen), arm_type=seen.types[treatment])
        if isinstance(self.options.costs, Mapping):  # a tree's own costs are a list already
            what = f"an arm of {treatment!r}"
            costs = listed_costs(self.options.costs, target.prediction_type, target.arms, what)
            return replace(target, options=replace(target.options, costs=costs))
        return target

    def check_fitted(self, nodes: Figures) -> None:
        """A stray level would bar every split, and might be taken for the best arm."""
        least = min(LEAST_ARM, self.options.min_leaf)
        rows = arm_rows_of(nodes)[0]
        if rare := [arm for arm, n in zip(self.arms, rows, strict=True) if n < least]:
            raise DataError(
                f"The treatment {self.options.treatment!r} has under {least} rows of "
                f"{listing(rare)}, too few to compare. Correct those rows' arm, or drop them."
            )

    @property
    def prediction_type(self) -> ColumnType:
        assert self.arm_type is not None
        return self.arm_type

    def soundness(self) -> dict[str, bool]:
        return super().soundness() | {"arm_type": self.arm_type is not None}


class ClassBestArm(BestArm, ClassEffect):
    """Arms are compared on their rate of `positive`."""

    parts = Parts(EffectScores, ClassBestArmSummary, BestArmMeasures, ClassBestArmWording)

    def _with_arms(self, seen: Seen) -> Self:
        target = super()._with_arms(seen)
        costs = choice.arm_costs(target)
        if costs.max() - costs.min() >= 1:
            raise OptionError(
                f"`costs` are in the target's units, and no arm can add {costs.max():g} to a rate. "
                "Divide each cost by what one event is worth: 2 against a sale of 100 is 0.02."
            )
        return target


def _refuse_two_spellings(treatment: str, arms: Sequence[Label]) -> None:
    """Such as "Control" and "control ", which would be compared as if they were two arms."""
    arm_of_key: dict[str, Label] = {}
    for arm in arms:
        name = " ".join(str(arm).split())
        key = name.casefold() if len(name) > _LONGEST_CODE else name
        if (first := arm_of_key.setdefault(key, arm)) != arm:
            raise DataError(
                f"The treatment {treatment!r} holds {first!r} and {arm!r}, which seem to be one "
                "arm. Spell each arm in one way, or give these two distinct names."
            )
