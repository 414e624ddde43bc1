"""The error that bad input raises, and the limits past which input is bad."""

from collections.abc import Collection
from importlib import import_module
from types import ModuleType

MAX_PIXELS = 150_000_000
MAX_LABEL_FILE_BYTES = 2 << 30
MAX_XML_BYTES = 16 << 20
MAX_FRAMES = 1_000_000
MAX_BOXES_IN_FRAME = 10_000


class InputError(ValueError):
    """A file, option or setting that can't be used. The message names it and says what to do."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def check_limit(count: float, limit: int, unit: str, where: object) -> None:
    if count > limit:
        raise InputError(f"{where}: {count:,.0f} {unit} is over the limit of {limit:,}")


def require(module: str, purpose: str, remedy: str) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{purpose} needs {module} ({error}): {remedy}") from error
