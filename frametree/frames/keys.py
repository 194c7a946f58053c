"""Every value as a *key*: a 64-bit integer that sorts as the value does.

One comparison then serves floats, integers, times and level codes, in their own precision.
"""

import bisect
import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from frametree.frames.column import Column
from frametree.frames.types import Exact
from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import (
    Array,
    bits_of,
    float_of,
    pick,
    read_byte,
    read_float32,
    read_int32,
    read_int64,
    unsigned,
)

MISSING = -(2**63)
HIGHEST = 2**63 - 1
_INFINITY = 0x7FF0_0000_0000_0000
_FLOAT64, _FLOAT32, _INT64, _INT32, _CODES = range(5)
_STORAGE = {"f8": _FLOAT64, "f4": _FLOAT32, "i8": _INT64, "i4": _INT32}


class Store(NamedTuple):
    """Where columns lie in memory, so that one kernel reads them all without a copy.

    It is valid only while the columns that it was made from are alive.
    """

    columns: Array  # a row a column: storage, address of its missing flags, first part, last part
    parts: Array  # a row a part: first row, end row, address


def make_store(columns: Sequence[Column]) -> Store:
    described = []
    parts: list[tuple[int, int, int]] = []
    for column in columns:
        first, row = len(parts), 0
        for part in column.parts:
            assert part.flags.c_contiguous
            parts.append((row, row + len(part), part.ctypes.data))
            row += len(part)
        storage = _STORAGE[part.dtype.str[1:]]
        assert column.labels is None or storage == _INT32
        flags = 0 if column.missing is None else column.missing.ctypes.data
        described.append(
            (storage if column.labels is None else _CODES, flags, first, len(parts) - 1)
        )
    return Store(
        np.array(described, np.int64).reshape(-1, 4), np.array(parts, np.int64).reshape(-1, 3)
    )


@inlined
def _float_key(bits: int) -> int:
    size = bits & HIGHEST
    return pick(size > _INFINITY, MISSING, pick(bits < 0, -size, size))


@inlined
def number_of(key: int, is_float: bool) -> float:
    """The key's value as the nearest float."""
    if is_float:
        return float_of(pick(key < 0, -key | MISSING, key))
    return float(key)


@inlined
def holds_floats(store: Store, column: int) -> bool:
    return bool(store.columns[column, 0] <= _FLOAT32)


@inlined
def _part_with(store: Store, column: int, row: int) -> tuple[int, int, int]:
    low, high = store.columns[column, 2], store.columns[column, 3]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if row >= store.parts[middle, 1] else (low, middle)
    return store.parts[low, 0], store.parts[low, 1], store.parts[low, 2]


@inlined
def placement(store: Store, column: int, row: int) -> tuple[int, int]:
    """For rows near this one: the address that row 0 would have, and the bytes of a value."""
    begin, _, address = _part_with(store, column, row)
    size = 8 if store.columns[column, 0] == _FLOAT64 or store.columns[column, 0] == _INT64 else 4
    return address - size * begin, size


@helper
def gather_keys(store: Store, column: int, rows: Array, out: Array) -> None:
    """Write the keys of these rows to the start of `out`. Rising rows are read fastest."""
    storage, flags = store.columns[column, 0], store.columns[column, 1]
    done = 0
    while done < len(rows):
        begin, end, address = _part_with(store, column, rows[done])
        stop = len(rows)
        if store.columns[column, 2] < store.columns[column, 3]:
            stop = done + 1
            while stop < len(rows) and begin <= rows[unsigned(stop)] < end:
                stop += 1
        # Plain loads come first, so that many wait for memory at once.
        if storage == _FLOAT32:
            for i in range(done, stop):
                out[unsigned(i)] = bits_of(read_float32(address, rows[unsigned(i)] - begin))
        elif storage < _INT32:
            for i in range(done, stop):
                out[unsigned(i)] = read_int64(address, rows[unsigned(i)] - begin)
        else:
            for i in range(done, stop):
                key = read_int32(address, rows[unsigned(i)] - begin)
                out[unsigned(i)] = pick((key < 0) & (storage == _CODES), MISSING, key)
        done = stop
    for i in range(len(rows) if storage <= _FLOAT32 else 0):
        out[unsigned(i)] = _float_key(int(out[unsigned(i)]))
    if flags:
        for i in range(len(rows)):
            absent = read_byte(flags, rows[unsigned(i)])
            out[unsigned(i)] = pick(absent != 0, MISSING, out[unsigned(i)])


def float_keys(numbers: Array) -> Array:
    """The keys of floats that are not NaN."""
    size = np.abs(numbers).view(np.int64)
    return np.where(numbers < 0, -size, size)


def keys_of(column: Column) -> Array:
    """The keys of a whole column, as `gather_keys` reads them."""
    values, is_float = column.values, column.type.is_float and column.labels is None
    keys = float_keys(values.astype(float)) if is_float else values.astype(np.int64)
    keys[column.is_missing()] = MISSING
    return keys


def column_of(keys: Array, like: Column) -> Column:
    """The inverse of `keys_of`, for some of a column's keys."""
    missing = keys == MISSING
    if like.labels is not None:
        return replace(like, parts=[np.where(missing, -1, keys).astype(np.int32)], missing=None)
    stored = np.where(missing, 0, keys)
    if like.type.is_float:
        stored = key_floats(stored).astype(like.type.name)
    return replace(like, parts=[stored], missing=missing)


def key_floats(keys: Array) -> Array:
    """The inverse of `float_keys`."""
    return np.copysign(np.abs(keys).view(np.float64), keys)


def cut_key(column: Column, cut: Exact) -> int:
    """The key k for which `key <= k` exactly when `value <= cut`."""
    if column.type.is_float:
        nearest = float(cut)
        return _float_key(
            bits_of(nearest if nearest <= cut else math.nextafter(nearest, -math.inf))
        )
    if math.isinf(cut):
        return HIGHEST if cut > 0 else MISSING
    # A decimal compares with the digits that the user reads, not with their binary neighbour.
    exact = Fraction(repr(cut)) if isinstance(cut, float) and column.type.scale else Fraction(cut)
    stored = math.floor(exact / column.type.step)
    if column.wide is not None:
        return bisect.bisect_right(column.wide, stored) - 1
    return min(max(stored, MISSING), HIGHEST)
