"""Averaging each box with what earlier frames predict of it."""

import sys
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.boxes import Array, area, centre, extent
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Rows
from ..core.overlap import best_pairs, overlaps
from ..nms.options import check_shapes
from .motion import shared_drift, sudden_shift

# Chosen on half of the COCO sample under smooth and abrupt camera paths, and on MOT16-11.
_SAME_OBJECT = 0.3  # IoU of a predicted box and a detection
_DUPLICATE = 0.6  # IoU with a detection at which a box that was not seen is dropped, not held
_GAIN = np.array([0.35, 0.35, 0.1, 0.1])  # a new box's least share of x, y, width and height
_LAG = np.array([0.15, 0.15, 0.3, 0.3])  # a lasting error, in box sizes, at which its share is all
_LAG_GAIN = 0.3
_SPEED_GAIN, _SPEED_KEPT, _CAMERA_GAIN = 0.3, 0.9, 0.5
_SCORE_GAIN = 0.15
_SCORE_PLAY = 1.2  # the score shown may stay this far above the mean, so that it does not blink
_NEWCOMER, _UNSEEN = 0.8, 0.6  # shares of its score that a box counts for
_CUT = 0.1  # share of the confidence carried over, under which two frames are of different scenes


class Stabilized(NamedTuple):
    """The input's rows in their order, then the held boxes, whose `indices` are -1."""

    boxes: Any
    scores: Any
    labels: Any
    landmarks: Any
    indices: Any


@dataclass(eq=False)
class _Memory(Rows):
    boxes: Array  # as centre and size
    speeds: Array  # beyond the camera's
    lags: Array  # running mean of the prediction's error, in box sizes
    scores: Array  # running mean
    shown: Array
    labels: Array
    points: Array  # landmarks, from the centre, in box sizes
    seen: Array  # frames
    unseen: Array  # frames in a row

    @classmethod
    def of(cls, found: Detections, trust: float) -> "_Memory":
        boxes, count = np.hstack([centre(found.boxes), extent(found.boxes)]), len(found)
        return cls(
            boxes,
            np.zeros((count, 4)),
            np.zeros((count, 4)),
            found.scores * trust,
            found.scores * trust,
            found.labels,
            _relative(found.landmarks, boxes),
            np.ones(count),
            np.zeros(count),
        )

    def detections(self) -> Detections:
        middle, half = self.boxes[:, :2], self.boxes[:, 2:] / 2
        return Detections(np.hstack([middle - half, middle + half]), self.scores, self.labels)


class VideoStabilizer:
    """Steady any detector's boxes, scores and landmarks over the frames of one video.

    It uses no future frame and no training, and leaves the first frame, and the first after a cut,
    as they are. A box that is no longer detected is held for at most `hold` frames. It gives no
    identities: put it before a tracker. Pass it weak detections too, and threshold its output.
    """

    def __init__(self, hold: int = 2) -> None:
        if isinstance(hold, bool) or not isinstance(hold, int | np.integer) or hold < 0:
            raise InputError(f"hold must be a number of frames, 0 or more; got {hold!r}")
        self.hold = hold
        self.reset()

    def reset(self) -> None:
        """Forget all earlier frames."""
        self._memory = _Memory.of(Detections.none(), 1)
        self._camera = np.zeros(2)

    def update(
        self,
        boxes: Any,
        scores: Any = None,
        labels: Any = None,
        landmarks: Any = None,
        size: Any = None,
    ) -> Any:
        """Take one frame's detections, after NMS: `(N, 4)`, `(N,)`, `(N,)` and `(N, K, 2)`.

        Tensors give tensors and arrays give arrays. A row that is not finite, or whose box has no
        area, is dropped.
        """
        if isinstance(boxes, Detections):
            return Detections(
                *self.update(boxes.boxes, boxes.scores, boxes.labels, boxes.landmarks)[:4]
            )
        found = _detections(boxes, scores, labels, landmarks)
        with np.errstate(invalid="ignore"):
            rows = np.flatnonzero(
                np.isfinite(found.boxes.sum(1) + found.scores) & (area(found.boxes) > 0)
            )
        result = self._step(found[rows])
        indices = np.append(rows, np.full(len(result) - len(rows), -1))
        return Stabilized(
            _like(result.boxes, boxes),
            _like(result.scores, scores),
            None if labels is None else _like(result.labels, labels),
            None if landmarks is None else _like(result.landmarks, landmarks),
            _like(indices, boxes, keep_type=True),
        )

    def flush(self) -> list[Any]:
        return []

    def _step(self, found: Detections) -> Detections:
        memory, fresh = self._memory, _Memory.of(found, _NEWCOMER)
        if memory.points.shape[1:] != fresh.points.shape[1:]:
            if len(memory) and len(found):
                raise InputError("every frame must have the same landmarks; reset() starts anew")
            shape = (memory if len(memory) else fresh).points.shape[1:]
            (fresh if len(memory) else memory).points = np.zeros((0, *shape))
        memory.boxes += memory.speeds
        memory.boxes[:, :2] += self._camera
        jerk = sudden_shift(memory.detections(), found)
        memory.boxes[:, :2] += jerk
        expected = memory.detections()
        overlap = overlaps(expected, found)
        trust = np.sqrt(np.minimum(expected.scores[:, None], found.scores) + 1e-9)
        old, new = best_pairs((overlap > _SAME_OBJECT) * overlap**2 * trust)
        if not len(memory) or _is_cut(expected.scores, found.scores, old, new, overlap[old, new]):
            self._memory, self._camera = _Memory.of(found, 1), np.zeros(2)
            return found

        drift = shared_drift(expected[old], found[new])
        memory.boxes[:, :2] += drift
        self._camera = np.zeros(2) if jerk.any() else self._camera + _CAMERA_GAIN * drift
        blended = _blend(memory[old], fresh[new], found.scores[new])
        for name, column in vars(fresh).items():
            column[new] = vars(blended)[name]
        memory.unseen += 1
        holding = (memory.unseen <= self.hold) & (overlap.max(1, initial=0) < _DUPLICATE)
        holding[old] = False
        held = memory[holding]
        held.scores *= 1 - _SCORE_GAIN * (1 - _UNSEEN)
        self._memory = memory = _Memory.concatenate([fresh, held])
        memory.shown = memory.shown.clip(memory.scores, memory.scores * _SCORE_PLAY)
        points = memory.boxes[:, None, :2] + memory.points * memory.boxes[:, None, 2:]
        return replace(memory.detections(), scores=memory.shown.copy(), landmarks=points)


