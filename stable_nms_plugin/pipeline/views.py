"""Pooled views: the candidates of mirrored and shifted copies of an image, averaged together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.boxes import Size
from ..core.detections import Detections, Kind
from ..core.errors import InputError
from ..core.overlap import best_pairs, overlaps
from ..nms.options import make_options
from ..sequences.labels import move_detections
from ..sequences.warps import Warp
from .settings import MAX_VIEWS, NO_NMS, MethodSpec, Stage
from .suppression import suppress_detections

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
    candidates: Sequence[Detections], size: Size, stage: Stage, spec: MethodSpec
) -> Detections:
    """Merge the candidates of all views, each of which is given in its own view's coordinates."""
    warps = view_warps(size, len(candidates))
    views = [_moved_back(found, warp, size) for found, warp in zip(candidates, warps)]
    if spec == NO_NMS:
        return _average_matches(views)
    options = stage.options(spec)
    if spec.method != "stable":
        return suppress_detections(Detections.concatenate(views), options)
    wide = {"vote_threshold": max(options.iou_threshold - _WIDER_VOTE, 0), "vote_rounds": 1}
    options = replace(stage, presets={"stable": wide}).options(spec)
    kept = suppress_detections(Detections.concatenate(views), options)
    # The top score of all views would rise with their number, and shift users' thresholds.
    best = [((overlaps(kept, v) > _SAME_OBJECT) * v.scores).max(1, initial=0) for v in views]
    kept = kept.with_values(scores=np.minimum(np.mean(best, 0), kept.scores))
    # So wide a vote can draw two leaders onto one object. The weaker one fades.
    floor = options.score_threshold or 0.0
    fade = options._replace(method="soft", decay="linear", score="max", score_threshold=floor)
    return suppress_detections(kept, fade)


def _moved_back(found: Detections, warp: Warp, size: Size) -> Detections:
    if warp.mirror:
        found = found.with_values(
            **{
                name: f.values[:, list(f.mirror)] if f.mirror else f.blank(len(found))
                for name, f in found.fields.items()
                if f.kind is Kind.POINTS
            }
        )
    return move_detections(found, np.linalg.inv(warp.homography(size)))


def _average_matches(views: list[Detections]) -> Detections:
    """For final detections: match the views one to one, so that no view's own boxes are merged."""
    objects, numbers = views[0], [np.arange(len(views[0]))]
    for view in views[1:]:
        strength = np.minimum(view.scores[:, None], objects.scores)
        overlap = overlaps(view, objects)
        rows, columns = best_pairs((overlap >= _SAME_OBJECT) * overlap * strength)
        new = np.delete(np.arange(len(view)), rows)
        number = np.empty(len(view), np.int64)
        number[rows], number[new] = columns, len(objects) + np.arange(len(new))
        objects = Detections.concatenate([objects, view[new]])
        numbers.append(number)
    members, groups = Detections.concatenate(views), np.concatenate(numbers)
    means = suppress_detections(members.with_values(labels=groups), make_options("average", 0))
    scores = np.bincount(groups, members.scores, len(objects)) / len(views)
    order = means.labels
    return means.with_values(labels=objects.labels[order], scores=scores[order]).by_score()
