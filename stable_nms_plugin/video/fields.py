"""Carrying the named fields of `Detections` from frame to frame, each according to its kind."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections, Field, Kind, visible_points
from ..core.errors import InputError
from .filtering import FilterBank, Filtered, Measured, smooth

_POINT_TOLERANCE = 0.005  # in box sizes, and small because a hand or a lip moves within its box
_NEW_SHARE = 0.6  # of an averaged field. It is over a half, so that a mask's outline does not lag.


class Carried(NamedTuple):
    """The fields of all objects after a frame."""

    fields: dict[str, Field]  # points are as they were last detected
    points: dict[str, Filtered]


class FieldCarrier:
    def __init__(self, strength: float, calm: float) -> None:
        self._strength, self._calm = strength, calm
        self._new_share = 1 - (1 - _NEW_SHARE) * min(strength, 1)
        self._banks: dict[str, FilterBank] = {}
        self._last: dict[str, Field] = {}

    def check(self, found: Detections) -> None:
        """Refuse fields that can't be joined to those of the objects that are remembered."""
        for name, field in {**found.fields, **self._last}.items():
            old, new = self._last.get(name), found.fields.get(name)
            if _layout(old) != _layout(new) and (field.kind is Kind.POINTS or (old and new)):
                raise InputError(
                    f"every frame must have the same {name}, but this frame's differ in shape from"
                    " the last one's. Call reset() to start a new video"
                )

    def step(self, found: Detections, parents: Array, boxes: Measured, shift: Array) -> Carried:
        """Advance by one frame. The first rows of `parents` are those of `found`."""
        if self._last and (parents < 0).all():
            self._last = {}
        models = self._last if len(parents) and not len(found) else {**self._last, **found.fields}
        fields, points = {}, {}
        for name, model in models.items():
            fields[name] = field = self._carry(name, model, found, parents)
            if field.kind is Kind.POINTS:
                points[name] = self._filter(name, field.values[: len(found)], parents, boxes, shift)
        self._last = fields
        return Carried(fields, points)

    def _carry(self, name: str, model: Field, found: Detections, parents: Array) -> Field:
        """The detections' values, followed by the last known ones of the other objects."""
        count, last = len(found), self._last.get(name)
        new = found.get(name) if count else None
        new = model.blank(count) if new is None else new
        if last is None:
            return model.with_values(np.concatenate([new, model.blank(len(parents) - count)]))
        values = np.concatenate([new, last.values[parents[count:]]])
        if model.kind is Kind.AVERAGED:
            values = values if values.dtype.kind == "f" else values.astype(float)
            rows = np.flatnonzero(parents[:count] >= 0)
            exact = np.result_type(values, np.float32)  # NumPy is slow in half precision
            now, before = values[rows].astype(exact), last.values[parents[rows]].astype(exact)
            mean = before + self._new_share * (now - before)
            values[rows] = np.where(np.isfinite(mean), mean, now)
        return model.with_values(values)

    def _filter(
        self, name: str, points: Array, parents: Array, boxes: Measured, shift: Array
    ) -> Filtered:
        count, width = len(points), 2 * points.shape[1]
        if name not in self._last:
            tolerances = np.full(width, _POINT_TOLERANCE * self._strength)
            self._banks[name] = FilterBank(tolerances, self._calm)
        values = np.where(visible_points(points)[..., None], points[..., :2].astype(float), np.nan)
        scales = np.repeat(np.sqrt(boxes.scales[:, :1] * boxes.scales[:, 1:2]), width, 1)
        measured = boxes._replace(values=values.reshape(count, width), scales=scales)
        return self._banks[name].step(parents, measured, np.tile(shift[:2], width // 2))


def steady_fields(
    first: Carried, later: Sequence[Carried], rows: Sequence[Array], shares: Array
) -> dict[str, Field]:
    """`first.fields`, with each visible point moved by its object's share towards its estimate."""
    fields = dict(first.fields)
    for name, filtered in first.points.items():
        frames = [frame.points[name] for frame in later]
        points = fields[name].values.astype(np.result_type(fields[name].values, np.float32))
        estimates = smooth(filtered, frames, rows).reshape(points[..., :2].shape)
        moves = shares[:, None, None] * (estimates - points[..., :2])
        points[..., :2] += np.where(np.isnan(moves), 0, moves)
        fields[name] = fields[name].with_values(points)
    return fields


def _layout(field: Field | None) -> tuple[Kind, tuple[int, ...]] | None:
    return None if field is None else (field.kind, field.values.shape[1:])
