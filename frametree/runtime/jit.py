"""Loops written once as plain Python, and interpreted until compiling them pays.

A *kernel* is called from Python, and a *helper* is called from kernels. Neither may allocate: they
are compiled without reference counting, so the caller passes in every buffer.

Importing numba is slow, and compiling is slower. So the decorators here only make a note of a
function, and numba hears of it when a `Stage` of kernels first runs compiled.
"""

import contextlib
import functools
import importlib
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

from frametree.runtime import cache

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# How long to work without machine code before paying to load it from disk, or to compile it.
_SECONDS_BEFORE_LOADING = 0.6
_SECONDS_BEFORE_COMPILING = 5.0
_OPTIONS: dict[str, Any] = {
    "_nrt": False,  # no reference counting
    "error_model": "numpy",  # dividing by zero gives inf or NaN, and raises nothing
    "no_cfunc_wrapper": True,  # one entry point fewer to compile
}
_CACHE_ERRORS = (OSError, EOFError, pickle.UnpicklingError)  # no kernel raises these itself


class _Helper(NamedTuple):
    """Where compiled code calls `function`, it runs `body`."""

    function: Callable[..., Any]
    body: Callable[..., Any]
    is_inlined: bool


_lock = threading.RLock()
_unregistered: list[_Helper] = []


def helper(function: F) -> F:
    """Mark a function that kernels call."""
    _unregistered.append(_Helper(function, function, is_inlined=False))
    return function


def inlined(function: F) -> F:
    """Mark a helper that hot loops call, so that its code is copied into each caller."""
    return compiled_as(function)(function)


def compiled_as(function: Callable[..., Any]) -> Callable[[F], F]:
    """Mark the body that compiled code inlines where it calls `function`.

    So a function of whole NumPy arrays can have a body for scalars, with the same parameters.
    """

    def mark(body: F) -> F:
        _unregistered.append(_Helper(function, body, is_inlined=True))
        return body

    return mark


@functools.cache
def _numba() -> Any:
    importlib.import_module("frametree.runtime.intrinsics")
    return importlib.import_module("numba")


def _register(noted: _Helper) -> None:
    """Tell numba of a helper."""
    options = _OPTIONS | {"forceinline": noted.is_inlined}
    importlib.import_module("frametree.runtime.helpers").register(noted.function, noted.body, options)


class Stage:
    """Kernels that switch from interpreted to compiled together.

    Attributes:
        notice: What to print before compiling, if anything.
        seconds_spent: The forecast time without machine code, of all the jobs so far.
    """

    def __init__(self, name: str, notice: str | None) -> None:
        self.name = name
        self.notice = notice
        self.compiled = False
        self.seconds_spent = 0.0

    def expect(self, seconds: float) -> bool:
        """Whether to run compiled, given that the next job would take so long otherwise.

        Jobs add up, so many small ones also lead to compiling.
        """
        self.seconds_spent += seconds
        if not self.compiled and self._compiling_pays() and not _numba().config.DISABLE_JIT:
            is_first = not self.compiled  # another thread may have passed while numba was imported
            self.compiled = True
            if is_first and self.notice and not self.on_disk:
                print(self.notice, file=sys.stderr)
        return self.compiled

    def _compiling_pays(self) -> bool:
        if self.seconds_spent <= _SECONDS_BEFORE_LOADING:
            return False
        return self.on_disk or self.seconds_spent > _SECONDS_BEFORE_COMPILING

    def require(self) -> None:
        """Run compiled from now on, unless numba is switched off."""
        self.expect(float("inf"))

    @functools.cached_property
    def folder(self) -> Path:
        return cache.folder_for(self.name)

    @functools.cached_property
    def on_disk(self) -> bool:
        """Whether an earlier process has left machine code to load."""
        return cache.holds_code(self.folder)

    def kernel(self, function: Callable[P, R]) -> "Kernel[P, R]":
        """Mark a function that Python calls."""
        return Kernel(function, self)


class Kernel(Generic[P, R]):
    """A function that runs interpreted or compiled, as its stage says.

    Attributes:
        native: numba's version of the function, once it has been needed.
    """

    def __init__(self, function: Callable[P, R], stage: Stage) -> None:
        self.function = function
        self.stage = stage
        self.native: Any = None
        self._folder: Path | None = None  # where `native` is cached, if it is
        self._sealed_signatures = 0

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self.stage.compiled:
            return self._run_compiled(*args, **kwargs)
        with np.errstate(all="ignore"):
            return self.function(*args, **kwargs)

    def _run_compiled(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run the machine code. A cache that cannot be read or written costs only time."""
        native = self.native or self._make_native()
        try:
            result: R = native(*args, **kwargs)
        except _CACHE_ERRORS:
            with contextlib.suppress(*_CACHE_ERRORS):
                return native(*args, **kwargs)  # numba keeps code that it failed to save
            self._folder = None
            self.native = self._jit(cache=False)
            return self.native(*args, **kwargs)
        folder = self._folder
        if folder and len(native.overloads) > self._sealed_signatures:
            self._sealed_signatures = len(native.overloads)
            cache.seal(folder)
        return result

    def _make_native(self) -> Any:
        """Hand the function to numba, with a cache folder of its own if one can be written."""
        config = _numba().config
        with _lock:
            while _unregistered:
                _register(_unregistered.pop())
            if self.native is not None:  # another thread came first
                return self.native
            name = f"{self.function.__module__}.{self.function.__name__}"
            folder = self.stage.folder / name.removeprefix("frametree.")
            # numba takes the folder from a global setting, at the moment that it wraps a function.
            usual_folder = config.CACHE_DIR
            try:
                cache.prepare(folder)
                config.CACHE_DIR = str(folder)
                native = self._jit(cache=True)
                self._folder = folder
            except OSError:
                native = self._jit(cache=False)
            finally:
                config.CACHE_DIR = usual_folder
            self.native = native
            return native

    def _jit(self, cache: bool) -> Any:
        return _numba().njit(nogil=True, cache=cache, **_OPTIONS)(self.function)


fitting = Stage("fit", "frametree: compiling for large frames, once per install (about 45 s).")
routing = Stage("route", None)
