"""Fill the cache of machine code, by *rehearsing* small jobs that between them call every kernel.

A kernel takes the same types whatever the data, so one call compiles it for all.
"""

import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl

from frametree.api.fitting import fit_tree
from frametree.api.predicting import predict
from frametree.engines.compiled.bin_kernels import fold
from frametree.engines.compiled.subtraction import KeptBins
from frametree.runtime import cache
from frametree.runtime.jit import is_switched_off, machine_code
from frametree.search.kernel import take_steps

_ROWS = 240
_UNITS = 30
_SMALL_MEMORY = 4000  # bytes
_ALLOCATIONS_A_COLLECTION = 100_000  # at Python's 700, collecting garbage slows the compiler


def fill_cache(in_parallel: bool) -> None:
    """Compile the kernels that the cache lacks. Raises `OSError` if they cannot be saved."""
    if is_switched_off():
        raise OSError("NUMBA_DISABLE_JIT is set")
    if cache.is_complete(machine_code.folder):
        return
    names = {kernel.name for kernel in machine_code.kernels}
    if in_parallel:
        # The search takes as long to compile as all the other kernels together.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other_process:
            others = other_process.submit(_compile, names - {take_steps.name})
            _compile({take_steps.name})
            others.result()
    else:
        _compile(names)
    cache.mark_complete(machine_code.folder, sorted(names))
    if not cache.is_complete(machine_code.folder):
        raise OSError("some kernels were not saved")


def _compile(names: set[str]) -> None:
    """Rehearse with these kernels compiled, and the others interpreted."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    machine_code.compiled = True
    for kernel in machine_code.kernels:
        kernel.stays_interpreted = kernel.name not in names
    _rehearse()


def _rehearse() -> None:
    random = np.random.default_rng(0)
    unit = np.arange(_ROWS) % _UNITS
    x = random.normal(size=_ROWS)
    noise = random.normal(size=_ROWS)
    y = 4 * (x > 0) + random.normal(size=_UNITS)[unit] + noise
    data = pl.DataFrame({"x": x, "z": np.arange(_ROWS) % 7, "unit": unit, "y": y})

    tree = fit_tree(data, "y", groups="unit", engine="compiled", progress=False)
    predict(data, tree)
    fit_tree(data.lazy(), "y", groups=None, max_depth=1, memory_limit=_SMALL_MEMORY, progress=False)

    # Only large frames subtract bins, so that kernel is called directly, with nothing to do.
    batch, cells, _ = KeptBins.none(1)
    fold(batch, cells, batch, cells, np.empty((0, 2), np.int64), 1.0)
