"""Choices that a formula makes alike for one number in a kernel, and for whole arrays in NumPy.

`max`, `min` and `if` take only numbers, and NumPy's own functions compile to slower code. Each
function here is NumPy's when Python calls it, and the plain one in a kernel.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from frametree.runtime.jit import compiled_as

FEWEST_AT_ONCE = 5  # fewer turns than this are faster in a Python loop than in NumPy


def larger(a: Any, b: Any) -> Any:
    return np.maximum(a, b)


@compiled_as(larger)
def _larger_number(a: float, b: float) -> float:
    return max(a, b)


def smaller(a: Any, b: Any) -> Any:
    return np.minimum(a, b)


@compiled_as(smaller)
def _smaller_number(a: float, b: float) -> float:
    return min(a, b)


def either(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Both values are worked out, so neither may raise an error where it is not chosen."""
    return np.where(condition, if_true, if_false)


@compiled_as(either)
def _either_number(condition: bool, if_true: float, if_false: float) -> float:
    return if_true if condition else if_false


def always(condition: Any) -> bool:
    """Whether the condition holds for every element, so that some work can be skipped."""
    return bool(np.all(condition))


@compiled_as(always)
def _holds(condition: bool) -> bool:
    return condition


def each(count: int) -> Iterable[Any]:
    """`range(count)`, for a loop whose turns are independent and also take arrays of positions.

    Python takes them all in one turn, unless they are few.
    """
    return range(count) if count < FEWEST_AT_ONCE else [np.arange(count)]


@compiled_as(each)
def _one_at_a_time(count: int) -> Iterable[int]:
    return range(count)


def summed(amounts: Any) -> Any:
    """The sum of what one turn of a loop over `each` has worked out."""
    return amounts.sum()


@compiled_as(summed)
def _one_amount(amount: float) -> float:
    return amount


def between(start: int, end: int) -> Iterable[Any]:
    """`range(start, end)`, for a loop whose turns are independent and use it only as an index.

    Python takes them all in one turn, with a slice.
    """
    return [slice(start, end)]


@compiled_as(between)
def _one_by_one(start: int, end: int) -> Iterable[int]:
    return range(start, end)
