"""Arithmetic on consecutive stretches of an array."""

import numpy as np

from frametree.runtime.primitives import Array


def offsets(sizes: Array) -> Array:
    """Where each of several consecutive stretches starts, and where the last one ends."""
    starts = np.zeros(sizes.size + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def stretches(starts: Array, sizes: Array) -> Array:
    """The positions in several stretches, end to end."""
    ends = offsets(sizes)
    return np.arange(ends[-1]) + (starts - ends[:-1]).repeat(sizes)


def runs(costs: Array, most: float) -> list[slice]:
    """Divide items into consecutive runs that each cost about `most`."""
    reached = costs.cumsum()
    if not len(costs) or reached[-1] <= most:
        return [slice(0, len(costs))]
    run = (reached - costs / 2) // most
    edges = [0, *(np.flatnonzero(run[1:] != run[:-1]) + 1).tolist(), len(costs)]
    return [slice(a, b) for a, b in zip(edges, edges[1:], strict=False)]


def in_pieces(spans: Array, size: int) -> tuple[Array, Array]:
    """Cut spans into pieces of at most this size. Returns them, and the span of each."""
    pieces = np.maximum(spans[:, 1] - spans[:, 0] - 1, 0) // size + 1
    whose = np.arange(len(spans)).repeat(pieces)
    if len(whose) == len(spans):
        return spans, whose
    starts = spans[whose, 0] + size * stretches(0 * pieces, pieces)
    return np.c_[starts, np.minimum(starts + size, spans[whose, 1])], whose


def evenly(size: int, count: int) -> list[slice]:
    """Divide so many items into `count` stretches of nearly one length."""
    return [slice(size * k // count, size * (k + 1) // count) for k in range(count)]
