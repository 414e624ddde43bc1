"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..version import __version__

_DATA, _SCORING = "Data", "Scoring"
_MOTION = "How still images are moved (the default is two shifts and a rotation)"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


Version = Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")]
Detector = Annotated[
    str,
    Option(
        help="An .onnx file, an Ultralytics .pt file, an MMDetection or Detectron2 config, the name"
        " of a torchvision model, mtcnn, hf:NAME for a transformers model, or file.py:function."
    ),
]
Weights = Annotated[Path | None, Option(help="The checkpoint for a config or a torchvision model.")]
Classes = Annotated[
    str | None,
    Option(help="The names of the model's classes from label 0 on, separated by commas."),
]
Device = Annotated[
    str | None,
    Option(help="Where the model runs, such as cpu. The default is a GPU if there is one."),
]
Out = Annotated[Path, Option(help="The folder to write report.html and results.json to.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace the files that a different run wrote there.")
]
Require = Annotated[
    str | None,
    Option(
        help="Conditions on the last setting or file, such as 'SE<0.3,AP>=0.25'. If one is not met,"
        " the command exits with status 3."
    ),
]
Data = Annotated[
    Path,
    Option(
        help="A video, a folder of images or videos, or a data set in COCO, YOLO, VOC, CVAT, MOT or"
        " WIDER FACE format.",
        rich_help_panel=_DATA,
    ),
]
Split = Annotated[
    str | None, Option(help="The split of the data set, such as val.", rich_help_panel=_DATA)
]
Events = Annotated[
    str | None,
    Option(help="The event folders of WIDER FACE to use, such as 40-60.", rich_help_panel=_DATA),
]
Images = Annotated[
    str | None,
    Option(
        help="The images or videos to use, as a Python slice such as :100 or 1::2.",
        rich_help_panel=_DATA,
    ),
]
Labels = Annotated[
    str | None,
    Option(
        help="How a label follows a rotated image: tight (the default) or corners. Give none to"
        " ignore the labels.",
        rich_help_panel=_DATA,
    ),
]
Sweep = Annotated[
    str | None,
    Option(
        help="Move each image by growing amounts: right, down or rotation, separated by commas.",
        rich_help_panel=_MOTION,
    ),
]
Amounts = Annotated[
    str | None,
    Option(
        help="The pixels or degrees of a sweep, such as 0.5,1,2. The default is 1-32.",
        rich_help_panel=_MOTION,
    ),
]
Camera = Annotated[
    str | None,
    Option(
        help="Film each image with a smooth or an abrupt simulated camera.", rich_help_panel=_MOTION
    ),
]
Frames = Annotated[
    int | None,
    Option(
        help="The number of frames that the camera films. The default is 30.",
        rich_help_panel=_MOTION,
    ),
]
Seed = Annotated[
    int | None,
    Option(help="The seed of the camera's path. The default is 0.", rich_help_panel=_MOTION),
]
Confidence = Annotated[
    float | None,
    Option(
        help="Count only boxes with at least this score. By default, the report leads with the"
        " figures at 0.3, and also gives those of all boxes.",
        rich_help_panel=_SCORING,
    ),
]
IoU = Annotated[
    float,
    Option(
        help="The intersection over union at which a box matches a label.", rich_help_panel=_SCORING
    ),
]
Matching = Annotated[
    str,
    Option(
        help="How boxes are matched to labels: coco (in order of score) or optimal.",
        rich_help_panel=_SCORING,
    ),
]
Area = Annotated[
    bool,
    Option(
        "--area",
        help="Average the stability error over the IoU thresholds from 0.5 to 0.95.",
        rich_help_panel=_SCORING,
    ),
]
