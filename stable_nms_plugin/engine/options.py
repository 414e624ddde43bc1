"""Every option of the commands and of their functions. `core/options.py` explains the form."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from ..core.errors import InputError, check_choice
from ..core.options import Check, Option, between, whole
from ..video.options import RECORDING_DELAY, StabilizerOptions

PathLike = str | os.PathLike[str]
#: A list, or text in which commas separate the items.
Names = str | Sequence[str]

FORMATS = ("mot", "coco", "csv", "cvat", "jsonl")
DRAWN = ("boxes", "labels", "masks", "skeletons", "trails")
#: Where the user gives no confidence, boxes are drawn and figures are given from this score on.
SHOWN_CONFIDENCE = 0.3
_DATA, _SCORING, _OUTPUT = "Data", "Scoring", "Output"
_MOTION = "How still images are moved (the default is two shifts and a rotation)"


def joined(value: object) -> str:
    """The value of an option that takes a list, as the command line would have it."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(str, value))
    return str(value)


def _one_of(*choices: str) -> Check:
    def check(name: str, value: object) -> object:
        check_choice(name, value, choices)
        return value

    return check


def _some_of(choices: Sequence[str]) -> Check:
    def check(name: str, value: object) -> tuple[str, ...]:
        words = [word.strip().lower() for word in joined(value).split(",")]
        for word in words:
            check_choice(name, word, choices)
        return tuple(choice for choice in choices if choice in words)

    return check


def _every(name: str, value: object) -> object:
    value = int(value) if isinstance(value, str) and value.isdecimal() else value
    return value if value == "auto" else whole(1)(f"{name}, unless it is auto,", value)


def _ids(name: str, value: object) -> tuple[int, ...]:
    words = [word.strip() for word in joined(value).split(",") if word.strip()]
    if not all(word.isdecimal() and len(word) < 19 for word in words):
        raise InputError(f"{name} takes ids separated by commas, such as 3,7; got {value!r}")
    return tuple(sorted(set(map(int, words))))


def _size(name: str, value: object) -> tuple[int, int]:
    sides = re.fullmatch(r"([1-9]\d*)(?:\.0)?[x×,]([1-9]\d*)(?:\.0)?", joined(value))
    if not sides:
        raise InputError(f"{name} takes a width and a height, such as 1920x1080; got {value!r}")
    return int(sides[1]), int(sides[2])


class DetectorOptions(TypedDict, total=False):
    weights: Annotated[
        PathLike | None,
        Option("The checkpoint for a config or a torchvision model.", typed_as=Path),
    ]
    classes: Annotated[
        Names | None,
        Option("The names of the model's classes from label 0 on, separated by commas."),
    ]
    device: Annotated[
        str | None,
        Option(
            "Where the model runs, such as cpu or cuda:1. The default is a GPU if there is one."
        ),
    ]


class ClassOptions(TypedDict, total=False):
    only: Annotated[
        str | int | Iterable[str | int] | None,
        Option("The classes to keep, by name or number, separated by commas."),
    ]


class RateOptions(TypedDict, total=False):
    fps: Annotated[
        float | None,
        Option(
            "The frame rate of frames that state none. The default is seqinfo.ini's, or 25.",
            check=between(0.01, 1000),
            panel=_DATA,
        ),
    ]


class OverwriteOptions(TypedDict, total=False):
    overwrite: Annotated[
        bool,
        Option("Replace the files that this command wrote there before.", False, panel=_OUTPUT),
    ]


class KeepOptions(TypedDict, total=False):
    confidence: Annotated[
        float | None,
        Option(
            "The lowest score to keep, which is applied after the stabiliser. By default every box"
            f" is kept, and those that score {SHOWN_CONFIDENCE} or more are drawn and measured.",
            check=between(),
        ),
    ]


class SteadyOptions(DetectorOptions, ClassOptions, KeepOptions, RateOptions, total=False):
    nms: Annotated[
        str | None,
        Option(
            "The setting. The default is stable+video, or none+video for a detector that has no"
            f" NMS, to which run adds delay={RECORDING_DELAY}. greedy gives the usual boxes."
        ),
    ]
    every: Annotated[
        int | Literal["auto"],
        Option(
            "Run the detector only on every Nth frame, and fill in the others. With auto, it runs"
            " when the picture calls for it, and hardly at all while nothing changes.",
            1,
            _every,
            typed_as=str,
        ),
    ]
    insecure: Annotated[
        bool,
        Option("Accept a stream's certificate without checking it.", False, panel=_DATA),
    ]
    duration: Annotated[
        float | None,
        Option("Stop after this many seconds of video.", check=between(0.001), panel=_DATA),
    ]


class VideoOptions(OverwriteOptions, total=False):
    draw: Annotated[
        Names | None,
        Option(
            f"What steady.mp4 shows, separated by commas: {', '.join(DRAWN)}. The default is all"
            " but trails.",
            check=_some_of(DRAWN),
            panel=_OUTPUT,
        ),
    ]
    blur: Annotated[
        bool,
        Option("Hide the objects in steady.mp4, instead of marking them.", False, panel=_OUTPUT),
    ]


class RenderOptions(ClassOptions, RateOptions, VideoOptions, total=False):
    confidence: Annotated[
        float | None,
        Option(
            f"The lowest score to use. By default, boxes that score {SHOWN_CONFIDENCE} or more are"
            " drawn, and every box is hidden.",
            check=between(),
        ),
    ]
    except_: Annotated[
        str | int | Iterable[int] | None,
        Option("The ids of the objects to leave out, separated by commas.", check=_ids),
    ]


