"""Time and memory of one call."""

import threading
import time

import psutil


def seconds(call, budget=0.8):
    """The best of as many runs as fit the budget, and at least two unless one overruns it."""
    times = []
    while sum(times) < budget * (1 if len(times) > 1 else 2) and len(times) < 100:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def peak_megabytes(call):
    """How far resident memory rises during the call, polled every two milliseconds."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        while not done.wait(0.002):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return (max(seen) - seen[0]) / 1e6
