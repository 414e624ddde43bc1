"""How an option is declared: once, with its type, default, check and help.

A group of options is a `TypedDict` whose values are `Annotated[type, Option(...)]`. The commands,
the functions and the frameworks' configs all take their options from such groups.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar, cast, get_type_hints

from .errors import InputError, check_choice

Group = TypeVar("Group")
#: Takes the option's name and a value, and returns the value to use or raises an `InputError`.
Check = Callable[[str, Any], Any]


@dataclass(frozen=True)
class Option:
    """`typed_as` is the type that the command line reads, if it is not the option's own."""

    help: str
    default: object = None
    check: Check | None = None
    typed_as: type | None = None
    panel: str | None = None


@cache
def declared(group: type) -> dict[str, Option]:
    hints = get_type_hints(group, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


def filled(group: type[Group], given: Mapping[str, object], owner: str, prefix: str = "") -> Group:
    """Every option of the group, checked, with its default where it is not given or is None.

    `owner` and `prefix`, such as `--`, make the messages name an option as the user wrote it.
    """
    options, values = declared(cast(type, group)), {}
    for name in given:
        check_choice(f"an option of {owner}", name, options)
    for name, option in options.items():
        value = given.get(name)
        if value is not None and option.check:
            value = option.check(
                prefix + name.rstrip("_").replace("_", "-") if prefix else name, value
            )
        values[name] = option.default if value is None else value
    return cast(Group, values)


def whole(least: int) -> Check:
    def check(name: str, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{name} must be a whole number, {least} or more; got {value!r}")
        return int(value)

    return check


def between(least: float = -math.inf, most: float = math.inf) -> Check:
    wanted = "a finite number" if least == -math.inf else f"a number, {least:g} or more"
    wanted = wanted if most == math.inf else f"from {least:g} to {most:g}"

    def check(name: str, value: object) -> float:
        number = float(value) if isinstance(value, Real) and type(value) is not bool else math.nan
        if not (math.isfinite(number) and least <= number <= most):
            raise InputError(f"{name} must be {wanted}; got {value!r}")
        return number

    return check
