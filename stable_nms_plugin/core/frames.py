"""The labels of a frame, and the record of a frame that the measures take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .boxes import Array, Size, area
from .detections import Detections

Self = TypeVar("Self", bound="Rows")

#: The frames in a second of a video that does not state its own rate.
DEFAULT_RATE = 25.0


class Rows:
    """Parallel arrays with one row for each box."""

    boxes: Array

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self: Self, rows: Any) -> Self:
        return type(self)(**{k: v if v is None else v[rows] for k, v in vars(self).items()})

    @classmethod
    def concatenate(cls: type[Self], parts: Sequence[Self]) -> Self:
        names = [name for name, column in vars(parts[0]).items() if column is not None]
        return cls(**{name: np.concatenate([vars(p)[name] for p in parts]) for name in names})


class Role(IntEnum):
    """The part that a labelled box plays."""

    OBJECT = 0
    IGNORED = 1  # difficult or invalid: excuses one detection
    CROWD = 2  # excuses any number of detections inside it
    DISTRACTOR = 3  # MOT: the detection assigned to it is removed before scoring
    SCENERY = 4  # MOT: competes in that assignment, and excuses nothing


@dataclass(frozen=True, eq=False)
class Truth(Rows):
    """The labels of one frame. An object keeps its `ids` entry in all frames of a sequence.

    `outlines` holds, for each box, the `(K, 2)` points round its mask, or None. `masks` holds
    each box's mask in COCO's compressed run-length encoding, or None. `keypoints` is `(N, K, 3)`:
    x, y and COCO's visibility, which is 0 for a point that has no label.
    """

    boxes: Array
    labels: Array
    ids: Array
    roles: Array
    areas: Array
    outlines: Array | None = None
    masks: Array | None = None
    keypoints: Array | None = None

    @classmethod
    def of(
        cls,
        boxes: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
        roles: ArrayLike | None = None,
        areas: Sequence[float | None] | None = None,
        outlines: Sequence[Array | None] | None = None,
        masks: Sequence[Mapping[str, object] | None] | None = None,
        keypoints: ArrayLike | None = None,
    ) -> Truth:
        """Fill in what is not given. A box with no area can't be found, so it is ignored."""
        corners = np.asarray(boxes, np.float64).reshape(-1, 4)
        zeros = np.zeros(len(corners), np.int64)
        box_areas = area(corners)
        given_areas = box_areas if areas is None else np.array(areas, np.float64)
        given_roles = zeros if roles is None else np.asarray(roles, np.int64)
        return cls(
            corners,
            zeros if labels is None else np.asarray(labels, np.int64),
            np.arange(len(corners)) if ids is None else np.asarray(ids, np.int64),
            np.where((box_areas == 0) & (given_roles == Role.OBJECT), Role.IGNORED, given_roles),
            np.where(np.isnan(given_areas), box_areas, given_areas),
            None if outlines is None else np.fromiter(outlines, object, len(corners)),
            None if masks is None else np.fromiter(masks, object, len(corners)),
            None if keypoints is None else np.asarray(keypoints, np.float64),
        )

    @property
    def objects(self) -> Truth:
        return self[self.roles == Role.OBJECT]


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of one sequence, without its pixels. The measures take a list of these.

    Frames of one `group` are scored together for accuracy, and the groups' figures averaged.
    `homography` maps the sequence's still image to this frame, where that is known. `time` is
    in seconds from the start of a video.
    """

    sequence: int
    index: int
    truth: Truth | None
    detections: Detections = field(default_factory=Detections.none)
    group: int = 0
    size: Size | None = None
    homography: Array | None = None
    time: float | None = None

    def with_detections(self, detections: Detections) -> Frame:
        return replace(self, detections=detections)

    @property
    def seconds(self) -> float:
        """Its time or, if it has none, the time that its index has at `DEFAULT_RATE`."""
        return self.index / DEFAULT_RATE if self.time is None else self.time

    @property
    def labelled(self) -> Truth:
        if self.truth is None:
            raise ValueError(f"frame {self.index} of sequence {self.sequence} has no labels")
        return self.truth


def by_sequence(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Each sequence's frames in order, whatever order they arrived in."""
    sequences: dict[int, list[Frame]] = {}
    for frame in sorted(frames, key=lambda frame: (frame.sequence, frame.index)):
        sequences.setdefault(frame.sequence, []).append(frame)
    return list(sequences.values())


def beside(frames: Sequence[Frame], others: Sequence[Frame]) -> list[Frame]:
    """The frames, each with the detections that `others` has for it, or with none."""
    found = {(frame.sequence, frame.index): frame.detections for frame in others}
    none = Detections.none()
    return [f.with_detections(found.get((f.sequence, f.index), none)) for f in frames]
