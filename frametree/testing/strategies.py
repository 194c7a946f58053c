"""Frames and trees that are small, but hold what breaks code: ties, nulls, extremes, odd text.

These are Hypothesis strategies. Hypothesis draws the shape of a frame and a small pool of values
for each column. A seeded generator then fills the rows from the pools, which makes ties common, and
keeps down the number of draws that Hypothesis must shrink.
"""

import datetime as dt
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from frametree.api.fitting import fit_tree
from frametree.errors import OptionError, suggestion
from frametree.frames.frame import Frame
from frametree.frames.output import to_library
from frametree.limits import MAX_ARMS
from frametree.runtime.extras import require_extra

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    require_extra("hypothesis", "hypothesis", "frametree.testing")
    from hypothesis import strategies as st

_ODD_TEXT = (
    *("*", "^x$", "n", "value", "x,y", "a b", "a.b", "it's", '"hi"', "`", "back\\", "two\nlines"),
    *("<script>&", "$x$", "100%", "--", "nil", "汉字"),
)
_YEAR = 365 * 86_400  # in seconds
_TICKS_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_ZONES = ("UTC", "America/New_York", "Asia/Kolkata")


def _close_together(reach: int) -> st.SearchStrategy[int]:
    """Whole numbers up to `reach`, many of them neighbours."""
    near = st.builds(int.__add__, st.sampled_from([0, reach // 2]), st.integers(-3, 3))
    return near | st.integers(-reach, reach)


def _in_any_time_unit(dtype_of: Callable[[Any], Any], seconds: int) -> st.SearchStrategy[Any]:
    """A type in one of the time units, and a strategy for its ticks up to so many seconds."""
    return st.sampled_from(list(_TICKS_A_SECOND)).map(
        lambda unit: (dtype_of(unit), _close_together(seconds * _TICKS_A_SECOND[unit]))
    )


def _in_zone(zone: str) -> st.SearchStrategy[Any]:
    return _in_any_time_unit(lambda unit: pl.Datetime(unit, zone), 60 * _YEAR)


_TEXT = st.sampled_from([*"abcdef", "", *_ODD_TEXT])
_TENTHS = st.integers(-50, 50).map(lambda tenths: tenths / 10)
# Each kind draws a Polars type, and a strategy for its values. Times are drawn as integers.
_KINDS: dict[str, Any] = {
    "float": st.just((pl.Float64, _TENTHS | st.floats(allow_nan=False))),
    "float32": st.just((pl.Float32, _TENTHS | st.floats(allow_nan=False, width=32))),
    "integer": st.just((pl.Int64, _close_together(2**63 - 1))),
    "decimal": st.just((pl.Decimal(12, 2), st.decimals(-1000, 1000, places=2))),
    "boolean": st.just((pl.Boolean, st.booleans())),
    "text": st.just((pl.String, _TEXT)),
    "categorical": st.just((pl.Categorical, _TEXT)),
    "ordered": st.lists(_TEXT, min_size=2, max_size=6, unique=True).map(
        lambda levels: (pl.Enum(levels), st.sampled_from(levels))
    ),
    "date": st.just((pl.Date, _close_together(30_000))),
    "datetime": _in_any_time_unit(pl.Datetime, 80 * _YEAR),
    "zoned": st.sampled_from(_ZONES).flatmap(_in_zone),
    "time": st.just((pl.Time, st.times() | st.builds(dt.time, st.integers(0, 23)))),
    "duration": _in_any_time_unit(pl.Duration, _YEAR),
}
KINDS = tuple(_KINDS)
"""The kinds of column that `frames` draws."""

_LEAST_ARM_ROWS = 5  # a fit may refuse an arm with fewer
_SEEDS = st.integers(0, 2**32 - 1)
_LIBRARIES = ("polars", "pandas", "pyarrow")


def _require_among(name: str, value: object, known: Sequence[Any]) -> None:
    if value not in known:
        hint = suggestion(str(value), map(str, known))
        raise OptionError(f"{name}={value!r} is not allowed. {hint}")


def _is_drawn_as_ticks(dtype: Any) -> bool:
    """Whether any integer is a value of this temporal type. A time of day has a range."""
    return bool(dtype.is_temporal() and dtype != pl.Time)


def _series(values: list[Any], dtype: Any) -> pl.Series:
    if _is_drawn_as_ticks(dtype):
        return pl.Series(values, dtype=pl.Int64).cast(dtype)
    return pl.Series(values, dtype=dtype)


@st.composite
def frames(
    draw: st.DrawFn,
    *,
    kinds: Sequence[str] = KINDS,
    min_rows: int = 2,
    max_rows: int = 60,
    max_columns: int = 4,
    task: str | None = None,
    arms: int | None = None,
    missing: bool = True,
    odd_names: bool = True,
    library: str = "polars",
) -> Any:
    """Draw a frame of mixed features, and a last column `target` that partly follows them.

    Args:
        kinds: The kinds of feature to choose from; see `KINDS`.
        min_rows: The fewest rows.
        max_rows: The most rows.
        max_columns: The most features.
        task: "classification" for a text or ordered target, "regression" for a float one, None for
            either.
        arms: Add a column `arm` before the target, which deals the rows evenly into so many arms
            from 0 up. A text target then has two classes. `min_rows` rises to five rows an arm.
        missing: Whether features may hold null and NaN. The target never does.
        odd_names: Whether names may hold quotes, newlines and the like.
        library: "polars", "pandas" or "pyarrow".
    """
    for kind in kinds:
        _require_among("kinds", kind, KINDS)
    _require_among("task", task, (None, "classification", "regression"))
    _require_among("library", library, _LIBRARIES)
    _require_among("arms", arms, (None, *range(2, min(MAX_ARMS, max_rows // _LEAST_ARM_ROWS) + 1)))
    min_rows = max(min_rows, _LEAST_ARM_ROWS * (arms or 0))
    rng = np.random.default_rng(draw(_SEEDS))
    rows = max_rows - draw(st.integers(0, max_rows - min_rows))  # it shrinks towards the most
    plain = [f"x{i}" for i in range(max_columns)]
    names = st.sampled_from([*plain, *_ODD_TEXT] if odd_names else plain)
    columns = {}
    score = rng.normal(size=rows)  # noise, to which each value of each column adds an effect
    for name in draw(st.lists(names, min_size=1, max_size=max_columns, unique=True)):
        dtype, values = draw(_KINDS[draw(st.sampled_from(kinds))])
        pool = draw(st.lists(values, min_size=2, max_size=8, unique=True))
        if missing and draw(st.booleans()):
            pool += [None, float("nan")] if dtype.is_float() else [None]
        picked = rng.integers(len(pool), size=rows)
        columns[name] = _series(pool, dtype).gather(picked)
        score += rng.normal(scale=2, size=len(pool))[picked]
    if arms:
        arm = rng.permutation(rows) % arms
        columns["arm"] = pl.Series(arm)
        score *= rng.normal(size=arms)[arm]  # so that the arms' effects follow the features
    if task == "regression" or (task is None and draw(st.booleans())):
        target = pl.Series(np.round(score * 2) / 2 + 0.25)  # with ties, and never just 0 and 1
    else:
        classes = 2 if arms else draw(st.integers(2, 4))
        edges = np.quantile(score, np.linspace(0, 1, classes + 1)[1:-1])
        target = pl.Series(list("ABCD")).gather(np.digitize(score, edges))
        if "ordered" in kinds and draw(st.booleans()):
            target = target.cast(pl.Enum(list("ABCD")))
    return to_library(columns | {"target": target}, library)


def fit_options() -> st.SearchStrategy[dict[str, Any]]:
    """Draw keywords for `fit_tree` that suit any frame, and let small frames split."""
    return st.fixed_dictionaries(
        {
            "criterion": st.sampled_from(["entropy", "gini"]),
            "select": st.sampled_from(["gain", "p_value", "gain_ratio"]),
            "categorical": st.sampled_from(["multiway", "grouped", "binary", "one_vs_rest"]),
            "threshold": st.sampled_from(["round", "midpoint", "observed"]),
            "max_p": st.sampled_from([None, None, None, 0.3]),
            "adjust": st.booleans(),
            "min_leaf": st.integers(1, 3),
            "max_depth": st.sampled_from([4, 2, None]),
        }
    )


@st.composite
def fits(draw: st.DrawFn, *, options: dict[str, Any] | None = None, **keywords: Any) -> Any:
    """Draw a pair: a frame, and the node table of a tree fitted to it.

    Args:
        options: Keywords for `fit_tree`, which override those drawn from `fit_options`.
        **keywords: For `frames`. With `arms`, the column `arm` is the fit's `treatment`.
    """
    chosen = draw(fit_options()) | (options or {})
    if chosen.get("leaves") == "linear" or chosen.get("quantiles") is not None:
        keywords.setdefault("task", "regression")
    if keywords.get("arms"):
        chosen.setdefault("treatment", "arm")
    data = draw(frames(**keywords))
    silent_rows: Any = Frame(data, is_silent=True)
    return data, fit_tree(silent_rows, "target", **chosen)


def trees(**keywords: Any) -> st.SearchStrategy[Any]:
    """Draw a node table. The keywords are those of `fits`."""
    return fits(**keywords).map(lambda pair: pair[1])


@st.composite
def new_rows(draw: st.DrawFn, data: Any, *, rows: int = 60) -> Any:
    """Draw rows to predict, with the columns, types and library of `data`.

    They hold its values in new combinations, missing values, new levels, and the nearest
    neighbours of its numbers and times.

    Args:
        data: A frame, such as one from `frames`.
        rows: How many rows.
    """
    rng = np.random.default_rng(draw(_SEEDS))
    frame = Frame(data)
    columns = {}
    for name in frame.names:
        series = frame.series(name).alias("")
        pool = pl.concat([series, series, *_unseen_values(series)])
        pool = pool.extend_constant(None, 1 + len(series) // 4)
        columns[name] = pool.gather(rng.integers(len(pool), size=rows))
    return to_library(columns, frame.library)


def _unseen_values(series: pl.Series) -> list[pl.Series]:
    """Values of the series' type that it may lack: a new level, extremes, and near neighbours."""
    dtype = series.dtype
    few = 1 + len(series) // 8
    if dtype in (pl.String, pl.Categorical):
        return [pl.Series(["unseen"] * few, dtype=dtype)]
    if dtype.is_float():
        values = series.to_numpy()
        with np.errstate(all="ignore"):
            neighbours = [np.nextafter(values, towards) for towards in (-np.inf, np.inf)]
        extremes = pl.Series([np.nan, np.inf, -np.inf, -0.0] * few, dtype=dtype)
        return [extremes, *map(pl.Series, neighbours)]
    if dtype.is_integer() or _is_drawn_as_ticks(dtype):
        # Flipping the last bit moves a value by one, and cannot overflow as adding could.
        return [(series.to_physical() ^ 1).cast(dtype)]
    return []
