"""The constants of the stabiliser, each with its unit and meaning."""

from __future__ import annotations

from collections.abc import Sequence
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
    claim: float = 0.42  #: With pixels, a link is worth more by this power of the weaker score.
    like_colours: float = 14.0  #: The difference of colours, in CIELAB, that halves a link's worth.
    unknown_colours: float = 20.0  #: The difference that is assumed for a weak object.
    other_colours: float = 30.0  #: The difference from which a missed object is not linked.
    second_box: float = 0.45  #: The overlap from which a brief box is a second one on its object.
    other_worth: float = 0.5  #: The share of its worth that a link keeps if the labels differ.
    staleness: float = 0.4  #: Seconds over which a missed object loses its claim to detections.
    memory: float = 1.5  #: The most seconds for which a missed object is remembered.
    least_memory: float = 0.25  #: The fewest. In between, it is twice as long as it was seen.

    # Linking what overlap leaves over
    alike: float = 0.7  #: The least ratio of the two scores and, for a leap, of the two sizes.
    leap: float = 8.0  #: The box sizes that an object which was seen once may move in a frame.
    swerve: float = 0.6  #: How far others may miss their forecast, as a share of their move.
    rebound: float = 2.0  #: How far one that is hit or bounces may get, in its moves and its size.
    twin: float = 0.6  #: The least ratio of the two scores, and of the two sizes, for that.
    blurred: float = 0.45  #: The same for a fast one, whose box changes with its blur.
    fast: float = 0.35  #: The box sizes in a frame from which it is fast.
    roundness: float = 1.8  #: The most by which its one side may be longer than the other.
    small: float = 0.08  #: The most that it may measure, as a share of the picture.
    inside: float = 0.9  #: The share of a part that must lie inside the whole.
    least_part: float = 0.2  #: The least share of the whole that a part can be.

    # Following new and missed objects along the optical flow
    flow_score: float = 0.15  #: The least score of such an object, on a scale from 0 to 1.
    flow_interval: float = 0.1  #: The most seconds between two frames that the flow can bridge.
    flow_trust: float = 0.5  #: The share of its points that the flow must find.

    # Recognising an object that comes back. Each of the four measures adds 1 to a cost.
    recall_time: float = 6.5  #: Seconds for which a lost object is remembered.
    border_time: float = 3.0  #: The same, if it left over the border, where others come in.
    colour_scale: float = 20.0  #: The difference of colours, in CIELAB.
    distance_scale: float = 4.0  #: The distance from where it should be, as a share of its reach.
    height_scale: float = 0.7  #: The change in the logarithm of its height.
    border_cost: float = 0.3  #: Is added if it left over the picture's border.
    few_frames: float = 6.0  #: An object with fewer confident detections may be false.
    weak_time: float = 0.5  #: Seconds of weak detections after which that count starts again.
    brief_cost: float = 0.3  #: Is added for such an object.
    most_cost: float = 1.25  #: The highest cost of a match.
    cost_margin: float = 0.1  #: By how much the next best match must be worse.
    recognised: float = 0.3  #: The least score of the detections that count, from 0 to 1.
    plain_view: float = 0.3  #: The most of its box that others may cover while its colours count.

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

    # Still objects. A share is of a patch's cells, and pixels are those of the small grey copy.
    still_time: float = 0.22  #: Seconds for which a patch must stay the same to be locked.
    longest_wait: float = 2.0  #: The same at most, for an object that was let go again and again.
    first_change: float = 0.08  #: The share that may change meanwhile.
    settling_time: float = 0.8  #: Seconds for which a lock is new.
    own_change: float = 0.33  #: The share that the object itself may change once it is locked.
    missed_change: float = 0.2  #: The same, while it is not detected.
    least_shift: float = 0.3  #: The pixels by which a patch must shift to have moved.
    certain_shift: float = 0.6  #: The share of its difference that this shift must explain.
    likely_shift: float = 0.3  #: The same, if the detection has moved too, or the lock is new.
    follow_time: float = 0.3  #: Seconds in which a patch makes up for the camera's error.
    covered: float = 0.5  #: The changed share from which an object is out of sight.
    narrow_rim: float = 0.04  #: The share of the rim that changes if something covers a part.
    wide_rim: float = 0.22  #: The same, if it is out of sight.
    covered_time: float = 10.0  #: The most seconds that it is shown behind an undetected thing.
    still_part: float = 0.8  #: The share of a detection that lies inside, if it is of a part.
    credit: float = 30.0  #: Found for T seconds, it may be missed for about this many times T².
    proven_time: float = 1.5  #: Found for this many seconds, it may be missed for ever.
    credible: float = 0.2  #: The least score for that, on a scale from 0 to 1.
    weak_credit: float = 3.0  #: The most seconds for which a weaker one may be missed.
    doubt_time: float = 2.0  #: Seconds after which one that has gone, or a duplicate, is let go.
    box_drift: float = 0.08  #: The box sizes by which a locked edge may differ from the mean.
    box_tolerance: float = 0.025  #: The same, once the mean rests on far more detections.
    more_evidence: float = 4.0  #: How many times as many that takes.
    score_slack: float = 0.04  #: By how much its score may exceed the usual range of its scores.
    release_time: float = 0.12  #: The time constant with which a box leaves its lock.

    # Scores and labels
    score_time: float = 0.2  #: Seconds over which an object's usual score is averaged.
    fall_time: float = 0.4  #: The time constant, in seconds, with which a shown score falls.
    foresight: float = 3.0  #: The seconds that are taken off it for each second of delay.
    fade_time: float = 0.25  #: The time constant, in seconds, with which a missed object fades.
    support_time: float = 2.0  #: The same, for a high score that vouches for later boxes there.
    support_overlap: float = 0.4  #: The least overlap of the two boxes.
    gone: float = 0.5  #: The share of its score that it keeps if later frames miss it too.
    label_votes: float = 2.2  #: The lead, in frames at `DEFAULT_RATE`, that changes a label.

    # What is shown
    hold_time: float = 0.11  #: Seconds for which a missed object is held by default.
    hidden_time: float = 0.42  #: The same, while it is behind another box.
    leaving: float = 0.25  #: The box sizes a second at which an object leaves over the edge.
    longest_blip: float = 0.2  #: If frames are more seconds apart, a box in only one is kept.

    @cached_property
    def packed(self) -> Packed:
        layout = np.dtype([(field.name, np.float64) for field in fields(self)])
        return cast(Packed, np.array([astuple(self)], layout))


#: The form that a kernel takes: an array of one record, which is quicker to pass than the record.
Packed = Sequence[Parameters]
PARAMETERS = Parameters()
