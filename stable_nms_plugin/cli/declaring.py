"""Gives a command the options of a group, in the form in which Typer reads them."""

import inspect
from collections.abc import Callable
from typing import Annotated, Optional, get_args, get_type_hints

import typer

from ..core.options import Option, declared

Command = Callable[..., None]


def with_options(group: type) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        signature, hints = inspect.signature(command), get_type_hints(group)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        options = [
            _parameter(name, hints[name], option) for name, option in declared(group).items()
        ]
        command.__signature__ = signature.replace(parameters=own + options)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in own + options}
        return command

    return decorate


def _parameter(name: str, hint: object, option: Option) -> inspect.Parameter:
    kinds = {hint, *get_args(hint)}
    kind = option.typed_as or next((k for k in (str, bool, float, int) if k in kinds), str)
    default = ",".join(option.default) if isinstance(option.default, tuple) else option.default
    # A switch that is off by default needs no --no- form, and `except_` is typed as --except.
    names = [f"--{name.rstrip('_')}"] if default is False or name.endswith("_") else []
    typed = typer.Option(*names, help=option.help, rich_help_panel=option.panel)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[Optional[kind], typed],  # noqa: UP045
    )
