"""The colours of pictures and pages.

The hues are Okabe and Ito's, which people with colour blindness can tell apart. A scale runs from
their blue through grey to their vermilion, and is darker toward either end.
"""

from typing import Any

import numpy as np

INK, MUTED, LINE, GRID, PALE = "#1c2530", "#5b6673", "#b4bec9", "#e4e8ed", "#eef3f8"
HUES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
BLUE, SKY_BLUE, VERMILION = HUES[0], HUES[4], HUES[5]
OFF_SCALE = ("#4d545c", "#858c94")  # greys, both darker than the middle of a scale
_DIVERGING = ("#005a94", "#74b6e2", "#d3d5d6", "#f2a564", "#b84a00")  # at equal steps

_LIGHT_AND_DARK = {
    "paper": ("#ffffff", "#14191f"),
    "ink": (INK, GRID),
    "muted": (MUTED, "#9aa6b4"),
    "line": ("#d5dce3", "#35404c"),
    "edge": (LINE, "#566475"),
    "pale": (PALE, "#222c37"),
    "calm": (BLUE, SKY_BLUE),
    "warm": ("#c85400", "#f08c3c"),  # darker than the pictures' vermilion, so as to serve for text
}


def color_of(value: float, overall: float) -> str:
    """Warm above the overall value, and calm at or below it."""
    return VERMILION if value > overall else BLUE


def diverging(place: float) -> str:
    """The colour of a place along a scale, from 0 at its low end to 1 at its high end."""
    stops = np.array([list(bytes.fromhex(color[1:])) for color in _DIVERGING])
    places = np.linspace(0, 1, len(stops))
    return "#" + bytes(round(np.interp(place, places, channel)) for channel in stops.T).hex()


def series_style(position: int) -> dict[str, Any]:
    """The colour and dashes of one of several lines. Once the hues are used up, they are dashed."""
    repeats, hue = divmod(position, len(HUES))
    return {"color": HUES[hue], "linestyle": "dashed" if repeats else "solid"}


def css_colors() -> str:
    """The start of a page's style sheet: a variable for each colour, such as `--ink`."""
    variables = "".join(
        f"  --{name}: light-dark({light}, {dark});\n"
        for name, (light, dark) in _LIGHT_AND_DARK.items()
    )
    return f":root {{\n  color-scheme: light dark;\n{variables}}}\n"
