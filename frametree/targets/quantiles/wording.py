"""The words for a mean with quantiles, and the boxes that draw them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from frametree.frames.words import all_of, figure
from frametree.options import percentage_of
from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures
from frametree.targets.forms import Boxes, Gauge, Shown
from frametree.targets.mean.wording import MeanWording
from frametree.targets.quantiles.levels import MEDIAN, column_name, in_words
from frametree.targets.quantiles.measures import coverage_key
from frametree.targets.quantiles.summary import quantiles_of

_QUARTILES = (0.25, 0.75)
_MOST_SHOWN = 5


class QuantileWording(MeanWording):
    separator = ", "
    has_median = False  # the quantiles that were asked for stand in its place

    @property
    def _shown_levels(self) -> list[float]:
        """All the levels or, of many, the outermost and those nearest the three quartiles."""
        levels: list[float] = self.target.options.quantiles
        if len(levels) <= _MOST_SHOWN:
            return levels
        distances = np.abs(np.subtract.outer([0, MEDIAN, *_QUARTILES, 1], levels))
        return [levels[nearest] for nearest in np.unique(distances.argmin(axis=1))]

    def _shown_quantiles(self, nodes: Figures) -> dict[float, Array]:
        levels = self.target.options.quantiles
        return {level: quantiles_of(nodes)[:, levels.index(level)] for level in self._shown_levels}

    def _texts(self, nodes: Figures, node: int) -> dict[float, str]:
        """A node's quantiles as text, by their levels."""
        return {
            level: self._unit.around(figure(quantiles[node], nodes.sd[0]))
            for level, quantiles in self._shown_quantiles(nodes).items()
        }

    def beside_outcome(self, nodes: Figures, node: int) -> list[str]:
        return [f"{column_name(level)}={text}" for level, text in self._texts(nodes, node).items()]

    def details(self, nodes: Figures, node: int) -> list[str]:
        quantiles = [
            f"{in_words(level)} {text}" for level, text in self._texts(nodes, node).items()
        ]
        return [*super().details(nodes, node), *quantiles]

    def shown(self, nodes: Figures) -> Shown:
        """A box spans the quartiles, if the tree has both. Otherwise it spans all the levels."""
        quantiles = self._shown_quantiles(nodes)
        levels = list(quantiles)
        has_quartiles = set(_QUARTILES) <= set(levels)
        bottom, top = _QUARTILES if has_quartiles else (levels[0], levels[-1])
        boxes = Boxes(
            values=np.column_stack(list(quantiles.values())),
            names=[column_name(level) for level in levels],
            words=[in_words(level) for level in levels],
            sides=(levels.index(bottom), levels.index(top)),
            median=levels.index(MEDIAN) if MEDIAN in levels else None,
            key=_key(levels, bottom, top),
        )
        return replace(super().shown(nodes), boxes=boxes)

    @property
    def explanation(self) -> str:
        level = self._shown_levels[-1]
        if level in (0, 1):
            return f"{column_name(level)} is a group's {in_words(level)} {self.target.name}."
        return (
            f"The {in_words(level)}, or {column_name(level)}, is the least {self.target.name} "
            f"that {percentage_of(level)}% of a group's rows are at or under."
        )

    def gauges(self, keys: Iterable[str]) -> list[Gauge]:
        coverages = [
            Gauge(
                coverage_key(level),
                f"At or under the {in_words(level)}",
                f"It should be near {percentage_of(level)}%, or above that if many rows tie.",
                "share",
            )
            for level in self._shown_levels
        ]
        return [*super().gauges(keys), *coverages]


def _key(levels: list[float], bottom: float, top: float) -> str:
    """What a box of these levels shows, if it spans those from `bottom` to `top`."""

    def named(chosen: Iterable[float]) -> str:
        return all_of([f"the {in_words(level)} ({column_name(level)})" for level in chosen])

    if bottom == top:
        return f"A line marks {named(levels)}."
    sentences = [f"A box runs from {named([bottom])} to {named([top])}."]
    ends = [level for level in (levels[0], levels[-1]) if level not in (bottom, top)]
    if ends:
        sentences.append(f"{'Whiskers reach' if ends[1:] else 'A whisker reaches'} {named(ends)}.")
    lines = [level for level in levels if level not in (bottom, top, *ends)]
    if lines:
        sentences.append(f"{'Lines mark' if lines[1:] else 'A line marks'} {named(lines)}.")
    return " ".join(sentences)
