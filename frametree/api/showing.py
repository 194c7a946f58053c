"""Show a tree to people.

Each function reads the node table, checks its options and calls one view. The pictures import
their drawing code when they are called, as matplotlib is optional.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from frametree.analysis.gains import gains_table
from frametree.analysis.scoring import tally
from frametree.api.signatures import spelt_out
from frametree.errors import OptionError
from frametree.frames.sources import in_memory
from frametree.grow.balancing import balanced_roles
from frametree.nodes.reading import read_tree, read_tree_and_source
from frametree.options import Amounts, checked_leaves
from frametree.runtime.extras import require_extra
from frametree.views.dot import as_dot
from frametree.views.folding import DEFAULT_LEAVES, outline
from frametree.views.html.page import as_html
from frametree.views.measure import NumberFormat, measure_of
from frametree.views.nested import as_dict
from frametree.views.printing import Text
from frametree.views.split.rows import rows_at_node
from frametree.views.text import as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_DRAWN_LEAVES = 500
MAX_DRAWN_DEPTH = 60


def to_text(tree: Any, *, max_leaves: int | None = DEFAULT_LEAVES, node: int = 0) -> str:
    """The tree as indented text: each node's number, condition, rows, prediction and p-value.

    Args:
        tree: A node table.
        max_leaves: Fold a larger tree to its most informative leaves, shorten long lists of
            levels, and wrap long conditions. None shows everything, a node a line.
        node: Show only the subtree under this node.
    """
    fitted = read_tree(tree)
    return Text(as_text(fitted, max_leaves, fitted.find(node)))


def to_html(
    tree: Any, *, max_leaves: int | None = DEFAULT_LEAVES, node: int = 0, positive: Any = None
) -> str:
    """The tree as a self-contained page, with branches that fold, in light and dark.

    Choosing a node, by mouse or keyboard, shows its whole rule and figures. The page loads
    nothing from a network, and fits a phone or a sheet of paper. It holds up to 5,000 leaves; a
    larger tree is folded to that many.

    Args:
        tree: A node table.
        max_leaves: Open the page at about this many of the most informative leaves. None opens all.
        node: Show only the subtree under this node.
        positive: The class whose rate the bars show, as in `plot_tree`.

    Returns:
        The page, as ASCII text to write to a file. A notebook shows it inline.
    """
    fitted = read_tree(tree).reporting_on(positive)
    return as_html(fitted, max_leaves, fitted.find(node))


def to_dot(tree: Any, *, max_leaves: int | None = DEFAULT_LEAVES, node: int = 0) -> str:
    """The tree as source for Graphviz's `dot`. Writing it needs no Graphviz.

    Args:
        tree: A node table.
        max_leaves: Fold a larger tree to its most informative leaves, and shorten long lists of
            levels. None shows everything.
        node: Show only the subtree under this node.
    """
    fitted = read_tree(tree)
    return Text(as_dot(fitted, max_leaves, fitted.find(node)))


def to_dict(tree: Any) -> Any:
    """The tree in the nested form of textbooks: `{column: {branch: subtree or prediction}}`.

    A branch that takes one level has that level as its key. Any other has its test as text, such
    as `"<= 84 or missing"`, `"in {a, b}"` or `"is missing"`. A leaf is its `prediction`; in a
    model tree, a list of (term, coefficient) pairs that starts with the intercept. Rows of
    a `refit` that fit no branch get a key that starts "other:", with their node's prediction.

    Args:
        tree: A node table, at most 300 splits deep.

    Returns:
        The dictionary or, for a tree of one leaf, that leaf.
    """
    return as_dict(read_tree(tree))


def plot_tree(
    tree: Any,
    *,
    max_leaves: int | None = DEFAULT_LEAVES,
    node: int = 0,
    positive: Any = None,
    labels: Mapping[Any, str] | None = None,
    number_format: NumberFormat = None,
    p_values: bool = True,
    node_numbers: bool = True,
    title: str | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw the tree, with its leaves on one row as bars on a common scale. Needs matplotlib.

    Edges carry the conditions, and are as wide as their share of rows. A split shows its value,
    rows and p-value.

    Args:
        tree: A node table.
        max_leaves: Fold a larger tree to its most informative leaves. None draws them all, up to
            500 leaves and a depth of 60.
        node: Draw only the subtree under this node.
        positive: The class whose rate the bars show. The default is the tree's own, of two classes;
            more are stacked.
        labels: Other names for columns, as in `{"dti": "Debt to income"}`.
        number_format: How values are written: a format, such as "${:,.0f}", or a function.
        p_values: Show each split's p-value.
        node_numbers: Show each leaf's number.
        title: The heading, or "" for none.
        ax: Axes to draw in, scaled to fit. By default, a new figure of the size that it needs.

    Returns:
        The matplotlib Figure.
    """
    require_extra("matplotlib", "matplotlib", "plot_tree")
    from frametree.views.tree.drawing import TreeDrawing

    fitted = read_tree(tree)
    entries = outline(fitted, max_leaves, fitted.find(node))
    ends = sum(not entry.children for entry in entries)
    depth = max(entry.depth for entry in entries)
    if ends > MAX_DRAWN_LEAVES or depth > MAX_DRAWN_DEPTH:
        raise OptionError(
            f"This picture would have {ends:,} leaves and a depth of {depth:,}; plot_tree has a "
            f"limit of {MAX_DRAWN_LEAVES} leaves and a depth limit of {MAX_DRAWN_DEPTH}. "
            "Give a smaller max_leaves, draw one branch with node=..., or use to_html."
        )
    fitted = fitted.reporting_on(positive)
    measure = measure_of(
        fitted, labels, number_format, p_values=p_values, node_numbers=node_numbers
    )
    return TreeDrawing(measure, entries).draw(title, ax)


