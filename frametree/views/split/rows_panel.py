"""The left panel of a split's picture: its rows, coloured by their branch.

What is drawn follows the measure. A model tree shows its rows under each branch's fitted line.
Stacked classes get a strip of rows each. A figure that says little of one row, such as a rate, is
shown for groups of rows. Otherwise each row is a dot.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from frametree.runtime.primitives import Array
from frametree.views import wording
from frametree.views.drawing.labelling import add_key, label_axis
from frametree.views.folding import Entry
from frametree.views.palette import HUES, LINE, series_style
from frametree.views.split.axes import class_strips, draw_column_axis, draw_cuts
from frametree.views.split.rows import Split

_MOST_DOTS = 3000
_MOST_LEVELS_WITH_DOTS = 10
_BINS = 24  # of equal size, for a column with twice as many values
_BINS_JOINED_FOR_PARTS = 2  # so that several parts' dots do not crowd the picture
_MOST_BRANCHES_IN_KEY = 6
_MOST_BRANCHES_WITH_LINES = 24
_POINTS_ON_A_FIT = 50  # it may bend, where predictions are held within a range


def draw_rows(ax: Axes, split: Split) -> None:
    tree, measure = split.tree, split.measure
    colors = _branch_colors(split)
    regressor = tree.target.wording.drawn_regressor(tree, split.children, split.name)
    is_grouped = False
    if regressor is not None:
        _draw_fits(ax, split, colors, regressor)
    elif measure.is_stacked:
        strips = class_strips(ax, measure, split.rows)
        _draw_dots(ax, colors[split.branch], split.x, strips, _x_jitter(split), y_jitter=0.3)
    elif measure.parts:
        _draw_parts(ax, split)
    elif measure.is_averaged or split.level_count > _MOST_LEVELS_WITH_DOTS:
        is_grouped = True
        _draw_groups(ax, split, colors)
        if len(split.children) <= _MOST_BRANCHES_WITH_LINES:
            _draw_branch_values(ax, split, colors)
    else:
        _draw_dots(ax, colors[split.branch], split.x, split.y, _x_jitter(split))
        _draw_branch_values(ax, split, colors)
        label_axis(ax.yaxis, wording.name_and_unit(tree, tree.target.name))
    lines = _parts_key(split) if measure.parts else _branch_key(split, colors)
    add_key(ax, lines + _dot_key(split, is_grouped or bool(measure.parts)))
    if regressor is None:
        draw_column_axis(ax, split, with_missing=bool(np.isnan(split.axis.x).any()))


def _branch_colors(split: Split) -> Array:
    """A colour for each branch, and grey last, for the rows that fit none."""
    count = len(split.children)
    if count <= _MOST_BRANCHES_IN_KEY:
        return np.array([*HUES[:count], LINE])
    ranks_from_left = split.mean_x(split.branch, count)[:count].argsort().argsort()
    return np.array([*(HUES[rank % 2] for rank in ranks_from_left), LINE])


def _x_jitter(split: Split) -> Any:
    """How far each dot may be moved sideways: within its level, or among the missing values."""
    if split.axis.of_levels:
        return 0.3
    return np.where(np.isnan(split.axis.x), split.span * 0.03, 0)


def _draw_dots(
    ax: Axes, colors: Array, x: Array, y: Array, x_jitter: Any = 0, y_jitter: float = 0
) -> None:
    """A dot for each row, or for a fixed sample of many, moved at random by up to the jitters."""
    random = np.random.default_rng(0)
    sample = np.sort(random.choice(len(y), min(len(y), _MOST_DOTS), replace=False))
    across, down = random.uniform(-1, 1, (2, len(sample)))
    x = x[sample] + across * np.broadcast_to(x_jitter, len(x))[sample]
    y = y[sample] + down * y_jitter
    area, opacity = (18, 0.55) if len(sample) < 1000 else (8, 0.35)
    layer = 3 if len(sample) < 200 else 1  # few dots lie over the lines, and many under
    ax.scatter(x, y, area, colors[sample], alpha=opacity, lw=0, zorder=layer)


def _draw_groups(ax: Axes, split: Split, colors: Array) -> None:
    """A dot for the rows of each bin and branch, with an area that follows their weight."""
    measure = split.measure
    bins_and_branches = _bins(split) * len(colors) + split.branch
    _, first_rows, groups = np.unique(bins_and_branches, return_index=True, return_inverse=True)
    weights = np.bincount(groups, split.rows.weight)
    areas = 10 + 110 * weights / weights.max()
    x = split.mean_x(groups)
    y = split.tree.target.measures.averages(split.rows, split.y, groups, 0)
    ax.scatter(x, y, areas, colors[split.branch[first_rows]], alpha=0.65, lw=0, zorder=3)
    label_axis(ax.yaxis, f"{measure.unit.after_name(measure.name)} {measure.contrast}".rstrip())
    if measure.in_percent:
        on_show = np.r_[0, y, measure.values[split.children]]
        low, high = np.nanmin(on_show), np.nanmax(on_show)
        span = high - low or 1
        ax.set_ylim(low - 0.04 * span, high + 0.05 * span)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    if (write := measure.write) is not None:
        ax.yaxis.set_major_formatter(lambda value, _: write(value))


def _draw_parts(ax: Axes, split: Split) -> None:
    """For each part, in a colour of its own: dots for groups of rows, and a line a branch."""
    measure = split.measure
    bins = _bins(split) // (1 if split.axis.of_levels else _BINS_JOINED_FOR_PARTS)
    _, groups = np.unique(bins * (len(split.children) + 1) + split.branch, return_inverse=True)
    weights = np.bincount(groups, split.rows.weight)
    areas = 8 + 50 * weights / weights.max()
    averages = split.tree.target.measures.averages(split.rows, split.y, groups, 0)
    for position, (values, y) in enumerate(zip(measure.parts.values(), averages, strict=True)):
        style = series_style(position)
        ax.scatter(split.mean_x(groups), y, areas, style["color"], alpha=0.55, lw=0, zorder=3)
        for branch, ends in _branch_spans(split):
            ax.plot(ends, [values[split.children[branch]]] * 2, linewidth=2.2, **style)
    ax.axhline(0, color=LINE, linewidth=1, zorder=0)
    label_axis(ax.yaxis, measure.unit.after_name(measure.parts_name))
    if (write := measure.write) is not None:
        ax.yaxis.set_major_formatter(lambda value, _: write(value))


def _parts_key(split: Split) -> list[tuple[str, Line2D]]:
    names = enumerate(split.measure.parts)
    return [(name, Line2D([], [], lw=2.5, **series_style(position))) for position, name in names]


def _bins(split: Split) -> Array:
    """Each row's bin: its level or value or, where values are many, its quantile."""
    positions, bins = np.unique(split.x, return_inverse=True)
    if split.axis.of_levels or len(positions) <= 2 * _BINS:
        return bins
    quantiles = np.quantile(split.x, np.linspace(0, 1, _BINS + 1))
    edges = np.append(quantiles[quantiles < split.high], split.high)  # missing values lie beyond
    return np.maximum(np.searchsorted(edges, split.x), 1)  # the least value joins the first bin


