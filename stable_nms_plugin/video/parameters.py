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
    reach: float = 1.8
    same_object: float = 0.42
    speed_unknown: float = 0.25
    weak_extra: float = 0.4
    other_label: float = 0.75
    duplicate: float = 0.85
    score_power: float = 0.65
    staleness: float = 0.4
    leap: float = 8.0
    swerve: float = 0.6
    alike: float = 0.7
    inside: float = 0.9
    least_part: float = 0.2
    memory: float = 1.5
    least_memory: float = 0.25
    poorly_linked: float = 0.65
    cut: float = 0.05
    jerk_overlap: float = 0.7
    jerk_gain: float = 1.3
    jerk_share: float = 0.4
    centre_tolerance: float = 0.012
    size_tolerance: float = 0.095
    delay_tolerance: float = 0.06
    calm: float = 0.8
    object_time: float = 1.0
    video_time: float = 4.0
    jump: float = 1.2
    score_time: float = 0.2
    label_votes: float = 2.2
    stray: float = 0.1
    fall_time: float = 0.25
    hold_time: float = 0.11
    hidden_time: float = 0.42
    gone: float = 0.5
    longest_blip: float = 0.2
    leaving: float = 0.25

    @cached_property
    def record(self) -> Parameters:
        """The same values as a NumPy record, which is the form that a kernel can take."""
        layout = np.dtype([(field.name, np.float64) for field in fields(self)])
        return cast(Parameters, np.rec.array([astuple(self)], layout)[0])


PARAMETERS = Parameters()
