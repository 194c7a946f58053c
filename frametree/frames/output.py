"""Give results back in the caller's library."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from frametree.frames.frame import Frame
from frametree.runtime.primitives import Array

# A result's column. In arrays NaN and masked entries are null; lists hold text.
Values = pl.Series | Array | list[str | None]


def to_library(columns: pl.DataFrame | Mapping[str, Values], library: str) -> Any:
    """A table in pandas (with nullable dtypes), pyarrow or Polars."""
    if isinstance(columns, pl.DataFrame):
        columns = columns.to_dict()
    if library == "pandas":
        import pandas as pd

        return pd.DataFrame({name: _nullable(v) for name, v in columns.items()}, copy=False)
    series = {name: polars_series(values) for name, values in columns.items()}
    if library == "pyarrow":
        return pa.table({name: _to_arrow(values) for name, values in series.items()})
    return pl.DataFrame(series)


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


def polars_series(values: Values) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, list):
        return pl.Series(values, dtype=pl.String)
    if isinstance(values, np.ma.MaskedArray):
        return pl.Series(pa.array(values))
    return pl.Series(values, nan_to_null=True)


def _nullable(values: Values) -> Any:
    import pandas as pd

    if isinstance(values, list):
        return pd.arrays.ArrowStringArray(pa.array(values, pa.large_string()))
    if isinstance(values, pl.Series):
        dtype, series = values.dtype, values.alias("")  # its methods read ^x$ as a pattern
        if dtype == pl.String:
            return pd.arrays.ArrowStringArray(series.to_arrow())
        if not (dtype.is_float() or dtype.is_integer() or dtype == pl.Boolean):
            array = series.to_pandas(date_as_object=True).array
            return array.as_ordered() if dtype == pl.Enum else array
        if series.has_nulls() and not dtype.is_float():
            filled = series.fill_null(False if dtype == pl.Boolean else 0).to_numpy()
            values = np.ma.array(filled, mask=series.is_null().to_numpy())
        else:
            values = series.to_numpy()
    stored = np.array(values)
    if stored.dtype.kind == "f":
        return pd.arrays.FloatingArray(stored, np.isnan(stored))
    masked = pd.arrays.BooleanArray if stored.dtype.kind == "b" else pd.arrays.IntegerArray
    return masked(stored, np.ma.getmaskarray(values).copy())
