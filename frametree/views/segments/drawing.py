"""Draw segments as a table, with a chart beside it that has a dot and an interval in each row.

Classes along a scale get a stacked bar in their place.

All the text is wrapped and measured first, which fixes the columns and rows. Lengths are in points.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from frametree.frames.words import counted, level_text
from frametree.runtime.primitives import Array
from frametree.targets.forms import Box
from frametree.views import remarks, wording
from frametree.views.class_colors import class_colors, named_colors
from frametree.views.drawing.boxes import draw_box
from frametree.views.drawing.canvas import DASHED, Canvas, figure_of
from frametree.views.drawing.key import ColorKey
from frametree.views.drawing.lettering import Block, block, height_of, width_of
from frametree.views.drawing.side_chart import SideChart
from frametree.views.measure import Measure
from frametree.views.palette import INK, MUTED, PALE, color_of
from frametree.views.segments.table import CONFIDENCE, Segment, end_at, ranked_segments, shows_scale

_WIDEST_RULE, _WIDEST_CLASS = 480, 170
_GAP = 16  # between columns
_PAD = 5  # above and below the text of a row
_HEADER_HEIGHT = 28
_BOX_HEIGHT = 14
_RULE_COLUMN = 1
_BAR_HEIGHT = 12


class SegmentsDrawing:
    """The picture of at most `most` segments.

    Attributes:
        header, cells: The text of the table: a block for each column, and those of each segment.
        gap: The line that stands for the segments that are not shown. It may be empty.
    """

    def __init__(self, measure: Measure, most: int) -> None:
        self.measure = measure
        self.ranking = ranked_segments(measure, most)
        self.segments = self.ranking.highest + self.ranking.lowest
        self.header = _header(measure)
        self.cells = [_cells(measure, segment) for segment in self.segments]
        skipped = counted(self.ranking.skipped, "more segment", "more segments")
        self.gap = block(f"… {skipped}" if self.ranking.skipped else "", 10, color=MUTED)
        self.widths = [width_of(column) for column in zip(self.header, *self.cells, strict=True)]
        self.widths[_RULE_COLUMN] = max(self.widths[_RULE_COLUMN], self.gap.width)

        spanned = (
            np.array([0, 1]) if shows_scale(measure) else _values_to_span(measure, self.segments)
        )
        table_width = sum(self.widths) + _GAP * len(self.widths)
        self.chart = SideChart(measure.scale(spanned, steps=5), table_width)
        self.width = self.chart.right + _PAD

    def draw(self, title: str | None, ax: Any) -> Figure:
        measure = self.measure
        heading = [
            block(_title(measure) if title is None else str(title), 15, self.width, bold=True),
            block(_subtitle(measure), 10, self.width, most_lines=6, color=MUTED),
        ]
        top = height_of(heading) + _HEADER_HEIGHT
        bottom = top + sum(map(_row_height, self.cells))
        if self.ranking.skipped:
            bottom += _row_height([self.gap])
        note = block(remarks.why_one_leaf(measure.tree), 9.5, self.width, most_lines=4, color=MUTED)
        key = ColorKey(named_colors(measure.tree) if shows_scale(measure) else [], self.width)
        key_top = bottom + 8
        note_top = key_top + key.height

        has_foot = note.lines or key.items
        canvas = Canvas(self.width, note_top + note.height if has_foot else bottom, ax)
        canvas.write(0, 0, heading, "left")
        header_middle = top - 10
        self._write_row(canvas, self.header, header_middle)
        self.chart.draw_grid(canvas, header_middle, top, bottom)
        self._draw_rows(canvas, top)
        if not measure.is_stacked:
            x = self.chart.x(measure.overall)
            canvas.line([x, x], [top, bottom], INK, 0.9, linestyle=DASHED)
        key.draw(canvas, key_top)
        canvas.write(0, note_top, [note], "left")
        return figure_of(canvas.ax)

    def _draw_rows(self, canvas: Canvas, top: float) -> None:
        for position, (segment, cells) in enumerate(zip(self.segments, self.cells, strict=True)):
            height = _row_height(cells)
            if position % 2 == 0:
                canvas.bar(-_PAD, top, self.width + _PAD, height, PALE, zorder=0)
            self._write_row(canvas, cells, top + height / 2)
            draw_mark = self._draw_shares if shows_scale(self.measure) else self._draw_interval
            draw_mark(canvas, segment, top + height / 2)
            top += height
            if self.ranking.skipped and position + 1 == len(self.ranking.highest):
                canvas.write(self.widths[0] + _GAP, top + _PAD, [self.gap], "left")
                top += _row_height([self.gap])

    def _write_row(self, canvas: Canvas, cells: list[Block], middle: float) -> None:
        left = 0.0
        for column, (cell, width) in enumerate(zip(cells, self.widths, strict=True)):
            top = middle - cell.height / 2
            is_number = column == 0 or column >= len(cells) - 2
            if is_number:
                canvas.write(left + width, top, [cell], "right")
            else:
                canvas.write(left, top, [cell], "left")
            left += width + _GAP

    def _draw_shares(self, canvas: Canvas, segment: Segment, middle: float) -> None:
        """A bar with a stretch for each class, in order."""
        tree = self.measure.tree
        rates = end_at(tree, segment.node).average(tree, tree.rates)
        left = self.chart.x(0)
        for code, color in class_colors(tree).items():
            width = self.chart.x(rates[code]) - self.chart.x(0)
            canvas.bar(left, middle - _BAR_HEIGHT / 2, width, _BAR_HEIGHT, color, zorder=3)
            left += width

    def _draw_interval(self, canvas: Canvas, segment: Segment, middle: float) -> None:
        """A dot and its interval, which ends in an arrow where it runs off the scale."""
        color = color_of(segment.value, segment.overall)
        if box := _box_of(self.measure, segment):
            draw_box(canvas, box, self.chart.x, middle, _BOX_HEIGHT, color, is_upright=False)
        dot = 8
        if self.measure.boxes:  # it must stand out from a box, and not hide it
            color = INK
            dot = 5
        low, high = self.chart.x(segment.low), self.chart.x(segment.high)
        canvas.line([low, high], [middle, middle], color, 2, zorder=3)
        canvas.line([self.chart.x(segment.value)], [middle], color, 0, dot=dot, zorder=4)
        if segment.low < self.chart.scale.ticks[0]:
            canvas.line([low], [middle], color, 0, dot=6, marker="<", zorder=4)
        if segment.high > self.chart.scale.ticks[-1]:
            canvas.line([high], [middle], color, 0, dot=6, marker=">", zorder=4)
        if self.measure.is_stacked:  # each row has a class of its own to compare with
            overall = self.chart.x(segment.overall)
            canvas.line([overall, overall], [middle - 6, middle + 6], INK, 1.2)


def _header(measure: Measure) -> list[Block]:
    names = ["node" if measure.node_numbers else "", "rule"]
    if measure.is_stacked:
        names.append("class")
    if choice := measure.tree.target.wording.choice(measure.tree, 0):
        names += [choice.noun, "the control, and effects"]
    return [block(name, 9.5, color=MUTED) for name in [*names, "rows", measure.word]]


def _cells(measure: Measure, segment: Segment) -> list[Block]:
    tree = measure.tree
    cells = [
        block(str(segment.node) if measure.node_numbers else "", 9.5, color=MUTED),
        block(segment.rule, 10, _WIDEST_RULE, most_lines=16),
    ]
    if measure.is_stacked:
        predicted = tree.target.classes[tree.value[segment.node]]
        cells.append(block(level_text(predicted), 10, _WIDEST_CLASS))
    if choice := tree.target.wording.choice(tree, segment.node):
        _, *arms = tree.target.wording.captions(tree, segment.node)
        of_leaf = "\n".join(arms) if tree.is_leaf[segment.node] else ""
        cells.append(block(str(choice), 10, _WIDEST_CLASS, bold=True))
        cells.append(block(of_leaf, 9, _WIDEST_RULE, most_lines=len(arms)))
    return [*cells, block(f"{segment.n:,}", 10), block(measure.text(segment.value), 10, bold=True)]


def _row_height(cells: Sequence[Block]) -> float:
    return max(cell.height for cell in cells) + 2 * _PAD


def _box_of(measure: Measure, segment: Segment) -> Box | None:
    return measure.box_of(end_at(measure.tree, segment.node))


def _values_to_span(measure: Measure, segments: list[Segment]) -> Array:
    """The dots and boxes; and the intervals, up to the dots' own range beyond the dots.

    Without that limit, the wide interval of a tiny leaf would squash all the others.
    """
    dots = np.ravel([(segment.value, segment.overall) for segment in segments])
    ends = np.ravel([(segment.low, segment.high) for segment in segments])
    if margin := np.ptp(dots):
        ends = ends.clip(dots.min() - margin, dots.max() + margin)
    boxes = [_box_of(measure, segment) for segment in segments]
    whisker_ends = [(box.low, box.high) for box in boxes if box]
    return np.concatenate([dots, ends, np.ravel(whisker_ends)])


def _title(measure: Measure) -> str:
    if shows_scale(measure):
        return f"Shares of {measure.tree.target.name}, by segment"
    if measure.is_stacked:
        return f"Likeliest {measure.tree.target.name}, by segment"
    if measure.boxes:
        return f"Spread of {measure.tree.target.name}, by segment"
    return f"{measure.name[0].upper()}{measure.name[1:]}, by segment"


def _subtitle(measure: Measure) -> str:
    rows = measure.rows_at(0) + wording.weighting(measure.tree)
    if shows_scale(measure):
        target = measure.tree.target
        high_end = level_text(target.classes[list(target.scale)[-1]])
        return f"{rows}. Those that lean toward {high_end} come first. Each names its prediction."
    if measure.is_stacked:
        overall = "A tick marks that class's share of all rows."
    else:
        overall = f"The dashed line is the overall {measure.text(measure.overall)}."
    if measure.boxes:
        interval = f"Its bar is a {CONFIDENCE:.0%} interval."
        overall = f"The dashed line is the overall {measure.word}, {measure.text(measure.overall)}."
        return f"{rows}. {measure.box_key} {interval} {overall}"
    contrast = f" Each is the change {measure.contrast}." if measure.contrast else ""
    if measure.tree.target.wording.choice(measure.tree, 0):
        overall += " Arms in brackets are too close to rule out."
    return f"{rows}.{contrast} Bars are {CONFIDENCE:.0%} intervals. {overall}"
