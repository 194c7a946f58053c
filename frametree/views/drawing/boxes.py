"""Draw one box plot on a canvas, upright or lying down. Lengths are in points."""

from collections.abc import Callable

from matplotlib.colors import to_hex, to_rgb

from frametree.targets.forms import Box
from frametree.views.drawing.canvas import Canvas

_TINT = 0.22  # of the colour, on white, inside a box


def draw_box(
    canvas: Canvas,
    box: Box,
    place: Callable[[float], float],
    middle: float,
    breadth: float,
    color: str,
    is_upright: bool,
) -> None:
    """`place` says how far along a value lies. The box is `breadth` across, about `middle`."""

    def line(along: list[float], across: list[float], width: float) -> None:
        x, y = (across, along) if is_upright else (along, across)
        canvas.line(x, y, color, width, zorder=2.5, solid_capstyle="projecting")

    low, bottom, top, high = map(place, (box.low, box.bottom, box.top, box.high))
    sides = [middle - breadth / 2, middle + breadth / 2]
    tint = to_hex([1 - _TINT * (1 - part) for part in to_rgb(color)])  # type: ignore[arg-type]
    if is_upright:
        canvas.bar(sides[0], bottom, breadth, top - bottom, tint)
    else:
        canvas.bar(bottom, sides[0], top - bottom, breadth, tint)
    for side in sides:
        line([bottom, top], [side, side], 0.8)
    for whisker in ([low, bottom], [top, high]):
        line(whisker, [middle, middle], 0.8)
    for value in box.lines:
        reach = breadth / 2 if box.bottom <= value <= box.top else breadth / 4
        width = 2 if value == box.median else 0.8
        line([place(value)] * 2, [middle - reach, middle + reach], width)