def _draw_branch_values(ax: Axes, split: Split, colors: Array) -> None:
    """A level line at each branch's value."""
    for branch, ends in _branch_spans(split):
        value = split.measure.values[split.children[branch]]
        _draw_line(ax, ends, [value, value], colors[branch])


def _branch_spans(split: Split) -> Iterator[tuple[int, list[float]]]:
    """Each branch with the ends of its range, and again with those of its missing values."""
    groups = split.branch * 2 + np.isnan(split.axis.x)
    order = groups.argsort()
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        branch, is_missing = divmod(groups[members[0]], 2)
        if branch == len(split.children):
            continue
        x = split.x[members]
        if split.axis.of_levels:
            overhang = 0.4
        elif is_missing:
            overhang = split.span * 0.04
        else:
            overhang = 0
            x = np.append(x, split.axis.cuts)  # the line runs up to the cut
        yield branch, [x.min() - overhang, x.max() + overhang]


def _draw_fits(ax: Axes, split: Split, colors: Array, regressor: int) -> None:
    """The rows and each branch's fit, with the other regressors held at the branch's means."""
    tree = split.tree
    name = tree.target.regressors[regressor]
    _draw_dots(ax, colors[split.branch], split.rows.x[regressor], split.y)
    for child, color in zip(split.children, colors, strict=False):
        x = tree.target.summary.along_regressor(tree, child, regressor, _POINTS_ON_A_FIT)
        fitted = tree.target.summary.predict(tree, np.full(_POINTS_ON_A_FIT, child), x)
        _draw_line(ax, x[regressor], fitted, color)
    if name == split.name and not split.axis.of_levels:
        draw_cuts(ax, split.axis.cuts)
    ax.locator_params("x", nbins=4)
    label = wording.name_and_unit(tree, name)
    if len(split.rows.x) > 1:
        label += " (other regressors at their means)"
    label_axis(ax.xaxis, label)
    label_axis(ax.yaxis, wording.name_and_unit(tree, tree.target.name))


def _draw_line(ax: Axes, x: Any, y: Any, color: str) -> None:
    ax.plot(x, y, color="white", linewidth=4)  # an outline, to stand out from the dots
    ax.plot(x, y, color=color, linewidth=2.2)


def _branch_key(split: Split, colors: Array) -> list[tuple[str, Line2D]]:
    row_counts = np.bincount(split.branch, split.rows.n, len(colors))
    if len(split.children) <= _MOST_BRANCHES_IN_KEY:
        texts = {
            branch: _branch_text(split, child, row_counts[branch])
            for branch, child in enumerate(split.children)
        }
    else:
        texts = {0: f"{len(split.children):,} branches, in alternating colours"}
    if row_counts[-1]:
        texts[len(split.children)] = f"fits no branch (n={row_counts[-1]:,.0f})"
    return [(text, Line2D([], [], color=colors[branch], lw=2.5)) for branch, text in texts.items()]


def _branch_text(split: Split, child: int, row_count: float) -> str:
    tree, measure = split.tree, split.measure
    test = wording.answer(tree, Entry([child]), most_levels=3)
    if tree.target.wording.equation(tree, child):  # the x axis may be of another column
        test = f"{split.name} {test}"
    figures = f"n={row_count:,.0f}"
    if not measure.is_stacked:
        figures += f", {wording.weighted(tree)}{measure.word} {measure.text(measure.values[child])}"
    return f"{test} ({figures})"


def _dot_key(split: Split, is_grouped: bool) -> list[tuple[str, Line2D]]:
    """What the dots are, unless they are all the rows."""
    dot = Line2D([], [], color=LINE, marker="o", lw=0)
    if is_grouped:
        return [("groups of rows, sized by count", dot)]
    if len(split.y) > _MOST_DOTS:
        return [(f"a sample of {_MOST_DOTS:,} rows", dot)]
    return []
