"""Draw the segments' survival curves, with a key that gives each one's rule."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from frametree.analysis.curves import timeline_of
from frametree.analysis.rules import rules_in_words
from frametree.frames.words import figure as number_text
from frametree.runtime.primitives import Array
from frametree.targets.forms import Curve
from frametree.views import wording
from frametree.views.curves.steps import USUAL_CURVES, spread_over, steps_of
from frametree.views.drawing.canvas import DASHED, checked_axes, figure_of, new_figure
from frametree.views.drawing.labelling import label_axis, restyle, set_text
from frametree.views.drawing.lettering import Block, block
from frametree.views.measure import Measure
from frametree.views.palette import HUES, LINE

_WIDTH, _HEIGHT = 700, 380  # points
_KEY_WIDTH = 220
_KEY_LINE_HEIGHT = 13
_MARGINS = 90  # above and below the key


def draw_curves(
    measure: Measure,
    curves: dict[int, Curve],
    row_counts: Array,
    most: int,
    intervals: bool,
    title: str | None,
    ax: Any,
) -> Figure:
    """`row_counts` is of the rows that end at each node. The key runs from the lowest risk down."""
    timeline = timeline_of(measure.tree)
    highest_first = sorted(curves, key=lambda node: -measure.values[node])
    nodes = spread_over(highest_first, most)[::-1]
    key = _key(measure, nodes, row_counts)
    if ax is None:
        key_height = _KEY_LINE_HEIGHT * sum(len(entry.lines) + 1 for entry in key)
        figure = new_figure(_WIDTH, max(_HEIGHT, key_height + _MARGINS))
        figure.set_layout_engine("constrained", h_pad=0.12, w_pad=0.2)
        ax = figure.subplots()
    ax = restyle(checked_axes(ax))

    lines = [_draw_curve(ax, curves[node], place, intervals) for place, node in enumerate(nodes)]
    lines.append(ax.axvline(timeline.horizon, color=LINE, linestyle=DASHED, linewidth=1, zorder=0))
    key.append(block(f"horizon, {number_text(timeline.horizon)}", 9.5, _KEY_WIDTH))
    _add_key_beside(ax, lines, key)
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=max(ax.get_ylim()[0], 0), top=1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    label_axis(ax.xaxis, timeline.time_name)
    label_axis(ax.yaxis, f"share of rows {timeline.state}{wording.weighting(measure.tree)}")

    if title is None:
        title = "Survival by segment" if len(curves) > 1 else "Survival"
        if len(nodes) < len(curves):
            title = f"Survival in {len(nodes)} of {len(curves):,} segments"
    heading = block(str(title), 15, _WIDTH - _KEY_WIDTH - 80, bold=True)
    set_text(ax.set_title("", loc="left", pad=12), heading)
    return figure_of(ax)


def _draw_curve(ax: Axes, curve: Curve, place: int, intervals: bool) -> Any:
    """Once the hues that suit a thin line run out, they come again, dashed."""
    steps = steps_of(curve)
    color = HUES[place % USUAL_CURVES]
    if intervals:
        ax.fill_between(steps.time, steps.low, steps.high, color=color, alpha=0.13, linewidth=0)
    style = "solid" if place < USUAL_CURVES else DASHED
    (line,) = ax.plot(steps.time, steps.survival, color=color, linestyle=style, clip_on=False)
    return line


def _key(measure: Measure, nodes: list[int], row_counts: Array) -> list[Block]:
    rules = rules_in_words(measure.tree, np.array(nodes), wording.MOST_LEVELS)
    key = []
    for node, rule in zip(nodes, rules, strict=True):
        number = f"[{node}] " if measure.node_numbers else ""
        text = f"{number}n={row_counts[node]:,.0f}: {rule}"
        key.append(block(text, 9.5, _KEY_WIDTH, most_lines=7))
    return key


def _add_key_beside(ax: Axes, lines: list[Any], key: list[Block]) -> None:
    stand_ins = ["?"] * len(key)  # matplotlib would drop a text that starts with "_"
    legend = ax.legend(
        lines, stand_ins, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, labelspacing=1
    )
    for artist, entry in zip(legend.get_texts(), key, strict=True):
        set_text(artist, entry)
