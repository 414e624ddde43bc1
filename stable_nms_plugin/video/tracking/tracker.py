"""Following the objects of a video from each frame to the next."""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, centre, extent
from ...core.detections import Detections
from ...core.frames import DEFAULT_RATE
from ..parameters import Parameters
from ..pixels.camera import NO_MOTION, camera_motion, move_points, zoom_of
from ..pixels.colours import SHAPE, colours_of
from ..pixels.image import FrameImage, camera_of
from ..pixels.propagation import follow, median_move, points_in
from .association import (
    IN_THE_OPEN,
    LEAPT,
    OVERLAPPED,
    Links,
    Sightings,
    link,
    link_leftovers,
    linked_shares,
)
from .box_camera import is_cut, shake, sudden_shift
from .identities import Identities
from .kalman import FilterBank, Filtered, Measured
from .stillness import Locks, Stillness
from .tracks import Roster

_NO_COLOURS = np.zeros((0, *SHAPE))
_MOST_FOLLOWED = 12  # objects along the flow, which bounds the time


class Step(NamedTuple):
    """All that is known of `N` objects after a frame. The first `S` were detected in it."""

    found: Detections  # (S,)
    parents: Array  # (N,): each object's row in the last frame, or -1 if it is new
    objects: Array  # (N,)
    boxes: Filtered  # (N,): centre x, centre y, log width and log height
    seconds: float  # since the last frame
    locks: Locks | None  # if the frame came with its pixels


class _Linked(NamedTuple):
    links: Links
    shift: Array  # how far the camera has moved each coordinate
    far_links: int  # how many links did not come from an overlap


