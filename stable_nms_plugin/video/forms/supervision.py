"""The stabiliser's input and output as supervision's `Detections`. supervision is not imported."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections, Field, Kind
from .arrays import exact_columns, in_type_of

_DATA = "data."  # the prefix keeps the keys of `data` apart from the other fields
_CLASS_NAME = "class_name"


def is_supervision(value: object) -> bool:
    supervision = sys.modules.get("supervision")
    return supervision is not None and isinstance(value, supervision.Detections)


def read_supervision(given: Any, names: dict[int, str]) -> tuple[Detections, SupervisionFormat]:
    """`given` as our `Detections`. The class names that it holds are added to `names`."""
    columns = {_DATA + key: values for key, values in given.data.items()}
    if given.mask is not None:
        columns["mask"] = given.mask
    if given.class_id is not None and _CLASS_NAME in given.data:
        names.update(zip(given.class_id.tolist(), given.data[_CLASS_NAME]))
    found = Detections(
        *exact_columns(
            given.xyxy,
            np.ones(len(given)) if given.confidence is None else given.confidence,
            given.class_id,
        ),
        ids=given.tracker_id,
        # Each row holds a reference, so that image-sized masks are not copied from frame to frame.
        fields={
            name: Field(np.fromiter(values, object, len(given)), Kind.LEADER)
            for name, values in columns.items()
        },
    )
    return found, SupervisionFormat(given, names)


@dataclass(frozen=True)
class SupervisionFormat:
    given: Any
    names: dict[int, str]

    def __call__(self, steady: Detections) -> Any:
        given = self.given
        data = {key: _column(steady.get(_DATA + key), model) for key, model in given.data.items()}
        if given.class_id is not None and _CLASS_NAME in data:  # the vote may change a label
            pairs = zip(steady.labels.tolist(), data[_CLASS_NAME])
            data[_CLASS_NAME] = _column([self.names.get(*pair) for pair in pairs], np.array([""]))
        return replace(
            given,
            xyxy=in_type_of(steady.boxes, given.xyxy),
            mask=None if given.mask is None else _column(steady.get("mask"), given.mask),
            confidence=None
            if given.confidence is None
            else in_type_of(steady.scores, given.confidence),
            class_id=None if given.class_id is None else steady.labels,
            tracker_id=steady.ids,
            data=data,
        )


def _column(rows: Any, model: Array | list[Any]) -> Array | list[Any]:
    """The rows as a list or an array, as `model` is. A row that has no value is left blank."""
    if rows is None or not len(rows):
        return model[:0]
    if isinstance(model, list):
        return list(rows)
    if model.dtype == object and model.ndim == 1:
        return np.fromiter(rows, object, len(rows))
    blank = np.zeros(model.shape[1:], model.dtype)
    return np.array([blank if row is None else row for row in rows])
