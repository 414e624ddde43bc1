"""The stabiliser's input and output as separate arrays or tensors."""

from __future__ import annotations

import sys
from collections import namedtuple
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...core.tensors import as_array, is_tensor

Values = TypeVar("Values")
_FiveValues = namedtuple("_FiveValues", "boxes scores labels landmarks indices")


class Stabilized(_FiveValues, Generic[Values]):
    """One frame's steadied detections, as the kind of array that was passed in.

    It unpacks into `boxes, scores, labels, landmarks, indices`, and has the attributes `ids` and
    `still`. `indices` gives the input row of each box, or -1 for one that was held or filled in.
    `labels` and `landmarks` are None if they were not passed in, and `still` without an `image`.
    """

    boxes: Values
    scores: Values
    labels: Values | None
    landmarks: Values | None
    indices: Values
    ids: Values
    still: Values | None


def read_arrays(
    boxes: object, scores: object, labels: object, landmarks: object
) -> tuple[Detections, Callable[[Detections], Stabilized[Any]]]:
    """The arguments as `Detections`, and a function that puts a result into the same form."""
    corners = np.zeros((0, 4)) if boxes is None else to_array(boxes, "boxes")
    if corners.size:
        if scores is None:
            raise InputError("scores are missing. If the boxes have none, pass a 1 for each box")
        found = Detections(
            corners,
            to_array(scores, "scores"),
            None if labels is None else to_array(labels, "labels", np.int64),
            None if landmarks is None else to_array(landmarks, "landmarks"),
        )
    else:
        # For an image with no face, MTCNN returns None for the boxes and [None] for the scores.
        if scores is not None and not np.isnan(to_array(scores, "scores")).all():
            raise InputError("scores must be empty when there are no boxes")
        found = Detections.none()
    return found, _Templates(*map(_template, (boxes, scores, labels, landmarks))).restore


class _Templates(NamedTuple):
    """For each argument, an empty array or tensor of its type, or None if it was left out."""

    boxes: Any
    scores: Any
    labels: Any
    landmarks: Any

    def restore(self, steady: Detections) -> Stabilized[Any]:
        points = steady.landmarks
        if points is None and self.landmarks is not None:
            points = self.landmarks if self.landmarks.ndim == 3 else self.landmarks.reshape(0, 0, 2)
        result: Stabilized[Any] = Stabilized(
            in_type_of(steady.boxes, self.boxes),
            in_type_of(steady.scores, self.scores),
            None if self.labels is None else in_type_of(steady.labels, self.labels),
            None if self.landmarks is None else in_type_of(points, self.landmarks),
            _beside(steady.indices, self.boxes),
        )
        result.ids = _beside(steady.ids, self.boxes)
        result.still = _beside(steady.still, self.boxes) if "still" in steady.fields else None
        return result


def exact_columns(
    boxes: object, scores: object, labels: object
) -> tuple[Array, Array, Array | None]:
    """Copies, in the one set of types for which the kernels are compiled."""
    classes = None if labels is None else to_array(labels, "labels", np.int64)
    return to_array(boxes, "boxes"), to_array(scores, "scores"), classes


def to_array(values: Any, name: str, dtype: type = np.float64) -> Array:
    try:
        return np.array(as_array(values) if is_tensor(values) else values, dtype, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers ({error})") from error


def _template(values: Any) -> Any:
    if values is None:
        return None
    if is_tensor(values):
        return values.new_empty((0, *values.shape[1:]))
    array = np.asarray(values)
    return array[:0] if array.ndim else array


def _beside(values: Any, template: Any) -> Any:
    if not is_tensor(template):
        return values
    return sys.modules["torch"].as_tensor(values, device=template.device)


def in_type_of(values: Any, template: Any) -> Any:
    """`values` in the template's type, except that a mean is never rounded to an integer."""
    if template is None:
        return values
    if is_tensor(template):
        tensor = sys.modules["torch"].as_tensor(values, device="cpu")
        rounds = tensor.is_floating_point() and not template.is_floating_point()
        return tensor.to(template.device, None if rounds else template.dtype)
    rounds = values.dtype.kind == "f" and template.dtype.kind != "f"
    return values if rounds else values.astype(template.dtype, copy=False)
