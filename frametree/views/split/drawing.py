"""The figure of one node, on ordinary axes.

A split has two panels: its rows, which `rows_panel` draws, and the loss at each threshold. A leaf
has one, of its target alone.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from frametree.errors import OptionError
from frametree.frames import words
from frametree.frames.column import Column
from frametree.targets.figures import Scored
from frametree.views import remarks, wording
from frametree.views.drawing.canvas import (
    MARGIN,
    POINTS_AN_INCH,
    checked_axes,
    figure_of,
    new_figure,
)
from frametree.views.drawing.labelling import add_key, label_axis, restyle, set_text
from frametree.views.drawing.lettering import block, height_of
from frametree.views.measure import Measure
from frametree.views.palette import BLUE, INK, MUTED, series_style
from frametree.views.split.axes import class_strips, draw_column_axis
from frametree.views.split.loss import loss_curve, loss_of
from frametree.views.split.rows import Split
from frametree.views.split.rows_panel import draw_rows

_SPLIT_WIDTH, _LEAF_WIDTH, _PANEL_HEIGHT = 880, 580, 250  # points
_PADS: dict[str, Any] = {"h_pad": 0.12, "w_pad": MARGIN / POINTS_AN_INCH}
_HISTOGRAM_BINS = 31


def draw_split(
    measure: Measure, node: int, rows: Scored, column: Column | None, title: str | None, ax: Any
) -> Figure:
    """Draw a node, given its rows and their values in the column that it splits, if it does."""
    panels = _new_panels(is_leaf=column is None) if ax is None else _given_panels(ax)
    if column is None:
        _draw_leaf(panels[0], measure, rows)
    else:
        split = Split(measure, node, rows, column)
        draw_rows(panels[0], split)
        if len(panels) == 2:
            _draw_loss(panels[1], split)
    figure = figure_of(panels[0])
    if ax is None:
        title = _title(measure, node) if title is None else str(title)
        _add_heading(figure, title, measure.rows_at(node, int(rows.n.sum())) if title else "")
    return figure


def _new_panels(is_leaf: bool) -> list[Axes]:
    # The figure starts too high for any legend to crowd it. `_add_heading` then fits it.
    figure = new_figure(_LEAF_WIDTH if is_leaf else _SPLIT_WIDTH, 3 * _PANEL_HEIGHT)
    figure.set_layout_engine("constrained", **_PADS)
    return _given_panels(figure.subplots(1, 1 if is_leaf else 2))


def _given_panels(ax: Any) -> list[Axes]:
    panels = [restyle(checked_axes(each)) for each in np.ravel(np.array(ax, object))]
    if len(panels) not in (1, 2):
        raise OptionError(f"ax holds {len(panels)} Axes. Pass two, or one for the rows alone.")
    return panels


def _title(measure: Measure, node: int) -> str:
    tree = measure.tree
    if tree.is_leaf[node]:
        subject = f"Node {node} is a leaf" if measure.node_numbers else "A leaf"
        return f"{subject}: {remarks.why_a_leaf(tree, node)}"
    subject = f"Node {node} splits" if measure.node_numbers else "Split"
    title = f"{subject} on {wording.split_column(tree, node)}"
    return f"{title} ({wording.p_text(tree, node)})" if measure.p_values else title


def _add_heading(figure: Figure, title: str, subtitle: str) -> None:
    """Add a heading, and set the height so that labels and legends take none from the axes."""
    figure.draw_without_rendering()
    width, trial_height = figure.get_size_inches() * POINTS_AN_INCH
    labels_height = trial_height * (1 - figure.axes[0].get_position().height)
    body_height = _PANEL_HEIGHT + labels_height
    text_width = width - 2 * MARGIN
    heading = [
        block(title, 15, text_width, bold=True),
        block(subtitle, 10, text_width, color=MUTED),
    ]
    height = body_height + height_of(heading) + MARGIN
    figure.set_size_inches(width / POINTS_AN_INCH, height / POINTS_AN_INCH)
    figure.set_layout_engine("constrained", rect=(0, 0, 1, body_height / height), **_PADS)
    top = height - MARGIN
    for part in heading:
        set_text(figure.text(MARGIN / width, top / height, "", va="top"), part)
        top -= part.height


def _draw_loss(ax: Axes, split: Split) -> None:
    """The loss at each threshold, against that of no split and that of the tree's."""
    tree, rows, axis = split.tree, split.rows, split.axis
    thresholds, losses = loss_curve(tree, rows, axis.x, axis.cuts)
    if len(losses):  # a cut anywhere up to the next value leaves the same loss, so add a last step
        thresholds = np.append(thresholds, split.high).clip(split.low, split.high)
        losses = np.append(losses, losses[-1])
    (curve,) = ax.plot(thresholds, losses, drawstyle="steps-post", color=BLUE)

    unsplit_loss = loss_of(tree, rows, np.zeros_like(split.branch))
    split_loss = loss_of(tree, rows, split.branch)
    unsplit_mark = ax.axhline(unsplit_loss, color=MUTED, linestyle=":")
    if len(axis.cuts) == 1:
        (split_mark,) = ax.plot(axis.cuts, [split_loss], "o", color=INK)
    else:
        split_mark = ax.axhline(split_loss, color=INK)

    label_axis(ax.yaxis, wording.weighted(tree) + tree.target.wording.loss_name)
    draw_column_axis(ax, split, with_missing=False)
    curve_name = "one cut, in this order of levels" if axis.of_levels else "a cut at each threshold"
    key = [
        (f"no split: {words.figure(unsplit_loss)}", unsplit_mark),
        (curve_name, curve),
        (f"the tree's split: {words.figure(split_loss)}", split_mark),
    ]
    add_key(ax, key)


def _draw_leaf(ax: Axes, measure: Measure, rows: Scored) -> None:
    """A bar for each class, or a histogram of the target."""
    tree, target = measure.tree, measure.tree.target
    rows_name = f"{wording.weighted(tree)}rows"
    if measure.strips:
        weights = np.bincount(class_strips(ax, measure, rows), rows.weight)
        ax.barh(range(len(weights)), weights, 0.6, color=BLUE)
        label_axis(ax.xaxis, rows_name)
        return
    _draw_histogram(ax, measure, rows)
    if target.weighed_by:
        label_axis(ax.xaxis, measure.name)
        label_axis(ax.yaxis, f"{rows_name}, weighted by {target.weighed_by}")
    else:
        label_axis(ax.xaxis, wording.name_and_unit(tree, target.name))
        label_axis(ax.yaxis, rows_name)


def _draw_histogram(ax: Axes, measure: Measure, rows: Scored) -> None:
    """One filled histogram, or the outline of one for each group that the target compares."""
    margin = np.ptp(rows.y) / 100 or abs(rows.y[0]) / 10 or 1
    edges = np.linspace(rows.y.min() - margin, rows.y.max() + margin, _HISTOGRAM_BINS + 1)
    edges = np.unique(edges)  # far from zero, neighbouring edges may be one float

    def heights(weights: Any) -> Any:
        return np.histogram(rows.y, edges, weights=weights)[0]

    groups = measure.tree.target.compared_groups(rows)
    if not groups:
        ax.stairs(heights(rows.weight), edges, fill=True, color=BLUE, linewidth=0)
        return
    key = []
    for position, (label, is_in_group) in enumerate(groups.items()):
        weights = np.where(is_in_group, rows.weight, 0)
        outline = ax.stairs(heights(weights), edges, linewidth=2, **series_style(position))
        key.append((words.level_text(label), outline))
    add_key(ax, key)
