"""Read the two columns of a survival tree, and refuse those that are not events and durations."""

from collections.abc import Sequence

import numpy as np

from frametree.errors import DataError, listing
from frametree.frames.column import Column
from frametree.frames.types import DAY, Label
from frametree.runtime.primitives import Array

_LONGEST = 1e100  # so that rounding one up leaves it finite
_YES = ("yes", "y", "true", "t", "1", "1.0")
_NO = ("no", "n", "false", "f", "0", "0.0")
_EVENT_OF_WORD = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)


def event_of(label: Label) -> float:
    """1 for a label that says yes, 0 for one that says no, and else NaN."""
    return _EVENT_OF_WORD.get(str(label).strip().casefold(), np.nan)


def events_of(column: Column) -> Array:
    """1 for each row that had the event, and 0 for a censored one. Any other has NaN."""
    if column.labels is not None:
        return np.array([*map(event_of, column.labels), np.nan])[column.values]  # -1 takes NaN
    if not column.type.is_number:
        return np.full(len(column), np.nan)
    events = column.to_floats()
    events[(events != 0) & (events != 1)] = np.nan
    return events


def durations_of(column: Column) -> Array:
    """Each row's duration. Timedeltas are counted in days."""
    if column.type.family not in ("number", "duration"):
        fix = "Convert it to numbers or timedeltas."
        if column.type.name in ("date", "datetime"):
            fix = "Subtract the start from the end, or from today where there is no event yet."
        raise DataError(
            f"The `duration` column {column.name!r} holds {column.type.family} values, and must "
            f"say how long each row was watched. {fix}"
        )
    durations = column.to_values().to_floats() + 0.0  # there is a negative zero, too
    return durations / DAY if column.type.name == "duration" else durations


def check_events(column: Column) -> None:
    """Refuse a target with a value that says neither yes nor no."""
    is_unclear = np.isnan(events_of(column)) & ~column.is_missing()
    if is_unclear.any():
        levels = column.take(np.flatnonzero(is_unclear)).to_levels()
        assert levels.labels is not None
        raise not_events(column.name, [levels.labels[code] for code in np.unique(levels.values)])


def not_events(name: str, labels: Sequence[Label]) -> DataError:
    """The error for a target that holds these labels."""
    if list(labels) == [2]:
        fix = f"If 2 is the event, as it is in R's coding of 1 and 2, make a column {name} == 2."
    else:
        fix = "Make a column that is true where the event happened, and false elsewhere."
    return DataError(
        f"With `duration`, {name!r} must say whether the event happened, as 0 and 1, booleans, or "
        f"yes and no. It holds {listing(labels)}. {fix}"
    )


def check_durations(name: str, durations: Array) -> None:
    """Refuse impossible durations, of rows that have a target."""
    if np.isnan(durations).any():
        raise DataError(
            f"The `duration` column {name!r} has a missing value. A row with no event yet needs "
            "the time for which it has been watched. Fill that in, or drop such rows."
        )
    is_impossible = (durations < 0) | (durations > _LONGEST)
    if is_impossible.any():
        raise DataError(
            f"The `duration` column {name!r} holds {durations[is_impossible.argmax()]:g}, and a "
            f"duration must be from 0 to {_LONGEST:g}. Correct such rows, or drop them."
        )
