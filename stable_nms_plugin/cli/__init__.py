"""The `stable-nms` command. It only parses options and prints, and imports the work when needed."""

import sys
from typing import Annotated

import typer

from ..core.errors import InputError
from ..version import __version__
from .commands import compare, configs, demo, report, run, score, smooth, tune
from .printing import inert

app = typer.Typer(
    help="Steady a detector's boxes in video, and measure how much steadier they are.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for _command in run, compare, tune, score, smooth, report, demo, configs:
    app.command()(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="stable-nms")
    except (InputError, OSError) as error:
        print(f"stable-nms: {inert(error)}", file=sys.stderr)
        sys.exit(2)
