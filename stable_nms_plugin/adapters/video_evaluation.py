"""What the frameworks share when they evaluate on video, with the stabiliser in their loop."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from ..core.boxes import Size
from ..core.detections import Detections
from ..core.frames import Frame
from ..io.media.images import read_image
from ..measures.lag import lag
from ..measures.stability import Scoring, metric_values
from ..video.pixels.image import FrameImage
from ..video.pixels.opencv import has_opencv

#: What a framework passes along for one image: its input, its output or its labels.
Record = dict[str, Any]
#: In a framework's record of a frame, our `Frame` with its labels.
FRAME_KEY = "stable_nms_frame"
#: In a steadied output, the model's own boxes, against which the lag is measured.
RAW_KEY = "stable_nms_raw"


def frames_of_rank(videos: Sequence[Hashable], rank: int, ranks: int) -> list[int]:
    """The positions of the frames that one rank is to process, given the video of each frame.

    Every video goes whole to one rank, the longest first to the rank that has the least work.
    No frame is repeated as padding, so a rank may get fewer frames than another, or none.
    """
    loads, owners = [0] * ranks, {}
    for video, length in Counter(videos).most_common():
        owners[video] = loads.index(min(loads))
        loads[owners[video]] += length
    return [position for position, video in enumerate(videos) if owners[video] == rank]


def pixels_of(file: str, size: Size) -> FrameImage | None:
    """A frame's pixels, if it is a local file. The model's input is a resized, padded copy."""
    if not (has_opencv() and Path(file).is_file()):
        return None
    return FrameImage(read_image(Path(file), size))


def metric_figures(
    records: Sequence[tuple[Frame, Detections | None]],
    scoring: Scoring,
    classes: Sequence[str] | None,
) -> dict[str, float]:
    """A metric's figures, from each frame and what its output has under `RAW_KEY`."""
    frames = [frame for frame, _ in records]
    figures = metric_values(frames, scoring, classes)
    if raw := [frame.with_detections(found) for frame, found in records if found is not None]:
        behind = lag(raw, frames, scoring.score_threshold)
        figures["lag"] = math.nan if behind is None else behind
    return figures
