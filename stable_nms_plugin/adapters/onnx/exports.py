"""Recognising which tool exported a graph, from its metadata and its output for a blank image."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict, cast

import numpy as np

from ...core.boxes import Array, Size
from ...core.errors import InputError
from ..class_names import names_by_label
from ..yolo.head import Head, mirror_of

_PYRAMIDS = [(8, 16, 32), (8, 16, 32, 64)]  # the strides of the usual models, and of the P6 ones
_YOLOV5_ANCHORS = 3
# YOLOX's raw output has offsets and log sizes in cells, which stay far below this number of pixels.
_LARGEST_RAW_VALUE = 20
_LARGEST_FRACTION = 2
_OBB_ANGLES = 180  # the scores that YOLOv5-OBB puts after those of the classes


class Metadata(TypedDict, total=False):
    """What Ultralytics stores in a file. YOLOv5 stores only `names` and `stride`."""

    names: list[str]
    stride: int
    task: str
    head: str
    description: str
    imgsz: list[int]
    kpt_shape: list[int]
    args: dict[str, object]


@dataclass(frozen=True)
class Export:
    """How to use a graph. `to_rows` turns its first output for one image into the head's rows."""

    head: Head
    to_rows: Callable[[Array], Array]
    iou_threshold: float
    #: YOLOX has the image in the top left corner, and scales its colours in ways of its own.
    is_yolox: bool = False


def read_metadata(texts: Mapping[str, str]) -> Metadata:
    """Ultralytics and YOLOv5 store each value as a Python literal, or else as plain text."""
    metadata: dict[str, object] = {}
    for key, text in texts.items():
        try:
            metadata[key] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            metadata[key] = text
    names = metadata.pop("names", None)
    if isinstance(names, dict | list):
        metadata["names"] = names_by_label(names)
    return cast(Metadata, metadata)


def recognise(metadata: Metadata, outputs: Sequence[Array], canvas: Size) -> Export | None:
    """The one kind of export that fits, or None."""
    if metadata.get("task") == "obb":
        raise InputError("this model detects rotated boxes, which are not supported")
    ranks = [np.ndim(output) for output in outputs]
    if ranks not in ([3], [3, 4], [3, 5, 5, 5], [3, 5, 5, 5, 5]):  # old YOLOv5 adds its raw maps
        return None
    output, coefficients = outputs[0][0], outputs[1].shape[1] if ranks == [3, 4] else 0
    if "task" in metadata:
        return _ultralytics(metadata, output, coefficients)
    class_count = output.shape[1] - 5 - coefficients
    probabilities = output[:, 4 : 5 + class_count]
    if class_count < 1 or not ((probabilities >= 0) & (probabilities <= 1)).all():
        return None
    if "names" in metadata and len(metadata["names"]) != class_count:
        return None
    if "names" not in metadata and class_count > _OBB_ANGLES:
        raise InputError(
            f"this graph may have {class_count} classes, or {class_count - _OBB_ANGLES} classes and"
            " the angles of rotated boxes, which are not supported. If its boxes are upright,"
            " export it with the names of its classes in its metadata, as YOLOv5's export.py does"
        )
    head = Head(class_count, has_masks=coefficients > 0)
    in_pixels = output[:, :4].max() > _LARGEST_RAW_VALUE
    for grid in (_grid(canvas, strides) for strides in _PYRAMIDS):
        if len(output) == _YOLOV5_ANCHORS * len(grid):
            return Export(head, lambda rows: _fold_objectness(rows, class_count), 0.45)
        # YOLOv6 has the same shape but other input scaling. Its objectness is always 1.
        if len(output) == len(grid) and ranks == [3] and (output[:, 4] < 1).any():
            return _yolox(head, None if in_pixels else grid)
    return None


def _ultralytics(metadata: Metadata, output: Array, coefficients: int) -> Export | None:
    task, names = metadata["task"], metadata.get("names")
    if task not in ("detect", "segment", "pose") or not names:
        return None
    if "RTDETR" in f"{metadata.get('head')} {metadata.get('description')}".upper().replace("-", ""):
        return None  # its input and its boxes are scaled in other ways
    shape = tuple(metadata.get("kpt_shape", ())) or None
    extras = coefficients + math.prod(shape or [0])
    final = output.shape[1] == 6 + extras
    if not final and len(output) != 4 + len(names) + extras:
        return None
    if final and 0 < abs(output[:, :4]).max() < _LARGEST_FRACTION:
        return None  # an RT-DETR of two classes has this shape too, but its boxes are fractions
    head = Head(len(names), final, coefficients > 0, shape, mirror_of(names, shape))
    return Export(head, np.asarray if final else np.transpose, 0.7)


def _yolox(head: Head, grid: Array | None) -> Export:
    """Unless it was exported with `--decode_in_inference`, each box is relative to its cell."""

    def to_rows(output: Array) -> Array:
        rows = _fold_objectness(output, head.class_count)
        if grid is not None:
            rows[:, :2] = (rows[:, :2] + grid[:, :2]) * grid[:, 2:]
            rows[:, 2:4] = np.exp(rows[:, 2:4]) * grid[:, 2:]
        return rows

    return Export(head, to_rows, 0.45, is_yolox=True)


def _fold_objectness(output: Array, class_count: int) -> Array:
    """Multiply the score of each class by the fifth column, and remove that column."""
    rows = np.delete(output, 4, axis=1)
    rows[:, 4 : 4 + class_count] *= output[:, 4:5]
    return rows


def _grid(canvas: Size, strides: Sequence[int]) -> Array:
    """The column, row and stride of every cell of a feature pyramid."""
    cells = [
        (column, row, stride)
        for stride in strides
        for row in range(canvas[1] // stride)
        for column in range(canvas[0] // stride)
    ]
    return np.array(cells, np.float32)
