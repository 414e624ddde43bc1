"""The commands that work on files alone."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import InputError
from .printing import print_results, say


def smooth(
    detections: Annotated[
        Path, Option(help="A MOT, CSV or COCO-style file of detections or tracks.")
    ],
    out: Annotated[Path, Option(help="The file to write, in the same format.")],
    delay: Annotated[
        int | None,
        Option(help="The number of frames to look ahead. The default is 0, and 5 is steadier."),
    ] = None,
    strength: Annotated[
        float | None,
        Option(
            help="Above 1, boxes are stiller. Below 1, they follow the detections more closely."
        ),
    ] = None,
    hold: Annotated[
        int | None, Option(help="The most frames for which a missed object is still shown.")
    ] = None,
    confidence: Annotated[
        float | None, Option(help="The lowest score to write. It is applied after smoothing.")
    ] = None,
    size: Annotated[
        str | None, Option(help="The video's size, such as 1920x1080, to keep boxes inside it.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that this command wrote earlier.")
    ] = False,
) -> None:
    """Steady a file of detections or tracks, with no model."""
    options = dict(locals())
    from ..api import smoothing

    if size is not None:
        if not (sides := re.fullmatch(r"(\d+)[x×,](\d+)", size)):
            raise InputError(f"--size takes a width and a height, such as 1920x1080; got {size!r}")
        options["size"] = int(sides[1]), int(sides[2])
    done = smoothing.smooth(**options)
    for note in done.notes:
        say(note, "yellow")
    say(
        f"Read {done.boxes_read:,} boxes in {done.frames:,} frames, and wrote"
        f" {done.boxes_written:,} to {done.path}."
    )


def report(folder: Annotated[Path, Argument(help="A folder that holds a results.json.")]) -> None:
    """Write the report again from stored results."""
    from ..api.publishing import remake_report

    print_results(remake_report(folder) | {"requirements": []}, folder)


def configs() -> None:
    """Print the folder of the configs that ship with this package."""
    package = Path(__file__).parents[1]
    installed = package / "configs"
    print(installed if installed.is_dir() else package.parent / "configs")  # or in a checkout
