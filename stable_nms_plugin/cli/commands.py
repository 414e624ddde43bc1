"""The commands. Each passes its options on to the function of the same name, and prints."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..engine.options import (
    CompareOptions,
    OverwriteOptions,
    RenderOptions,
    RunOptions,
    ScoreOptions,
    SmoothOptions,
    TuneOptions,
)
from .declaring import with_options
from .printing import print_results, progress_bar, say
from .run_summary import print_render, print_run

_BROKEN_VIDEO = 4  # the exit status
_STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # each system has only some of them

Detector = Annotated[
    str,
    Option(
        help="An .onnx file, an Ultralytics .pt file, an MMDetection or Detectron2 config, the name"
        " of a torchvision model, yunet or mtcnn for faces, hf:NAME for a transformers model, or"
        " file.py:function."
    ),
]
Data = Annotated[
    Path,
    Option(
        help="A video, a folder of images or videos, or a data set in COCO, YOLO, VOC, CVAT, MOT,"
        " DAVIS or WIDER FACE format."
    ),
]
Report = Annotated[Path, Option(help="The folder to write report.html and results.json to.")]
Verbose = Annotated[bool, Option("--verbose", help="Print all figures, not only the main ones.")]


@contextmanager
def _stopped_as_by_ctrl_c() -> Iterator[None]:
    """For a service manager and a closed terminal. A signal that nohup ignores stays ignored."""
    known = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
    numbers = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@with_options(RunOptions)
def run(
    detector: Detector,
    data: Annotated[
        str,
        Option(
            help="A video, a folder of frames or of videos, an rtsp:// or http:// address, a"
            " camera's number, a named pipe, or - for standard input."
        ),
    ],
    out: Annotated[Path, Option(help="The folder to write steady.mp4 and the detections to.")],
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Write a video's steady detections, and a copy of the video with them drawn or hidden."""
    from ..api import running

    with _stopped_as_by_ctrl_c(), progress_bar() as progress:
        result = running.run(detector, data, out, progress=progress, **options)
    print_run(result, options["blur"], verbose)
    if result.broken:
        raise typer.Exit(_BROKEN_VIDEO)


@with_options(RenderOptions)
def render(
    data: Annotated[str, Option(help="A video, or a folder of frames.")],
    detections: Annotated[Path, Option(help="A result file of that video, in any format.")],
    out: Annotated[Path, Option(help="The folder to write steady.mp4 to.")],
    **options: Any,
) -> None:
    """Draw or hide the rows of a result file on a copy of its video, with no detector."""
    from ..api import rendering

    with progress_bar() as progress:
        result = rendering.render(data, detections, out, progress=progress, **options)
    print_render(result)


@with_options(CompareOptions)
def compare(
    detector: Detector, data: Data, out: Report, verbose: Verbose = False, **options: Any
) -> None:
    """Run a detector under several settings, and say whether to switch to one of them."""
    from ..api import measuring

    with progress_bar() as progress:
        results = measuring.compare(detector, data, out=out, progress=progress, **options)
    print_results(results.record, out, verbose, ["comparison.mp4"] * options["render"])


@with_options(TuneOptions)
def tune(
    detector: Detector, data: Data, out: Report, verbose: Verbose = False, **options: Any
) -> None:
    """Find the steadiest setting on one half of labelled data, and report it on the other half."""
    from ..api import measuring

    with progress_bar() as progress:
        results = measuring.tune(detector, data, out=out, progress=progress, **options)
    print_results(results.record, out, verbose)


@with_options(ScoreOptions)
def score(
    detections: Annotated[
        list[Path],
        Option(
            help="A result file. Repeat the option to compare several files. The first is the"
            " baseline."
        ),
    ],
    out: Report,
    truth: Annotated[
        Path | None,
        Option(
            help="The labels, as a file or a folder. Without them, flicker, jitter and lag are"
            " measured."
        ),
    ] = None,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Measure the result files of any detector or tracker, with no model."""
    from ..api import measuring

    print_results(measuring.score(detections, truth, out=out, **options).record, out, verbose)


@with_options(SmoothOptions)
def smooth(
    detections: Annotated[Path, Option(help="A file of detections or tracks.")],
    out: Annotated[Path, Option(help="The file to write. Its suffix gives the format.")],
    **options: Any,
) -> None:
    """Steady a file of detections or tracks, with no model."""
    from ..api import smoothing

    done = smoothing.smooth(detections, out, **options)
    for note in done.notes:
        say(note, "yellow")
    say(
        f"Read {done.boxes_read:,} boxes in {done.frames:,} frames, and wrote"
        f" {done.boxes_written:,} to {done.path}."
    )
    if done.lag is not None:
        say(f"The new boxes trail the old ones by {done.lag:.2f} frames.")


def report(
    folder: Annotated[Path, Argument(help="A folder that holds a results.json.")],
    verbose: Verbose = False,
) -> None:
    """Write the report again from stored results."""
    from ..api.publishing import remake_report

    print_results(remake_report(folder) | {"requirements": []}, folder, verbose)


@with_options(OverwriteOptions)
def demo(out: Report = Path("stable-nms-demo"), verbose: Verbose = False, **options: Any) -> None:
    """Steady a short video of a portrait, and compare stock and stable MTCNN."""
    from ..api.demo import compare_on_portraits, steady_a_portrait

    with progress_bar() as progress:
        # The video needs PyAV, and the comparison does not.
        steadied = find_spec("av") and steady_a_portrait(out, options["overwrite"], progress)
        results = compare_on_portraits(out, options["overwrite"], progress)
    print_results(results.record, out, verbose, ["steady.mp4"] if steadied else [])
    if not steadied:
        say("For a steady video too, install PyAV: pip install av", "yellow")


def configs() -> None:
    """Print the folder of the configs that ship with this package."""
    package = Path(__file__).parents[1]
    installed = package / "configs"
    print(installed if installed.is_dir() else package.parent / "configs")  # or in a checkout
