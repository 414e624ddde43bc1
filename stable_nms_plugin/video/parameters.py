"""The constants of the stabiliser, each with its unit and meaning."""

from __future__ import annotations

from dataclasses import astuple, dataclass, fields
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np


class Motion(NamedTuple):
    """How a coordinate may move in one step, which is a frame at `DEFAULT_RATE`.

    The variances are multiples of the variance of a detection.
    """

    wander: float  #: The variance that the position gains.
    acceleration: float  #: The variance that the velocity gains.
    speed_kept: float  #: The share of the velocity that remains.
    first_speed: float  #: The variance of a new object's velocity.
    roughness: float  #: How much better than the others this model must predict to be preferred.


MOTIONS = (
    Motion(0.004, 0.0, 0.0, 0.0, 0.0),  # standing still
    Motion(0.15, 0.0, 0.0, 0.0, 1.1),  # drifting
    Motion(0.0003, 0.0004, 1.0, 0.044, 1.3),  # moving steadily
    Motion(0.15, 0.05, 1.0, 1.8, 2.6),  # changing speed
    Motion(9.0, 0.4, 0.8, 14.0, 3.7),  # moving erratically
    Motion(12.0, 3.5, 0.9, 120.0, 4.9),  # following every detection
)


@dataclass(frozen=True)
class Parameters:
    """Overlaps are IoU. A box size is a box's own width or height."""

    # Linking detections to objects
    reach: float = 1.8  #: The factor by which boxes are enlarged before their overlap is taken.
    same_object: float = 0.42  #: The least overlap of a link.
    speed_unknown: float = 0.25  #: The same, for an object that has been seen only once.
    other_label: float = 0.75  #: The same, when the labels differ.
    weak_extra: float = 0.4  #: The overlap added for a detection far weaker than its object.
    duplicate: float = 0.85  #: The overlap at which a detection replaces a missed object.
    other_worth: float = 0.7  #: The share of its worth that a link keeps if the labels differ.
    staleness: float = 0.4  #: Seconds over which a missed object loses its claim to detections.
    memory: float = 1.5  #: The most seconds for which a missed object is remembered.
    least_memory: float = 0.25  #: The fewest. In between, it is twice as long as it was seen.

    # Linking what overlap leaves over
    alike: float = 0.7  #: The least ratio of the two scores and, for a leap, of the two sizes.
    leap: float = 8.0  #: The box sizes that an object which was seen once may move in a frame.
    swerve: float = 0.6  #: How far others may miss their forecast, as a share of their move.
    inside: float = 0.9  #: The share of a part that must lie inside the whole.
    least_part: float = 0.2  #: The least share of the whole that a part can be.

    # The camera
    poorly_linked: float = 0.65  #: Under this share of linked objects, the camera may have jerked.
    jerk_overlap: float = 0.7  #: The overlap at which two boxes bear out a jerk.
    jerk_gain: float = 1.3  #: The factor by which a jerk must fit better than none.
    jerk_share: float = 0.4  #: The share of the confident objects that it must explain.
    dissent: float = 0.05  #: By how many box sizes the shift may add to an object's error.
    cut: float = 0.05  #: Under this share of linked objects, the frames show different scenes.

    # Boxes
    stray: float = 0.1  #: The most box sizes that an edge can be from its detection.
    centre_tolerance: float = 0.012  #: The error of a centre, in box sizes, that is only noise.
    size_tolerance: float = 0.1  #: The same for a width or a height.
    calm: float = 0.8  #: The factor on each model's roughness.
    object_time: float = 1.0  #: Seconds over which a model is judged on one object.
    video_time: float = 4.0  #: The same, on all objects of the video.
    jump: float = 1.2  #: The error, in box sizes, after which a filter starts again.
    calm_time: float = 0.18  #: Seconds over which a strength above 1 evens out the motion.
    calm_slack: float = 0.05  #: The most box sizes by which it moves an edge.

    # Scores and labels
    score_time: float = 0.2  #: Seconds over which an object's usual score is averaged.
    fall_time: float = 0.4  #: The time constant, in seconds, with which a shown score falls.
    foresight: float = 3.0  #: The seconds that are taken off it for each second of delay.
    fade_time: float = 0.25  #: The time constant, in seconds, with which a missed object fades.
    gone: float = 0.5  #: The share of its score that it keeps if later frames miss it too.
    label_votes: float = 2.2  #: The lead, in frames at `DEFAULT_RATE`, that changes a label.

    # What is shown
    hold_time: float = 0.11  #: Seconds for which a missed object is held by default.
    hidden_time: float = 0.42  #: The same, while it is behind another box.
    leaving: float = 0.25  #: The box sizes a second at which an object leaves over the edge.
    longest_blip: float = 0.2  #: If frames are more seconds apart, a box in only one is kept.

    @cached_property
    def record(self) -> Parameters:
        """The same values as a NumPy record, which is the form that a kernel can take."""
        layout = np.dtype([(field.name, np.float64) for field in fields(self)])
        return cast(Parameters, np.array([astuple(self)], layout)[0])


PARAMETERS = Parameters()
