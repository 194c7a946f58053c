"""The chart along the foot of a tree's picture: a bar or a box for each leaf, on one scale.

Lengths are in points.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from frametree.views.class_colors import class_colors, named_colors
from frametree.views.drawing.boxes import draw_box
from frametree.views.drawing.canvas import DASHED, Canvas
from frametree.views.drawing.lettering import Block, block, width_of
from frametree.views.drawing.scale import scale_for
from frametree.views.folding import Entry
from frametree.views.measure import Measure
from frametree.views.palette import BLUE, GRID, INK, LINE, MUTED, color_of

_HEIGHT_OF_BARS, _HEIGHT_OF_BOXES = 84, 140
_BAR_WIDTH = 26
_FEW_LEAVES = 7  # up to so many, equations get wider columns and more terms
_BY_RANK = (BLUE, LINE, GRID)  # the likeliest class, the second, and all the rest


class _Bar(NamedTuple):
    """A bar, or one part of a stacked one, between two values on the scale."""

    start: float
    stop: float
    color: str


class LeafChart:
    """Bars of the mean, of one class's rate, or of the rates of all classes, stacked.

    Attributes:
        colors: Each class's, from the bottom up, if classes are stacked and each has a colour.
        key: The names and colours of those classes.
        left, right: The widths beside the bars: of the axis, and of the overall value.
    """

    def __init__(self, measure: Measure, ends: list[Entry]) -> None:
        self.measure = measure
        self.tree = measure.tree
        self.ends = ends
        self.key: list[tuple[str, str]] = []
        self.colors: dict[int, str] = {}
        self.height = _HEIGHT_OF_BOXES if measure.boxes else _HEIGHT_OF_BARS
        name = measure.spread_name if measure.boxes else measure.name
        if measure.is_stacked:
            self.scale = scale_for(np.ones(1), in_percent=True, steps=2)
            self.overall = block("", 9)
            classes = self.tree.target.classes
            colors = class_colors(self.tree)
            if len(colors) == len(classes):
                name = name.replace("the likeliest class", "rows")
                self.colors = colors
                self.key = named_colors(self.tree)
        else:
            values = [measure.overall, *measure.extent(ends)]
            self.scale = measure.scale(np.array(values), steps=4)
            overall = f"overall {measure.word}" if measure.boxes else "overall"
            self.overall = block(f"{overall}\n{measure.text(measure.overall)}", 9.5)
        self.name = block(name, 9.5, 96, most_lines=6, color=MUTED)
        self.ticks = [block(label, 9, color=MUTED) for label in self.scale.labels]
        self.left = self.name.width + width_of(self.ticks) + 14
        self.right = self.overall.width + 6

    def captions(self) -> list[list[Block]]:
        """What is written under each bar, padded so that like lines are level."""
        captions = [self._caption(end) for end in self.ends]
        like_blocks = zip(*captions, strict=True)
        line_counts = [max(len(each.lines) for each in blocks) for blocks in like_blocks]
        return [list(map(_padded, caption, line_counts)) for caption in captions]

    def _caption(self, end: Entry) -> list[Block]:
        """Every end gets the same blocks, of which those that do not apply to it are empty."""
        tree, measure = self.tree, self.measure
        blocks = [block(measure.text(measure.of(end)), 12, bold=True)]
        if measure.is_stacked:
            blocks += self._likeliest_classes(end)
        is_one_leaf = end.is_node and not end.is_folded
        for line in tree.target.wording.captions(tree, end.node):
            blocks.append(block(line if is_one_leaf else "", 9, 90))
        blocks += [block(line, 9) for line in measure.box_captions(end)]
        is_numbered = end.is_node and measure.node_numbers
        blocks += [
            block(f"n={end.rows(tree):,}", 9.5),
            block(f"node {end.node}" if is_numbered else "", 8.5, color=MUTED),
            block(f"{end.leaves:,} leaves" if end.is_folded else "", 8.5, color=MUTED),
        ]
        return blocks + self._equation(end)

    def _likeliest_classes(self, end: Entry) -> list[Block]:
        rates = end.average(self.tree, self.tree.rates)
        (first, _), *others = self.tree.target.wording.likeliest(rates)
        second = ""
        if others:
            name, rate = others[0]
            second = f"{rate} {name}"
        return [block(first, 10, 80), block(second, 8.5, 80, color=MUTED)]

    def _equation(self, end: Entry) -> list[Block]:
        has_few_leaves = len(self.ends) <= _FEW_LEAVES
        most_terms = 4 if has_few_leaves else 2
        terms = self.tree.target.wording.equation(self.tree, end.node, most_terms)
        if not terms:
            return []
        text = "fit: " + "\n".join(terms) if end.leaves == 1 else ""
        spacer = block(" ", 3)
        return [spacer, block(text, 9, 140 if has_few_leaves else 84, most_lines=20)]

    def draw(
        self, canvas: Canvas, centres: list[float], left: float, right: float, top: float
    ) -> None:
        """Draw between `left` and `right`, with the axis and the overall value outside them."""

        def y(value: float) -> float:
            return top + self.height * (1 - self.scale.place(value))

        for tick, label in zip(self.scale.ticks, self.ticks, strict=True):
            canvas.line([left, right], [y(tick), y(tick)], GRID, 0.8)
            canvas.write(left - 4, y(tick) - label.height / 2, [label], "right")
        canvas.write(
            left - self.left, top + (self.height - self.name.height) / 2, [self.name], "left"
        )
        if not self.measure.is_stacked:
            level = y(self.measure.overall)
            canvas.line([left, right], [level, level], INK, 0.9, linestyle=DASHED, zorder=3)
            canvas.write(right + 6, level - self.overall.height / 2, [self.overall], "left")
        for centre, end in zip(centres, self.ends, strict=True):
            if self.measure.boxes:
                self._draw_box(canvas, end, centre, y)
                continue
            sides = [centre - _BAR_WIDTH / 2, centre + _BAR_WIDTH / 2]
            for start, stop, color in self._bars(end):
                canvas.bar(sides[0], y(start), _BAR_WIDTH, y(stop) - y(start), color)
                if not self.measure.is_stacked:  # so that a bar of no height still shows
                    canvas.line(sides, [y(stop), y(stop)], color, 1.5, zorder=2)

    def _draw_box(
        self, canvas: Canvas, end: Entry, centre: float, y: Callable[[float], float]
    ) -> None:
        value = self.measure.of(end)
        if box := self.measure.box_of(end):
            color = color_of(value, self.measure.overall)
            draw_box(canvas, box, y, centre, _BAR_WIDTH, color, is_upright=True)
        canvas.line([centre], [y(value)], INK, 0, dot=4.5, zorder=4)

    def _bars(self, end: Entry) -> list[_Bar]:
        measure = self.measure
        if not measure.is_stacked:
            value = measure.of(end)
            return [_Bar(measure.start, value, color_of(value, measure.overall))]
        rates = end.average(self.tree, self.tree.rates)
        if self.colors:
            rates = rates[list(self.colors)]
        else:
            first, second, *rest = np.sort(rates)[::-1]
            rates = np.array([first, second, sum(rest)])
        edges = [0, *rates.cumsum()]
        return list(map(_Bar, edges, edges[1:], self.colors.values() or _BY_RANK))


def _padded(text: Block, line_count: int) -> Block:
    return text._replace(lines=text.lines + [""] * (line_count - len(text.lines)))
