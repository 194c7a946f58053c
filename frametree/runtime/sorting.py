"""Sorting inside kernels, where numba's own sorts are slow to run and to compile."""

from typing import NamedTuple

import numpy as np

from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array, bits_of, unsigned

_FEW = 16
_MOST_BITS = 12
_OCTAVES = 6 << 52


class SortSpace(NamedTuple):
    keys: Array
    items: Array
    buckets: Array
    waiting: Array


def make_sort_space(size: int) -> SortSpace:
    return SortSpace(
        np.empty(size, np.int64),
        np.empty(size, np.int32),
        np.empty(2**_MOST_BITS + 2, np.int32),
        np.empty(2 * (size // _FEW + 1), np.int64),
    )


@inlined
def _squeezed(key: int, tiny: int) -> int:
    return key - min(max(key, -tiny), tiny)


@helper
def sort_by_key(keys: Array, items: Array, space: SortSpace) -> None:
    """Stably sort 64-bit `keys`, and `items` with them: spread into buckets, then insert."""
    waiting, buckets = space.waiting, space.buckets
    waiting[0], waiting[1] = 0, len(keys)
    count = 2 if len(keys) > _FEW else 0
    while count:
        count -= 2
        start, end = waiting[count], waiting[count + 1]
        low = high = keys[start]
        for i in range(start, end):
            low, high = min(low, keys[unsigned(i)]), max(high, keys[unsigned(i)])
        if low == high:
            continue
        # Floats near zero span most of the keys but hold few values, so they share a bucket.
        tiny = max(max(high, -1 - low) - _OCTAVES, 0)
        low, high = _squeezed(low, tiny), _squeezed(high, tiny)
        bits = min((bits_of(float(end - start)) >> 52) - 1021, _MOST_BITS)
        shift = max((bits_of(float((high >> 1) - (low >> 1) + 1)) >> 52) - 1021 - bits, 0)
        low >>= shift
        used = (high >> shift) - low + 1
        for bucket in range(used):
            buckets[unsigned(bucket)] = 0
        for i in range(start, end):
            key = space.keys[unsigned(i)] = keys[unsigned(i)]
            space.items[unsigned(i)] = items[unsigned(i)]
            buckets[unsigned((_squeezed(key, tiny) >> shift) - low)] += 1
        reached = start
        for bucket in range(used):
            size = buckets[unsigned(bucket)]
            buckets[unsigned(bucket)] = reached
            if size > _FEW:
                waiting[count], waiting[count + 1] = reached, reached + size
                count += 2
            reached += size
        for i in range(start, end):
            key = space.keys[unsigned(i)]
            slot = unsigned((_squeezed(key, tiny) >> shift) - low)
            place = buckets[slot]
            keys[unsigned(place)], items[unsigned(place)] = key, space.items[unsigned(i)]
            buckets[slot] = place + 1
    for i in range(1, len(keys)):
        key, item, place = keys[unsigned(i)], items[unsigned(i)], i
        while place and keys[unsigned(place - 1)] > key:
            keys[unsigned(place)] = keys[unsigned(place - 1)]
            items[unsigned(place)] = items[unsigned(place - 1)]
            place -= 1
        keys[unsigned(place)], items[unsigned(place)] = key, item
