"""A thread pool and a progress bar that live for one call."""

import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from frametree.runtime.primitives import Array

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_BEFORE_PROGRESS = 2.0


class Workers:
    """Runs serial kernels side by side. `POLARS_MAX_THREADS` sets how many."""

    def __init__(self, parallel: bool = True, progress: bool = False) -> None:
        self.count = pl.thread_pool_size() if parallel else 1
        self._pool = ThreadPoolExecutor(self.count - 1) if self.count > 1 else None
        self._show_from = time.monotonic() + (_SECONDS_BEFORE_PROGRESS if progress else np.inf)
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        if self._bar is not None:
            self._bar.close()

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Apply `function` to each item. The calling thread works too, so it sees Ctrl-C."""
        if self._pool is None or len(items) < 2:
            return [function(item) for item in items]
        waiting = list(enumerate(items))[::-1]
        results: list[Any] = [None] * len(items)

        def drain() -> None:
            try:
                while True:
                    try:
                        position, item = waiting.pop()
                    except IndexError:
                        return
                    results[position] = function(item)
            finally:
                waiting.clear()

        others = [self._pool.submit(drain) for _ in range(min(self.count, len(items)) - 1)]
        drain()
        for other in others:
            if not other.cancel():
                other.result()
        return results

    def both(self, one: Callable[[], T], other: Callable[[], R]) -> tuple[T, R]:
        """Make two calls side by side."""
        found: list[Any] = self.map(lambda call: call(), [one, other])
        return found[0], found[1]

    def share(self, work: Callable[[int, Array], R], threads: int) -> list[R]:
        """Give up to so many threads their number, and a counter by which to `claim` items."""
        counter = np.zeros(1, np.int64)
        numbers = range(min(max(threads, 1), self.count))
        return self.map(lambda thread: work(thread, counter), numbers)

    def report(self, activity: str, done: float, total: float | None) -> None:
        """Show how far the call has come, on a terminal or in a notebook."""
        if time.monotonic() < self._show_from:
            return
        if self._bar is None:
            from tqdm import tqdm  # its notebook bar warns where ipywidgets is absent

            quiet = type("quiet", (tqdm,), {"monitor_interval": 0})  # no watchdog thread
            where = (
                {"file": sys.stdout, "disable": False}
                if "ipykernel" in sys.modules
                else {"disable": None}
            )
            self._bar = quiet(**where, leave=False, unit=" rows", unit_scale=True)
        self._bar.set_description_str(activity, refresh=False)
        self._bar.total, self._bar.n = total, done
        self._bar.refresh()


SERIAL = Workers(parallel=False)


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


def offsets(sizes: Array) -> Array:
    """Where each of several consecutive stretches starts, and where the last one ends."""
    starts = np.zeros(sizes.size + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def stretches(starts: Array, sizes: Array) -> Array:
    """The positions in several stretches, end to end."""
    ends = offsets(sizes)
    return np.arange(ends[-1]) + (starts - ends[:-1]).repeat(sizes)