class RunOptions(SteadyOptions, VideoOptions, total=False):
    format: Annotated[
        Names,
        Option(
            f"The files of detections to write, separated by commas: {', '.join(FORMATS)}.",
            ("mot", "coco"),
            _some_of(FORMATS),
            panel=_OUTPUT,
        ),
    ]
    video: Annotated[bool, Option("Write steady.mp4.", True, panel=_OUTPUT)]
    workers: Annotated[int, Option("Process this many videos at a time.", 1, whole(1))]
    scheduler: Annotated[
        str | None,
        Option("Process the videos on the Dask cluster that has this address."),
    ]


class SizeOptions(TypedDict, total=False):
    size: Annotated[
        tuple[int, int] | None,
        Option(
            "The pictures' size, such as 1920x1080. smooth keeps boxes inside it, and files whose"
            " boxes are fractions of it need it.",
            check=_size,
            typed_as=str,
            panel=_DATA,
        ),
    ]


class SmoothOptions(
    StabilizerOptions, KeepOptions, SizeOptions, RateOptions, OverwriteOptions, total=False
):
    delay: Annotated[  # a file is a recording, so it can wait
        int, Option("The number of frames to look ahead.", RECORDING_DELAY, whole(0))
    ]


class DataOptions(RateOptions, total=False):
    kind: Annotated[
        Literal["video", "images"] | None,
        Option(
            "Whether a folder of images with no labels is a video, or separate images.",
            check=_one_of("video", "images"),
            panel=_DATA,
        ),
    ]
    split: Annotated[str | None, Option("The split of the data set, such as val.", panel=_DATA)]
    events: Annotated[
        str | None, Option("The event folders of WIDER FACE to use, such as 40-60.", panel=_DATA)
    ]
    images: Annotated[
        str | None,
        Option("The images or videos to use, as a Python slice such as :100 or 1::2.", panel=_DATA),
    ]
    labels: Annotated[
        str | None,
        Option(
            "How a label follows a rotated image: tight (the default) or corners. Give none to"
            " ignore the labels.",
            check=_one_of("tight", "corners", "none"),
            panel=_DATA,
        ),
    ]
    camera: Annotated[
        str | None,
        Option("Film each image with a smooth or an abrupt simulated camera.", panel=_MOTION),
    ]
    frames: Annotated[
        int | None,
        Option(
            "The number of frames that the camera films. The default is 30.",
            check=whole(2),
            panel=_MOTION,
        ),
    ]
    seed: Annotated[
        int | None,
        Option("The seed of the camera's path. The default is 0.", check=whole(0), panel=_MOTION),
    ]


class ReportOptions(ClassOptions, OverwriteOptions, total=False):
    pictures: Annotated[
        bool | None,
        Option(
            "Put crops and a short clip of your footage into the report. This is the default,"
            " except under --require.",
            panel=_OUTPUT,
        ),
    ]
    confidence: Annotated[
        float | None,
        Option(
            "Count only boxes with at least this score. By default, the report leads with the"
            f" figures at {SHOWN_CONFIDENCE}, and also gives those of all boxes.",
            check=between(),
            panel=_SCORING,
        ),
    ]
    iou: Annotated[
        float,
        Option("The intersection over union at which a box matches a label.", 0.5, panel=_SCORING),
    ]
    matching: Annotated[
        str,
        Option(
            "How boxes are matched to labels: coco (in order of score) or optimal.",
            "coco",
            panel=_SCORING,
        ),
    ]
    area: Annotated[
        bool,
        Option(
            "Average the stability error over the IoU thresholds from 0.5 to 0.95.",
            False,
            panel=_SCORING,
        ),
    ]


class GateOptions(ReportOptions, total=False):
    require: Annotated[
        Names | None,
        Option(
            "Conditions on the last setting or file, such as 'SE<0.3,AP>=0.25'. If one is not met,"
            " the command exits with status 3.",
        ),
    ]


class ScoreOptions(GateOptions, SizeOptions, total=False):
    pass


class StudyOptions(DetectorOptions, DataOptions, ReportOptions, total=False):
    pass


class CompareOptions(StudyOptions, GateOptions, total=False):
    nms: Annotated[
        Names | None,
        Option(
            "The settings to compare, separated by commas, with the baseline first, such as"
            " greedy,stable,stable+video. The default is the model as it is and stable, and for"
            " video also stable+video with and without a delay.",
        ),
    ]
    grid: Annotated[
        bool,
        Option("Try greedy, soft, average and average_iou at every stage of the model.", False),
    ]
    render: Annotated[
        bool,
        Option(
            "Also write comparison.mp4, with before and after side by side.", False, panel=_OUTPUT
        ),
    ]
    sweep: Annotated[
        Names | None,
        Option(
            "Move each image by growing amounts: right, down or rotation, separated by commas.",
            panel=_MOTION,
        ),
    ]
    amounts: Annotated[
        str | Sequence[float] | None,
        Option(
            "The pixels or degrees of a sweep, such as 0.5,1,2. The default is 1-32.",
            panel=_MOTION,
        ),
    ]


class TuneOptions(StudyOptions, total=False):
    ap_budget: Annotated[
        float, Option("The AP that a setting may lose, as a fraction: 0.01 is one point.", 0.0)
    ]
    recall_budget: Annotated[float, Option("The recall that a setting may lose.", 0.0)]
