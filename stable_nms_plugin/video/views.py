"""Pooled views: the candidates of mirrored and shifted copies of an image, in one averaging."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..nms.operator import suppress_detections
from ..overlap import overlaps
from ..sequences.labels import move_detections
from ..sequences.warps import Warp
from ..settings import MAX_VIEWS, Choice, Stage
from ..structures import Detections, Size

# Right, down, mirrored. A step is 1% of the longer side, which at the usual input sizes is about
# half a stride of the finest level, so each view meets the network's grid differently.
_VIEWS = [
    (0, 0, False),
    (2, -2, True),
    (-1, -1, False),
    (-1, 3, True),
    (3, 3, False),
    (1, 1, True),
    (-3, 2, False),
    (0, 0, True),
]
_WIDER_VOTE = 0.3  # under the IoU threshold: views disagree more than one view's neighbours do
_SAME_OBJECT = 0.5


def view_warps(size: Size, count: int) -> list[Warp]:
    """The first is the image itself, and fewer views are the start of more."""
    if not 1 <= count <= MAX_VIEWS:
        raise InputError(f"the number of views must be from 1 to {MAX_VIEWS}; got {count}")
    step = max(size) / 104
    return [
        Warp(round(x * step), round(y * step), mirror=mirror) for x, y, mirror in _VIEWS[:count]
    ]


def pool(
    candidates: Sequence[Detections],
    size: Size,
    stage: Stage,
    choice: Choice,
    mirrored_landmarks: Sequence[int] = (),
) -> Detections:
    """Suppress the candidates of all views, each given in its own view's coordinates.

    `mirrored_landmarks` says which landmark each one becomes in a mirror.
    """
    options = stage.options(choice)
    if len(candidates) == 1:
        return suppress_detections(candidates[0], options)
    views = []
    for found, warp in zip(candidates, view_warps(size, len(candidates))):
        if warp.mirror and found.landmarks is not None:
            found = replace(found, landmarks=found.landmarks[:, list(mirrored_landmarks)])
        views.append(move_detections(found, np.linalg.inv(warp.homography(size))))
    if choice.method != "stable":
        return suppress_detections(Detections.concatenate(views), options)

    wide = {"vote_threshold": max(options.iou_threshold - _WIDER_VOTE, 0), "vote_rounds": 1}
    options = replace(stage, presets={"stable": wide}).options(choice)
    kept = suppress_detections(Detections.concatenate(views), options)
    # The top score of all views would rise with their number, and shift users' thresholds.
    best = [((overlaps(kept, v) > _SAME_OBJECT) * v.scores).max(1, initial=0) for v in views]
    kept = replace(kept, scores=np.minimum(np.mean(best, 0), kept.scores))
    # So wide a vote can draw two leaders onto one object. The weaker one fades.
    floor = options.score_threshold or 0.0
    fade = options._replace(method="soft", decay="linear", score="max", score_threshold=floor)
    return suppress_detections(kept, fade)
