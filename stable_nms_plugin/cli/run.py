"""`stable-nms run`: from a shaky video to a steady one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import options as o
from .printing import progress_bar, say

if TYPE_CHECKING:
    from ..engine.loop import RunResult

_PROBLEMS_PRINTED = 10
# Each figure's title and its number of decimals.
_FIGURES = {
    "flicker": ("flicker", 3),
    "jitter": ("jitter (box sizes)", 3),
    "jitter_pixels": ("jitter (pixels)", 2),
    "keypoint_jitter": ("keypoint jitter", 4),
    "mask_jitter": ("mask jitter", 4),
    "lag": ("lag (frames)", 2),
}
_ALWAYS_PRINTED = ("flicker", "jitter", "lag")


def run(
    detector: o.Detector,
    data: Annotated[Path, Option(help="A video, a folder of frames, or a folder of videos.")],
    out: Annotated[
        Path,
        Option(help="The folder to write steady.mp4, detections.json and detections.txt to."),
    ],
    nms: Annotated[
        str | None,
        Option(
            help="The setting. The default is stable+video with a short delay. greedy gives the"
            " detector's usual boxes."
        ),
    ] = None,
    confidence: Annotated[
        float | None,
        Option(
            help="The lowest score to keep, which is applied after the stabiliser. By default, the"
            " files have every box, and the video shows those that score 0.3 or more."
        ),
    ] = None,
    only: Annotated[
        str | None,
        Option(help="The classes to keep, by name or number, separated by commas."),
    ] = None,
    every: Annotated[
        int, Option(help="Run the detector only on every Nth frame, and fill in the others.")
    ] = 1,
    weights: o.Weights = None,
    classes: o.Classes = None,
    device: o.Device = None,
    fps: Annotated[
        float | None,
        Option(help="The frame rate of a folder of frames. The default is seqinfo.ini's, or 25."),
    ] = None,
    video: Annotated[bool, Option(help="Write steady.mp4, with the detections drawn.")] = True,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a video's steady detections, and a copy of the video with them drawn on it."""
    options = dict(locals())
    from ..api import running

    with progress_bar() as progress:
        result = running.run(**options, progress=progress)
    _print_result(result)


def _print_result(result: "RunResult") -> None:
    reused = f" The detections of {result.reused:,} came from an earlier run." * bool(result.reused)
    say(f"Processed {result.frames:,} frames.{reused}", "bold")
    say(
        f"Before is {result.before.setting}, and after is {result.after.setting}. The figures are"
        f" for boxes that score {result.confidence:g} or more.\n"
    )
    _print_figures(result)
    unprinted = len(result.problems) - _PROBLEMS_PRINTED
    more = [f"There are {unprinted:,} more problems with the input."] * (unprinted > 0)
    for line in *result.problems[:_PROBLEMS_PRINTED], *more, *result.notes:
        say(line, "yellow")
    for path in result.videos:
        say(f"Video: {path}")
    for path in result.coco_file, *result.mot_files:
        say(f"Detections: {path}")


def _print_figures(result: "RunResult") -> None:
    say(f"{'':20}{'before':>9}{'after':>9}{'change':>9}", "bold")
    for name, (title, decimals) in _FIGURES.items():
        before, after = getattr(result.before, name), getattr(result.after, name)
        if before is None and after is None and name not in _ALWAYS_PRINTED:
            continue
        cells = ["n/a" if value is None else f"{value:.{decimals}f}" for value in (before, after)]
        change = f"{after / before - 1:+.0%}" if before and after is not None else ""
        say(f"{title:20}{cells[0]:>9}{cells[1]:>9}{change:>9}".rstrip())
    say()
