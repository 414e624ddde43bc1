"""How every CPU kernel is compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _checksum(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return f"_{zlib.crc32(sources):08x}"


def _compiler(**flags: Any) -> Callable[[Function], Function]:
    # NumPy's error model drops the test for division by zero, which would stop loops vectorising.
    flags |= {"nogil": True, "error_model": "numpy"}

    def compile_lazily(function: Function) -> Function:
        # numba checks only a kernel's own file, so after an upgrade it would keep running the old
        # code of the helpers that the kernel calls. It names the cache after the kernel.
        function.__qualname__ += _checksum(Path(function.__code__.co_filename).parent)
        try:
            return njit(cache=True, **flags)(function)
        except RuntimeError:  # neither the install nor the home folder can hold a cache
            return njit(**flags)(function)

    return compile_lazily


kernel = _compiler()
#: For a helper in a hot loop: a call would count references to each array that it passes.
inlined = _compiler(inline="always")
