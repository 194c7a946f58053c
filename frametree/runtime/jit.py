"""Loops written once as plain Python, and interpreted until compiling them pays.

A *kernel* is called from Python, and a *helper* is called from kernels. Neither may allocate: they
are compiled without reference counting, so the caller passes in every buffer.

Importing numba is slow, and compiling is slower. So the decorators here only make a note of a
function, and numba hears of it when a `Stage` of kernels first runs compiled. Until its machine
code is in the cache, a stage works without it, while another process compiles.
"""

import contextlib
import functools
import importlib
import os
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

from frametree.runtime import background, cache

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_SECONDS_BEFORE_LOADING = 0.6  # of work without machine code: about what loading it takes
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
    helpers = importlib.import_module("frametree.runtime.helpers")
    helpers.register(noted.function, noted.body, _OPTIONS | {"forceinline": noted.is_inlined})


def is_switched_off() -> bool:
    """Whether the user has switched numba off. This is asked before importing it."""
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


class Stage:
    """Kernels that switch from interpreted to compiled together.

    Attributes:
        worth_waiting: A job that would take more seconds than this waits for the compiler. It is
            about twice the compiler's time, as forecasts are rough.
        fill_cache: What such a job does first. Kernels that are then not in the cache are compiled
            in this process, as they are called.
        seconds_spent: The forecast time without machine code, of all the jobs so far.
    """

    def __init__(
        self, name: str, worth_waiting: float, fill_cache: Callable[[], None] = lambda: None
    ) -> None:
        self.name = name
        self.worth_waiting = worth_waiting
        self.fill_cache = fill_cache
        self.kernels: list[Kernel[..., Any]] = []
        self.compiled = False
        self.seconds_spent = 0.0
        self._waiting = threading.Lock()

    def expect(self, seconds: float) -> bool:
        """Whether to run compiled, given that the next job would take so long otherwise.

        Jobs add up, so many small ones also lead to machine code.
        """
        self.seconds_spent += seconds
        if self.compiled or self.seconds_spent <= _SECONDS_BEFORE_LOADING or is_switched_off():
            return self.compiled
        if cache.is_complete(self.folder):
            self.compiled = True
        elif seconds > self.worth_waiting:
            with self._waiting:
                if not self.compiled:  # another thread may have come first
                    self.fill_cache()
                self.compiled = True
        else:
            background.start()
        return self.compiled

    def require(self) -> None:
        """Run compiled from now on, unless numba is switched off."""
        self.expect(float("inf"))

    @functools.cached_property
    def folder(self) -> Path:
        return cache.folder_for(self.name)

    def kernel(self, function: Callable[P, R]) -> "Kernel[P, R]":
        """Mark a function that Python calls."""
        kernel = Kernel(function, self)
        self.kernels.append(kernel)
        return kernel


class Kernel(Generic[P, R]):
    """A function that runs interpreted or compiled, as its stage says.

    Attributes:
        name: The name of its folder in the cache.
        stays_interpreted: Whether it is passed over, as another process is compiling it.
        native: numba's version of the function, once it has been needed.
    """

    def __init__(self, function: Callable[P, R], stage: Stage) -> None:
        self.function = function
        self.stage = stage
        self.name = f"{function.__module__}.{function.__name__}".removeprefix("frametree.")
        self.stays_interpreted = False
        self.native: Any = None
        self._folder: Path | None = None  # where `native` is cached, if it is
        self._sealed_signatures = 0

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self.stage.compiled and not self.stays_interpreted:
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
            folder = self.stage.folder / self.name
            # numba takes these from global settings, at the moment that it wraps a function.
            usual_settings = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
            try:
                cache.prepare(folder)
                config.CACHE_DIR = str(folder)
                config.CACHE_LOCATOR_CLASSES = "frametree.runtime.locator.Locator"
                native = self._jit(cache=True)
                self._folder = folder
            except OSError:
                native = self._jit(cache=False)
            finally:
                config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = usual_settings
            self.native = native
            return native

    def _jit(self, cache: bool) -> Any:
        return _numba().njit(nogil=True, cache=cache, **_OPTIONS)(self.function)


def _compile_with_notice() -> None:
    print("frametree: compiling for large data, once per install (about 25 s).", file=sys.stderr)
    background.wait()


machine_code = Stage("kernels", worth_waiting=50.0, fill_cache=_compile_with_notice)
