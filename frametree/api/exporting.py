"""Run a tree somewhere else: as SQL, or as a Polars expression."""

from typing import Any

import polars as pl

from frametree.nodes.export.expr import tree_expression
from frametree.nodes.export.sql import case_expression
from frametree.nodes.reading import read_tree
from frametree.views.printing import shown_as_text


def to_sql(
    tree: Any, *, dialect: str = "duckdb", output: str = "prediction", quantile: float | None = None
) -> str:
    """Write the tree as one SQL expression that equals `predict` on every row. Needs sqlglot.

    Args:
        tree: A node table.
        dialect: "duckdb", "sqlite", "postgres", "spark", "databricks", "mysql", "mariadb",
            "clickhouse", "tsql", "oracle", "trino", "bigquery" or "snowflake".
        output: "prediction", "node", "prob_<class>" for a class's rate, or "positive_rate" if the
            tree's `positive` lists classes.
        quantile: One of the tree's `quantiles`, to predict in place of the mean.

    Returns:
        A CASE expression over the tree's columns, to put in a SELECT list.

    Raises:
        OptionError: The engine cannot hold a type or a value that the tree needs.
    """
    fitted = read_tree(tree).predicting(quantile)
    return shown_as_text(case_expression(fitted, dialect, output))


def to_expr(tree: Any, *, output: str = "prediction", quantile: float | None = None) -> pl.Expr:
    """Write the tree as a Polars expression that equals `predict` on every row.

    It holds no Python code, so it runs and serialises wherever Polars does. It tests every split
    on every row: for a large tree, `augment` is faster, and also keeps a LazyFrame lazy.

    Args:
        tree: A node table.
        output: As in `to_sql`.
        quantile: One of the tree's `quantiles`, to predict in place of the mean.

    Returns:
        An expression named as `output`.
    """
    return tree_expression(read_tree(tree).predicting(quantile), output)
