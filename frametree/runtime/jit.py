"""Loops written once as plain Python, and interpreted until compiling them pays.

A `kernel` is called from Python; a `helper` is called from kernels. Neither may allocate: they
are compiled without reference counting, so the caller passes in every buffer.
"""

import contextlib
import functools
import importlib
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from frametree.runtime import cache

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# How long to work without machine code before paying to load it from disk, or to compile it.
_SECONDS_BEFORE_LOADING = 0.6
_SECONDS_BEFORE_COMPILING = 5.0
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CACHE_ERRORS = (OSError, EOFError, pickle.UnpicklingError)  # no kernel raises these itself

_lock = threading.RLock()
_unregistered: list[tuple[Callable[..., Any], Callable[..., Any], bool]] = []


def helper(function: F) -> F:
    """Mark a function that kernels call."""
    _unregistered.append((function, function, False))
    return function


def inlined(function: F) -> F:
    """Mark a helper that hot loops call."""
    return compiled_as(function)(function)


def compiled_as(function: Callable[..., Any]) -> Callable[[F], F]:
    """Mark the body that compiled code inlines where it calls `function`.

    So a function of whole NumPy arrays can have a body for scalars, with the same parameters.
    """

    def mark(body: F) -> F:
        _unregistered.append((function, body, True))
        return body

    return mark


@functools.cache
def _numba() -> Any:
    importlib.import_module("frametree.runtime.intrinsics")
    return importlib.import_module("numba")


def _register(function: Callable[..., Any], body: Callable[..., Any], inline: bool) -> None:
    options = _OPTIONS | {"forceinline": inline}
    _numba().extending.overload(function, options, strict=False)(lambda *args, **kwargs: body)


class Stage:
    """Kernels that switch from interpreted to compiled together."""

    def __init__(self, name: str, notice: str | None) -> None:
        self.name = name
        self.notice = notice
        self.compiled = False
        self.seconds_spent = 0.0

    def expect(self, seconds: float) -> bool:
        """Whether to run compiled, given that the next job would take so long otherwise."""
        seconds = self.seconds_spent = self.seconds_spent + seconds
        if not self.compiled and seconds > _SECONDS_BEFORE_LOADING:
            pays = self.on_disk or seconds > _SECONDS_BEFORE_COMPILING
            if pays and not _numba().config.DISABLE_JIT:
                is_first, self.compiled = not self.compiled, True
                if is_first and self.notice and not self.on_disk:
                    print(self.notice, file=sys.stderr)
        return self.compiled

    def require(self) -> None:
        """Run compiled from now on, unless numba is switched off."""
        self.expect(float("inf"))

    @functools.cached_property
    def folder(self) -> Path:
        return cache.folder_for(self.name)

    @functools.cached_property
    def on_disk(self) -> bool:
        return cache.holds_code(self.folder)

    def kernel(self, function: Callable[P, R]) -> "Kernel[P, R]":
        """Mark a function that Python calls."""
        return Kernel(function, self)


class Kernel(Generic[P, R]):
    """A function that runs as its stage says."""

    def __init__(self, function: Callable[P, R], stage: Stage) -> None:
        self.function = function
        self.stage = stage
        self.native: Any = None
        self._folder: Path | None = None  # where `native` is cached, if it is
        self._sealed = 0  # how many of its signatures

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self.stage.compiled:
            return self._run_compiled(*args, **kwargs)
        with np.errstate(all="ignore"):
            return self.function(*args, **kwargs)

    def _run_compiled(self, *args: P.args, **kwargs: P.kwargs) -> R:
        native = self.native or self._wrap()
        try:
            result: R = native(*args, **kwargs)
        except _CACHE_ERRORS:
            with contextlib.suppress(*_CACHE_ERRORS):
                return native(*args, **kwargs)  # numba keeps code that it failed to save
            self._folder, self.native = None, self._jit(cache=False)
            return self.native(*args, **kwargs)
        if (folder := self._folder) and len(native.overloads) > self._sealed:
            self._sealed = len(native.overloads)
            cache.seal(folder)
        return result

    def _wrap(self) -> Any:
        config = _numba().config
        with _lock:
            while _unregistered:
                _register(*_unregistered.pop())
            if self.native is None:
                name = f"{self.function.__module__}.{self.function.__name__}"
                folder, usual = (
                    self.stage.folder / name.removeprefix("frametree."),
                    config.CACHE_DIR,
                )
                try:
                    cache.prepare(folder)
                    config.CACHE_DIR = str(folder)
                    self._folder, self.native = folder, self._jit(cache=True)
                except OSError:
                    self.native = self._jit(cache=False)
                finally:
                    config.CACHE_DIR = usual
            return self.native

    def _jit(self, cache: bool) -> Any:
        return _numba().njit(nogil=True, cache=cache, **_OPTIONS)(self.function)


fitting = Stage("fit", "frametree: compiling for large frames, once per install (about 45 s).")
routing = Stage("route", None)
