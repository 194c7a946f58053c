"""A life table: how some rows ended, time by time, and the curves that are estimated from that.

A row that is censored at the time of an event counts as at risk of that event, as is usual.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from frametree.runtime.primitives import Array

_KEYS_A_ROW = 8  # up to so many possible keys for each row, counting is faster than sorting
_HALF = 0.5 + 1e-9  # a curve that is exactly a half may be rounded to just above it


def sums_by_key(keys: Array, *amounts: Array | None) -> tuple[Array, list[Array]]:
    """The distinct keys in order, and the total of each amount for each.

    Keys are whole numbers from 0, or else floats. An amount of None counts the rows.
    """
    is_dense = keys.dtype.kind == "i" and keys.max(initial=0) < _KEYS_A_ROW * len(keys)
    if is_dense:
        counts = np.bincount(keys)
        distinct = np.flatnonzero(counts)
        sums = [counts if amount is None else np.bincount(keys, amount) for amount in amounts]
        return distinct, [of_amount[distinct] for of_amount in sums]
    distinct, codes = np.unique(keys, return_inverse=True)
    return distinct, [np.bincount(codes, amount, len(distinct)) for amount in amounts]


class Estimate(NamedTuple):
    """A Kaplan-Meier curve, read at one time.

    Attributes:
        risk: The chance of the event by then, or by the end of the curve if that is sooner.
        size: The weight of uncensored rows that would tell the risk as well. It is 0 if the curve
            ends sooner, and above zero, so that the risk is not known.
        at_risk: The weight of the rows that were still being watched then.
    """

    risk: float
    size: float
    at_risk: float


@dataclass(frozen=True)
class LifeTable:
    """Rows grouped by the time at which they ended. Every array has shape (times,).

    Attributes:
        time: In rising order. Where only that order matters, any whole numbers will do.
        events: The weight of the rows that had the event then.
        exits: That of all the rows that ended then, with the event or censored. It is above 0.
    """

    time: Array
    events: Array
    exits: Array

    @staticmethod
    def of(time: Array, events: Array, exits: Array) -> "LifeTable":
        """The table of some rows, or of lines whose times may repeat."""
        distinct, sums = sums_by_key(time, events, exits)
        return LifeTable(distinct, *sums)

    def merged(self, *others: "LifeTable") -> "LifeTable":
        """The table of the rows of all."""
        tables = (self, *others)
        return LifeTable.of(
            np.concatenate([table.time for table in tables]),
            np.concatenate([table.events for table in tables]),
            np.concatenate([table.exits for table in tables]),
        )

    @cached_property
    def at_risk(self) -> Array:
        """The weight of the rows that lasted until each time."""
        return self.exits[::-1].cumsum()[::-1]

    @cached_property
    def survivors(self) -> Array:
        """The weight of the rows at risk at each time that did not have the event then."""
        return np.append(self.at_risk[1:], 0) + np.maximum(self.exits - self.events, 0)

    def at_risk_at(self, times: Array | float) -> Array:
        """`at_risk` at any times."""
        return np.append(self.at_risk, 0)[self.time.searchsorted(times)]

    def survivors_at(self, times: Array | float) -> Array:
        """`survivors` at any times."""
        following = self.time.searchsorted(times)
        is_listed = np.append(self.time, np.nan)[following] == times
        return np.where(is_listed, np.append(self.survivors, 0)[following], self.at_risk_at(times))

    @cached_property
    def cumulative_hazard(self) -> Array:
        """The events expected of a row by each time, as Nelson (1972) and Aalen (1978) do."""
        return (self.events / self.at_risk).cumsum()

    def expected_in(self, part: "LifeTable") -> float:
        """The events that some of these rows would be expected to have, at the hazard of all."""
        return float(part.exits @ self.cumulative_hazard[self.time.searchsorted(part.time)])

    @cached_property
    def survival(self) -> Array:
        """Kaplan and Meier's (1958) estimate of the chance of no event up to and at each time."""
        stays: Array = np.where(self.events > 0, self.survivors / self.at_risk, 1.0)
        return stays.cumprod()

    @cached_property
    def sizes(self) -> Array:
        """The weight of uncensored rows whose plain share would be as precise as `survival`.

        That is Cutler and Ederer's (1958) effective sample size, S (1 - S) over the variance of S
        by Greenwood's (1926) formula. That has no value at 1 or at 0. There it is the weight
        of uncensored rows that would leave as many at risk.
        """
        with np.errstate(all="ignore"):
            relative_variance = (self.events / self.at_risk / self.survivors).cumsum()
            sizes = (1 - self.survival) / self.survival / relative_variance
        sizes = np.where(self.survival == 1, self.at_risk, sizes)
        if self.survival[-1] == 0:
            survival_until_then = self.survival[-2] if len(sizes) > 1 else 1
            sizes[-1] = self.at_risk[-1] / survival_until_then
        return sizes

    @property
    def median(self) -> float:
        """The first time by which half have had the event, or NaN if that is not reached."""
        is_reached = self.survival <= _HALF
        return float(self.time[is_reached.argmax()]) if is_reached.any() else np.nan

    def estimate_at(self, time: float) -> Estimate:
        """The curve at a time.

        Greenwood's variance stays as it was at the last event, however many rows were censored
        since. So the size shrinks here in step with the rows at risk, much as Dorey and Korn
        (1987) propose.
        """
        at_risk = float(self.at_risk_at(time))
        events_so_far = np.flatnonzero((self.events > 0) & (self.time <= time))
        if not len(events_so_far):
            return Estimate(risk=0.0, size=at_risk, at_risk=at_risk)
        last = events_so_far[-1]
        has_fallen_to_zero = self.survival[last] == 0
        share_left = 1 if has_fallen_to_zero else self.survivors_at(time) / self.survivors[last]
        return Estimate(
            float(1 - self.survival[last]), float(self.sizes[last] * share_left), at_risk
        )


def chance_interval(survival: Array, size: Array, confidence: float) -> tuple[Array, Array]:
    """The two ends of an interval for each chance of survival, given its effective size in rows.

    It is symmetric in log(-log S) (Kalbfleisch and Prentice, 1980). A chance of 0 or 1 has no
    such interval, and gets Clopper and Pearson's (1934). A size of 0 gives 0 to 1.
    """
    from scipy import special

    z = special.ndtri((1 + confidence) / 2)
    with np.errstate(all="ignore"):
        standard_error = np.sqrt((1 - survival) / survival / size) / -np.log(survival)
        low = survival ** np.exp(z * standard_error)
        high = survival ** np.exp(-z * standard_error)
        least_if_no_events = ((1 - confidence) / 2) ** (1 / size)
    ends = [survival == 1, survival == 0]
    low = np.select(ends, [least_if_no_events, 0], low)
    high = np.select(ends, [1, 1 - least_if_no_events], high)
    return low, high
