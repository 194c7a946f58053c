"""Compiled kernels: their cache, whatever state it is in, and their bounds checks."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from frametree.runtime import background
from frametree.runtime.cache import mark_complete
from frametree.runtime.jit import Stage, compiled_as, helper, inlined
from frametree.runtime.primitives import add_four, add_scaled, unsigned


def larger(a, b):
    return np.where(a > b, a, b).astype(float)


@compiled_as(larger)
def _larger(a, b):
    return a if a > b else b


@inlined
def _read_inlined(values, at):
    return values[unsigned(at)]


@helper
def _read(values, at):
    return _read_inlined(values, at)


def count_up(values):
    """Changes its argument, so that running twice shows."""
    values[0] = larger(values[0], values[1]) + 1


def reach(values, way, at):
    if way == 0:
        _read(values, at)
    elif way == 1:
        add_four(values, at - 3, 1.0, 1.0, 1.0, 1.0)
    else:
        add_scaled(values[:8], values, 0.0, values[at - 7 :])


def compiled(function):
    """The kernel as a new process would find it."""
    stage = Stage("test", worth_waiting=1)
    stage.require()
    return stage.kernel(function)


def counts_once(kernel, dtype=float):
    values = np.array([1, 5], dtype)
    kernel(values)
    return values.tolist() == [6, 5]


def loads(kernel):
    return counts_once(kernel) and bool(kernel.native.stats.cache_hits)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_code_is_compiled_once(cache):
    assert not loads(compiled(count_up))
    assert loads(compiled(count_up))


def rewritten(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


DAMAGE = {
    "empty": rewritten(lambda data: b""),
    "cut off": rewritten(lambda data: data[: len(data) // 2]),
    "zeroed": rewritten(lambda data: data[:200] + bytes(100) + data[300:]),
    "gone": Path.unlink,
    "a folder": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_made_again(cache, damage, files):
    assert counts_once(compiled(count_up))
    [path] = cache.rglob(files)
    DAMAGE[damage](path)
    again = compiled(count_up)
    assert counts_once(again) and not loads(again)
    assert loads(compiled(count_up))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_cache_that_is_damaged_while_in_use(cache, damage):
    kernel = compiled(count_up)
    assert counts_once(kernel)
    [index] = cache.rglob("*.nbi")
    DAMAGE[damage](index)
    assert counts_once(kernel, np.float32) and counts_once(kernel)
    assert counts_once(compiled(count_up))


@pytest.fixture
def launches(monkeypatch):
    launched = []
    monkeypatch.setattr(background, "start", lambda: launched.append("background"))
    return launched


def waiting_stage(launches):
    return Stage("test", worth_waiting=10, fill_cache=lambda: launches.append("waited"))


def test_only_a_job_that_outlasts_the_compiler_waits_for_it(cache, launches):
    stage = waiting_stage(launches)
    assert not stage.expect(0.5) and launches == []
    assert not any(stage.expect(9) for _ in range(3)) and set(launches) == {"background"}
    assert stage.expect(11) and stage.expect(11) and launches.count("waited") == 1


@pytest.mark.parametrize("damage", [None, *DAMAGE])
def test_a_stage_turns_to_its_cache_once_that_is_whole(cache, launches, damage):
    stage = waiting_stage(launches)
    kernel = compiled(count_up)
    assert counts_once(kernel) and not stage.expect(1)
    mark_complete(stage.folder, [kernel.name])
    if damage:
        [path] = cache.rglob("*.nbc")
        DAMAGE[damage](path)
    assert stage.expect(0.001) == (damage is None)


def test_a_cache_serves_a_user_who_cannot_write_there(cache, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    assert counts_once(compiled(count_up))
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # numba's own check, even for root
    assert loads(compiled(count_up))


def test_a_cache_that_becomes_unwritable(cache):
    kernel = compiled(count_up)
    assert counts_once(kernel)
    shutil.rmtree(cache)
    cache.touch()
    assert counts_once(kernel, np.float32) and counts_once(compiled(count_up))


@pytest.mark.parametrize("room", [0, 4000])  # for nothing, or for the index alone
def test_a_full_disk(cache, room):
    resource = pytest.importorskip("resource", reason="Windows sets no such limits")
    kernel, usual = compiled(count_up), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        counted = counts_once(kernel)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert counted and not list(cache.rglob("*.nbc"))
    assert counts_once(compiled(count_up)) and loads(compiled(count_up))


def test_bounds_checks_reach_helpers_and_primitives_despite_a_cache(cache):
    code = """
import sys, numpy as np, test_compiling as t
kernel = t.compiled(t.reach)
for way in range(3):
    for at in (7, 8):
        try:
            kernel(np.zeros(16)[:8], way, at)
        except IndexError:
            print(way, at, end=", ")
"""

    def refused(checks):
        variables = {"NUMBA_BOUNDSCHECK": checks, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, env=os.environ | variables, text=True)

    assert refused("0") == ""
    assert refused("1") == "0 8, 1 8, 2 8, "
