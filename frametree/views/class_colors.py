"""Wherever all the classes are on show: their colours and order, and how high a node lies."""

import numpy as np

from frametree.frames.words import level_text
from frametree.nodes.tree import Tree
from frametree.runtime.primitives import Array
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


def named_colors(tree: Tree) -> list[tuple[str, str]]:
    """The name and colour of each of the `classes_in_key`."""
    colors = class_colors(tree)
    return [(level_text(tree.target.classes[code]), colors[code]) for code in classes_in_key(tree)]


def mean_place(tree: Tree, rates: Array) -> float:
    """How high on the scale rows with these rates lie, from 0 to 1. NaN if all are off it."""
    scale = tree.target.scale
    on_scale = rates[list(scale)]
    if not on_scale.sum() > 0:
        return np.nan
    return round(float(np.average(list(scale.values()), weights=on_scale)), 12)
