"""Draw a tree: its splits as boxes, its conditions on the edges, and its leaves as a bar chart.

All the text is wrapped and measured first. `layout` then places it, and it is drawn on a canvas.
Lengths are in points.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from frametree.nodes.branches import OR_MISSING, branch_into
from frametree.views import remarks, wording
from frametree.views.drawing.canvas import Canvas, figure_of
from frametree.views.drawing.key import ColorKey
from frametree.views.drawing.lettering import Block, block, height_of, width_of
from frametree.views.folding import Entry
from frametree.views.measure import Measure
from frametree.views.palette import LINE, MUTED, PALE
from frametree.views.tree.layout import THICKEST_EDGE, Layout, Size
from frametree.views.tree.leaf_chart import LeafChart

_NARROWEST_PICTURE = 420
_NARROWEST_LEAF = 44
_SPACE = 8  # between the heading, the tree, the captions and the foot
_PAD = 3  # above and below the text of a box, and twice as much at its sides
_BOX_TEXT = 150  # the width at which a split's text wraps
_LABEL = 90  # the width at which a condition wraps
_LONG_LABEL = 150  # for a single level that does not fit in that
_LONG_CUT = 120  # a wider cut is set in smaller type
_THINNEST_EDGE = 0.8


class TreeDrawing:
    """The picture of an outline.

    Attributes:
        ends: The positions of the entries that have a bar.
        labels: For each entry, the condition on the edge into it.
        bodies: For each entry, the text in its box or under its bar.
    """

    def __init__(self, measure: Measure, entries: list[Entry]) -> None:
        self.measure = measure
        self.tree = measure.tree
        self.entries = entries
        self.ends = [position for position, entry in enumerate(entries) if not entry.children]
        self.chart = LeafChart(measure, [entries[position] for position in self.ends])
        self.labels = [self._label(entry) for entry in entries]
        captions = iter(self.chart.captions())
        self.bodies = [
            self._box_text(entry) if entry.children else next(captions) for entry in entries
        ]
        self.body_sizes = list(map(_body_size, entries, self.bodies))
        label_sizes = [Size(label.width, label.height) for label in self.labels]
        self.layout = Layout(entries, label_sizes, self.body_sizes)

    def draw(self, title: str | None, ax: Any) -> Figure:
        layout, chart = self.layout, self.chart
        needed_width = chart.left + layout.width + chart.right
        width = max(needed_width, _NARROWEST_PICTURE)
        left = chart.left + (width - needed_width) / 2
        centres = left + layout.centres

        heading = self._heading(title, width)
        tops = height_of(heading) + _SPACE + layout.tops
        captions_top = tops[-1] + chart.height + _SPACE
        key_top = captions_top + max(self.body_sizes[end].height for end in self.ends) + _SPACE
        key = ColorKey(chart.key, width)
        note_top = key_top + key.height
        note = block(self._note(), 9.5, width, most_lines=7, color=MUTED)

        canvas = Canvas(width, note_top + note.height, ax)
        canvas.write(0, 0, heading, "left")
        for position, entry in enumerate(self.entries):
            centre, body = centres[position], self.bodies[position]
            if entry.depth > 0:
                self._draw_edge(canvas, position, centres[entry.parent], centre, tops.tolist())
            if entry.children:
                top = tops[layout.body_tier(entry)]
                canvas.box(centre, top, *self.body_sizes[position], PALE)
                canvas.write(centre, top + _PAD, body)
            else:
                canvas.write(centre, captions_top, body)
        chart.draw(canvas, centres[self.ends].tolist(), left, left + layout.width, tops[-1])
        key.draw(canvas, key_top)
        canvas.write(0, note_top, [note], "left")
        return figure_of(canvas.ax)

    def _label(self, entry: Entry) -> Block:
        """The condition, with as many of its levels as fit."""
        if entry.depth == 0:
            return block("", 10)
        if entry.is_node and branch_into(self.tree, entry.node).has_cut:
            return _cut_label(wording.answer(self.tree, entry, None))
        for most_levels in range(wording.MOST_LEVELS, 0, -1):
            answer = wording.answer(self.tree, entry, most_levels)
            label = block(answer, 10, _LABEL, most_lines=3 if most_levels > 1 else 4)
            if not label.is_cut_short:
                return label
        return block(answer, 10, _LONG_LABEL, most_lines=8)

    def _box_text(self, entry: Entry) -> list[Block]:
        """A split's column, its value and rows, and its p-value."""
        tree, measure = self.tree, self.measure
        value = measure.text(measure.of(entry))
        if measure.is_stacked:
            likeliest_class, _ = tree.target.wording.likeliest(tree.rates[entry.node])[0]
            value += f" {likeliest_class}"
        if measure.p_values:
            evidence = wording.p_text(tree, entry.node)
        else:
            evidence = "reversed" if tree.reversed[entry.node] else ""
        return [
            block(wording.split_column(tree, entry.node), 10.5, _BOX_TEXT, most_lines=8, bold=True),
            block(f"{value}, n={entry.rows(tree):,}", 9, _BOX_TEXT),
            block(evidence, 8.5, _BOX_TEXT, color=MUTED),
        ]

    def _heading(self, title: str | None, width: float) -> list[Block]:
        if title is None:
            title = wording.title(self.tree)
        rows = self.measure.rows_at(self.entries[0].node) if title else ""
        return [block(str(title), 15, width, bold=True), block(rows, 10, width, color=MUTED)]

    def _note(self) -> str:
        leaves = self.entries[0].leaves
        shown = sum(not self.entries[end].less for end in self.ends)
        folded = ""
        if shown < leaves:
            folded = (
                f"{leaves:,} leaves, folded to {shown:,}. "
                "A dotted edge leads to several leaves, shown together."
            )
        footnote = remarks.footnote(self.tree, folded)
        if self.measure.boxes:
            unnamed = f"Figures with no name are {self.measure.word}s."
            return f"{self.measure.box_key} {unnamed} {footnote}".strip()
        return footnote

    def _draw_edge(
        self, canvas: Canvas, position: int, start_x: float, end_x: float, tops: list[float]
    ) -> None:
        """A curve from the parent's box to the condition, and a stem from there to the entry."""
        entry = self.entries[position]
        share = entry.share(self.tree, self.entries[0].node)
        thickness = _THINNEST_EDGE + (THICKEST_EDGE - _THINNEST_EDGE) * share

        # The edge falls straight until it is clear of the highest box on its parent's tier.
        boxes_top = tops[self.layout.body_tier(self.entries[entry.parent])]
        box_heights = [
            size.height
            for other, size in zip(self.entries, self.body_sizes, strict=True)
            if other.children and other.depth == entry.depth - 1
        ]
        label_top = tops[self.layout.label_tier(entry)]
        x, y = _bend(start_x, boxes_top + max(box_heights), end_x, label_top)
        inside_box = boxes_top + self.body_sizes[entry.parent].height - 2
        canvas.line([start_x, *x], [inside_box, *y], LINE, thickness)

        stem_top = canvas.write(end_x, label_top, [self.labels[position]]) + 1
        body_top = tops[self.layout.body_tier(entry)]
        stem_end = body_top + 1 if entry.children else body_top - 3  # short of the bar chart
        dotted = (0, (2 / thickness, 2 / thickness))  # matplotlib scales dashes by the thickness
        style = dotted if entry.is_folded else "solid"
        canvas.line([end_x, end_x], [stem_top, stem_end], LINE, thickness, linestyle=style)


def _body_size(entry: Entry, body: list[Block]) -> Size:
    if entry.children:
        return Size(width_of(body) + 4 * _PAD, height_of(body) + 2 * _PAD)
    return Size(max(width_of(body), _NARROWEST_LEAF), height_of(body))


def _cut_label(answer: str) -> Block:
    """The label of a cut, wide enough to keep the cut on one line."""
    cut_width = block(answer.removesuffix(OR_MISSING), 10).width
    size = 10 if cut_width < _LONG_CUT else 8
    return block(answer, size, max(cut_width * size / 10 + 1, _LABEL), most_lines=4)


def _bend(
    start_x: float, start_y: float, end_x: float, end_y: float
) -> tuple[list[float], list[float]]:
    """Points on a cubic Bézier curve that leaves and arrives vertically."""
    t = np.linspace(0, 1, 40)
    # How far across and how far down: the control points are (0, 0.7) and (1, 0.3).
    across = t**2 * (3 - 2 * t)
    down = t * (2.1 - 3.3 * t + 2.2 * t**2)
    x = start_x + (end_x - start_x) * across
    y = start_y + (end_y - start_y) * down
    return x.tolist(), y.tolist()
