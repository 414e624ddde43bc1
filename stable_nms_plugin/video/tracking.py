"""Following the objects of a video from each frame to the next."""

from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from .camera import is_cut, shake, sudden_shift
from .fields import Carried, FieldCarrier
from .filtering import JUMP, FilterBank, Filtered, Measured
from .linking import Links, link
from .objects import Roster

_TOLERANCES = np.array([0.012, 0.012, 0.095, 0.095])  # of x, y, log width and log height
_CALM = 0.8
_POORLY_LINKED = 0.65  # under this share of the objects, the camera may have jerked


class Step(NamedTuple):
    """All that is known of `N` objects after a frame. The first `S` were detected in it."""

    found: Detections  # (S,)
    measured: Measured  # (S,)
    parents: Array  # (N,): each object's row in the last frame, or -1 if it is new
    objects: Array  # (N,)
    boxes: Filtered  # (N,): centre x, centre y, log width and log height
    fields: Carried  # (N,)
    full_score: float


class Tracker:
    """Links each frame's detections to the objects that it remembers, and updates them."""

    def __init__(self, hold: int, delay: int, strength: float, first_id: int) -> None:
        self._roster = Roster(hold, delay, first_id)
        # Looking ahead removes the lag of the smooth models, so they can be trusted further.
        tolerances = _TOLERANCES * strength * (1 + 0.06 * min(delay, 5))
        self._boxes = FilterBank(tolerances, _CALM * strength)
        self._fields = FieldCarrier(strength, _CALM * strength)

    def step(self, found: Detections, ids: Array | None) -> Step:
        roster = self._roster
        if len(roster.objects) and len(found):
            self._fields.check(found)
        links, shift = self._link(found, ids)
        parents, measured = roster.update(links)
        continued = parents if ids is None else self._without_jumps(parents, measured, shift)
        boxes = self._boxes.step(continued, measured, shift)
        fields = self._fields.step(found, parents, measured, shift)
        return Step(found, measured, parents, roster.objects, boxes, fields, roster.full_score)

    def _link(self, found: Detections, ids: Array | None) -> tuple[Links, Array]:
        """The links, and how far the camera has moved each coordinate."""
        last, shift = self._boxes.last, np.zeros(4)
        links = link(self._roster.objects, last.forecasts, found, ids)
        if len(found) and links.linked_objects < _POORLY_LINKED:
            shift[:2] = sudden_shift(links)
            if not shift.any() and is_cut(links):
                self._roster.forget()
            if shift.any() or not len(self._roster.objects):
                links = link(self._roster.objects, last.forecasts + shift, found, ids)
        shake(shift, links.candidates, links.shapes, links.known, last.ages, last.errors)
        return links, shift

    def _without_jumps(self, parents: Array, measured: Measured, shift: Array) -> Array:
        """`parents`, but -1 where a tracker has moved an object's id to a distant box."""
        (rows,) = np.nonzero(parents[: len(measured.values)] >= 0)
        misses = measured.values[rows] - self._boxes.last.forecasts[parents[rows]] - shift
        continued = parents.copy()
        continued[rows[(abs(misses) > JUMP * measured.scales[rows]).any(1)]] = -1
        return continued
