"""A new user's first calls, in processes of their own and from an empty cache."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

import frametree as ft

# Forecast to take long enough that machine code would pay, and too little to wait for it.
FIT = """
import sys, numpy as np, polars as pl, frametree as ft
from frametree.runtime.jit import machine_code
machine_code.seconds_spent = 1.0
x = np.random.default_rng(0).normal(size=(2000, 3))
data = pl.DataFrame(x).with_columns(y=pl.col("column_0").round(), g=pl.col("column_1").round(1))
tree = ft.fit_tree(data, "y", groups="g")
print(round(ft.predict(data, tree).sum(), 6), "numba" in sys.modules)
"""
# Each kernel's types must be those of the rehearsal, or some call would wait after all.
EVERY_KIND_OF_JOB = """
data = pl.concat([data] * 200).with_columns(
    c=pl.format("c{}", pl.col("column_2").round()), f=pl.col("column_1").cast(pl.Float32), w=2
)
ft.fit_tree(data, "y", max_depth=3)
ft.refit(data.to_pandas(), ft.fit_tree(data[:2000], "c", weights="w"))
ft.fit_tree(data[:2000].lazy(), "y", leaves="linear", max_depth=2, memory_limit=20_000)
natives = [kernel.native for kernel in machine_code.kernels if kernel.native]
print(len(natives) > 12, sum(len(native.stats.cache_misses) for native in natives))
"""


def python(*arguments, cache, **variables):
    variables = {
        "PYTHONPATH": str(Path(ft.__file__).parents[1]),
        "NUMBA_CACHE_DIR": str(cache),
        "FRAMETREE_BACKGROUND": "1",
    } | variables
    command = [sys.executable, "-W", "ignore::UserWarning", *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def is_compiling(cache):
    for path in cache.glob("*/background.lock"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def test_a_first_fit_leaves_the_compiler_to_work_behind_it(tmp_path):
    first = python("-X", "dev", "-c", FIT, cache=tmp_path)
    total, has_numba = first.stdout.split()
    assert (has_numba, first.stderr) == ("False", "")

    wait_until(lambda: any(tmp_path.glob("*/engines.*")))  # the compiler's first kernel
    assert is_compiling(tmp_path)
    second = python("-m", "frametree", "compile", "--background", cache=tmp_path)
    assert (second.returncode, second.stdout) == (0, "")  # it gave way

    wait_until(lambda: not is_compiling(tmp_path))
    later = python("-c", FIT + EVERY_KIND_OF_JOB, cache=tmp_path)
    assert (later.stdout.split(), later.stderr) == ([total, "True", "True", "0"], "")


@pytest.mark.parametrize("switch", [{"FRAMETREE_BACKGROUND": "0"}, {"NUMBA_DISABLE_JIT": "1"}])
def test_background_work_can_be_switched_off(tmp_path, switch):
    refuse = "import subprocess; subprocess.Popen.__init__ = None\n"
    code = FIT.replace("tree = ", refuse + "tree = ")
    done = python("-c", code, cache=tmp_path, **switch)
    assert (done.stdout.split()[1:], done.stderr) == (["False"], "")


def test_the_command_names_a_cache_that_it_cannot_write(tmp_path):
    (tmp_path / "file").touch()
    done = python("-m", "frametree", "compile", cache=tmp_path / "file")
    assert done.returncode == 1 and str(tmp_path / "file") in done.stderr
    assert "Traceback" not in done.stderr
