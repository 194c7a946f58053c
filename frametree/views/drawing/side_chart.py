"""The axis of a chart that stands to the right of a table. Lengths are in points."""

from frametree.views.drawing.canvas import Canvas
from frametree.views.drawing.lettering import block, width_of
from frametree.views.drawing.scale import Scale
from frametree.views.palette import GRID, MUTED

_NARROWEST = 260
_BETWEEN_LABELS = 8


class SideChart:
    """A scale that starts after a table of this width, with room for its ticks' labels.

    Attributes:
        left, width: Where the scale runs.
        right: Where its last label ends.
    """

    def __init__(self, scale: Scale, table_width: float) -> None:
        self.scale = scale
        self.labels = [block(label, 9, color=MUTED) for label in scale.labels]
        label_width = width_of(self.labels)
        self.width = max(_NARROWEST, (label_width + _BETWEEN_LABELS) * (len(self.labels) - 1))
        self.left = table_width + label_width / 2
        self.right = self.left + self.width + label_width / 2

    def x(self, value: float) -> float:
        return self.left + self.width * self.scale.place(value)

    def draw_grid(self, canvas: Canvas, header_middle: float, top: float, bottom: float) -> None:
        """Each tick's label in the table's header, and a line from it down the rows."""
        for tick, label in zip(self.scale.ticks, self.labels, strict=True):
            x = self.x(tick)
            canvas.write(x, header_middle - label.height / 2, [label])
            canvas.line([x, x], [top, bottom], GRID, 0.8)
