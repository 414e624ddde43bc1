"""Following the objects of a video from each frame to the next."""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.frames import DEFAULT_RATE
from ..parameters import Parameters
from .association import LEAPT, OVERLAPPED, Links, link, link_leftovers, linked_shares
from .box_camera import is_cut, shake, sudden_shift
from .kalman import FilterBank, Filtered, Measured
from .tracks import Roster


class Step(NamedTuple):
    """All that is known of `N` objects after a frame. The first `S` were detected in it."""

    found: Detections  # (S,)
    parents: Array  # (N,): each object's row in the last frame, or -1 if it is new
    objects: Array  # (N,)
    boxes: Filtered  # (N,): centre x, centre y, log width and log height
    seconds: float  # since the last frame


class Tracker:
    """Links each frame's detections to the objects that it remembers, and updates them."""

    def __init__(self, hold: int, delay: int, first_id: int, parameters: Parameters) -> None:
        self._parameters = parameters
        self._roster = Roster(hold, delay, first_id, parameters)
        tolerances = np.repeat([parameters.centre_tolerance, parameters.size_tolerance], 2)
        self._boxes = FilterBank(tolerances, parameters.calm, parameters)

    def step(self, found: Detections, ids: Array | None, seconds: float) -> Step:
        roster, last = self._roster, self._boxes.last
        forecasts = last.forecasts(seconds)
        links, shift, far_links = self._link(found, ids, forecasts, seconds)
        parents, measured = roster.update(links, seconds)
        continued, ways = parents, links.candidates["way"][links.known :]
        if far_links or ids is not None:
            continued = self._without_jumps(parents, ways, measured, forecasts + shift)
        boxes = self._boxes.step(continued, measured, shift, seconds)
        if far_links and len(rows := np.flatnonzero(ways == LEAPT)):
            moves = measured.values[rows] - last.estimates[parents[rows]] - shift
            self._boxes.launch(rows, moves * [1, 1, 0, 0])
        return Step(found, parents, roster.objects, boxes, seconds)

    def _link(
        self, found: Detections, ids: Array | None, forecasts: Array, seconds: float
    ) -> tuple[Links, Array, int]:
        """The links, how far the camera has moved each coordinate, and the number of far links."""
        roster, parameters, last = self._roster, self._parameters, self._boxes.last
        links, shift = link(roster.objects, forecasts, found, ids, parameters), np.zeros(4)
        share, _ = linked_shares(links.candidates, links.known)
        if poorly_linked := len(found) and share < parameters.poorly_linked:
            shift[:2] = sudden_shift(links, parameters)
            if shift.any():
                links = link(roster.objects, forecasts + shift, found, ids, parameters)
        shake(shift, *links, last.ages, last.errors)
        steps = seconds * DEFAULT_RATE
        far_links = link_leftovers(*links, last.velocities, steps, parameters.record)
        if poorly_linked and is_cut(links, parameters):
            roster.forget()
            return link(roster.objects, forecasts, found, ids, parameters), np.zeros(4), 0
        return links, shift, far_links

    def _without_jumps(
        self, parents: Array, ways: Array, measured: Measured, forecasts: Array
    ) -> Array:
        """`parents`, but -1 where an object is far from its forecast, to restart its filters."""
        (rows,) = np.nonzero(parents[: len(ways)] >= 0)
        misses = abs(measured.values[rows] - forecasts[parents[rows]]) / measured.scales[rows]
        continued = parents.copy()
        continued[rows[(misses > self._parameters.jump).any(1) | (ways[rows] != OVERLAPPED)]] = -1
        return continued
