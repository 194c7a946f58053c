"""Choices that a formula makes alike for one number in a kernel, and for whole arrays in NumPy.

`max`, `min` and `if` take only numbers, and NumPy's own functions compile to slower code. Each
function here is NumPy's when Python calls it, and the plain one in a kernel.
"""

from typing import Any

import numpy as np

from frametree.runtime.jit import compiled_as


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
