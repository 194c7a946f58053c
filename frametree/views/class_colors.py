"""Which classes get a colour, and in what order, wherever all the classes are on show."""

import numpy as np

from frametree.nodes.tree import Tree
from frametree.views import palette

_MOST_IN_KEY = 12


def class_colors(tree: Tree) -> dict[int, str]:
    """Each coloured class's position in the target's `classes`, and its colour, in order.

    Every class of a scale has one. Otherwise the commonest classes do, while the hues last.
    """
    scale = tree.target.scale
    if not scale:
        commonest = np.argsort(-tree.rates[0], kind="stable")[: len(palette.HUES)]
        return dict(zip(sorted(commonest.tolist()), palette.HUES, strict=False))
    colors = {code: palette.diverging(place) for code, place in scale.items()}
    off_scale = [code for code in tree.target.listed_codes if code not in scale]
    for position, code in enumerate(off_scale):
        colors[code] = palette.OFF_SCALE[position % len(palette.OFF_SCALE)]
    return colors


def classes_in_key(tree: Tree) -> list[int]:
    """The coloured classes that a key names. Of a long scale: its ends, and steps between them."""
    codes = list(class_colors(tree))
    if len(codes) <= _MOST_IN_KEY:
        return codes
    points = len(tree.target.scale)
    steps = np.unique(np.linspace(0, points - 1, _MOST_IN_KEY // 2).round().astype(int))
    off_scale = codes[points:][: len(palette.OFF_SCALE)]
    return [*(codes[step] for step in steps), *off_scale]
