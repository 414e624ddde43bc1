"""The `stable-nms` command's options. The work is imported only when a command runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from . import __version__
from .core.errors import InputError

app = typer.Typer(
    help="Measure how much a detector's boxes jump, and what averaging NMS does about it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

_DATA, _MOTION, _SCORING = "Data", "Motion of stills (default: the four-frame test)", "Scoring"
Detector = Annotated[
    str, Option(help="mtcnn, a torchvision model's name, or an MMDetection or Detectron2 config.")
]
Weights = Annotated[Path | None, Option(help="The checkpoint; read as weights only.")]
Classes = Annotated[
    str | None, Option(help="The model's class names from label 0 on, as cat,dog, if it has none.")
]
Device = Annotated[str | None, Option(help="Default: a GPU where there is one.")]
Out = Annotated[Path, Option(help="The folder for report.html and results.json.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace another run in that folder.")]
Data = Annotated[
    Path,
    Option(
        help="A COCO, VOC, WIDER FACE or MOT folder, a folder of images, or a video.",
        rich_help_panel=_DATA,
    ),
]
Split = Annotated[str | None, Option(help="Such as val or train.", rich_help_panel=_DATA)]
Events = Annotated[
    str | None, Option(help="WIDER FACE's event folders, as 40-60.", rich_help_panel=_DATA)
]
Images = Annotated[
    str | None,
    Option(help="A slice of the images or videos, as :100 or 1::2.", rich_help_panel=_DATA),
]
Labels = Annotated[
    str | None,
    Option(
        help="Labels in a turned frame: tight (default) or corners. none measures without.",
        rich_help_panel=_DATA,
    ),
]
Camera = Annotated[
    str | None, Option(help="A camera path: smooth or abrupt.", rich_help_panel=_MOTION)
]
Frames = Annotated[int | None, Option(min=2, help="Its length (30).", rich_help_panel=_MOTION)]
Seed = Annotated[int | None, Option(min=0, help="Its seed (0).", rich_help_panel=_MOTION)]
Confidence = Annotated[
    float | None,
    Option(
        help="Score only detections at or over this. Figures without labels default to 0.3.",
        rich_help_panel=_SCORING,
    ),
]
IoU = Annotated[float, Option(help="The overlap that makes a match.", rich_help_panel=_SCORING)]
Matching = Annotated[str, Option(help="coco or optimal.", rich_help_panel=_SCORING)]
Area = Annotated[
    bool, Option("--area", help="Average over IoU 0.5 to 0.95.", rich_help_panel=_SCORING)
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = Path("stable-nms-demo"), overwrite: Overwrite = False) -> None:
    """Compare stock and stable MTCNN on portraits that are already installed."""
    from . import commands

    commands.demo(out, overwrite)


@app.command()
def compare(
    detector: Detector,
    data: Data,
    out: Out,
    nms: Annotated[
        str | None,
        Option(
            help="Settings, the baseline first (greedy,stable). a/b gives each stage a method,"
            " average:score=max gives options, and +views and +video add to a setting."
        ),
    ] = None,
    grid: Annotated[
        bool, Option("--grid", help="The four thesis methods at every stage, then --nms.")
    ] = False,
    weights: Weights = None,
    classes: Classes = None,
    render: Annotated[
        bool, Option("--render", help="Also write before and after as a video.")
    ] = False,
    device: Device = None,
    overwrite: Overwrite = False,
    split: Split = None,
    events: Events = None,
    images: Images = None,
    labels: Labels = None,
    sweep: Annotated[
        str | None, Option(help="Any of right,down,rotation.", rich_help_panel=_MOTION)
    ] = None,
    amounts: Annotated[
        str | None,
        Option(
            help="Its pixels or degrees, as 1-32 (default) or 0.5,1,2.", rich_help_panel=_MOTION
        ),
    ] = None,
    camera: Camera = None,
    frames: Frames = None,
    seed: Seed = None,
    confidence: Confidence = None,
    iou: IoU = 0.5,
    matching: Matching = "coco",
    area: Area = False,
) -> None:
    """Run a detector under several settings, and report each against the first."""
    from . import commands

    source = commands.Source(
        data, split, events, images, labels, camera, frames, seed, sweep, amounts
    )
    model = commands.Model(detector, weights, classes, device)
    scoring = commands.Scoring(iou, confidence, matching, area)
    commands.compare(model, source, scoring, nms, grid, render, out, overwrite)


@app.command()
def tune(
    detector: Detector,
    data: Data,
    out: Out,
    ap_budget: Annotated[float, Option(help="AP that may be lost: 0.01 is one point.")] = 0,
    recall_budget: Annotated[float, Option(help="Recall that may be lost.")] = 0,
    weights: Weights = None,
    classes: Classes = None,
    device: Device = None,
    overwrite: Overwrite = False,
    split: Split = None,
    events: Events = None,
    images: Images = None,
    labels: Labels = None,
    camera: Camera = None,
    frames: Frames = None,
    seed: Seed = None,
    confidence: Confidence = None,
    iou: IoU = 0.5,
    matching: Matching = "coco",
    area: Area = False,
) -> None:
    """Find the steadiest setting on half of the images, and report it on the rest."""
    from . import commands

    source = commands.Source(data, split, events, images, labels, camera, frames, seed)
    model = commands.Model(detector, weights, classes, device)
    scoring = commands.Scoring(iou, confidence, matching, area)
    commands.tune(model, source, scoring, commands.Budget(ap_budget, recall_budget), out, overwrite)


@app.command()
def score(
    truth: Annotated[Path, Option(help="A MOT label file or folder, or a COCO label file.")],
    detections: Annotated[
        list[Path], Option(help="A result file. Repeat it for more; the first is the baseline.")
    ],
    out: Out,
    overwrite: Overwrite = False,
    confidence: Confidence = None,
    iou: IoU = 0.5,
    matching: Matching = "coco",
    area: Area = False,
) -> None:
    """Measure any detector's or tracker's result files, with no model."""
    from . import commands

    commands.score(
        truth, detections, commands.Scoring(iou, confidence, matching, area), out, overwrite
    )


@app.command()
def report(folder: Annotated[Path, typer.Argument(help="A folder with a results.json.")]) -> None:
    """Make the report again from stored results."""
    from . import commands

    commands.report(folder)


@app.command()
def configs() -> None:
    """Print the folder of the configs that ship with this package."""
    package = Path(__file__).parent
    installed = package / "configs"
    print(installed if installed.is_dir() else package.parent / "configs")  # or in a checkout


def main() -> None:
    try:
        app(prog_name="stable-nms")
    except InputError as error:
        print(f"stable-nms: {error}", file=sys.stderr)
        sys.exit(2)
