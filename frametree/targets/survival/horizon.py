"""Choose a horizon, and tell the unit of the durations. The rules are this project's own."""

import math
import re
from collections.abc import Sequence

from frametree.runtime.primitives import Array
from frametree.targets.survival.life_table import LifeTable

# A singular counts only at the end: `time_to_second_order` is not in seconds.
_UNIT = re.compile(r"(?<![a-z])(second|minute|hour|day|week|month|year)(?:s(?![a-z])|(?=\W*$))")
_START_OF_A_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")
_IN_A_DAY = {"hour": 24, "minute": 1440, "second": 86_400}
_PARTS_OF_A_DAY = (
    *(seconds / _IN_A_DAY["second"] for seconds in (1, 2, 5, 10, 30)),
    *(minutes / _IN_A_DAY["minute"] for minutes in (1, 2, 5, 10, 30)),
    *(hours / _IN_A_DAY["hour"] for hours in (1, 2, 4, 8, 12)),
)
_ROUND_IN_A_UNIT: dict[str, Sequence[float]] = {
    "day": (*_PARTS_OF_A_DAY, 1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1095, 1825, 3650, 7300),
    "week": (1, 2, 4, 8, 13, 26, 52, 104, 156, 260, 520),
    "month": (1, 2, 3, 6, 12, 18, 24, 36, 48, 60, 120, 240),
}
_ROUND_DIGITS = (1, 2, 3, 5, 10)
_NEAR = 2  # a time within this factor of another is near it
_EVENTS_BEFORE = 0.25  # the share of the events that the horizon should come after


def unit_named_by(name: str) -> str | None:
    """The unit of time in a column's name, such as "month" in `tenure_months`, if it has one."""
    units = set(_UNIT.findall(_START_OF_A_WORD.sub(" ", name).lower()))
    return units.pop() if len(units) == 1 else None


def in_handy_unit(time: float, unit: str) -> tuple[float, str]:
    """A part of a day becomes hours, minutes or seconds."""
    if unit != "day" or not 0 < time < 1:
        return time, unit
    unit = next((name for name, count in _IN_A_DAY.items() if time * count >= 1), "second")
    return time * _IN_A_DAY[unit], unit


def default_horizon(table: LifeTable, unit: str | None) -> float:
    """A round time near the median duration, and later if few of the events have come by then.

    The table must have a time above 0.
    """
    shortest = table.time[table.time > 0][0]
    first_event = table.time[(table.events > 0).argmax()]
    earliest = max(shortest, first_event)
    median = _quantile(table, table.exits, 0.5)
    aim = max(median, _quantile(table, table.events, _EVENTS_BEFORE), earliest)

    power = math.floor(math.log10(aim))
    in_any_unit = [float(f"{digit}e{power}") for digit in _ROUND_DIGITS]
    for round_times in (_ROUND_IN_A_UNIT.get(unit or "", ()), in_any_unit):
        low = max(earliest, aim / _NEAR)
        high = min(table.time[-1], aim * _NEAR)
        if near := [time for time in round_times if low <= time <= high]:
            return float(min(near, key=lambda time: _distance(time, aim)))
    return float(aim)


def _distance(time: float, aim: float) -> float:
    """A later time counts as twice as far, as fewer rows were watched until then."""
    log_ratio = math.log(time / aim)
    return max(2 * log_ratio, -log_ratio)


def _quantile(table: LifeTable, weights: Array, share: float) -> float:
    """The first time by which this share of the weights has ended."""
    ended = weights.cumsum()
    return float(table.time[ended.searchsorted(share * ended[-1] * (1 - 1e-9))])
