"""Use a tree on rows."""

from typing import Any

from frametree.errors import DataError, listing
from frametree.frames.frame import Frame
from frametree.frames.output import to_series, with_columns
from frametree.nodes.predictions import augmented_columns, predicted_values, rate_names, typed
from frametree.nodes.reading import read_tree_for
from frametree.nodes.routing import route


def predict(data: Any, tree: Any) -> Any:
    """Predict the target for each row.

    A row that fits no branch (a new level, or a missing value where the node saw none) gets the
    value of the node where it stops.

    Args:
        data: A frame with the columns that the tree uses, in any order.
        tree: A node table.

    Returns:
        A Series named `prediction`, with a pandas frame's index; a ChunkedArray for pyarrow.
    """
    fitted = read_tree_for(data, tree)
    frame = Frame(data)
    return to_series(
        typed(fitted.model, predicted_values(frame, fitted, route(frame, fitted))), frame
    )


def augment(data: Any, tree: Any, *, prefix: str = "") -> Any:
    """Add `node`, `prediction` and, for classes, each `prob_<class>` to the data.

    Args:
        data: A frame, or a lazy source, which stays lazy and keeps its type.
        tree: A node table.
        prefix: Put before each new column's name. No column is ever overwritten.
    """
    fitted = read_tree_for(data, tree)
    frame = Frame(data)
    names = [prefix + name for name in ("node", "prediction", *rate_names(fitted.model))]
    if taken := [name for name in names if name in frame.position]:
        raise DataError(
            f"The data already has {listing(taken)}, and augment never overwrites a column. "
            f'Pass a prefix, such as prefix="{prefix}tree_".'
        )
    columns = augmented_columns(frame, fitted, route(frame, fitted))
    return with_columns(frame, [column.alias(prefix + column.name) for column in columns])
