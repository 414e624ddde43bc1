"""The stabiliser's input and output as Ultralytics' `Results`. Ultralytics is not imported."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.detections import Detections
from ...core.errors import InputError
from ...core.masks import BITMAPS
from .arrays import exact_columns, in_type_of, to_array
from .bitmaps import Canvas


def is_results(value: object) -> bool:
    module = sys.modules.get("ultralytics.engine.results")
    return module is not None and isinstance(value, module.Results)


def read_results(given: Any) -> Detections:
    if given.boxes is None:
        raise InputError(
            "these Results have no upright boxes. The model must detect, segment or estimate poses"
        )
    boxes, fields = given.boxes.cpu().numpy(), {}
    if given.masks is not None:
        fields[BITMAPS] = _canvas(given).crop(given.masks.cpu().numpy().data)
    has_points = given.keypoints is not None and len(boxes)
    return Detections(
        *exact_columns(boxes.xyxy, boxes.conf, boxes.cls),
        ids=boxes.id,
        keypoints=to_array(given.keypoints.data, "keypoints") if has_points else None,
        fields=fields,
    )


@dataclass(frozen=True)
class ResultsFormat:
    given: Any
    model: Any  # the last `Results` that had a box, since an empty one has no masks

    def __call__(self, steady: Detections) -> Any:
        result, model = self.given.new(), self.model
        table = np.column_stack(
            [steady.boxes, steady.fields["ids"].values, steady.scores, steady.labels]
        )
        result.update(boxes=in_type_of(table, model.boxes.data))
        if model.masks is not None and len(steady):
            masks = _canvas(model).paste(steady.get(BITMAPS), len(steady))
            result.update(masks=in_type_of(masks, model.masks.data))
        if model.keypoints is not None:
            template = model.keypoints.data
            points = steady.keypoints if len(steady) else np.zeros((0, *template.shape[1:]))
            result.update(keypoints=in_type_of(points, template))
        return result


def _canvas(given: Any) -> Canvas:
    """Unless `retina_masks` is set, masks cover the model's input, which is scaled and padded."""
    shape = tuple(given.masks.shape[1:])
    canvas, picture = np.array(shape[::-1]), np.array(given.orig_shape[::-1])
    inner = np.rint(picture * (canvas / picture).min())
    return Canvas(shape, tuple(inner / picture), tuple((canvas - inner) // 2))
