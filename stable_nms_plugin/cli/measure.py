"""The commands that measure. Each passes its options on to the function of the same name."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as o
from .printing import print_results, progress_bar


def compare(
    detector: o.Detector,
    data: o.Data,
    out: o.Out,
    nms: Annotated[
        str | None,
        Option(
            help="The settings to compare, separated by commas, with the baseline first, such as"
            " greedy,stable,stable+video. The default is the model as it is and stable, and for"
            " video also stable+video with and without a delay."
        ),
    ] = None,
    grid: Annotated[
        bool,
        Option(
            "--grid", help="Try greedy, soft, average and average_iou at every stage of the model."
        ),
    ] = False,
    weights: o.Weights = None,
    classes: o.Classes = None,
    render: Annotated[
        bool,
        Option("--render", help="Also write comparison.mp4, with before and after side by side."),
    ] = False,
    require: o.Require = None,
    device: o.Device = None,
    overwrite: o.Overwrite = False,
    split: o.Split = None,
    events: o.Events = None,
    images: o.Images = None,
    labels: o.Labels = None,
    sweep: o.Sweep = None,
    amounts: o.Amounts = None,
    camera: o.Camera = None,
    frames: o.Frames = None,
    seed: o.Seed = None,
    confidence: o.Confidence = None,
    iou: o.IoU = 0.5,
    matching: o.Matching = "coco",
    area: o.Area = False,
) -> None:
    """Run a detector under several settings, and say whether to switch to one of them."""
    options = dict(locals())
    from ..api import measuring

    with progress_bar() as progress:
        results = measuring.compare(**options, progress=progress)
    print_results(results.record, out, ["comparison.mp4"] * render)


def tune(
    detector: o.Detector,
    data: o.Data,
    out: o.Out,
    ap_budget: Annotated[
        float, Option(help="The AP that a setting may lose, as a fraction: 0.01 is one point.")
    ] = 0,
    recall_budget: Annotated[float, Option(help="The recall that a setting may lose.")] = 0,
    weights: o.Weights = None,
    classes: o.Classes = None,
    device: o.Device = None,
    overwrite: o.Overwrite = False,
    split: o.Split = None,
    events: o.Events = None,
    images: o.Images = None,
    labels: o.Labels = None,
    camera: o.Camera = None,
    frames: o.Frames = None,
    seed: o.Seed = None,
    confidence: o.Confidence = None,
    iou: o.IoU = 0.5,
    matching: o.Matching = "coco",
    area: o.Area = False,
) -> None:
    """Find the steadiest setting on one half of labelled data, and report it on the other half."""
    options = dict(locals())
    from ..api import measuring

    with progress_bar() as progress:
        results = measuring.tune(**options, progress=progress)
    print_results(results.record, out)


def score(
    detections: Annotated[
        list[Path],
        Option(
            help="A MOT, CSV or COCO-style result file. Repeat the option to compare several"
            " files. The first is the baseline."
        ),
    ],
    out: o.Out,
    truth: Annotated[
        Path | None,
        Option(
            help="The labels, as a file or a folder. Without them, flicker, jitter and lag are"
            " measured."
        ),
    ] = None,
    require: o.Require = None,
    overwrite: o.Overwrite = False,
    confidence: o.Confidence = None,
    iou: o.IoU = 0.5,
    matching: o.Matching = "coco",
    area: o.Area = False,
) -> None:
    """Measure the result files of any detector or tracker, with no model."""
    options = dict(locals())
    from ..api import measuring

    print_results(measuring.score(**options).record, out)


def demo(out: o.Out = Path("stable-nms-demo"), overwrite: o.Overwrite = False) -> None:
    """Compare stock and stable MTCNN on portraits that are already installed."""
    from ..api import measuring

    with progress_bar() as progress:
        results = measuring.demo(out, overwrite, progress)
    print_results(results.record, out)
