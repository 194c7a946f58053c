"""A key to some colours: a swatch and a name for each, in lines. Lengths are in points."""

from typing import NamedTuple

from frametree.views.drawing.canvas import Canvas
from frametree.views.drawing.lettering import Block, block

_SWATCH, _SWATCH_AND_SPACE, _GAP, _LINE = 9, 13, 14, 16


class _Item(NamedTuple):
    """A colour and its name, and their place from the top left of the key."""

    left: float
    top: float
    name: Block
    color: str


class ColorKey:
    """Each (name, colour) from left to right, on as many lines as they need."""

    def __init__(self, colors: list[tuple[str, str]], width: float) -> None:
        self.items = []
        left = top = 0.0
        for text, color in colors:
            name = block(text.replace("\n", " "), 10, width - _SWATCH_AND_SPACE, most_lines=1)
            item_width = _SWATCH_AND_SPACE + name.width
            if left > 0 and left + item_width > width:
                left = 0
                top += _LINE
            self.items.append(_Item(left, top, name, color))
            left += item_width + _GAP
        self.height = top + _LINE + 2 if colors else 0

    def draw(self, canvas: Canvas, top: float) -> None:
        for item in self.items:
            canvas.bar(item.left, top + item.top + 2, _SWATCH, _SWATCH, item.color)
            canvas.write(item.left + _SWATCH_AND_SPACE, top + item.top, [item.name], "left")
