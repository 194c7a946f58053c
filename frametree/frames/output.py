"""Give results back in the caller's library."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from frametree.frames.frame import Frame


def to_library(columns: pl.DataFrame | Mapping[str, pl.Series], library: str) -> Any:
    """A table in pandas (with nullable dtypes), pyarrow or Polars."""
    if isinstance(columns, pl.DataFrame):
        columns = columns.to_dict()
    if library == "pandas":
        import pandas as pd

        return pd.DataFrame({name: _nullable(s) for name, s in columns.items()}, copy=False)
    if library == "pyarrow":
        return pa.table({name: _to_arrow(series) for name, series in columns.items()})
    return pl.DataFrame(dict(columns))


def to_series(series: pl.Series, frame: Frame) -> Any:
    """One value for each row of `frame`, as its library's column."""
    if frame.library == "pandas":
        import pandas as pd

        if _fits_numpy(series):
            values = series.to_numpy(writable=True)
        else:
            values = series.to_pandas(date_as_object=True).array
        return pd.Series(values, frame.data.index, name=series.name, copy=False)
    return pa.chunked_array([series.to_arrow()]) if frame.library == "pyarrow" else series


def with_columns(frame: Frame, columns: list[pl.Series]) -> Any:
    """A copy of the frame with more columns on its right."""
    if frame.library == "polars":
        return frame.data.hstack(columns)
    if frame.library == "pandas":
        import pandas as pd

        return pd.concat([frame.data, *(to_series(series, frame) for series in columns)], axis=1)
    table = frame.data
    for series in columns:
        table = table.append_column(series.name, series.to_arrow())
    return table


def _to_arrow(series: pl.Series) -> Any:
    array = series.to_arrow()
    if series.dtype != pl.Enum:
        return array
    return pa.DictionaryArray.from_arrays(array.indices, array.dictionary, ordered=True)


def _fits_numpy(series: pl.Series) -> bool:
    return series.dtype in (pl.Float64, pl.Int64, pl.Boolean)


def _nullable(series: pl.Series) -> Any:
    import pandas as pd

    dtype, series = series.dtype, series.alias("")  # its methods read ^x$ as a pattern
    if dtype == pl.String:
        return pd.arrays.ArrowStringArray(series.to_arrow())
    if dtype == pl.Enum:
        return series.to_pandas().array.as_ordered()
    if dtype.is_float():
        values = series.to_numpy(writable=True)
        return pd.arrays.FloatingArray(values, np.isnan(values))
    if not dtype.is_integer() and dtype != pl.Boolean:
        return series.to_pandas(date_as_object=True).array
    missing = np.zeros(len(series), bool)
    if series.has_nulls():
        missing = series.is_null().to_numpy(writable=True)
        series = series.fill_null(False if dtype == pl.Boolean else 0)
    masked = pd.arrays.BooleanArray if dtype == pl.Boolean else pd.arrays.IntegerArray
    return masked(series.to_numpy(writable=True), missing)
