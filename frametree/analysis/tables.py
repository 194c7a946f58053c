"""What the analysis functions share: checking their keywords, and building their tables."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from frametree.errors import OptionError
from frametree.frames.output import polars_series, to_library

Columns = dict[str, Any]


def table(columns: Mapping[str, Any], library: str) -> Any:
    """A table from Series, arrays and lists of text. NaN becomes null."""
    return to_library({name: polars_series(values) for name, values in columns.items()}, library)


def one_row(figures: Mapping[str, float], library: str) -> Any:
    return table({name: np.array([figure]) for name, figure in figures.items()}, library)


def weighted_by(weights: str | None, rows: int) -> Columns:
    """The column by which a table says that its figures are weighted, if they are."""
    return {} if weights is None else {"weighted_by": [weights] * rows}


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise OptionError(f"{name}={value!r} is not allowed. Give a number from 0 to under 1.")
    return float(value)


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{name}={value!r} is not allowed. Give a whole number, {least} or more.")
    return int(value)
