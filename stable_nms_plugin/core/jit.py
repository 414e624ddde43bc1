"""How every CPU kernel is compiled."""

import gc
import logging
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = __name__.partition(".")[0]
# NumPy's error model drops the test for division by zero, which would stop loops vectorising.
_FLAGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function when Python first calls it, and keep the result on disk."""
    return _cached(function, _FLAGS)


def in_place_kernel(function: Function) -> Function:
    """For a kernel that creates no array. It counts no references, so it compiles sooner."""
    return _cached(function, _FLAGS | {"_nrt": False})


def _cached(function: Function, flags: dict[str, object]) -> Function:
    # numba checks only a kernel's own file, so after an upgrade it would keep running the old
    # code of the helpers that the kernel calls. It names the cache after the kernel.
    function.__qualname__ += _checksum(function.__module__.split(".")[1])
    try:
        return njit(cache=True, **flags)(function)
    except RuntimeError:  # neither the install nor the home folder can hold a cache
        return njit(**flags)(function)


def inner(function: Function) -> Function:
    """For a function that only kernels call. It has no Python wrapper, so it compiles sooner."""
    return register_jitable(**_FLAGS)(function)


def inlined(function: Function) -> Function:
    """For a helper in a hot loop. It counts no references to arrays, so it can't create any."""
    return register_jitable(forceinline=True, _nrt=False, **_FLAGS)(function)


@cache
def _checksum(layer: str) -> str:
    folder = Path(__file__).parents[1] / layer
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return f"_{zlib.crc32(sources):08x}"


class _WhileCompiling(event.Listener):
    """Explains the pause, once in a process. numba sends no event when it loads from its cache.

    It also puts off garbage collections, which would take a tenth of the time.
    """

    announced = False
    callback: Callable[[], None] | None = None
    kernel: object = None  # the one that Python called, while it compiles
    thresholds = gc.get_threshold()

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if self.kernel or not str(dispatcher.py_func.__module__).startswith(f"{_PACKAGE}."):
            return
        self.kernel, self.thresholds = dispatcher, gc.get_threshold()
        gc.set_threshold(1_000_000)
        if callback := self.callback:
            self.callback = None
            callback()
        if not self.announced:
            self.announced = True
            logging.getLogger(_PACKAGE).warning(
                "%s is compiling its CPU kernels for their first use. This takes 10 to 20 seconds,"
                " and later runs need not repeat it.",
                _PACKAGE,
            )

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self.kernel:
            self.kernel = None
            gc.set_threshold(*self.thresholds)


_listener = _WhileCompiling()
event.register("numba:compile", _listener)


@contextmanager
def at_first_compilation(callback: Callable[[], None]) -> Iterator[None]:
    """Call this when a kernel is first compiled within the block, if one is."""
    _listener.callback = callback
    try:
        yield
    finally:
        _listener.callback = None
