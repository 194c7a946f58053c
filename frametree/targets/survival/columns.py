"""Read the two columns of a survival tree, and refuse those that are not events and durations."""

from collections.abc import Sequence

import numpy as np

from frametree.errors import DataError, listing
from frametree.frames.column import Column
from frametree.frames.text import Reading, is_placeholder
from frametree.frames.types import DAY, TEXT, ColumnType, Label
from frametree.runtime.primitives import Array

_LONGEST = 1e100  # so that rounding one up leaves it finite
# Rows that lack a duration are refused if their share differs by this much between the rows with
# events and those without, and they are not just a few. Both limits are this project's own.
_UNEVEN_SHARES = 0.25
_FEW_BLANKS = 4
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
    """Each row's duration. Timedeltas are counted in days. Text that is yet to be read has NaN."""
    if column.type == TEXT or column.is_missing().all():
        return np.full(len(column), np.nan)
    check_duration_type(column.name, column.type)
    durations = column.to_values().to_floats() + 0.0  # there is a negative zero, too
    return durations / DAY if column.type.name == "duration" else durations


def check_duration_type(name: str, column_type: ColumnType) -> None:
    if column_type.family in ("number", "duration"):
        return
    fix = "Convert it to numbers or timedeltas."
    if column_type.name in ("date", "datetime"):
        fix = "Subtract the start from the end, or from today where there is no event yet."
    raise DataError(
        f"The `duration` column {name!r} holds {column_type.family} values, and must say how "
        f"long each row was watched. {fix}"
    )


def check_reading(name: str, reading: Reading | None) -> None:
    """Refuse to read a duration such as "3 years" or "60+" as missing: the longest would go."""
    blanks = () if reading is None else reading.blanks
    times = [text for text in blanks if any(map(str.isdigit, text)) and not is_placeholder(text)]
    if times:
        raise DataError(
            f"The `duration` column {name!r} holds {listing(times)}, unlike its other cells. "
            "Write every duration as a number in one unit."
        )


def count_blanks(events: Array, durations: Array) -> Array:
    """Shape (3, 2): rows that are censored, have the event or say neither; timed, and untimed."""
    outcomes = np.nan_to_num(events, nan=2).astype(int)
    return np.bincount(2 * outcomes + np.isnan(durations), minlength=6).reshape(3, 2)


def check_unmarked(name: str, counts: Array) -> None:
    """Refuse a target that marks only events, as all who stayed would be left out.

    `counts` is from `count_blanks`.
    """
    censored, _, unmarked = counts[:, 0]
    if not censored and unmarked > _FEW_BLANKS:
        raise DataError(
            f"{name!r} says yes or is missing, and to leave out the {unmarked:,} rows in which it "
            "is missing would overstate the risk. If those had no event, say so; or drop them."
        )


def check_untimed(name: str, counts: Array) -> None:
    """Refuse to leave out rows with no duration if that would bend the curves.

    It does where a duration is the time to the event, and so is blank for all who have had none.
    `counts` is from `count_blanks`.
    """
    rows = counts[:2].sum(axis=1)
    untimed = counts[:2, 1]
    if not rows.all():
        return
    shares = untimed / rows
    had_event = int(shares.argmax())
    if np.ptp(shares) <= _UNEVEN_SHARES or untimed[had_event] <= _FEW_BLANKS:
        return
    which = ("no event", "an event")[had_event]
    effect = ("overstate", "understate")[had_event]
    needs = ("for which it has been watched", "until its event")[had_event]
    raise DataError(
        f"The `duration` column {name!r} is missing in {untimed[had_event]:,} of the "
        f"{rows[had_event]:,} rows with {which}, and to leave them out would {effect} the risk. "
        f"Give each the time {needs}, or drop them yourself."
    )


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
        fix = f"If 2 is the event, as it is in R's coding of 1 and 2, replace it with {name} == 2."
    else:
        fix = "Replace it with a column that is true where the event happened, and false elsewhere."
    return DataError(
        f"With `duration`, {name!r} must say whether the event happened, as 0 and 1, booleans, or "
        f"yes and no. It holds {listing(labels)}. {fix}"
    )


def check_durations(name: str, durations: Array) -> None:
    """Refuse impossible durations, of rows that have a target."""
    is_impossible = (durations < 0) | (durations > _LONGEST)
    if is_impossible.any():
        raise DataError(
            f"The `duration` column {name!r} holds {durations[is_impossible.argmax()]:g}, and a "
            f"duration must be from 0 to {_LONGEST:g}. Correct such rows, or drop them."
        )
