"""How every CPU kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**flags: Any) -> Callable[[Function], Function]:
    # NumPy's error model drops the test for division by zero, which would stop loops vectorising.
    flags |= {"nogil": True, "error_model": "numpy"}

    def compile_lazily(function: Function) -> Function:
        try:
            return njit(cache=True, **flags)(function)
        except RuntimeError:  # neither the install nor the home folder can hold a cache
            return njit(**flags)(function)

    return compile_lazily


kernel = _compiler()
#: For a helper in a hot loop: a call would count references to each array that it passes.
inlined = _compiler(inline="always")
#: For sums that may be added up in any order, which lets them vectorise.
summing = _compiler(fastmath={"reassoc", "nsz"})
