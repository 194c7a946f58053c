"""The words for an effect, its interval and its arms."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from frametree.frames.words import counted, figure, level_text
from frametree.runtime.primitives import Array
from frametree.targets.balance import balance_of
from frametree.targets.cells import ROUNDING
from frametree.targets.effect.summary import arm_means_of, arm_rows_of, segment_arms
from frametree.targets.figures import Figures
from frametree.targets.forms import Gauge, Shown
from frametree.targets.seen import Range
from frametree.targets.target import Target
from frametree.targets.wording import Average, Wording

R_LOSSES = [
    Gauge(
        "r_loss",
        "R-loss",
        "The squared error that the predicted effects leave. Lower is better, and a small fall "
        "can matter, as most of it is noise.",
    ),
    Gauge(
        "r_loss_saved",
        "R-loss saved",
        "Against one effect for all rows. Higher is better.",
        "number",
        True,
    ),
]
_QINI = Gauge(
    "qini",
    "Qini score",
    "How much more effect the highest segments hold than rows taken at random. Higher is better.",
    "number",
    True,
)


class EffectWording(Wording):
    noun = "effect"
    loss_name = "squared error (SSE)"
    separator = "  "

    @property
    def _subject(self) -> str:
        """What the effect is a change in."""
        return f"mean {self.target.name}"

    def _mean_text(self, nodes: Figures, mean: float) -> str:
        is_rounding = abs(mean) < ROUNDING * nodes.sd[0]  # a control's sums are differences
        return self._unit.around(figure(0.0 if is_rounding else mean, nodes.sd[0]))

    def _difference_text(self, nodes: Figures, difference: float) -> str:
        """With its sign."""
        number = f"+{figure(difference)}" if difference > 0 else figure(difference)
        return self._unit.of_differences.around(number)

    @property
    def topic(self) -> str:
        return f"the effect on {self.target.name}"

    @property
    def event_name(self) -> str:
        return f"total effect on {self.target.name}"

    @property
    def footnote(self) -> str:
        meaning = f"An effect is the change in {self._subject} {self._from_arm_to_arm}"
        balance = balance_of(self.target.options).sentences()
        return " ".join([f"{meaning}; ± gives its 95% interval.", *balance])

    @property
    def _from_arm_to_arm(self) -> str:
        control, treated = map(level_text, self.target.arms)
        return f"from {self.target.options.treatment} = {control} to {treated}"

    @property
    def explanation(self) -> str:
        treatment = self.target.options.treatment
        control, treated = map(level_text, self.target.arms)
        return (
            f"Rows fall in two arms. An effect is {self._subject} where {treatment} = {treated}, "
            f"less that where {treatment} = {control}."
        )

    @property
    def caution(self) -> str:
        return (
            f"If {self.target.options.treatment} was assigned at random, it caused these effects. "
            "If not, they may come from other differences between the arms."
        )

    def particulars(self, nodes: Figures, node: int) -> list[str]:
        """Each arm's mean and rows. A node that lacks an arm holds its parent's means."""
        rows = arm_rows_of(nodes)[node]
        lines = []
        for arm, mean, n in zip(self.target.arms, arm_means_of(nodes)[node], rows, strict=True):
            size = counted(int(n), "row", "rows")
            amount = f"{self._mean_text(nodes, mean)} in {size}" if rows.all() else size
            lines.append(f"{amount} with {self.target.options.treatment} = {level_text(arm)}")
        return lines

    def limits(self, of_rows: Range) -> Range:
        span = of_rows.high - of_rows.low
        return Range(-span, span)

    def gauges(self, keys: Iterable[str]) -> list[Gauge]:
        return [_QINI, *R_LOSSES]

    def shown(self, nodes: Figures) -> Shown:
        values = self.target.summary.node_values(nodes)
        of_segments = self.target.summary.segments(nodes).value
        return Shown(
            name=f"effect on {self._subject}",
            word="effect",
            values=values,
            is_averaged=True,
            contrast=self._from_arm_to_arm,
            of_strays=np.where(np.isnan(of_segments), values, of_segments),
        )

    def outcome(self, nodes: Figures, average: Average, leaf: int | None) -> list[str]:
        effect = self._effect_text(nodes, float(average(nodes.value)), leaf)
        return [effect, self._arms_text(nodes, average(arm_means_of(nodes)))]

    def outcome_of_strays(self, nodes: Figures, average: Average, split: int) -> list[str]:
        means = arm_means_of_strays(nodes, split)
        control, treated = means
        return [self._effect_text(nodes, treated - control, None), self._arms_text(nodes, means)]

    def captions(self, nodes: Figures, node: int) -> list[str]:
        return [self._margin_text(nodes, node), self._arms_text(nodes, arm_means_of(nodes)[node])]

    def details(self, nodes: Figures, node: int) -> list[str]:
        parts = [self._effect_text(nodes, float(nodes.value[node]), node)]
        arms = self.target.arms, arm_means_of(nodes)[node], arm_rows_of(nodes)[node]
        for arm, mean, n in zip(*arms, strict=True):
            parts.append(f"{level_text(arm)}: {self._mean_text(nodes, mean)} (n={n:,.0f})")
        return parts

    def _effect_text(self, nodes: Figures, effect: float, node: int | None) -> str:
        margin = "" if node is None else self._margin_text(nodes, node)
        return f"effect {self._difference_text(nodes, effect)} {margin}".rstrip()

    def _arms_text(self, nodes: Figures, means: Array) -> str:
        control, treated = means
        return f"{self._mean_text(nodes, control)} → {self._mean_text(nodes, treated)}"

    def _margin_text(self, nodes: Figures, node: int) -> str:
        return self._plus_or_minus(nodes, _margin(nodes, node))

    def _plus_or_minus(self, nodes: Figures, margin: float) -> str:
        if not np.isfinite(margin):
            return ""
        to_two_digits = float(f"{margin:.2g}")
        return f"± {self._size_text(nodes, to_two_digits)}"

    def _size_text(self, nodes: Figures, size: float) -> str:
        return self._difference_text(nodes, size).removeprefix("+")


class ClassEffectWording(EffectWording):
    @property
    def _subject(self) -> str:
        return rate_of_positive(self.target)

    def _mean_text(self, nodes: Figures, mean: float) -> str:
        return f"{mean:.{_percent_decimals(nodes)}%}"

    def _difference_text(self, nodes: Figures, difference: float) -> str:
        """In percentage points: "+5%" could be read as a twentieth more than the control's."""
        points = f"{100 * difference:+.{_percent_decimals(nodes)}f}"
        return f"{points} points" if float(points) else f"{points[1:]} points"

    def _size_text(self, nodes: Figures, size: float) -> str:
        """It follows an effect, which has said that these are points."""
        return f"{100 * size:.{_percent_decimals(nodes)}f}"

    def shown(self, nodes: Figures) -> Shown:
        write = partial(self._difference_text, nodes)
        return replace(super().shown(nodes), in_percent=True, write=write)

    @property
    def explanation(self) -> str:
        return f"{super().explanation} It is in percentage points."


def rate_of_positive(target: Target) -> str:
    return f"the rate of {target.name} = {target.positive_text}"


def arm_means_of_strays(nodes: Figures, split: int) -> Array:
    """Those of the rows that fit no branch. If one is unknown, the split's, which they predict."""
    _, means = segment_arms(nodes)
    own: Array = means[:, split]
    return arm_means_of(nodes)[split] if np.isnan(own).any() else own


def _percent_decimals(nodes: Figures) -> int:
    """One, and one more for rare events and again for very rare ones."""
    is_rare = np.abs(arm_means_of(nodes)[0]).max() < 0.05
    is_very_rare = nodes.sd[0] < 0.1
    return 1 + int(is_rare) + int(is_very_rare)


def _margin(nodes: Figures, node: int) -> float:
    """Half of the 95% interval of one node's effect, on its smaller arm's degrees of freedom."""
    from scipy import special

    if not nodes.n[node]:
        return np.nan
    smaller_share = arm_rows_of(nodes)[node].min() / nodes.n[node]
    dof = max(nodes.effective[node] * smaller_share - 1, 1)
    standard_error = nodes.sd[node] / np.sqrt(nodes.effective[node])
    return float(special.stdtrit(dof, 0.975) * standard_error)
