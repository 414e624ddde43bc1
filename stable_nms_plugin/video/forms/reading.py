"""Tell which form a frame's detections have, and read them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ...core.boxes import Array, Size
from ...core.detections import Detections
from ...core.errors import InputError
from .arrays import exact_columns, in_type_of, read_arrays
from .supervision import is_supervision, read_supervision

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
        self._class_names: dict[int, str] = {}

    def read(self, boxes: Any, *columns: Any) -> Given:
        found, restore = self._read(boxes, *columns)
        if len(found):
            self._usual = restore
        # An empty frame does not show which columns the caller uses, but held boxes need them.
        return Given(found, self._usual or restore)

    def _read(self, boxes: Any, *columns: Any) -> tuple[Detections, Restore]:
        if not isinstance(boxes, Detections) and not is_supervision(boxes):
            return read_arrays(boxes, *columns)
        if any(column is not None for column in columns):
            raise InputError(
                "Detections hold their own scores, labels and landmarks: pass them alone"
            )
        if isinstance(boxes, Detections):
            exact = exact_columns(boxes.boxes, boxes.scores, boxes.labels)
            return Detections(*exact, fields=boxes.fields), partial(_in_types_of, boxes)
        return read_supervision(boxes, self._class_names)


def _in_types_of(given: Detections, steady: Detections) -> Detections:
    return Detections(
        in_type_of(steady.boxes, given.boxes),
        in_type_of(steady.scores, given.scores),
        in_type_of(steady.labels, given.labels),
        fields=steady.fields,
    )
