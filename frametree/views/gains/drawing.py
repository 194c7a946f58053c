"""Draw how fast the highest segments capture the events, or the effect, against chance."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from frametree.analysis.tables import Columns
from frametree.errors import DataError
from frametree.nodes.tree import Tree
from frametree.views import wording
from frametree.views.drawing.canvas import DASHED, checked_axes, figure_of, new_figure
from frametree.views.drawing.labelling import add_key, label_axis, restyle, set_text
from frametree.views.drawing.lettering import block
from frametree.views.gains.curve import gains_curve
from frametree.views.measure import Measure
from frametree.views.palette import LINE, VERMILION

_WIDTH, _HEIGHT = 420, 380  # points
_KEY_HEIGHT = 46  # between the axes and the heading


def draw_gains(measure: Measure, gains: Columns, title: str | None, ax: Any) -> Figure:
    tree = measure.tree
    events = tree.target.wording.event_name
    curve = gains_curve(gains)
    if curve is None:
        raise DataError(
            f"These rows have no {events} to capture. Check the filters that made them."
        )
    if ax is None:
        figure = new_figure(_WIDTH, _HEIGHT)
        figure.set_layout_engine("constrained", h_pad=0.12, w_pad=0.2)
        ax = figure.subplots()
    ax = restyle(checked_axes(ax))
    (chance,) = ax.plot([0, 1], [0, curve.events[-1]], color=LINE, linestyle=DASHED)
    dot = 4 if curve.is_dotted else 0
    ax.plot(curve.rows, curve.events, color=VERMILION, marker="o", markersize=dot, clip_on=False)
    ax.margins(0)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    label_axis(ax.xaxis, f"share of {_what_is_shared(tree, gains)}, highest segments first")
    if curve.is_qini:
        label_axis(ax.yaxis, f"{events}, in the treated rows")
    else:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        label_axis(ax.yaxis, f"share of {events}")

    name = "the tree"
    if not np.isnan(gains["ks"]).any():
        name += f", KS {gains['ks'].max():.2f}"
    add_key(ax, [(name, Line2D([], [], color=VERMILION)), ("rows at random", chance)])
    usual_title = "Qini curve" if curve.is_qini else "Cumulative gains"
    heading = block(usual_title if title is None else str(title), 15, _WIDTH - 80, bold=True)
    set_text(ax.set_title("", loc="left", pad=_KEY_HEIGHT), heading)
    return figure_of(ax)


def _what_is_shared(tree: Tree, gains: Columns) -> str:
    """As in "300 training rows", or "exposure in 300 held-out rows"."""
    rows = wording.rows(tree, int(gains["n"].sum()), _whose_rows(tree, gains))
    rows += wording.weighting(tree)
    return f"{tree.target.weighed_by} in {rows}" if tree.target.weighed_by else rows


def _whose_rows(tree: Tree, gains: Columns) -> str:
    """A word for the rows of a table of gains, judged by their number in each segment."""
    extra_rows = gains["n"] - tree.left_at(tree.n)[gains["node"]]
    if not extra_rows.any():
        return tree.model.rows
    lacks_training_rows = tree.model.rows == "training" and (extra_rows < 0).any()
    return "held-out" if lacks_training_rows else ""
