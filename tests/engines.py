"""Run SQL on a Polars frame in each real engine."""

import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import pytest

import frametree as ft


def in_duckdb(data, expressions):
    with duckdb.connect() as connection:
        connection.register("t", data.with_row_index("row").to_arrow())
        return _columns(connection.execute(_query(expressions)).fetchall())


def in_sqlite(data, expressions):
    with closing(sqlite3.connect(":memory:")) as connection:
        names = ", ".join(map(_quoted, data.columns))
        connection.execute(f'CREATE TABLE t ("row", {names})')
        rows = zip(range(len(data)), *map(_as_sqlite_stores, data), strict=True)
        connection.executemany(f"INSERT INTO t VALUES (?{', ?' * data.width})", rows)
        return _columns(connection.execute(_query(expressions)).fetchall())


def in_postgres(connection, data, expressions):
    types = ", ".join(f"{_quoted(s.name)} {_postgres_type(s.dtype)}" for s in data)
    connection.execute(f'DROP TABLE IF EXISTS t; CREATE TABLE t ("row" bigint, {types})')
    with connection.cursor().copy("COPY t FROM STDIN") as copy:
        for row in data.with_row_index("row").iter_rows():
            copy.write_row(row)
    return _columns(connection.execute(_query(expressions)).fetchall())


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _query(expressions):
    return f'SELECT {", ".join(expressions)} FROM t ORDER BY "row"'


def _columns(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def _as_sqlite_stores(series):
    series = series.alias("")
    if series.dtype == pl.Datetime:
        series = series.dt.to_string("%F %T%.f" + "%:z" * bool(series.dtype.time_zone))
    elif series.dtype in (pl.Date, pl.Time):
        series = series.dt.to_string("%F" if series.dtype == pl.Date else "%T%.f")
    elif series.dtype == pl.Duration:
        series = series.to_physical()
    elif series.dtype == pl.Decimal:
        series = series.cast(pl.String).cast(pl.Float64)
    return series.to_list()


def _postgres_type(dtype):
    if dtype == pl.Datetime:
        return "timestamptz" if dtype.time_zone else "timestamp"
    return {
        pl.Float64: "float8",
        pl.Float32: "real",
        pl.Int64: "bigint",
        pl.Decimal: "numeric",
        pl.Boolean: "boolean",
        pl.Date: "date",
        pl.Time: "time",
        pl.Duration: "interval",
    }.get(dtype.base_type(), "text")


def in_microseconds(data, only=(pl.Datetime, pl.Duration)):
    """The rows as an engine without nanoseconds holds them."""

    def coarse(series):
        if series.dtype not in only:
            return series
        return series.alias("").dt.cast_time_unit("us").alias(series.name)

    return pl.DataFrame([coarse(series) for series in data])


def assert_sql_predicts(run, dialect, data, tree):
    """`run(data, expressions)` gives each column that `augment` adds."""
    expected = ft.augment(data, tree).drop(pl.nth(range(data.width)))
    found = run(data, [ft.to_sql(tree, dialect=dialect, output=name) for name in expected.columns])
    for column, values in zip(expected, found, strict=True):
        if "prediction_min" in tree.columns and column.name == "prediction":
            assert values == pytest.approx(column.to_list(), rel=1e-12, abs=1e-12, nan_ok=True)
        else:
            assert values == column.to_list()
