"""Re-identification: an object that comes back gets its old id, by its colours and its place.

Giving one object's id to another is worse than a new id, so a match must be both good and clear.
"""

import numpy as np

from ...core.boxes import Array, Size, area, centre, extent
from ...core.detections import Detections
from ...core.overlap import overlaps
from ..keys import rows_of
from ..parameters import Parameters
from ..pixels.camera import move_boxes
from ..pixels.colours import SHAPE, colour_differences

_IDENTITY = np.dtype(
    [
        ("key", np.int64),  # of the track that has it
        ("label", np.int64),
        ("id", np.int64),
        ("box", np.float64, 4),  # of its last confident detection
        ("velocity", np.float64, 2),  # in a second
        ("first_box", np.float64, 4),
        ("colours", np.float64, SHAPE),
        ("frames", np.int64),  # in which it was detected confidently
        ("weight", np.float64),  # of the frames from which those were taken
        ("age", np.float64),  # the seconds since its first confident detection, and since its last
        ("absence", np.float64),
        ("on_border", np.bool_),  # whether `box` touches the picture's
        ("is_new", np.bool_),  # whether it may yet turn out to be an earlier object
    ]
)
_MOST_IDENTITIES = 300
_COVERED_WEIGHT = 0.05  # of a frame in which other boxes overlap the object
_ENOUGH_WEIGHT, _MOST_WEIGHT = 5.0, 30.0  # to be known as new, and in the running mean
_LONGEST_DOUBT = 2.0  # seconds for which an object counts as new
_SPEED_TIME = 0.5  # seconds over which a velocity is averaged
_COASTING = 1.5  # seconds for which a lost object is expected to keep that velocity
_REACH, _WANDER = 0.3, 0.6  # in box sizes: how far from there it may be, and how much more a second
_BORDER = 0.02  # the share of the picture within which a box touches its border