def _blend(old: _Memory, new: _Memory, scores: Array) -> _Memory:
    """A running mean at first, then a steady gain that rises while the prediction is lagging."""
    error, seen = new.boxes - old.boxes, old.seen + 1
    lags = old.lags + _LAG_GAIN * (error / old.boxes[:, [2, 3, 2, 3]] - old.lags)
    gain = np.maximum(_GAIN, np.minimum((lags / _LAG) ** 2, 1))
    weak = np.minimum((scores + 1e-9) / (old.scores + 1e-9), 1)[:, None]  # a weak box is a poor one
    boxes = old.boxes + weak * np.maximum(gain, 1 / seen[:, None]) * error
    speeds = _SPEED_KEPT * old.speeds + _SPEED_GAIN * weak * gain**2 * error
    speeds[:, 2:] = np.maximum(speeds[:, 2:], 0.1 * -boxes[:, 2:])
    # Landmarks move within their box as a face turns or speaks, so they follow faster than it does.
    moved = (
        _relative(new.boxes[:, None, :2] + new.points * new.boxes[:, None, 2:], boxes) - old.points
    )
    points = old.points + np.minimum(_GAIN[0] + (moved / _LAG[0]) ** 2, 1) * moved
    mean = old.scores + np.maximum(_SCORE_GAIN, 0.5 / seen) * (scores - old.scores)
    points = np.where(np.isnan(old.points), new.points, points)
    return _Memory(boxes, speeds, lags, mean, old.shown, old.labels, points, seen, new.unseen)


def _is_cut(before: Array, after: Array, old: Array, new: Array, overlap: Array) -> bool:
    """Whether what was sure is gone, and something else about as sure has come. A gap is no cut."""
    replaced = after.max(initial=0) > before.max() / 2
    sides = [(before, old), (after, new)]
    return replaced and all(
        ((s[rows] * overlap) ** 2).sum() < _CUT * (s**2).sum() for s, rows in sides
    )


def _relative(points: Array | None, boxes: Array) -> Array:
    if points is None:
        return np.zeros((len(boxes), 0, 2))
    return (points - boxes[:, None, :2]) / boxes[:, None, 2:]


def _detections(boxes: Any, scores: Any, labels: Any, landmarks: Any) -> Detections:
    corners, values = _array(boxes, np.float64), _array(scores, np.float64)
    corners = corners if corners.size else corners.reshape(0, 4)
    classes = np.zeros(len(corners), np.int64) if labels is None else _array(labels, np.int64)
    points = None if landmarks is None else _array(landmarks, np.float64)
    shapes = [
        list(a.shape) for a in (corners, values, classes, values if points is None else points)
    ]
    check_shapes(*shapes)
    if points is not None and (points.ndim != 3 or points.shape[2] != 2):
        raise InputError(f"landmarks must be (N, K, 2); got shape {points.shape}")
    if (values < 0).any():
        raise InputError("scores are weights, so can't be negative. For logits, pass their sigmoid")
    return Detections(corners, values, classes, points)


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and sys.modules["torch"].is_tensor(value)


def _array(value: Any, dtype: type) -> Array:
    return np.array(value.detach().cpu().double().numpy() if _is_tensor(value) else value, dtype)


def _like(result: Any, original: Any, keep_type: bool = False) -> Any:
    """`result` as the kind of array that the caller gave. A mean is never rounded to an integer."""
    if _is_tensor(original):
        tensor = sys.modules["torch"].tensor(result, device="cpu")
        rounds = tensor.is_floating_point() and not original.is_floating_point()
        return tensor.to(original.device, None if keep_type or rounds else original.dtype)
    dtype = np.asarray(original).dtype
    rounds = result.dtype.kind == "f" and dtype.kind != "f"
    return result.astype(result.dtype if keep_type or rounds else dtype)
