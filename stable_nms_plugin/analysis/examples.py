"""The objects that moved most, with the boxes of all their frames laid over each other."""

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
from ..measures.stability import Scoring
from ..measures.trajectories import Sighting, trace
from ..measures.unlabelled import link_warped
from .record import Record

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
) -> list[Record]:
    """Chosen by their jitter before, from those found in every frame both before and after."""
    if not footage.labelled:
        if footage.dataset.moving:
            return []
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
    examples = []
    for row in [row for row in order if min(old.matches[row], new.matches[row]) > 1][:_COUNT]:
        own = [[s for s in side if s.frame.sequence == old.sequences[row]] for side in sightings]
        anchor = next(s for s in own[0] if old.ids[row] in s.objects.ids)
        (label,) = anchor.objects.boxes[anchor.objects.ids == old.ids[row]]
        side = _MARGIN * extent(label).max()
        corner = centre(label) - side / 2
        placed = [
            np.tile(label[:2] - corner, 2) + _relative(s, old.ids[row]) * np.tile(extent(label), 2)
            for s in own
        ]
        examples.append(
            {
                "source": footage.dataset.clips[old.sequences[row]].name,
                "class": _class_name(classes, old.labels[row]),
                "image": _crop(footage, anchor.frame, corner, side),
                "boxes": [(boxes[:_MOST_BOXES] / side).round(4).tolist() for boxes in placed],
                "jitter": [values[row] for values in jitter],
            }
        )
    return examples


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


def _crop(footage: Footage, frame: Frame, corner: Array, side: float) -> str:
    pixels = footage.pixels(frame)
    window = (*corner, *(corner + side))
    crop = Image.fromarray(pixels).transform(
        (2 * _CROP,) * 2, Image.Transform.EXTENT, window, Image.Resampling.BICUBIC
    )
    file = io.BytesIO()
    crop.reduce(2).save(file, "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()
