"""What a detector found in one frame, with named fields that travel with their boxes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from types import EllipsisType
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from .boxes import Array
from .errors import InputError
from .tensors import as_array

#: A point whose confidence is under this value is treated as hidden.
VISIBLE_CONFIDENCE = 0.5
_POINT_FIELDS = ("landmarks", "keypoints")


class Kind(str, Enum):
    """How a field behaves when its boxes are moved or merged."""

    POINTS = "points"
    """`(N, K, 2)` positions, or `(N, K, 3)` with a confidence. They are warped and averaged."""
    AVERAGED = "averaged"
    """Numbers that are averaged with the same weights as their boxes."""
    MASK = "mask"
    """`(N, M, M)` probabilities on a grid that spans each box. They are averaged as a picture."""
    LEADER = "leader"
    """Values that cannot be averaged, such as ids. A merged box keeps those of its best member."""


@dataclass(frozen=True, eq=False)
class Field:
    """One value for each box, and how it is treated.

    For points, `mirror` gives the point that each one becomes in a mirrored image, so that a left
    eye is not averaged with a right one. Without it, mirrored views do not contribute points.
    """

    values: Array
    kind: Kind
    mirror: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", as_array(self.values))
        object.__setattr__(self, "kind", Kind(self.kind))

    def with_values(self, values: Array) -> Field:
        return Field(values, self.kind, self.mirror)

    def blank(self, count: int) -> Array:
        """The values of `count` boxes that lack this field: NaN, an id of -1, or else empty."""
        shape, dtype = (count, *self.values.shape[1:]), self.values.dtype
        if self.kind is not Kind.LEADER and dtype.kind != "f":
            dtype = np.dtype(float)
        fill = {"f": np.nan, "i": -1, "O": None}
        return (
            np.full(shape, fill[dtype.kind], dtype)
            if dtype.kind in fill
            else np.zeros(shape, dtype)
        )


@dataclass(frozen=True, eq=False, init=False)
class Detections:
    """The boxes that a detector found in one frame.

    Args:
        boxes: `(N, 4)`, as `x1, y1, x2, y2` in pixels.
        scores: `(N,)`.
        labels: `(N,)` class numbers, which are all 0 by default.
        landmarks: `(N, K, 2)` points, or `(N, K, 3)` with a confidence for each.
        fields: Further fields, by name.
        **named: Further fields as keywords, each a `Field` or an array with `N` rows. An array
            called `keypoints` holds points, and one called `masks` holds masks. Any other array is
            averaged if it holds floats, and otherwise follows the best box. A value of None removes
            the field.

    Each field can be read as an attribute. Indexing selects rows of all fields together.
    """

    boxes: Array
    scores: Array
    labels: Array
    fields: Mapping[str, Field]

    def __init__(
        self,
        boxes: ArrayLike,
        scores: ArrayLike,
        labels: ArrayLike | None = None,
        landmarks: Field | ArrayLike | EllipsisType | None = ...,
        *,
        fields: Mapping[str, Field] | None = None,
        **named: Field | ArrayLike | None,
    ) -> None:
        boxes, scores = as_array(boxes), as_array(scores)
        boxes = boxes if boxes.size else boxes.reshape(0, 4)
        if boxes.ndim != 2 or boxes.shape[1] != 4:
            raise InputError(f"boxes must be (N, 4), as x1, y1, x2, y2; got shape {boxes.shape}")
        labels = np.zeros(len(boxes), np.int64) if labels is None else as_array(labels)
        for name, column in ("scores", scores), ("labels", labels):
            if column.shape != boxes.shape[:1]:
                raise InputError(
                    f"{name} must be ({len(boxes)},), one for each box; got shape {column.shape}"
                )
        merged = dict(fields or {})
        for name, value in (
            named if landmarks is ... else {"landmarks": landmarks} | named
        ).items():
            if value is None:
                merged.pop(name, None)
            else:
                merged[name] = _as_field(name, value, merged.get(name))
        if _is_mask_by_name(masks := merged.get("masks")):
            merged["masks"] = Field(masks.values, Kind.MASK)
        for name, field in merged.items():
            _check_field(name, field, len(boxes))
        vars(self).update(boxes=boxes, scores=scores, labels=labels, fields=merged)

    @property
    def landmarks(self) -> Array | None:
        return self.get("landmarks")

    @property
    def ids(self) -> Array | None:
        """The identity of each box over the frames of a video, where it is known."""
        return self.get("ids")

    @property
    def points(self) -> Array | None:
        """The first field of points, whether it is called landmarks, keypoints or otherwise."""
        return self.get(self.name_of(Kind.POINTS))

    @property
    def masks(self) -> Array:
        """The first field of masks, whatever its name. Ask `has_masks` first."""
        return self.__getattr__(self.name_of(Kind.MASK) or "masks")

    @property
    def has_masks(self) -> bool:
        return bool(self.name_of(Kind.MASK))

    def with_masks(self, masks: Array | None) -> Detections:
        """A copy in which the masks are replaced, or with None removed."""
        return self.with_values(**{self.name_of(Kind.MASK) or "masks": masks})

    def name_of(self, kind: Kind) -> str:
        """The name of the first field of this kind, which is empty if there is none."""
        return next((name for name, field in self.fields.items() if field.kind is kind), "")

    def get(self, name: str) -> Array | None:
        return self.fields[name].values if name in self.fields else None

    def __getattr__(self, name: str) -> Array:
        if name not in vars(self).get("fields", ()):
            raise AttributeError(f"these detections have no field called {name!r}")
        return self.fields[name].values

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Any) -> Detections:
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        fields = {name: f.with_values(f.values[rows]) for name, f in self.fields.items()}
        return _unchecked(self.boxes[rows], self.scores[rows], self.labels[rows], fields)

    def copy(self) -> Detections:
        """A copy that shares no array with these detections."""
        return self[np.arange(len(self))]

    def with_fields(self, fields: Mapping[str, Field]) -> Detections:
        """A copy that has these fields and no others. Each must have a row for each box."""
        return _unchecked(self.boxes, self.scores, self.labels, fields)

    def with_values(self, **changes: Any) -> Detections:
        """A copy in which these of `boxes`, `scores`, `labels` and the fields are replaced."""
        return replace(self, **changes)

    @classmethod
    def none(cls) -> Detections:
        return cls(np.zeros((0, 4)), np.zeros(0))

    @classmethod
    def concatenate(cls, parts: Sequence[Detections]) -> Detections:
        """All rows of all parts. The rows of a part that lacks a field get blank values in it."""
        models = {
            name: field
            for part in sorted(parts, key=lambda part: len(part) > 0)
            for name, field in part.fields.items()
        }
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.labels for part in parts]),
            fields={name: _joined(name, model, parts) for name, model in models.items()},
        )

    def at_least(self, score: float | None) -> Detections:
        return self if score is None else self[self.scores >= score]

    def by_score(self) -> Detections:
        return self[np.argsort(-self.scores, kind="stable")]


def located(points: Array) -> Array:
    """Which points have a position. Models give a missing point as NaN or as (0, 0)."""
    return np.isfinite(points).all(-1) & (points[..., :2] != 0).any(-1)


def visible_points(points: Array) -> Array:
    """Which points have a position and, if they come with a confidence, a high enough one."""
    return located(points) & (points[..., 2:] >= VISIBLE_CONFIDENCE).all(-1)


def _unchecked(
    boxes: Array, scores: Array, labels: Array, fields: Mapping[str, Field]
) -> Detections:
    """For hot paths, in which the lengths are known to agree."""
    found = object.__new__(Detections)
    vars(found).update(boxes=boxes, scores=scores, labels=labels, fields=fields)
    return found


def _as_field(name: str, value: Field | ArrayLike, before: Field | None) -> Field:
    if isinstance(value, Field):
        return value
    values = as_array(value)
    if before is not None:
        return before.with_values(values)
    if name in _POINT_FIELDS:
        return Field(values if values.ndim > 1 or values.size else np.zeros((0, 0, 2)), Kind.POINTS)
    averaged = values.dtype.kind == "f" and name != "ids"
    return Field(values, Kind.AVERAGED if averaged else Kind.LEADER)


def _is_mask_by_name(field: Field | None) -> TypeGuard[Field]:
    return field is not None and field.kind is Kind.AVERAGED and field.values.ndim == 3


def _check_field(name: str, field: Field, count: int) -> None:
    shape = field.values.shape
    if shape[:1] != (count,):
        raise InputError(f"{name} must have {count} rows, one for each box; got shape {shape}")
    if field.kind is Kind.MASK and len(shape) != 3:
        raise InputError(f"{name} must be (N, M, M), a grid over each box; got shape {shape}")
    if field.kind is not Kind.POINTS:
        return
    if len(shape) != 3 or shape[2] not in (2, 3):
        raise InputError(
            f"{name} must be (N, K, 2), or (N, K, 3) with a confidence; got shape {shape}"
        )
    if field.mirror is not None and sorted(field.mirror) != list(range(shape[1])):
        raise InputError(
            f"the mirror of {name} must name each of its {shape[1]} points once; got {field.mirror}"
        )


def _joined(name: str, model: Field, parts: Sequence[Detections]) -> Field:
    columns = [
        part.fields[name].values if len(part) and name in part.fields else model.blank(len(part))
        for part in parts
    ]
    shapes = {column.shape[1:] for column in columns}
    if len(shapes) > 1:
        raise InputError(f"{name} must have one shape for every box; got {sorted(shapes)}")
    return model.with_values(np.concatenate(columns))
