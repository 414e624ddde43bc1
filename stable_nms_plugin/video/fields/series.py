"""Keypoints and fields of numbers over time. Each has its own filter, which no box can drag."""

from collections import deque
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, area
from ...core.detections import Detections, Kind, located, visible_points
from ..keys import rows_of
from ..pixels.camera import camera_motion, move_points
from ..pixels.image import CameraPose
from .smoothing import Window, smoothed

_PAST, _FUTURE = 12, 6  # the most frames on each side that are used
_LEAST_SPIKE = 0.04  # of a keypoint, in box sizes


class Seen(NamedTuple):
    """A frame as it was given."""

    found: Detections
    keys: Array  # of each row's object
    time: float
    camera: CameraPose | None


class SeriesFilter:
    """Steadies the fields of one frame after another."""

    def __init__(self, strength: float) -> None:
        self._strength, self._past = strength, deque[Seen](maxlen=_PAST)
        self._with_depth: set[str] = set()

    def steadied(self, now: Seen, later: deque[Seen]) -> Detections:
        """The detections of `now`, with new values in their fields of points and of numbers."""
        kinds = Kind.POINTS, Kind.AVERAGED
        fields = {name: f for name, f in now.found.fields.items() if f.kind in kinds}
        frames, place = [*self._past, now, *list(later)[:_FUTURE]], len(self._past)
        self._past.append(now._replace(found=now.found.with_fields(fields)))
        if not fields or not len(now.found):
            return now.found
        rows = [rows_of(now.keys, frame.keys) for frame in frames]
        times, changes = np.array([frame.time for frame in frames]), {}
        for name, field in fields.items():
            values = _gathered(name, field.values.shape, frames, rows)
            steady = field.values.astype(np.result_type(field.values, np.float16))
            if field.kind is Kind.POINTS:
                places = self._places(name, values, frames, now)
                least = _LEAST_SPIKE * np.sqrt(area(now.found.boxes))
                points = smoothed(Window(places, times, place), least, self._strength)
                steady = steady.astype(np.result_type(steady, np.float32))
                np.copyto(steady[..., :2], points, where=np.isfinite(points))
            else:  # each number is a group of its own, since they may differ in their units
                numbers = values.reshape(len(frames), -1).T[:, None, :, None]
                numbers = np.where(np.isfinite(numbers), numbers, np.nan)
                window = Window(np.ascontiguousarray(numbers), times, place)
                result = smoothed(window, np.zeros(len(numbers)), self._strength).reshape(
                    steady.shape
                )
                np.copyto(steady, result, where=np.isfinite(result))
            changes[name] = steady
        return now.found.with_values(**changes)

    def _places(self, name: str, points: Array, frames: list[Seen], now: Seen) -> Array:
        """The visible points of all frames, where the present frame's camera would see them."""
        if (points[..., 2:] < 0).any():  # which a confidence can't be
            self._with_depth.add(name)
        usable = located(points) if name in self._with_depth else visible_points(points)
        places = np.where(usable[..., None], points[..., :2], np.nan)
        for own, frame in zip(places, frames):
            if (motion := camera_motion(frame.camera, now.camera)) is not None:
                own[:] = move_points(motion, own)
        return np.ascontiguousarray(places.transpose(1, 2, 0, 3))


def _gathered(name: str, shape: tuple[int, ...], frames: list[Seen], rows: list[Array]) -> Array:
    """A field's values for the present objects in each frame, or NaN."""
    values = np.full((len(frames), *shape), np.nan)
    for own, frame, at in zip(values, frames, rows):
        if len(frame.found) and (given := frame.found.get(name)) is not None:
            own[at >= 0] = given[at[at >= 0]]
    return values
