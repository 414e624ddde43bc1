"""Brief detections that belong together, although they are not linked.

An object that is seen now and then, or whose class and box keep changing, gives one new track after
another. Each alone looks like a blip, and would be shown with a low score or not at all. But the
tracks that it has left are carried along the optical flow, so they are still at its place.
"""

import math

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.overlap import overlaps
from ..parameters import Parameters
from ..tracking.association import REPLACED
from ..tracking.tracker import Step

_MOST_OBJECTS = 300  # of a frame. In a denser crowd, boxes overlap by chance.


class Support:
    """Is given one frame after another."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters, self._peaks = parameters, np.zeros(0)

    def scores(self, step: Step, boxes: Array, later_scores: Array) -> Array:
        """For each object, the highest score that was found at its place, just before or after.

        It is 0 unless the object's detection is now the best one there.
        """
        found, limits, supports = step.found.scores, self._parameters, np.zeros(len(boxes))
        last, self._peaks = self._peaks, np.zeros(len(boxes))
        if step.locks is None or len(boxes) > _MOST_OBJECTS:
            return supports
        known = step.parents >= 0
        self._peaks[known] = last[step.parents[known]] * math.exp(
            -step.seconds / limits.support_time
        )
        everything = Detections(boxes, self._peaks)
        near = overlaps(everything[: len(found)], everything) > limits.support_overlap
        is_best = found >= (near[:, : len(found)] * found).max(1, initial=0)
        np.fill_diagonal(near, False)
        best = (near * np.maximum(self._peaks, later_scores)).max(1, initial=0)
        supports[: len(found)] = is_best * best
        self._peaks[: len(found)] = np.maximum(self._peaks[: len(found)], found)
        return supports


def merge_second_boxes(
    step: Step, boxes: Array, scores: Array, outlook: Array, limits: Parameters
) -> None:
    """Where a brief box lies on a lasting one of its class, that one is shown in its place."""
    if step.locks is None or len(boxes) > _MOST_OBJECTS:
        return
    objects, found = step.objects, Detections(boxes, scores, outlook["label"])
    is_present = (objects["unseen"] == 0) | (outlook["detections"] > 0)
    confident_frames = objects["confident_frames"] + outlook["confident"]
    brief = np.flatnonzero(confident_frames < limits.few_frames)
    lasting = np.flatnonzero(
        (confident_frames >= limits.few_frames) & is_present & (objects["cover"] != REPLACED)
    )
    if not len(brief) or not len(lasting):
        return
    overlap = overlaps(found[brief], found[lasting])
    is_second = overlap.max(1) > limits.second_box
    np.maximum.at(scores, lasting[overlap.argmax(1)[is_second]], scores[brief[is_second]])
    scores[brief[is_second]] *= limits.gone**2
