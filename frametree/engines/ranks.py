"""Turn a column's keys into small numbers, by which rows can be grouped with no sort or hash.

A value's *rank* is its position among the column's distinct values. Dividing the ranks by a whole
number puts neighbouring values together, in *bins*.
"""

import math
from typing import NamedTuple

import numpy as np

from frametree.frames.keys import MISSING
from frametree.runtime.primitives import Array

_MISSING_RANK = np.iinfo(np.int32).max  # beyond the last bin of values, however wide bins are
_NUMBERS_AN_ITEM = 4  # a table with a place for every number pays while there are at most so many


class Bins(NamedTuple):
    """A column's values in bins, lowest first. One more bin, the last, is for missing values.

    Attributes:
        ranks: Shape (rows,). The rank of each row's value.
        keys: Shape (bins,). The highest key in each bin, and last `MISSING`.
        values_a_bin: How many distinct values share a bin.
    """

    ranks: Array
    keys: Array
    values_a_bin: int = 1

    @staticmethod
    def of(keys: Array) -> "Bins":
        """A bin for each distinct value, given each row's key."""
        is_known = keys != MISSING
        distinct, known_ranks = ranked(keys[is_known])
        ranks = np.full(len(keys), _MISSING_RANK, np.int32)
        ranks[is_known] = known_ranks
        return Bins(ranks, np.append(distinct, MISSING))

    def merged_into(self, most: int) -> "Bins":
        """At most so many bins of values, in place of a bin for each value."""
        values = len(self.keys) - 1
        if values <= most:
            return self
        values_a_bin = math.ceil(values / most)
        ends = np.arange(values_a_bin, values + values_a_bin, values_a_bin).clip(max=values)
        return Bins(self.ranks, np.append(self.keys[ends - 1], MISSING), values_a_bin)

    def of_rows(self, rows: Array) -> Array:
        """The bin of each of these rows."""
        bins = self.ranks.take(rows)
        if self.values_a_bin > 1:
            bins //= self.values_a_bin
        return np.minimum(bins, len(self.keys) - 1, out=bins)

    def of_keys(self, keys: Array) -> Array:
        """The bin of each of these keys, which are not `MISSING`."""
        return self.keys[:-1].searchsorted(keys)

    def keys_of_rows(self, rows: Array) -> Array:
        """The key of each of these rows' bins."""
        return self.keys.take(self.of_rows(rows))


def are_dense(numbers: int, items: int) -> bool:
    """Whether items that take so many numbers are best grouped in a table with a place for each."""
    return numbers <= _NUMBERS_AN_ITEM * items


def ranked(numbers: Array) -> tuple[Array, Array]:
    """The distinct ones of some integers, lowest first, and each integer's position among them."""
    if not len(numbers) or not are_dense(int(numbers.max()) - int(numbers.min()), len(numbers)):
        return np.unique(numbers, return_inverse=True)
    lowest = numbers.min()
    above_lowest = numbers - lowest
    occurs = np.bincount(above_lowest) > 0
    return np.flatnonzero(occurs) + lowest, (occurs.cumsum() - 1).take(above_lowest)
