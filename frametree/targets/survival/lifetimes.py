"""The life tables of some nodes, kept small however many rows there are.

Durations are exact while there are no more than `_MOST_EXACT` distinct ones. Past that they are
rounded up, by dropping as few of their last binary digits as leaves `_MOST_ROUNDED`. Each such
rounding joins whole groups of a finer one, so the result does not depend on how the rows were cut
into chunks. The scheme and its limits are this project's own.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from frametree.runtime.primitives import Array
from frametree.targets.survival.life_table import LifeTable, sums_by_key

_MOST_EXACT = 2**16
_MOST_ROUNDED = 2**12
_FLOAT32_ERROR = 2**-24  # relative


class Lifetimes(NamedTuple):
    """A line for each node and time, sorted by both. Every array has shape (lines,).

    Attributes:
        events, exits: As in a `LifeTable`.
        dropped_bits: How many binary digits the times have lost.
    """

    node: Array
    time: Array
    events: Array
    exits: Array
    dropped_bits: int = 0

    def summed(self) -> "Lifetimes":
        """The record of rows, or of lines whose nodes and times may repeat."""
        dropped_bits = _bits_to_drop(self.time, self.dropped_bits)
        times, steps = _distinct_times(_rounded_up(self.time, dropped_bits))
        keys, sums = sums_by_key(self.node * len(times) + steps, self.events, self.exits)
        node, steps = np.divmod(keys, max(len(times), 1))
        events, exits = sums
        return Lifetimes(node, times[steps], events, exits, dropped_bits)

    def merged(self, other: "Lifetimes") -> "Lifetimes":
        """The record of the rows of both."""
        return Lifetimes(
            node=np.append(self.node, other.node),
            time=np.append(self.time, other.time),
            events=np.append(self.events, other.events),
            exits=np.append(self.exits, other.exits),
            dropped_bits=max(self.dropped_bits, other.dropped_bits),
        ).summed()

    def rounded(self, time: float) -> float:
        """A time, rounded as these were. An event by the one is an event by the other.

        A float32 of 1.2 is a little over 1.2, so a time that is all but one of these becomes it.
        """
        alike = self.time[np.abs(self.time - time) <= _FLOAT32_ERROR * time]
        if len(alike):
            return float(alike.max())
        return float(_rounded_up(np.array([time]), self.dropped_bits)[0])

    def steps_of(self, durations: Array) -> Array:
        """Each duration's position among the times of a record with just one node."""
        times, positions = _distinct_times(_rounded_up(durations, self.dropped_bits))
        return self.time.searchsorted(times)[positions]

    def tables(self) -> dict[int, LifeTable]:
        """The table of each node that has rows."""
        starts = np.flatnonzero(np.diff(self.node, prepend=-1, append=-1)).tolist()
        return {
            int(self.node[start]): LifeTable(
                self.time[start:end], self.events[start:end], self.exits[start:end]
            )
            for start, end in pairwise(starts)
        }


def _distinct_times(time: Array) -> tuple[Array, Array]:
    """The distinct times in order, and each time's position among them. Only they are sorted."""
    encoded = pa.array(time).dictionary_encode()
    distinct, ranks = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    return distinct, ranks[encoded.indices.to_numpy()]


def _bits_below(time: Array) -> Array:
    """The bits of the float just under each time. They sort as the times do."""
    return time.view(np.int64) - 1


def _rounded_up(time: Array, dropped_bits: int) -> Array:
    last_bits = (1 << dropped_bits) - 1
    rounded: Array = ((_bits_below(time) | last_bits) + 1).view(float)
    return rounded


def _bits_to_drop(time: Array, dropped_already: int) -> int:
    """The fewest that leave few enough distinct times."""
    if not dropped_already and len(time) <= _MOST_EXACT:
        return 0
    bits = _bits_below(np.sort(time)).view(np.uint64)
    # Two neighbours stay apart until the highest bit in which they differ is dropped.
    differences = bits[1:] ^ bits[:-1]
    differences = differences[differences > 0]
    if not dropped_already and len(differences) < _MOST_EXACT:
        return 0
    if len(differences) < _MOST_ROUNDED:
        return dropped_already
    largest_to_join = np.partition(differences, -_MOST_ROUNDED)[-_MOST_ROUNDED]
    return max(int(largest_to_join).bit_length(), dropped_already)
