"""Threads divide items among themselves, and are used only where there is enough work."""

import numpy as np
import polars as pl
import pytest

from frametree.runtime.jit import Stage
from frametree.runtime.primitives import claimed
from frametree.runtime.workers import Workers, is_worth_threads, threads_for


def mark_claimed(counter, times_claimed):
    for i in claimed(counter, len(times_claimed)):
        times_claimed[i] += 1


@pytest.mark.parametrize("is_compiled", [False, True])
def test_each_item_is_claimed_by_one_thread(is_compiled, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 4)
    stage = Stage("test", worth_waiting=1)
    if is_compiled:
        stage.require()
    kernel = stage.kernel(mark_claimed)

    def times_claimed(items):
        by_thread = np.zeros((4, items + 1), int)  # the last column is past the end
        with Workers() as workers:
            workers.share(lambda thread, counter: kernel(counter, by_thread[thread, :items]), 4)
        return by_thread.sum(axis=0).tolist()

    for items in (0, 1, 50_000):
        assert times_claimed(items) == [1] * items + [0]


def test_threads_are_limited_by_the_work_and_by_the_items():
    assert threads_for(np.full(100, 10)) == 0
    assert threads_for(np.full(3, 10**9)) == 3
    for visits in range(0, 200_000, 10_000):
        assert is_worth_threads(visits) == (threads_for(np.full(100, visits // 100)) > 1)