class Identities:
    """Remembers the confident objects of one shot, and for some seconds those that are lost."""

    def __init__(self, parameters: Parameters) -> None:
        self._limits = parameters
        self._known: Array = np.zeros(0, _IDENTITY)

    def colours_of(self, objects: Array) -> Array:
        """They are NaN for an object that has never been confident."""
        rows = rows_of(objects["key"], self._known["key"])
        return np.concatenate([self._known["colours"], np.full((1, *SHAPE), np.nan)])[rows]

    def update(
        self, objects: Array, found: Detections, size: Size, motion: Array, seconds: float
    ) -> None:
        """Correct the ids of the tracker's `objects`, of which the first are those `found`.

        These have the field `colours`, and scores on a scale from 0 to 1.
        """
        known = self._known
        known["age"] += seconds
        known["absence"] += seconds
        for name in "box", "first_box":
            known[name] = move_boxes(motion, known[name])
        is_locked = rows_of(known["key"], objects["key"][objects["locked"]]) >= 0
        is_brief = known["frames"] < self._limits.few_frames
        memory = np.where(known["on_border"], self._limits.border_time, self._limits.recall_time)
        memory[is_brief] = self._limits.memory
        known = known[is_locked | (known["absence"] < memory)]
        self._known = known[np.argsort(known["absence"], kind="stable")[: 2 * _MOST_IDENTITIES]]
        is_confident = (found.scores >= self._limits.recognised) & ~objects["tracked"][: len(found)]
        rows = np.flatnonzero(is_confident)[:_MOST_IDENTITIES]
        rows = rows[~self._are_second_boxes(objects[rows], found.boxes[rows])]
        if len(rows):
            self._observe(objects[rows], found.boxes[rows], found.colours[rows], size)
            self._recognise(objects)

    def _are_second_boxes(self, objects: Array, boxes: Array) -> Array:
        """Which boxes lie on that of an object that has been known for longer, and are brief."""
        rows = rows_of(objects["key"], self._known["key"])
        frames = np.append(self._known["frames"], 0)[rows]
        found = Detections(boxes, np.ones(len(boxes)), objects["label"])
        rank = frames + objects["found_score"] / (1 + objects["found_score"])
        lies_on = (overlaps(found, found) > self._limits.second_box) & (rank > rank[:, None])
        return lies_on.any(1) & (frames < self._limits.few_frames)

    def _observe(self, objects: Array, boxes: Array, colours: Array, size: Size) -> None:
        is_new = rows_of(objects["key"], self._known["key"]) < 0
        if is_new.any():
            new = np.zeros(is_new.sum(), _IDENTITY)
            new["key"], new["id"], new["is_new"] = (
                objects["key"][is_new],
                objects["id"][is_new],
                True,
            )
            new["box"] = new["first_box"] = boxes[is_new]
            self._known = np.concatenate([self._known, new])
        rows = rows_of(objects["key"], self._known["key"])
        own = self._known[rows]
        rates = own["absence"] / np.minimum(own["age"], own["absence"] + _SPEED_TIME).clip(1e-9)
        speeds = (centre(boxes) - centre(own["box"])) / own["absence"][:, None].clip(1e-9)
        own["velocity"] += rates[:, None] * (speeds - own["velocity"])
        weights = np.where(_covered_shares(boxes) < self._limits.plain_view, 1, _COVERED_WEIGHT)
        own["weight"] = np.minimum(own["weight"] + weights, _MOST_WEIGHT)
        own["colours"] += (weights / own["weight"])[:, None, None] * (colours - own["colours"])
        own["frames"] += 1
        own["on_border"] = (np.abs(boxes - (0, 0, *size)) < _BORDER * np.tile(size, 2)).any(1)
        own["box"], own["label"], own["absence"] = boxes, objects["label"], 0.0
        own["is_new"] &= (own["weight"] <= _ENOUGH_WEIGHT) & (own["age"] < _LONGEST_DOUBT)
        self._known[rows] = own

    def _recognise(self, objects: Array) -> None:
        known, limits = self._known, self._limits
        new = np.flatnonzero(known["is_new"] & (known["absence"] == 0))
        is_locked = rows_of(known["key"], objects["key"][objects["locked"]]) >= 0
        lost = np.flatnonzero((known["absence"] > 0) & ~is_locked)
        if not len(new) or not len(lost):
            return
        costs, is_kept = self._costs(known[new], known[lost]), np.ones(len(known), bool)
        for row, column in enumerate(costs.argmin(1)):
            rivals = np.r_[np.delete(costs[row], column), np.delete(costs[:, column], row)]
            cost = costs[row, column]
            if cost < min(limits.most_cost, rivals.min(initial=np.inf) - limits.cost_margin):
                _hand_over(known[lost[column]], known[new[row]], objects)
                is_kept[lost[column]] = False
        self._known = known[is_kept]

    def _costs(self, new: Array, lost: Array) -> Array:
        limits = self._limits
        gaps = lost["absence"] - new["age"][:, None]  # seconds between the two
        coasted = gaps.clip(0, _COASTING)[..., None] * lost["velocity"]
        offsets = centre(new["first_box"])[:, None] - centre(lost["box"])
        distances = np.minimum(
            *(np.linalg.norm(way, axis=2) for way in (offsets, offsets - coasted))
        )
        reaches = np.sqrt(area(lost["box"])) * (_REACH + _WANDER * gaps.clip(0))
        heights = extent(new["box"])[:, 1:] / extent(lost["box"])[:, 1]
        costs = (
            colour_differences(new["colours"], lost["colours"]) / limits.colour_scale
            + distances / reaches / limits.distance_scale
            + np.abs(np.log(heights)) / limits.height_scale
            + limits.border_cost * lost["on_border"]
            + limits.brief_cost * (lost["frames"] < limits.few_frames)
        )
        return np.where((gaps > 1e-9) & (new["label"][:, None] == lost["label"]), costs, np.inf)


def _hand_over(old: np.void, new: np.void, objects: Array) -> None:
    """Give a new track the old identity. The old track, if it is still remembered, is ended."""
    former, heir = (objects["key"] == one["key"] for one in (old, new))
    objects["id"][former], objects["id"][heir] = new["id"], old["id"]
    objects["succeeded"] |= former
    weight = old["weight"] + new["weight"]
    new["colours"] = (old["weight"] * old["colours"] + new["weight"] * new["colours"]) / weight
    new["id"], new["weight"] = old["id"], min(weight, _MOST_WEIGHT)
    new["age"], new["frames"] = old["age"], old["frames"] + new["frames"]
    new["is_new"], new["first_box"] = old["is_new"], old["first_box"]


def _covered_shares(boxes: Array) -> Array:
    """The largest share of each box that another covers."""
    found = Detections(boxes, np.ones(len(boxes)))
    shares = overlaps(found, found, crowd=np.ones(len(boxes), bool))
    np.fill_diagonal(shares, 0)
    return shares.max(1)
