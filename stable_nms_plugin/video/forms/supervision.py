"""The stabiliser's input and output as supervision's `Detections`. supervision is not imported."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections, Field, Kind
from ...core.masks import BITMAPS
from .arrays import exact_columns, in_type_of
from .bitmaps import Canvas

_DATA = "data."  # the prefix keeps the keys of `data` apart from the other fields
_CLASS_NAME, _CORNERS = "class_name", "xyxyxyxy"

#: The name of each class that has been seen, or None if it has had several.
ClassNames = dict[int, str | None]


def is_supervision(value: object) -> bool:
    supervision = sys.modules.get("supervision")
    return supervision is not None and isinstance(value, supervision.Detections)


def read_supervision(given: Any, names: ClassNames) -> Detections:
    """`given` as our `Detections`. The class names that it holds are added to `names`."""
    fields = {
        _DATA + key: Field(np.fromiter(values, object, len(given)), Kind.LEADER)
        for key, values in given.data.items()
    }
    if given.mask is not None:
        fields[BITMAPS] = Canvas(given.mask.shape[1:]).crop(given.mask)
    if _CORNERS in given.data and len(given):
        fields[_CORNERS] = Field(given.data[_CORNERS], Kind.POINTS)
    if given.class_id is not None and _CLASS_NAME in given.data:
        fields["class_id"] = Field(given.class_id, Kind.LEADER)
        for label, name in zip(given.class_id.tolist(), given.data[_CLASS_NAME]):
            names[label] = name if names.get(label, name) == name else None
    scores = np.ones(len(given)) if given.confidence is None else given.confidence
    columns = exact_columns(given.xyxy, scores, given.class_id)
    return Detections(*columns, ids=given.tracker_id, fields=fields)


@dataclass(frozen=True)
class SupervisionFormat:
    given: Any
    model: Any  # the last `Detections` that had a box, since an empty one lacks the columns
    names: ClassNames

    def __call__(self, steady: Detections) -> Any:
        model = self.model
        rows: dict[str, Sequence[object] | Array | None]
        rows = {key: steady.get(_DATA + key) for key in model.data}
        if len(steady) and _CORNERS in rows:  # they move with a held box, and otherwise stay
            triples = zip(steady.indices, steady.fields[_DATA + _CORNERS].values, steady.xyxyxyxy)
            rows[_CORNERS] = [moved if index < 0 else own for index, own, moved in triples]
        if len(steady) and model.class_id is not None and _CLASS_NAME in rows:
            rows[_CLASS_NAME] = self._class_names(steady)
        data = {key: _column(rows[key], column) for key, column in model.data.items()}
        return replace(
            model,
            xyxy=in_type_of(steady.boxes, model.xyxy),
            mask=None
            if model.mask is None
            else Canvas(model.mask.shape[1:]).paste(steady.get(BITMAPS), len(steady)),
            confidence=None
            if model.confidence is None
            else in_type_of(steady.scores, model.confidence),
            class_id=None if model.class_id is None else steady.labels,
            tracker_id=steady.ids,
            data=data | ({"still": steady.still} if "still" in steady.fields else {}),
            metadata=self.given.metadata,
        )

    def _class_names(self, steady: Detections) -> list[str]:
        """Each object's own name, unless the vote has changed its class."""
        own = steady.fields[_DATA + _CLASS_NAME].values
        return [
            name if label == detected else self.names.get(label) or name
            for name, label, detected in zip(own, steady.labels.tolist(), steady.class_id)
        ]


def _column(
    rows: Sequence[object] | Array | None, model: Array | list[object]
) -> Array | list[object]:
    """The rows as a list or an array, as `model` is. A row that has no value is left blank."""
    if rows is None or not len(rows):
        return model[:0]
    if isinstance(model, list):
        return list(rows)
    if model.dtype == object and model.ndim == 1:
        return np.fromiter(rows, object, len(rows))
    blank = np.zeros(model.shape[1:], model.dtype)
    return np.array([blank if row is None else row for row in rows])
