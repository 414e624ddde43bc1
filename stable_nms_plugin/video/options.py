"""The options of `VideoStabilizer`, for `+video`, for `smooth` and for the frameworks' configs."""

from typing import Annotated, TypedDict

from ..core.options import Option, between, whole

#: The frames that `run` and `smooth` look ahead by default, since a recording can wait.
RECORDING_DELAY = 4


class StabilizerOptions(TypedDict, total=False):
    hold: Annotated[
        int | None,
        Option("The most frames for which a missed object is still shown.", check=whole(0)),
    ]
    delay: Annotated[int, Option("The number of frames to look ahead.", 0, whole(0))]
    strength: Annotated[
        float,
        Option(
            "Above 1, boxes are stiller. Below 1, they follow the detections more closely.",
            1.0,
            between(0),
        ),
    ]
