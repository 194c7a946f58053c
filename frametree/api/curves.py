"""The survival curves of a tree that was fitted with `duration`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from frametree.analysis.curves import curves_table, segment_curves
from frametree.analysis.review import CONFIDENCE
from frametree.analysis.tables import fraction, whole_number
from frametree.api.signatures import Lazy, Table, spelt_out
from frametree.errors import OptionError
from frametree.frames.frame import library_of
from frametree.frames.output import to_library
from frametree.nodes.reading import read_tree_and_source
from frametree.options import Amounts
from frametree.prepare.target import tree_roles
from frametree.runtime.extras import require_extra
from frametree.views.curves.steps import MOST_CURVES, USUAL_CURVES
from frametree.views.measure import measure_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@spelt_out()
def survival(
    data: Table | Lazy, tree: Any, *, confidence: float = 0.95, **amounts: Unpack[Amounts]
) -> Table:
    """Each leaf's Kaplan-Meier curve, on the tree's own rows or on others.

    Args:
        data: A frame or a lazy source, with the target, the duration and the tree's columns.
        tree: A node table, fitted with `duration`.
        confidence: The coverage of the intervals, which count the tree's units, if it has any.
        **amounts: `weights` or `counts`, to name another column than the tree's own, or None.

    Returns:
        A row for each leaf and each time at which it has events: `node`, `time`, the rows
        `at_risk` and their `events`, both weighted, and the chance of `survival` past that time,
        with `ci_low` and `ci_high`. Rows that fit no branch have the number of their split's node.
    """
    fitted, source = read_tree_and_source(data, tree)
    confidence = fraction("confidence", confidence)
    roles = tree_roles(source, fitted, amounts, units=True)
    curves, _ = segment_curves(source, fitted, roles, confidence)
    return to_library(curves_table(curves), library_of(data))


@spelt_out()
def plot_survival(
    data: Table | Lazy,
    tree: Any,
    *,
    max_leaves: int = USUAL_CURVES,
    intervals: bool = True,
    labels: Mapping[Any, str] | None = None,
    node_numbers: bool = True,
    title: str | None = None,
    ax: "Axes | None" = None,
    **amounts: Unpack[Amounts],
) -> "Figure":
    """Draw the curves of `survival`, each as far as its rows were watched. Needs matplotlib.

    Args:
        data: A frame or a lazy source, with the target, the duration and the tree's columns.
        tree: A node table, fitted with `duration`.
        max_leaves: Of more leaves than this, draw some from the highest risk to the lowest, evenly
            spaced in rank. It is at most 12.
        intervals: Shade each curve's 95% interval.
        labels: Other names for columns, as in `plot_tree`.
        node_numbers: Show each leaf's number.
        title: The heading, or "" for none.
        ax: Axes to draw in. By default, a new figure.
        **amounts: `weights` or `counts`, to name another column than the tree's own, or None.

    Returns:
        The matplotlib Figure.
    """
    require_extra("matplotlib", "matplotlib", "plot_survival")
    from frametree.views.curves.drawing import draw_curves

    fitted, source = read_tree_and_source(data, tree)
    if whole_number("max_leaves", max_leaves, least=1) > MOST_CURVES:
        raise OptionError(
            f"plot_survival can tell {MOST_CURVES} curves apart. Give a smaller max_leaves, or "
            "draw the table of survival(data, tree)."
        )
    roles = tree_roles(source, fitted, amounts, units=True)
    curves, totals = segment_curves(source, fitted, roles, CONFIDENCE)
    # The heading names the weights of this call, which may not be those of the fit.
    options = replace(fitted.model.options, weights=roles.options.weights)
    fitted = replace(fitted, model=fitted.model.with_target(options=options))
    measure = measure_of(fitted, labels, node_numbers=node_numbers)
    return draw_curves(measure, curves, totals.n, int(max_leaves), bool(intervals), title, ax)
