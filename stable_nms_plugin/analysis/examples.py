"""The report's pictures: the objects that moved most, and the boxes that a setting drops."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from ..core.boxes import Array, centre, extent
from ..core.frames import Frame
from ..engine.footage import Footage
from ..io.dataset import unnamed_class
from ..measures.dropped_boxes import BaselineTracks, Dropped
from ..measures.stability import Scoring
from ..measures.trajectories import Sighting, trace
from ..measures.unlabelled import link_warped
from .record import DroppedBox, Example

_COUNT = 6
_CROP = 320  # pixels a side, as stored
_MARGIN = 1.6
_VISIBLE_AREA = 32**2
_MOST_BOXES = 60


def most_moved(
    before: list[Frame],
    after: list[Frame],
    footage: Footage,
    confidence: float | None,
    classes: Sequence[str] | None,
) -> list[Example]:
    """Chosen by their jitter before, from those found in every frame both before and after."""
    if footage.dataset.moving and not (footage.labelled and footage.dataset.tracked):
        return []
    if not footage.labelled:
        tracks = {
            (s.frame.sequence, s.frame.index): s.objects for s in link_warped(before, confidence)
        }
        before, after = (
            [replace(frame, truth=tracks[frame.sequence, frame.index]) for frame in frames]
            for frames in (before, after)
        )
    sightings = [list(Scoring(score_threshold=confidence).sightings(f)) for f in (before, after)]
    old, new = map(trace, sightings)
    share = np.minimum(old.matches, new.matches) / old.frames
    jitter = [side.position + side.shape for side in (old, new)]
    order = np.lexsort((-jitter[0], old.areas < _VISIBLE_AREA, share < 1))
    examples: list[Example] = []
    for row in [row for row in order if min(old.matches[row], new.matches[row]) > 1][:_COUNT]:
        own = [[s for s in side if s.frame.sequence == old.sequences[row]] for side in sightings]
        anchor = next(s for s in own[0] if old.ids[row] in s.objects.ids)
        (label,) = anchor.objects.boxes[anchor.objects.ids == old.ids[row]]
        corner, side = _square_round(label)
        placed = [
            np.tile(label[:2] - corner, 2) + _relative(s, old.ids[row]) * np.tile(extent(label), 2)
            for s in own
        ]
        examples.append(
            {
                "source": footage.dataset.clips[old.sequences[row]].name,
                "class": _class_name(classes, old.labels[row]),
                "image": _crop(footage.pixels(anchor.frame), corner, side),
                "boxes": [(boxes[:_MOST_BOXES] / side).round(4).tolist() for boxes in placed],
                "jitter": [values[row] for values in jitter],
            }
        )
    return examples


def dropped_boxes(
    before: list[Frame],
    after: list[Frame],
    footage: Footage,
    confidence: float | None,
    classes: Sequence[str] | None,
) -> list[DroppedBox]:
    """The first few of each kind. Each video is read once."""
    dropped, pictures = BaselineTracks(before, confidence).dropped(after, _COUNT), []
    for sequence in sorted({one.frame.sequence for one in dropped}):
        indices = sorted({one.frame.index for one in dropped if one.frame.sequence == sequence})
        for index, pixels in zip(indices, footage.images(sequence, indices)):
            pictures += [
                _picture(one, pixels, footage.dataset.clips[sequence].name, classes)
                for one in dropped
                if (one.frame.sequence, one.frame.index) == (sequence, index)
            ]
    return pictures


def _picture(one: Dropped, pixels: Array, source: str, classes: Sequence[str] | None) -> DroppedBox:
    (box,), (score,), (label,) = one.found.boxes, one.found.scores, one.found.labels
    corner, side = _square_round(box)
    return {
        "kind": "brief" if one.brief else "lost",
        "source": source,
        "caption": f"{_class_name(classes, label)} {score:.2f}, frame {one.frame.index + 1}",
        "image": _crop(pixels, corner, side),
        "box": ((box - np.tile(corner, 2)) / side).astype(float).round(4).tolist(),
    }


def _class_name(classes: Sequence[str] | None, label: int) -> str:
    return classes[label] if classes and label < len(classes) else unnamed_class(label)


def _relative(sightings: list[Sighting], identity: int) -> Array:
    """Each detection in the coordinates of its own frame's label, which takes the motion out."""
    boxes = []
    for _, objects, detections, rows in sightings:
        for place in np.flatnonzero((objects.ids == identity) & (rows >= 0)):
            label = objects.boxes[place]
            boxes.append(
                (detections.boxes[rows[place]] - np.tile(label[:2], 2)) / np.tile(extent(label), 2)
            )
    return np.array(boxes)


def _square_round(box: Array) -> tuple[Array, float]:
    """The top left corner and the side of the part of the picture that shows a box."""
    side = _MARGIN * extent(box).max()
    return centre(box) - side / 2, side


def _crop(pixels: Array, corner: Array, side: float) -> str:
    window = (*corner, *(corner + side))
    crop = Image.fromarray(pixels).transform(
        (2 * _CROP,) * 2, Image.Transform.EXTENT, window, Image.Resampling.BICUBIC
    )
    file = io.BytesIO()
    crop.reduce(2).save(file, "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()