def plot_segments(
    tree: Any,
    *,
    max_leaves: int | None = 14,
    positive: Any = None,
    labels: Mapping[Any, str] | None = None,
    number_format: NumberFormat = None,
    node_numbers: bool = True,
    title: str | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw a row for each leaf, highest first: its rule, rows, and mean or rate. Needs matplotlib.

    Each has the 95% interval that `rules` gives, against a line at the overall value.

    Args:
        tree: A node table.
        max_leaves: Of more leaves than this, draw the highest and the lowest. None draws them
            all, up to 500.
        positive: The class whose rate is shown. The default is the tree's own, of two classes, or,
            with more, each leaf's likeliest.
        labels: Other names for columns, as in `plot_tree`.
        number_format: How values are written, as in `plot_tree`.
        node_numbers: Show each leaf's number.
        title: The heading, or "" for none.
        ax: Axes to draw in, scaled to fit. By default, a new figure of the size that it needs.

    Returns:
        The matplotlib Figure.
    """
    require_extra("matplotlib", "matplotlib", "plot_segments")
    from frametree.views.segments.drawing import SegmentsDrawing

    fitted = read_tree(tree)
    most = checked_leaves(max_leaves) or len(fitted)
    count = min(most, fitted.is_leaf.sum())
    if count > MAX_DRAWN_LEAVES:
        raise OptionError(
            f"This picture would have {count:,} leaves; plot_segments has a limit of "
            f"{MAX_DRAWN_LEAVES}. Give a smaller max_leaves, or use rules(tree) for a table."
        )
    fitted = fitted.reporting_on(positive)
    measure = measure_of(fitted, labels, number_format, node_numbers=node_numbers)
    return SegmentsDrawing(measure, most).draw(title, ax)


def plot_split(
    data: Any,
    tree: Any,
    *,
    node: int = 0,
    positive: Any = None,
    labels: Mapping[Any, str] | None = None,
    number_format: NumberFormat = None,
    p_values: bool = True,
    node_numbers: bool = True,
    title: str | None = None,
    ax: Any = None,
) -> "Figure":
    """Draw the rows at a node with its cut, beside the loss at every threshold. Needs matplotlib.

    The loss is the target's own, such as squared error or entropy. A model tree shows its fitted
    lines, and the squared error of two linear fits. For a leaf, the picture is of the target alone.

    Args:
        data: A frame with the target and the columns that the tree uses.
        tree: A node table.
        node: The node whose split is shown.
        positive: The class whose rate is shown. The default is the tree's own, of two classes, or,
            with more, a strip of rows for each.
        labels: Other names for columns, as in `plot_tree`.
        number_format: How the branches' values are written, as in `plot_tree`.
        p_values: Show the split's p-value.
        node_numbers: Show the node's number.
        title: The heading of a new figure, or "" for none.
        ax: Two Axes to draw in, or one for the rows alone. By default, a new figure.

    Returns:
        The matplotlib Figure.
    """
    require_extra("matplotlib", "matplotlib", "plot_split")
    from frametree.views.split.drawing import draw_split

    fitted, _ = read_tree_and_source(data, tree, positive)
    node = fitted.find(node)
    measure = measure_of(
        fitted, labels, number_format, p_values=p_values, node_numbers=node_numbers
    )
    rows, column = rows_at_node(in_memory(data, "plot_split"), fitted, node)
    return draw_split(measure, node, rows, column, title, ax)


@spelt_out()
def plot_gains(
    data: Any,
    tree: Any,
    *,
    positive: Any = None,
    labels: Mapping[Any, str] | None = None,
    title: str | None = None,
    ax: "Axes | None" = None,
    **amounts: Unpack[Amounts],
) -> "Figure":
    """Draw the cumulative shares of `gains`, with a dot for each segment. Needs matplotlib.

    Args:
        data: A frame or a lazy source, with the target and the columns that the tree uses.
        tree: A node table.
        positive: The class whose rows are the events. Default: the tree's own.
        labels: Other names for columns, as in `plot_tree`.
        title: The heading, or "" for none.
        ax: Axes to draw in. By default, a new figure.
        **amounts: `weights` or `counts`, to name another column than the tree's own, or None.

    Returns:
        The matplotlib Figure.
    """
    require_extra("matplotlib", "matplotlib", "plot_gains")
    from frametree.views.gains.drawing import draw_gains

    fitted, source = read_tree_and_source(data, tree, positive)
    roles = balanced_roles(source, fitted, amounts)
    gains = gains_table(fitted, tally(source, fitted, roles))
    # The axis names the weights of this call, which may not be those of the fit.
    fitted = replace(fitted, model=fitted.model.with_target(options=roles.options))
    return draw_gains(measure_of(fitted, labels), gains, title, ax)
