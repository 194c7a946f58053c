"""Draw a change as a table of its steps, with the waterfall beside it. Lengths are in points."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from frametree.views.change.sentence import sentence
from frametree.views.change.waterfall import ARROW, Step, Waterfall
from frametree.views.drawing.canvas import DASHED, Canvas, figure_of
from frametree.views.drawing.key import ColorKey
from frametree.views.drawing.lettering import Block, block, height_of, width_of
from frametree.views.drawing.side_chart import SideChart
from frametree.views.palette import BLUE, INK, MUTED, PALE, VERMILION

_WIDEST_RULE = 300
_GAP = 16  # between columns
_PAD = 6  # above and below the text of a row
_BAR = 9
_HEADER_HEIGHT = 32
_UNDER_TITLE = 4

Cell = list[Block]  # one under another


class ChangeDrawing:
    """The picture of a change.

    Attributes:
        rows: The cells of the value before, of each step, and of the value after.
    """

    def __init__(self, waterfall: Waterfall) -> None:
        self.waterfall = waterfall
        heads = ["", f"share of {waterfall.size_name}", waterfall.measure.word, "effect"]
        self.header = [[block(head, 9.5, color=MUTED)] for head in heads]
        self.rows = [
            self._end_cells(0, ""),
            *map(self._step_cells, waterfall.steps),
            self._end_cells(1, waterfall.signed(waterfall.total)),
        ]
        columns = zip(self.header, *self.rows, strict=True)
        self.widths = [max(map(width_of, column)) for column in columns]

        table_width = sum(self.widths) + _GAP * len(self.widths)
        self.chart = SideChart(waterfall.scale(steps=5), table_width)
        self.width = self.chart.right + _PAD

    def _end_cells(self, side: int, effect: str) -> list[Cell]:
        waterfall = self.waterfall
        texts = [waterfall.periods[side], "", waterfall.value(waterfall.values[side]), effect]
        return [[block(text, 10, _WIDEST_RULE, bold=True)] for text in texts]

    def _step_cells(self, step: Step) -> list[Cell]:
        waterfall = self.waterfall
        rule, exceptions = waterfall.rule(step)
        return [
            [
                block(rule, 10, _WIDEST_RULE, most_lines=12),
                block(exceptions, 8.5, _WIDEST_RULE, most_lines=8, color=MUTED),
            ],
            [block(f" {ARROW} ".join(waterfall.shares_of(step)), 10)],
            [block(waterfall.values_of(step), 10)],
            [block(waterfall.signed(step.effect), 10)],
        ]

    def draw(self, title: str | None, ax: Any) -> Figure:
        waterfall = self.waterfall
        heading = [
            block(waterfall.title if title is None else str(title), 15, self.width, bold=True),
            block(sentence(waterfall), 10.5, self.width, most_lines=12),
        ]
        top = height_of(heading) + _UNDER_TITLE + _HEADER_HEIGHT
        bottom = top + sum(map(_row_height, self.rows))
        footnote = " ".join([waterfall.rows, *waterfall.cautions])
        note = block(footnote, 9, self.width, most_lines=6, color=MUTED)
        word = waterfall.measure.word
        colors = [("mix: its share moved", BLUE), (f"rate: its {word} moved", VERMILION)]
        key = ColorKey(colors, self.width)
        key_top = bottom + 8
        note_top = key_top + key.height

        canvas = Canvas(self.width, note_top + note.height, ax)
        title_bottom = canvas.write(0, 0, heading[:1], "left")
        canvas.write(0, title_bottom + _UNDER_TITLE, heading[1:], "left")
        header_middle = top - 10
        self._write_row(canvas, self.header, header_middle)
        self.chart.draw_grid(canvas, header_middle, top, bottom)
        self._draw_waterfall(canvas, self._write_rows(canvas, top))
        key.draw(canvas, key_top)
        canvas.write(0, note_top, [note], "left")
        return figure_of(canvas.ax)

    def _write_rows(self, canvas: Canvas, top: float) -> list[float]:
        """Returns the middle of each."""
        middles = []
        for position, cells in enumerate(self.rows):
            height = _row_height(cells)
            if position % 2 == 0:
                canvas.bar(-_PAD, top, self.width + _PAD, height, PALE, zorder=0)
            middles.append(top + height / 2)
            self._write_row(canvas, cells, middles[-1])
            top += height
        return middles

    def _write_row(self, canvas: Canvas, cells: list[Cell], middle: float) -> None:
        rule, *figures = cells
        canvas.write(0, middle - height_of(rule) / 2, rule, "left")
        right = self.widths[0]
        for cell, width in zip(figures, self.widths[1:], strict=True):
            right += _GAP + width
            canvas.write(right, middle - height_of(cell) / 2, cell, "right")

    def _draw_waterfall(self, canvas: Canvas, middles: list[float]) -> None:
        """A step has its mix effect above its rate effect. Lines lead from each to the next."""
        first, *of_steps, last = middles
        before, after = map(self.chart.x, self.waterfall.values)
        canvas.line([before, before], [first, last], MUTED, 0.7, linestyle=DASHED)
        previous = first
        for step, middle in zip(self.waterfall.steps, of_steps, strict=True):
            start, turn, end = map(self.chart.x, (step.start, step.turn, step.end))
            canvas.line([start, start], [previous, middle], INK, 0.7, zorder=3)
            canvas.bar(start, middle - _BAR, turn - start, _BAR, BLUE)
            canvas.bar(turn, middle, end - turn, _BAR, VERMILION)
            previous = middle
        canvas.line([after, after], [previous, last], INK, 0.7, zorder=3)
        canvas.line([before, after], [first, last], INK, 0, dot=8, zorder=4)


def _row_height(cells: Sequence[Cell]) -> float:
    return max(map(height_of, cells)) + 2 * _PAD
