"""Tell which form a frame's detections have, and read them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.boxes import Array, Size
from ...core.detections import Detections
from ...core.errors import InputError
from .arrays import exact_columns, in_type_of, read_arrays
from .supervision import ClassNames, SupervisionFormat, is_supervision, read_supervision
from .ultralytics import ResultsFormat, is_results, read_results

Restore = Callable[[Detections], Any]


class Given(NamedTuple):
    """A frame's detections, and the function that puts a result into the form that they came in.

    Some forms also hold the frame's pixels and size.
    """

    found: Detections
    restore: Restore
    image: Array | None = None
    size: Size | None = None


class FormReader:
    """Reads the frames of one video."""

    def __init__(self) -> None:
        self._usual: Restore | None = None  # the form of the last frame that had a box
        self._model: object = None  # that frame's detections
        self._class_names: ClassNames = {}

    def read(self, boxes: Any, *columns: object) -> Given:
        if not (isinstance(boxes, Detections) or is_supervision(boxes) or is_results(boxes)):
            return self._plain(*read_arrays(boxes, *columns))
        if any(column is not None for column in columns):
            raise InputError(
                f"{type(boxes).__name__} hold their own scores, labels and landmarks:"
                " pass them alone"
            )
        if isinstance(boxes, Detections):
            exact = exact_columns(boxes.boxes, boxes.scores, boxes.labels)
            found = Detections(*exact, fields=boxes.fields)
            return self._plain(found, partial(_in_types_of, boxes))
        found = (
            read_results(boxes) if is_results(boxes) else read_supervision(boxes, self._class_names)
        )
        if len(found) or type(self._model) is not type(boxes):
            self._model = boxes
        if is_supervision(boxes):
            self._usual = SupervisionFormat(boxes, self._model, self._class_names)
            return Given(found, self._usual)
        self._usual = ResultsFormat(boxes, self._model)
        rgb = np.atleast_3d(boxes.orig_img)[..., ::-1]
        return Given(found, self._usual, rgb, boxes.orig_shape[::-1])

    def _plain(self, found: Detections, restore: Restore) -> Given:
        if len(found):
            self._usual = restore
        # An empty frame does not show which columns the caller uses, but held boxes need them.
        return Given(found, self._usual or restore)


def _in_types_of(given: Detections, steady: Detections) -> Detections:
    return Detections(
        in_type_of(steady.boxes, given.boxes),
        in_type_of(steady.scores, given.scores),
        in_type_of(steady.labels, given.labels),
        fields=steady.fields,
    )
