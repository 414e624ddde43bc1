"""The tensors of an Ultralytics network, to and from `Detections`."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
import ultralytics
from packaging.version import Version
from torch import Tensor
from ultralytics import RTDETR, YOLO, YOLOE, YOLOWorld
from ultralytics.engine.model import Model
from ultralytics.nn.autobackend import AutoBackend
from ultralytics.utils import IterableSimpleNamespace

from ...core.boxes import Array, Size, centre, extent
from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.settings import Stage
from ..class_names import names_by_label
from ..yolo.head import WEAK_SCORE, Head, Output, mirror_of
from ..yolo.letterbox import Letterbox

#: What a network returns: its rows, alone or with prototypes and training features.
Returned: TypeAlias = Tensor | Sequence["Returned"]
# Up to 8.4.46, a row of RT-DETR has a score for each class, and not one score and a label.
_DETR_SCORES_EACH_CLASS = Version(ultralytics.__version__) < Version("8.4.47")


def check_model(model: object) -> Model:
    if not isinstance(model, YOLO | YOLOE | YOLOWorld | RTDETR):
        raise InputError(f"expected an Ultralytics YOLO or RTDETR; got {type(model).__name__}")
    if model.task == "obb":
        raise InputError("this model detects rotated boxes, which are not supported")
    if model.task not in ("detect", "segment", "pose"):
        raise InputError(f"this model's task is {model.task}, so it returns no boxes")
    return model


class Network:
    """Wraps the `AutoBackend` with which a predictor or a validator runs a model of any format."""

    def __init__(self, backend: AutoBackend, task: str, is_detr: bool) -> None:
        self.backend, self.is_detr = backend, is_detr
        self.classes = names_by_label(backend.names)
        shape = tuple(backend.kpt_shape) if task == "pose" else None
        self.head = Head(
            len(self.classes),
            final=is_detr or bool(getattr(backend, "end2end", False)),
            has_masks=task == "segment",
            keypoint_shape=shape,
            mirror=mirror_of(self.classes, shape),
        )

    def stage(self, args: IterableSimpleNamespace) -> Stage:
        """The NMS that these arguments of `predict` or `val` ask for."""
        return self.head.stage(
            args.iou,
            max_output=args.max_det,
            class_agnostic=bool(args.agnostic_nms or (args.mode == "val" and args.single_cls)),
            score_threshold=min(args.conf, WEAK_SCORE),
        )

    def letterbox(self, size: Size, canvas: Size, stride: int | None = None) -> Letterbox:
        if self.is_detr:
            return Letterbox.stretched(size, canvas)
        return Letterbox.centred(size, canvas, stride)

    def read(self, returned: Returned, canvas: Size) -> list[Output]:
        """Each image's part of what the network returned for a batch."""
        # A torch model returns its training features too, and nests the rest in a tuple.
        if not isinstance(returned, Tensor) and isinstance(returned[0], tuple):
            returned = returned[0]
        rows = _to_array(returned if isinstance(returned, Tensor) else returned[0])
        if self.is_detr:
            rows = _with_best_class(rows) if _DETR_SCORES_EACH_CLASS else rows
            centres, halves = rows[..., :2] * canvas, rows[..., 2:4] * canvas / 2
            columns = [centres - halves, centres + halves, rows[..., 4:]]
            rows = np.concatenate(columns, -1, dtype=np.float32)
        elif not self.head.final:
            rows = rows.transpose(0, 2, 1)
        if self.head.has_masks:
            return [Output(*pair) for pair in zip(rows, _to_array(returned[1]))]
        return [Output(one) for one in rows]

    def write(self, results: Sequence[tuple[Detections, Array | None]], images: Tensor) -> Returned:
        """What a network without NMS would return, had it found these detections and prototypes."""
        tables = [self._table(found, canvas_of(images)) for found, _ in results]
        rows = np.zeros((len(tables), max(map(len, tables)), tables[0].shape[1]), np.float32)
        for padded, table in zip(rows, tables):
            padded[: len(table)] = table
        tensor = torch.from_numpy(rows).to(images.device)
        if not self.head.has_masks:
            return tensor
        prototypes = np.stack([maps for _, maps in results if maps is not None])
        return [tensor, torch.from_numpy(prototypes).to(images.device)]

    def _table(self, found: Detections, canvas: Size) -> Array:
        columns = [found.boxes]
        if self.is_detr:
            columns = [centre(found.boxes) / canvas, extent(found.boxes) / canvas]
        if self.is_detr and _DETR_SCORES_EACH_CLASS:
            columns.append(np.eye(len(self.classes))[found.labels] * found.scores[:, None])
        else:
            columns += [found.scores, found.labels]
        if self.head.has_masks:
            columns.append(found.mask_coefficients)
        elif self.head.keypoint_shape:
            columns.append(found.keypoints.reshape(-1, np.prod(self.head.keypoint_shape)))
        return np.column_stack(columns)


def canvas_of(images: Tensor) -> Size:
    return images.shape[3], images.shape[2]


def _with_best_class(rows: Array) -> Array:
    return np.dstack([rows[..., :4], rows[..., 4:].max(-1), rows[..., 4:].argmax(-1)])


def _to_array(tensor: Tensor) -> Array:
    return tensor.float().numpy(force=True)
