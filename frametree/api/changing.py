"""Explain why a metric moved between two periods: as a table, a picture or a page."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from frametree.analysis.change.explanation import Change, explained
from frametree.analysis.review import CONFIDENCE
from frametree.analysis.tables import fraction
from frametree.api.signatures import Lazy, Table, spelt_out
from frametree.errors import OptionError
from frametree.frames.frame import library_of
from frametree.frames.output import to_library
from frametree.frames.sources import prepared_source
from frametree.nodes.reading import is_node_table
from frametree.options import AMOUNTS, DEFAULTS, NAMES, RUNNING, Keywords, make_options
from frametree.runtime.extras import require_extra
from frametree.views.measure import NumberFormat

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OPTIONS = (
    *("features", "exclude", "nominal", "task", "positive", "exposure", "trials", *AMOUNTS),
    *("groups", "time", "max_p", "min_leaf", "max_depth", "max_leaves", *RUNNING),
)
_OTHER_OPTIONS = [name for name in NAMES if name not in _OPTIONS]


@spelt_out(DEFAULTS, but=_OTHER_OPTIONS)
def explain_change(
    data: Table | Lazy,
    target: str | int,
    by: Any,
    *,
    baseline: Any = None,
    current: Any = None,
    confidence: float = CONFIDENCE,
    **options: Unpack[Keywords],
) -> Table:
    """Find the segments behind a change in a mean or a rate between two periods.

    A segment is chosen because its value moved apart from the other rows', or because its share
    moved and its value is unlike theirs. If none did, there is one row.

    Args:
        data: A frame or a lazy source, with the rows of both periods.
        target: The column whose mean, or rate, changed.
        by: The column that names the periods.
        baseline: The level of `by` that stands for *before*. Default: the earlier of two.
        current: The level that stands for *after*. If `by` has more than two, name both.
        confidence: The coverage of the intervals.
        **options: Those options of `fit_tree` that the signature lists. `max_leaves` is the most
            rows, by default 8, and `max_depth` the most conditions in a segment, by default 4.

    Returns:
        A row a segment, with the largest effect first, and the columns of `compare`. `effect` is
        `mix_effect` plus `rate_effect`, and sums to the change. `node` numbers the segments from
        1, and is 0 for the rows that are in none.
    """
    change = change_in(data, target, by, (baseline, current), options, confidence)
    return to_library(change.table(), library_of(data))


@spelt_out(DEFAULTS, but=_OTHER_OPTIONS)
def plot_change(
    data: Any,
    target: str | int,
    by: Any,
    *,
    baseline: Any = None,
    current: Any = None,
    labels: Mapping[Any, str] | None = None,
    number_format: NumberFormat = None,
    title: str | None = None,
    ax: "Axes | None" = None,
    **options: Unpack[Keywords],
) -> "Figure":
    """Draw `explain_change` as a waterfall, under a sentence that sums it up. Needs matplotlib.

    Args:
        data: A frame or a lazy source, with the rows of both periods.
        target: The column whose mean, or rate, changed.
        by: The column that names the periods.
        baseline: The level of `by` that stands for *before*. Default: the earlier of two.
        current: The level that stands for *after*. If `by` has more than two, name both.
        labels: Other names for columns, as in `plot_tree`.
        number_format: How values are written, as in `plot_tree`.
        title: The heading, or "" for none.
        ax: Axes to draw in, scaled to fit. By default, a new figure of the size that it needs.
        **options: As in `explain_change`.

    Returns:
        The matplotlib Figure.
    """
    require_extra("matplotlib", "matplotlib", "plot_change")
    from frametree.views.change.drawing import ChangeDrawing
    from frametree.views.change.waterfall import Waterfall

    change = change_in(data, target, by, (baseline, current), options)
    return ChangeDrawing(Waterfall(change, labels, number_format)).draw(title, ax)


def change_in(
    data: Any,
    target: Any,
    by: Any,
    levels: tuple[Any, Any],
    options: Mapping[str, Any],
    confidence: float = CONFIDENCE,
) -> Change:
    """Check the arguments that the table, the picture and the page share, and explain."""
    if is_node_table(target):
        raise OptionError(
            "A change is explained from a target, and not from a tree. Pass the column's name; or "
            "use compare(data, tree, by=...) for that tree's own segments."
        )
    asked = make_options(options)
    for name in _OTHER_OPTIONS:
        if str(getattr(asked, name)) != str(DEFAULTS[name]):
            raise OptionError(
                f"`{name}` does not apply to a change, which is in a mean or a rate. Leave it out; "
                "or fit a tree with it, and use compare(data, tree, by=...)."
            )
    confidence = fraction("confidence", confidence)
    return explained(prepared_source(data), target, by, levels, asked, confidence)
