"""Use a tree on rows.

Rows in memory are routed at once. A lazy source stays lazy: a DuckDB relation gets the tree as SQL,
and any other gets a function that routes each of its batches.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar, overload

import polars as pl

from frametree.api.signatures import Lazy, Table
from frametree.errors import DataError, OptionError, listing
from frametree.frames.frame import Frame
from frametree.frames.lazy import with_computed
from frametree.frames.output import to_series, with_columns
from frametree.frames.sources import Source
from frametree.nodes.export.sql import select_list
from frametree.nodes.predictions import augmented_columns, predicted_values
from frametree.nodes.reading import read_tree_for
from frametree.nodes.routing import route, used_columns, used_types
from frametree.nodes.tree import Tree
from frametree.nodes.unreadable import unreadable_in

if TYPE_CHECKING:
    import pandas as pd
_Query = TypeVar("_Query", bound=Lazy)


@overload
def predict(data: pl.DataFrame, tree: Any, *, quantile: float | None = None) -> pl.Series: ...
@overload
def predict(data: _Query, tree: Any, *, quantile: float | None = None) -> _Query: ...
@overload
def predict(
    data: "pd.DataFrame", tree: Any, *, quantile: float | None = None
) -> "pd.Series[Any]": ...
@overload
def predict(data: object, tree: Any, *, quantile: float | None = None) -> Any: ...  # type: ignore[overload-cannot-match]
def predict(data: Any, tree: Any, *, quantile: float | None = None) -> Any:
    """Predict the target for each row.

    A row that fits no branch (a new level, or a missing value where the node saw none) gets the
    value of the node where it stops.

    Args:
        data: A frame or a lazy source, with the columns that the tree uses, in any order.
        tree: A node table.
        quantile: One of the tree's `quantiles`, to predict in place of the mean.

    Returns:
        A Series named `prediction`, with a pandas frame's index; a ChunkedArray for pyarrow. A
        lazy source stays lazy, as in `augment`, with `prediction` as its only column.
    """
    fitted = read_tree_for(data, tree).predicting(quantile)
    source = Source(data)
    names = {"prediction": "prediction"}
    if source.kind != "memory":
        return _lazily(source, fitted, names, keep=False)
    (column,) = _computed(source.empty, fitted, names)
    return to_series(column, source.empty)


def augment(data: Table, tree: Any, *, prefix: str = "", quantile: float | None = None) -> Table:
    """Add `node`, `prediction` and, for classes, each `prob_<class>` to the data.

    A tree whose `positive` lists classes also adds their sum, `positive_rate`.

    Args:
        data: A frame, or a lazy source, which is not read. A LazyFrame, DuckDB relation (which
            needs sqlglot) or Spark DataFrame keeps its type; a pyarrow dataset becomes a
            RecordBatchReader. Of a relation, columns that the tree reads from text are checked.
        tree: A node table.
        prefix: Put before each new column's name. No column is ever overwritten.
        quantile: One of the tree's `quantiles`, to predict in place of the mean.
    """
    if not isinstance(prefix, str):
        raise OptionError(f'prefix={prefix!r} is not allowed. Give text, such as "tree_".')
    fitted = read_tree_for(data, tree).predicting(quantile)
    source = Source(data)
    outputs = ("node", "prediction", *fitted.target.summary.rate_outputs(fitted))
    names = {output: prefix + output for output in outputs}
    if taken := _clashing_columns(source, names.values()):
        raise DataError(
            f"The data already has {listing(taken)}, and augment never overwrites a column. "
            f'Pass a prefix, such as prefix="{prefix}tree_".'
        )
    if source.kind != "memory":
        return _lazily(source, fitted, names, keep=True)
    return with_columns(source.empty, _computed(source.empty, fitted, names))


def _clashing_columns(source: Source, new_names: Iterable[str]) -> list[str]:
    """The source's columns that have one of these names. SQL ignores letter case."""
    comparable = str.lower if source.kind in ("duckdb", "spark") else str
    new = {comparable(name) for name in new_names}
    return [name for name in source.names if comparable(name) in new]


def _computed(frame: Frame, tree: Tree, names: dict[str, str]) -> list[pl.Series]:
    """The prediction alone or every output, under the names that `names` gives them."""
    nodes = route(frame, tree)
    if len(names) == 1:
        return [tree.target.summary.prediction_column(predicted_values(frame, tree, nodes))]
    return [column.alias(names[column.name]) for column in augmented_columns(frame, tree, nodes)]


def _lazily(source: Source, tree: Tree, names: dict[str, str], keep: bool) -> Any:
    """A query for the outputs that `names` lists, after the source's own columns if `keep`."""
    types = used_types(source.empty, tree)
    if source.kind == "duckdb":
        _check_text_of_a_relation(source, tree)
        outputs = select_list(tree, names, types)
        return source.data.project(f"*, {outputs}" if keep else outputs)
    return with_computed(
        source, used_columns(tree), lambda frame: _computed(frame, tree, names), keep
    )


def _check_text_of_a_relation(source: Source, tree: Tree) -> None:
    """SQL cannot warn, so the columns that the tree reads from text are looked at now."""
    used = used_columns(tree)
    readings = {name: how for name, how in tree.model.options.readings.items() if name in used}
    columns = unreadable_in(source, readings)
    for name, unreadable in columns.items():
        source.warn(*unreadable.notes(name, is_needed=True))
    had_rows = any(unreadable.has_values for unreadable in columns.values())
    if had_rows and not _still_has_rows(source.data):
        raise DataError(
            "The relation can be read only once, and checking the text of "
            f"{listing(list(columns))} has done that. "
            "Pass its stream itself, such as the RecordBatchReader, or a table."
        )


def _still_has_rows(relation: Any) -> bool:
    """A relation over a stream that has been read is empty, or raises an error."""
    import duckdb

    try:
        return bool(relation.limit(1).project("1").fetchall())
    except duckdb.InvalidInputException:
        return False
