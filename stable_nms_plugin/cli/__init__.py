"""The `stable-nms` command. It only parses options and prints, and imports the work when needed."""

import sys

import typer

from ..core.errors import InputError
from . import files, measure, run
from .options import Version

app = typer.Typer(
    help="Steady a detector's boxes in video, and measure how much steadier they are.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for _command in (
    *(run.run, measure.compare, measure.tune, measure.score),
    *(files.smooth, files.report, measure.demo, files.configs),
):
    app.command()(_command)


@app.callback()
def _root(version: Version = False) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="stable-nms")
    except (InputError, OSError) as error:
        from .printing import inert

        print(f"stable-nms: {inert(error)}", file=sys.stderr)
        sys.exit(2)
