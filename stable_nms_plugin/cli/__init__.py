"""The `stable-nms` command. It only parses options and prints, and imports the work when needed."""

import codecs
import io
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import typer

from ..core.errors import InputError
from ..core.passwords import may_hold_password
from ..version import __version__
from .commands import compare, configs, demo, render, report, run, score, smooth, tune
from .printing import inert

app = typer.Typer(
    help="Steady a detector's boxes in video, and measure how much steadier they are.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for _command in run, render, compare, tune, score, smooth, report, demo, configs:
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


def _refuse_stray_address(words: Sequence[str]) -> None:
    """Typer repeats a word that it does not expect, which must not happen to a password."""
    for place, (before, word) in enumerate(pairwise(["", *words]), 1):
        option, value = word.partition("=")[::2] if word.startswith("--") else (before, word)
        if option in ("--data", "--scheduler") or value.startswith("hf:"):
            continue
        # The shell splits an address whose password has a space in it.
        is_rest = "@" in word and may_hold_password(before)
        if is_rest or may_hold_password(value):
            raise InputError(
                f"word {place} of the command looks like an address or a part of one, so it is not"
                " repeated here. An address must follow --data, in double quotation marks"
            )


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return {"→": "->", "−": "-"}.get(error.object[error.start], "?"), error.start + 1


def main() -> None:
    # On Windows, a file or a pipe has a code page that lacks most characters.
    codecs.register_error("stable-nms", _in_ascii)
    for output in sys.stdout, sys.stderr:
        if isinstance(output, io.TextIOWrapper):
            output.reconfigure(errors="stable-nms")
    try:
        _refuse_stray_address(sys.argv[1:])
        app(prog_name="stable-nms")
    except (InputError, OSError) as error:
        print(f"stable-nms: {inert(error)}", file=sys.stderr)
        sys.exit(2)