class Tracker:
    """Links each frame's detections to the objects that it remembers, and updates them."""

    def __init__(self, hold: int, delay: int, first_id: int, parameters: Parameters) -> None:
        self._parameters = parameters
        self._roster = Roster(hold, delay, first_id, parameters)
        tolerances = np.repeat([parameters.centre_tolerance, parameters.size_tolerance], 2)
        self._boxes = FilterBank(tolerances, parameters.calm, parameters)
        self._stillness, self._identities = Stillness(parameters), Identities(parameters)
        self._image: FrameImage | None = None
        self._span = 0.0  # the largest coordinate so far

    def step(
        self, found: Detections, ids: Array | None, seconds: float, image: FrameImage | None
    ) -> Step:
        roster, last = self._roster, self._boxes.last
        forecasts = last.forecasts(seconds)
        shifts, colours, motion = np.zeros(forecasts.shape), _NO_COLOURS, None
        if image is not None:
            motion = camera_motion(camera_of(self._image), image.camera)
            self._look(image, motion, forecasts, shifts, seconds)
            colours = np.concatenate(
                [self._identities.colours_of(roster.objects), colours_of(image, found.boxes)]
            )
        elif self._image is not None:
            self._unlock_all()
        self._image, sightings = image, Sightings(found, ids, colours)

        if motion is None:
            links, guessed, far_links = self._link_and_guess_camera(
                sightings, forecasts + shifts, seconds
            )
            shifts = np.where(shifts == 0, guessed, shifts) if guessed.any() else shifts
        else:
            links = link(roster.objects, forecasts + shifts, sightings, self._parameters)
            far_links = self._link_leftovers(links, found, seconds)
        parents, measured = roster.update(links, seconds)

        continued, ways = parents, links.candidates["way"][links.known :]
        if far_links or ids is not None:
            continued = self._without_jumps(parents, ways, measured, forecasts + shifts)
        filtered = self._boxes.step(continued, measured, shifts, seconds)
        if far_links and len(rows := np.flatnonzero(ways == LEAPT)):
            moves = measured.values[rows] - (last.estimates + shifts)[parents[rows]]
            self._boxes.launch(rows, moves * [1, 1, 0, 0])
        if image is None:
            return Step(found, parents, roster.objects, filtered, seconds, None)

        locks = self._update_locks(parents, found, seconds)
        own_colours = colours[len(colours) - len(found) :]
        seen = found.with_values(scores=found.scores / roster.full_score, colours=own_colours)
        motion = NO_MOTION if motion is None else motion
        self._identities.update(roster.objects, seen, image.size, motion, seconds)
        return Step(found, parents, roster.objects, filtered, seconds, locks)

    def _look(
        self,
        image: FrameImage,
        motion: Array | None,
        forecasts: Array,
        shifts: Array,
        seconds: float,
    ) -> None:
        """Correct the objects' `forecasts`, and set their `shifts`, by what the pixels show."""
        if motion is not None and motion is not NO_MOTION:
            shifts[:] = _shifts(motion, forecasts)
        if self._image is not None:
            self._follow_flow(self._image, image, forecasts, shifts, seconds)
        self._stillness.look(image, motion, self._roster.objects, seconds)
        rows, boxes = self._stillness.locked_boxes
        forecasts[rows] = _coordinates(boxes) - shifts[rows]

    def _follow_flow(
        self, start: FrameImage, end: FrameImage, forecasts: Array, shifts: Array, seconds: float
    ) -> None:
        """Set the `shifts` that take new and missed objects along the flow."""
        parameters, objects, last = self._parameters, self._roster.objects, self._boxes.last
        strengths, is_missed = self._roster.strengths, objects["unseen"] > 0
        is_unsure = np.where(is_missed, objects["cover"] == IN_THE_OPEN, objects["seen"] == 1)
        is_unsure &= seconds < parameters.flow_interval
        rows = np.flatnonzero(is_unsure & ~objects["locked"] & (strengths > parameters.flow_score))
        if not len(rows):
            return
        rows = rows[np.argsort(-strengths[rows], kind="stable")[:_MOST_FOLLOWED]]
        centres, halves = last.estimates[rows, :2], np.exp(last.estimates[rows, 2:]) / 2
        moves = follow(points_in(np.hstack([centres - halves, centres + halves])), start, end)
        trusted = np.isfinite(moves[..., 0]).mean(1) >= parameters.flow_trust
        rows, places = rows[trusted], (centres + median_move(moves))[trusted]
        shifts[rows, :2] = places - forecasts[rows, :2]

    def _link_and_guess_camera(
        self, sightings: Sightings, forecasts: Array, seconds: float
    ) -> _Linked:
        """For frames whose pixels are missing, or do not show how the camera has moved."""
        roster, parameters, last = self._roster, self._parameters, self._boxes.last
        links, shift = link(roster.objects, forecasts, sightings, parameters), np.zeros(4)
        share, _ = linked_shares(links.candidates, links.known)
        if poorly_linked := len(sightings.found) and share < parameters.poorly_linked:
            shift[:2] = sudden_shift(links, parameters)
            if shift.any():
                links = link(roster.objects, forecasts + shift, sightings, parameters)
        shake(shift, *links, last.ages, last.errors)
        far_links = self._link_leftovers(links, sightings.found, seconds)
        if poorly_linked and is_cut(links, parameters) and not roster.objects["locked"].any():
            roster.forget()
            return _Linked(link(roster.objects, forecasts, sightings, parameters), np.zeros(4), 0)
        return _Linked(links, shift, far_links)

    def _link_leftovers(self, links: Links, found: Detections, seconds: float) -> int:
        parts = 0 if self._image is None else self._stillness.link_parts(links, found.boxes)
        velocities, steps = self._boxes.last.velocities, seconds * DEFAULT_RATE
        self._span = found.boxes.max(initial=self._span)
        return parts + link_leftovers(
            *links, velocities, steps, self._span, self._parameters.packed
        )

    def _update_locks(self, parents: Array, found: Detections, seconds: float) -> Locks:
        roster = self._roster
        locks = self._stillness.update(parents, roster.objects, found, roster.strengths, seconds)
        rows, boxes = self._stillness.locked_boxes
        if (missed := rows >= len(found)).any():  # or their filters would drift away
            self._boxes.rest(rows[missed], _coordinates(boxes[missed]))
        return locks

    def _unlock_all(self) -> None:
        self._stillness = Stillness(self._parameters)
        for name in "locked", "locked_frames", "least_overlap":
            self._roster.objects[name] = 0

    def _without_jumps(
        self, parents: Array, ways: Array, measured: Measured, forecasts: Array
    ) -> Array:
        """`parents`, but -1 where an object is far from its forecast, to restart its filters."""
        (rows,) = np.nonzero(parents[: len(ways)] >= 0)
        misses = abs(measured.values[rows] - forecasts[parents[rows]]) / measured.scales[rows]
        continued = parents.copy()
        continued[rows[(misses > self._parameters.jump).any(1) | (ways[rows] != OVERLAPPED)]] = -1
        return continued


def _coordinates(boxes: Array) -> Array:
    """Boxes in the form that the filters use."""
    return np.hstack([centre(boxes), np.log(extent(boxes).clip(1e-30))])


def _shifts(motion: Array, coordinates: Array) -> Array:
    shifts = np.full_like(coordinates, np.log(zoom_of(motion)))
    shifts[:, :2] = move_points(motion, coordinates[:, :2]) - coordinates[:, :2]
    return shifts
