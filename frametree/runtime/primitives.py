"""Operations for kernels that numba cannot express: raw reads, vector sums and processor hints.

Each is plain Python here, which says what it means, and runs while kernels are interpreted.
`intrinsics` holds the machine code that takes its place when they are compiled.
"""

import ctypes
import struct
import threading
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

FLOAT_BYTES = 8

_claiming = threading.Lock()


def read_int64(address: int, index: int) -> int:
    """An element of the array that starts at an address. The other readers are alike."""
    return ctypes.c_int64.from_address(int(address) + 8 * int(index)).value


def read_int32(address: int, index: int) -> int:
    return ctypes.c_int32.from_address(int(address) + 4 * int(index)).value


def read_byte(address: int, index: int) -> int:
    return ctypes.c_uint8.from_address(int(address) + int(index)).value


def read_float32(address: int, index: int) -> float:
    return ctypes.c_float.from_address(int(address) + 4 * int(index)).value


def bits_of(number: float) -> int:
    """The 64 bits of a float, as a signed integer."""
    return int(struct.unpack("q", struct.pack("d", number))[0])


def float_of(bits: int) -> float:
    """The inverse of `bits_of`."""
    return float(struct.unpack("d", struct.pack("q", bits))[0])


def add_four(cells: Array, at: int, a: float, b: float, c: float, d: float) -> None:
    """Add to the four floats from flat position `at` of a contiguous array, in one instruction."""
    cells.reshape(-1)[at : at + 4] += (a, b, c, d)


def add_scaled(out: Array, a: Array, factor: float, b: Array) -> None:
    """`out = a + factor * b`, for contiguous vectors whose length is a multiple of four."""
    out[:] = a + factor * b


def prefetch(array: Array, at: int) -> None:
    """Hint that the element at this flat position of a contiguous array is about to be read."""


def prefetch_at(address: int) -> None:
    """`prefetch`, for any address. A wrong one does no harm."""


def unsigned(index: Any) -> Any:
    """An index known not to be negative, which spares numba's check for counting from the end."""
    return index if isinstance(index, slice) else int(index)


def pick(condition: bool, if_true: int, if_false: int) -> int:
    """Choose between two integers without a jump, where the processor would often guess wrong."""
    return if_true if condition else if_false


def _claim(counter: Array) -> int:
    """Take the next number from a counter that threads share. No other thread gets that number."""
    with _claiming:
        counter[0] += 1
        return int(counter[0]) - 1


def claimed(counter: Array, count: int) -> Iterator[int]:
    """This thread's part of `range(count)`, where each thread takes a number when it is free."""
    while (number := _claim(counter)) < count:
        yield number


def clear(array: Array) -> None:
    """Zero a contiguous array of floats."""
    array[...] = 0
