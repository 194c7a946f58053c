"""Label the axes that the panels of a node's picture share: of its column, and of classes."""

import numpy as np
from matplotlib.axes import Axes

from frametree.runtime.primitives import Array
from frametree.targets.figures import Scored
from frametree.views import wording
from frametree.views.drawing.canvas import DASHED
from frametree.views.drawing.labelling import label_axis, label_ticks
from frametree.views.drawing.lettering import block
from frametree.views.measure import Measure
from frametree.views.palette import INK
from frametree.views.split.rows import Split

_MOST_STRIPS = 10
_MOST_CUTS = 11


def draw_cuts(ax: Axes, cuts: list[float]) -> None:
    if len(cuts) <= _MOST_CUTS:
        for cut in cuts:
            ax.axvline(cut, color=INK, linewidth=0.9, linestyle=DASHED)


def draw_column_axis(ax: Axes, split: Split, with_missing: bool) -> None:
    """Make the x axis that of the split's column, and mark its cuts."""
    axis = split.axis
    draw_cuts(ax, axis.cuts)
    ticks = dict(axis.ticks)
    if with_missing:
        ticks[split.missing_x] = "missing"
    if not axis.of_levels:
        labels = {x: block(text, 9, 96) for x, text in ticks.items()}
    elif len(ticks) <= 4:
        labels = {x: block(text, 9, 70) for x, text in ticks.items()}
    else:  # these will stand upright
        labels = {x: block(text, 9, 110, most_lines=1) for x, text in ticks.items()}
    label_ticks(ax.xaxis, labels)

    margin = 0.6 if axis.of_levels else split.span * 0.06
    right_end = split.missing_x if with_missing else split.high
    ax.set_xlim(split.low - margin, right_end + margin)
    name = wording.name_and_unit(split.tree, split.name)
    if split.level_count > len(ticks):
        name += f" ({split.level_count:,} levels, not all named)"
    label_axis(ax.xaxis, name)


def class_strips(ax: Axes, measure: Measure, rows: Scored) -> Array:
    """Label a strip of the y axis for each of the commonest classes. Return each row's strip."""
    weights = np.bincount(rows.y, rows.weight)
    commonest_first = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    # The other classes share a last strip, unless it would hold just one.
    has_shared_strip = len(commonest_first) > _MOST_STRIPS + 1
    named = commonest_first[:_MOST_STRIPS] if has_shared_strip else commonest_first
    target = measure.tree.target
    if target.scale:  # they keep its order
        named = np.array([k for k in [*target.listed_codes, len(target.classes)] if k in named])
    names = [measure.strips[position] for position in named]
    if has_shared_strip:
        names.append(f"{len(commonest_first) - len(named)} more")

    most_lines = 1 if len(names) > 5 else 2
    labels = {strip: block(name, 9, 130, most_lines) for strip, name in enumerate(names)}
    label_ticks(ax.yaxis, labels)
    label_axis(ax.yaxis, target.name)
    ax.set_ylim(len(names) - 0.4, -0.6)
    if target.scale:  # its high end is at the top
        ax.invert_yaxis()
    class_strip = np.full(len(weights), len(named))
    class_strip[named] = np.arange(len(named))
    return class_strip[rows.y]
