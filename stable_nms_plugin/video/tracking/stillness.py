"""Locking the objects whose pixels do not move.

Each object has a patch of the picture, which moves with the camera. If the patch stays the same for
a moment, the object is locked to the mean of its detections. It is let go as soon as the pixels
show that it moves, but not when something passes in front of it.
"""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, extent
from ...core.detections import Detections
from ..parameters import Parameters
from ..pixels.camera import NO_MOTION, move_boxes
from ..pixels.image import FrameImage
from ..pixels.patches import adapted, has_texture, move_placements, placements_of
from .association import HIDDEN, REPLACED, RESIZED, Links
from .changes import GRID, Changes, edges_have_moved, is_unchanged_part, sort_changes

_CELLS = len(GRID.cells)
_WATCH = np.dtype(
    [
        ("placement", np.float64, (2, 3)),  # of its patch
        ("reference", np.float32, _CELLS),  # what that patch looked like
        ("foreign", np.bool_, _CELLS),  # where something else was in front in the last frame
        ("watched", np.bool_),  # whether it has a patch
        ("locked", np.bool_),
        ("dormant", np.bool_),  # locked and remembered, but out of sight for too long to be shown
        ("box", np.float64, 4),  # the one that it is locked to
        ("mean", np.float64, 4),  # of its detections, and their variance
        ("variance", np.float64, 4),
        ("score_mean", np.float64),
        ("score_variance", np.float64),
        ("count", np.int64),  # of those detections
        ("count_at_move", np.int64),  # when `box` was last set
        ("on_border", np.bool_, 4),  # which edges the border of a moving picture cuts off
        # The rest are in seconds.
        ("age", np.float64),  # of the patch
        ("wait", np.float64),  # the age from which it is locked
        ("found", np.float64),  # for how long it was detected
        ("missed", np.float64),  # since it was last detected
        ("covered", np.float64),  # for how long it has been out of sight
        ("doubted", np.float64),  # for how long it has seemed to be gone, or to be a duplicate
    ]
)
_MOST_WATCHED = 500  # objects, which bounds the time and the memory
_FEWEST_DETECTIONS = 3
_LONGEST_MEAN = 750  # detections
_BORDER = 0.01  # the share of the picture within which an edge touches its border


class Locks(NamedTuple):
    """What the pixels tell of `N` objects after a frame."""

    image: FrameImage
    still: Array
    dormant: Array
    boxes: Array
    free_edges: Array  # (N, 4): those that are not locked, because the border cuts them off
    score_means: Array
    score_deviations: Array
    ages: Array  # for how many seconds each has been as it is
    changes: Changes


