"""Gives a public function the options of a group as its keywords."""

import inspect
from collections.abc import Callable
from functools import wraps
from keyword import iskeyword
from textwrap import fill
from typing import ParamSpec, TypeVar, get_type_hints

from ..core.options import declared, filled

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def takes(group: type) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """The function's `**options` arrive checked and complete, and `help` shows each of them."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature, hints = inspect.signature(function), get_type_hints(group)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]

        @wraps(function)
        def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            named = {p.name: keywords.pop(p.name) for p in own if p.name in keywords}
            given = {name + "_" * iskeyword(name): value for name, value in keywords.items()}
            options: dict[str, object] = filled(group, given, function.__name__, "--")
            return function(*arguments, **named, **options)  # type: ignore[arg-type]

        options, keyword = declared(group).items(), inspect.Parameter.KEYWORD_ONLY
        own_and_options = own + [
            inspect.Parameter(name, keyword, default=option.default, annotation=hints[name])
            for name, option in options
        ]
        checked.__signature__ = signature.replace(parameters=own_and_options)  # type: ignore[attr-defined]
        lines = (
            fill(f"{n}: {o.help}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
            for n, o in options
        )
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *lines])
        return checked

    return decorate
