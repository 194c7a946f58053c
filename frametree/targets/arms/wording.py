"""The words for a best arm, for how sure it is, and for each arm's effect."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from frametree.frames.words import all_of, counted, figure, level_text
from frametree.runtime.primitives import Array
from frametree.targets.arms import choice
from frametree.targets.balance import balance_of
from frametree.targets.effect.kernels import CONTROL, TREATED
from frametree.targets.effect.summary import arm_means_of, arm_rows_of
from frametree.targets.effect.wording import (
    R_LOSSES,
    ClassEffectWording,
    EffectWording,
    arm_means_of_strays,
)
from frametree.targets.figures import Figures
from frametree.targets.forms import Choice, Gauge, Shown
from frametree.targets.seen import Range
from frametree.targets.wording import Average

_CONFIDENCE = 0.95
_ERRORS_IN_A_MARGIN = 1.96  # the normal quantile for that confidence


class BestArmWording(EffectWording):
    noun = "best-arm"

    @property
    def _arm_names(self) -> list[str]:
        """A bare number would be taken for one of the figures beside it."""
        prefix = "arm " if self.target.prediction_type.is_number else ""
        return [prefix + level_text(arm) for arm in self.target.arms]

    @property
    def _control(self) -> str:
        return f"{self.target.options.treatment} = {level_text(self.target.arms[CONTROL])}"

    @property
    def _after_costs(self) -> str:
        return ", after costs" if self.target.options.costs else ""

    @property
    def _meaning_of_best(self) -> str:
        most = "highest" if choice.direction(self.target) > 0 else "lowest"
        meaning = f"The best arm has the {most} {self._subject.removeprefix('the ')}"
        costs = [
            f"{self._cost_text(cost)} for {name}"
            for name, cost in zip(self._arm_names, choice.arm_costs(self.target), strict=True)
            if cost
        ]
        return f"{meaning}, after a cost of {all_of(costs)}" if costs else meaning

    def _cost_text(self, cost: float) -> str:
        return self._unit.of_differences.around(f"{cost:,.12g}")

    @property
    def topic(self) -> str:
        return f"the effects on {self.target.name}"

    @property
    def event_name(self) -> str:
        return "total benefit"

    @property
    def footnote(self) -> str:
        sentences = [
            f"{self._meaning_of_best}; arms in brackets are too close to rule out.",
            f"An arm's effect is its change from {self._control}; ± gives its 95% interval.",
        ]
        return " ".join([*sentences, *balance_of(self.target.options).sentences()])

    # One node

    def choice(self, nodes: Figures, node: int) -> Choice:
        names = self._arm_names
        (rivals,) = choice.rivals(self.target, nodes, np.array([node]), _CONFIDENCE)
        return Choice("best arm", names[nodes.value[node]], [names[arm] for arm in rivals])

    @property
    def _from_arm_to_arm(self) -> str:
        contrast = f"in {self._subject} from {self._control} to the best arm{self._after_costs}"
        is_turned = choice.direction(self.target) < 0
        return f"{contrast}, with a fall counted as a gain" if is_turned else contrast

    def shown(self, nodes: Figures) -> Shown:
        effects = nodes.kind_figures["effects"].T
        return replace(
            super().shown(nodes),
            name=f"{'net ' if self.target.options.costs else ''}benefit of the best arm",
            word="benefit",
            parts=dict(zip(self._arm_names[TREATED:], effects, strict=True)),
            parts_name=f"effect on {self._subject}, against {self._control}",
        )

    def outcome(self, nodes: Figures, average: Average, leaf: int | None) -> list[str]:
        arms = self._named(self._figure_texts(nodes, average(arm_means_of(nodes)), leaf))
        return arms if leaf is None else [f"best: {self.choice(nodes, leaf)}", *arms]

    def outcome_of_strays(self, nodes: Figures, average: Average, split: int) -> list[str]:
        return self._named(self._figure_texts(nodes, arm_means_of_strays(nodes, split), None))

    def captions(self, nodes: Figures, node: int) -> list[str]:
        """A narrow column may break a line after an arm's name, but not within its figure."""
        return [f"best: {self.choice(nodes, node)}", *self._named(self._brief_texts(nodes, node))]

    def details(self, nodes: Figures, node: int) -> list[str]:
        best, *arms = self.outcome(nodes, lambda figures: figures[node], node)
        rows = arm_rows_of(nodes)[node]
        return [best, *(f"{arm} (n={n:,.0f})" for arm, n in zip(arms, rows, strict=True))]

    def _named(self, texts: list[str]) -> list[str]:
        return [f"{name}: {text}" for name, text in zip(self._arm_names, texts, strict=True)]

    def _figure_texts(self, nodes: Figures, means: Array, node: int | None) -> list[str]:
        """The control's mean, and each other arm's effect, with its margin if it is one node's."""
        margins = np.full(len(means), np.nan)
        if node is not None:
            (margins,) = choice.margins(nodes, np.array([node]), np.array([CONTROL]), _CONFIDENCE)
        texts = [self._mean_text(nodes, means[CONTROL])]
        for arm in range(TREATED, len(means)):
            effect = self._difference_text(nodes, means[arm] - means[CONTROL])
            texts.append(f"{effect} {self._plus_or_minus(nodes, margins[arm])}".rstrip())
        return texts

    def _brief_texts(self, nodes: Figures, node: int) -> list[str]:
        """Those of one node, to stand beneath its benefit, which has said if they are points."""
        texts = self._figure_texts(nodes, arm_means_of(nodes)[node], node)
        return [text.replace(" points", "").replace(" ", "\xa0") for text in texts]

    # The report

    @property
    def explanation(self) -> str:
        return (
            f"The column {self.target.options.treatment} puts each row in one of "
            f"{len(self.target.arms)} arms. "
            f"{self._meaning_of_best}. Its benefit is how much better it does than "
            f"{self._control}{self._after_costs}."
        )

    def particulars(self, nodes: Figures, node: int) -> list[str]:
        """Each arm's mean, rows and effect. A node that lacks an arm holds its parent's means."""
        rows = arm_rows_of(nodes)[node]
        effects = self._brief_texts(nodes, node)
        lines = []
        for arm, name in enumerate(self._arm_names):
            text = counted(int(rows[arm]), "row", "rows")
            if rows.all():
                text = f"{self._mean_text(nodes, arm_means_of(nodes)[node, arm])} in {text}"
                text += "" if arm == CONTROL else f", effect {effects[arm]}"
            lines.append(f"{name}: {text}")
        return lines

    def limits(self, of_rows: Range) -> Range:
        reach = super().limits(of_rows).high + choice.arm_costs(self.target).max()
        return Range(-reach, reach)

    def _value_text(self, value: float) -> str:
        return self._unit.around(figure(value))

    def _gap_text(self, gap: float) -> str:
        return self._unit.of_differences.around(figure(gap))

    def gauges(self, keys: Iterable[str]) -> list[Gauge]:
        outcome = f"{self._subject[0].upper()}{self._subject[1:]}{self._after_costs}"
        return [
            Gauge(
                "value",
                "Following the tree",
                f"{outcome}, if each segment gets its best arm.",
                write=self._value_text,
            ),
            Gauge(
                "single_arm_value",
                "Best single arm",
                "The same, segment by segment, if all get the arm that was best overall.",
                write=self._value_text,
            ),
            Gauge("gap", "Gap", "Above 0 if the tree does better.", write=self._gap_text),
            Gauge(
                "gap_se",
                "Standard error of the gap",
                "A gap of under twice this may be chance.",
                "error",
                write=self._gap_text,
            ),
            *R_LOSSES,
        ]

    def comparison(self, measures: Mapping[str, float]) -> str:
        gap = measures["gap"]
        margin = _ERRORS_IN_A_MARGIN * measures["gap_se"]
        if np.isnan(gap + margin):
            return "cannot be judged, as too few of the rows are in the arms that it picks."
        if gap == 0 and margin == 0:
            return "does just as the best single arm does, so its segments change no decision."
        values = (
            f"picks arms that bring {self._subject} to {self._value_text(measures['value'])}"
            f"{self._after_costs}, against {self._value_text(measures['single_arm_value'])} with "
            "the best single arm for all."
        )
        difference = f"{'better' if gap > 0 else 'worse'} by {self._gap_text(abs(gap))}"
        verdict = "more than chance explains" if abs(gap) > margin else "which chance could explain"
        return f"{values} That is {difference} ± {self._gap_text(margin)}, {verdict}."


class ClassBestArmWording(BestArmWording, ClassEffectWording):
    def _cost_text(self, cost: float) -> str:
        points = f"{100 * cost:.6g}"
        return f"{points} {'point' if points == '1' else 'points'}"

    def _value_text(self, value: float) -> str:
        return f"{value:.2%}"

    def _gap_text(self, gap: float) -> str:
        return f"{100 * gap:.2f} points"

    @property
    def explanation(self) -> str:
        return f"{super().explanation} It is in percentage points."