class Stillness:
    """Has a row for each of the tracker's objects. Each frame needs `look` and `update`."""

    def __init__(self, parameters: Parameters) -> None:
        self._limits = parameters
        self._watches: Array = np.zeros(0, _WATCH)

    def look(self, image: FrameImage, motion: Array | None, objects: Array, seconds: float) -> None:
        """Compare the last frame's objects with this frame, and set how they may be linked.

        Where the camera's `motion` is not known, it is taken to rest.
        """
        limits, self._knows_camera = self._limits, motion is not None
        motion = NO_MOTION if motion is None else motion
        if len(self._watches) != len(objects):  # the last frame had no pixels
            self._watches = np.zeros(len(objects), _WATCH)
        watches = self._watches
        if motion is not NO_MOTION:
            watches["placement"] = move_placements(motion, watches["placement"])
            for name in "box", "mean":
                watches[name] = move_boxes(motion, watches[name])
        self._image, self._camera_moves = image, motion is not NO_MOTION
        self._now = GRID.compare(image, watches["placement"], watches["reference"])
        self._changes = sort_changes(self._now, watches["foreign"], watches["locked"], limits)
        watches["foreign"] = self._changes.foreign
        if self._camera_moves:
            self._follow_pixels(seconds)
        absorbs = watches["missed"] == 0
        watches["reference"] = adapted(watches["reference"], self._now, seconds, absorbs)

        in_sight = self._changes.share < limits.covered
        out_of_reach = watches["locked"] & ~in_sight & (watches["missed"] > limits.staleness)
        needed = np.where(watches["dormant"], 1.0, limits.duplicate)
        objects["least_overlap"] = np.where(out_of_reach, needed, 0.0)
        objects["absence"][watches["locked"] & in_sight] = 0.0

    @property
    def locked_boxes(self) -> tuple[Array, Array]:
        """The rows of the locked objects, and their boxes."""
        rows = np.flatnonzero(self._watches["locked"])
        return rows, self._watches["box"][rows]

    def link_parts(self, links: Links, boxes: Array) -> int:
        """Give locked objects the new detections of their uncovered parts, and count these."""
        old, new = np.split(links.candidates, [links.known])
        count = 0
        for row in np.flatnonzero(self._watches["locked"] & (old["partner"] < 0)):
            locked, cells = self._watches["box"][row], self._changes.cells[row]
            free = (new["partner"] < 0) & (new["label"] == old["label"][row]) & (new["id"] < 0)
            free &= (boxes[:, :2] < locked[2:]).all(1) & (boxes[:, 2:] > locked[:2]).all(1)
            for own in np.flatnonzero(free):
                if is_unchanged_part(boxes[own], locked, cells, self._limits):
                    old["partner"][row], new["partner"][own] = links.known + own, row
                    new["way"][own], count = RESIZED, count + 1
                    break
        return count

    def update(
        self, parents: Array, objects: Array, found: Detections, strengths: Array, seconds: float
    ) -> Locks:
        """Take the objects after this frame, of which the first are those that were `found`.

        `strengths` are their scores on a scale from 0 to 1.
        """
        watches = _inherit(self._watches, parents)
        changes = Changes(*(_inherit(column, parents) for column in self._changes))
        detected = np.arange(len(objects)) < len(found)
        watches["age"] += seconds
        watches["found"] += seconds * detected
        watches["missed"] = np.where(detected, 0, watches["missed"] + seconds)

        moves = self._have_moved(watches, changes, found, strengths)
        self._note_cover(watches, changes, objects, seconds)
        self._wait_longer(watches, moves & (changes.shift > self._limits.likely_shift))
        ends = moves | self._have_expired(watches, strengths)
        for name in "watched", "locked", "dormant":
            watches[name][ends] = False
        self._watch_anew(watches, found)
        self._average(watches, changes, found)
        self._lock(watches)
        self._watches, objects["locked"] = watches, watches["locked"]
        objects["locked_frames"] = watches["count"] * watches["locked"]
        return Locks(
            image=self._image,
            still=watches["locked"] & ~watches["dormant"],
            dormant=watches["dormant"].copy(),
            boxes=watches["box"].copy(),
            free_edges=watches["on_border"] & self._camera_moves,
            score_means=watches["score_mean"].copy(),
            score_deviations=np.sqrt(watches["score_variance"]),
            ages=watches["age"].copy(),
            changes=changes,
        )

    def _follow_pixels(self, seconds: float) -> None:
        """The estimate of a moving camera is never exact, so each patch makes up for its error."""
        limits, watches, now = self._limits, self._watches, self._now
        is_clear = (now.explained > limits.likely_shift) & (self._changes.share < limits.covered)
        rate = 1 - np.exp(-seconds / limits.follow_time)
        moves = rate * is_clear[:, None] * now.shifts / self._image.grey_scale
        watches["placement"][..., 2] += moves
        for name in "box", "mean":
            watches[name] += np.tile(moves, 2)

    def _have_moved(
        self, watches: Array, changes: Changes, found: Detections, strengths: Array
    ) -> Array:
        limits, count = self._limits, len(found)
        locked, changed = watches["locked"], changes.share > limits.first_change
        most = np.where(watches["missed"] > 0, limits.missed_change, limits.own_change)
        is_alone = changes.rim_share < limits.first_change  # or what passes may look like a shift
        is_settled = locked & (watches["age"] > limits.settling_time)
        moves = np.where(locked, changes.own_share > most, changed)
        moves |= is_alone & (changes.shift > limits.certain_shift)
        moves |= ~is_settled & (changes.shift > limits.likely_shift)
        is_disturbed = changes.cells.any(1) | (changes.shift > 0)
        rows = np.flatnonzero((watches["locked"] & is_disturbed & ~moves)[:count])
        if len(rows):
            movers = found.boxes[(~watches["locked"] & (strengths > limits.credible))[:count]]
            own = watches[rows]
            boxes = np.where(own["on_border"], own["box"], found.boxes[rows])
            noise = np.sqrt(own["variance"])
            moves[rows] = edges_have_moved(
                own["box"], boxes, noise, changes.rows(rows), movers, limits
            )
        return moves

    def _note_cover(self, watches: Array, changes: Changes, objects: Array, seconds: float) -> None:
        """A missed object whose pixels differ is shown only if something larger is in front."""
        limits, missed = self._limits, watches["locked"] & (watches["missed"] > 0)
        most = np.where(watches["dormant"], limits.first_change, limits.missed_change)
        covered = missed & (changes.share > most)
        needed = np.where(changes.share > limits.covered, limits.wide_rim, limits.narrow_rim)
        watches["covered"] = np.where(covered, watches["covered"] + seconds, 0)
        patience = np.minimum(watches["found"] / 2, limits.covered_time)
        is_in_time = (watches["covered"] < patience) | (objects["cover"] == HIDDEN)
        watches["dormant"] |= (changes.rim_share < needed) | ~is_in_time
        if not self._knows_camera:  # the whole picture may have moved
            watches["dormant"] |= changes.share > limits.covered
        watches["dormant"] &= watches["covered"] > limits.longest_blip
        is_gone = covered & (changes.rim_share < limits.narrow_rim)
        is_duplicate = missed & ~covered & (objects["cover"] == REPLACED)
        watches["doubted"] = np.where(is_gone | is_duplicate, watches["doubted"] + seconds, 0)

    def _have_expired(self, watches: Array, strengths: Array) -> Array:
        """The longer an object was detected, the longer it may be missed."""
        limits = self._limits
        found = np.minimum(watches["found"], limits.proven_time)
        credit = limits.credit * found * (found + limits.still_time)
        is_proven = (watches["found"] >= limits.proven_time) & (strengths > limits.credible)
        credit = np.where(strengths > limits.credible, credit, credit.clip(0, limits.weak_credit))
        unproven = ~is_proven & (watches["missed"] > credit)
        has_left = (watches["reference"] < 0).mean(1) > 1 - limits.least_part
        surplus = np.zeros(len(watches), bool)
        surplus[np.argsort(watches["missed"], kind="stable")[_MOST_WATCHED:]] = True
        expired = unproven | (watches["doubted"] > limits.doubt_time) | has_left | surplus
        return watches["locked"] & expired

    def _wait_longer(self, watches: Array, shifted: Array) -> None:
        """An object that creeps would be locked and let go again and again."""
        limits, rows = self._limits, shifted & watches["locked"]
        was_brief = watches["age"][rows] < 2 * limits.longest_wait
        doubled = np.minimum(2 * watches["wait"][rows], limits.longest_wait)
        watches["wait"][rows] = np.where(was_brief, doubled, 0)

    def _watch_anew(self, watches: Array, found: Detections) -> None:
        rows = np.flatnonzero(~watches["watched"][: len(found)])
        room = max(_MOST_WATCHED - watches["watched"].sum(), 0)
        rows = rows[np.argsort(-found.scores[rows], kind="stable")[:room]]
        new = np.zeros(len(rows), _WATCH)
        new["wait"] = watches["wait"][rows].clip(self._limits.still_time)
        new["placement"] = placements_of(found.boxes[rows])
        new["reference"], new["watched"] = GRID.levels(self._image, new["placement"]), True
        watches[rows] = new

    def _average(self, watches: Array, changes: Changes, found: Detections) -> None:
        """Count the detections of objects that are in plain view."""
        own = watches[: len(found)]
        in_plain_view = changes.share[: len(found)] <= self._limits.first_change
        counts = own["watched"] & (in_plain_view | (own["count"] == 0))
        own["count"] += counts
        rates = counts / own["count"].clip(1, _LONGEST_MEAN)
        _add_sample(own["score_mean"], own["score_variance"], found.scores, rates)
        _add_sample(own["mean"], own["variance"], found.boxes, rates[:, None])
        if self._camera_moves:
            size = np.tile(self._image.size, 2)
            gaps = np.abs(found.boxes - size * [0, 0, 1, 1])
            touches = gaps < _BORDER * size
            follows = touches | own["on_border"]
            own["mean"][follows] = own["box"][follows] = found.boxes[follows]
            own["on_border"] = touches

    def _lock(self, watches: Array) -> None:
        """Lock what has been still for long enough, and move a box that is clearly not the best."""
        limits, counts = self._limits, watches["count"]
        is_due = (watches["age"] >= watches["wait"]) & (counts >= _FEWEST_DETECTIONS)
        starts = watches["watched"] & ~watches["locked"] & is_due
        if starts.any():
            starts[starts] = has_texture(watches["reference"][starts])
        sides = np.tile(extent(watches["mean"]), 2).clip(1e-30)
        errors = (np.abs(watches["mean"] - watches["box"]) / sides).max(1)
        knows_more = counts >= limits.more_evidence * watches["count_at_move"]
        tolerances = np.where(knows_more, limits.box_tolerance, limits.box_drift)
        rows = np.flatnonzero(starts | (watches["locked"] & (errors > tolerances)))
        watches["locked"] |= starts
        watches["box"][rows], watches["count_at_move"][rows] = watches["mean"][rows], counts[rows]
        self._fit_patches(watches, rows[watches["missed"][rows] == 0])

    def _fit_patches(self, watches: Array, rows: Array) -> None:
        """Take a patch again if it lies far from its box, so that its rim is outside the object."""
        if not len(rows):
            return
        placements = placements_of(watches["box"][rows])
        offsets = (placements - watches["placement"][rows]) / extent(watches["box"][rows])[
            ..., None
        ]
        is_far = np.abs(offsets).max((1, 2)) > self._limits.box_drift
        watches["placement"][rows[is_far]] = placements[is_far]
        watches["reference"][rows[is_far]] = GRID.levels(self._image, placements[is_far])


def _inherit(column: Array, parents: Array) -> Array:
    """Each object's row of the last frame, or zeros if it is new."""
    if not len(column):
        return np.zeros((len(parents), *column.shape[1:]), column.dtype)
    rows = column.take(parents, 0)
    rows[parents < 0] = 0
    return rows


def _add_sample(means: Array, variances: Array, values: Array, rates: Array) -> None:
    deviations = values - means
    means += rates * deviations
    variances[:] = (1 - rates) * (variances + rates * deviations**2)
