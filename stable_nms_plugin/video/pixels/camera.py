"""The camera's motion, from corners that are followed through the frames.

Corners are followed from a key frame, and not from the frame before, so that a slow pan adds up
while noise does not. A camera that rests has no motion at all, not merely a small one.
"""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, centre, extent, size_of
from .image import CameraPose, FrameImage
from .opencv import opencv

#: The motion of a camera that rests.
NO_MOTION = np.eye(3)

# Lengths are in pixels of `FrameImage.grey`.
_MOST_CORNERS, _FEWEST_CORNERS = 64, 8
_WINDOW, _LEVELS = 11, 3  # of the Lucas-Kanade method
_AGREEING = 0.7  # how far a corner may be from where the camera's motion puts it
_RESTING = 0.25  # a smaller move of the picture is noise, unless the camera is already moving
_CLEAR = 3.0  # so is one that is under this many times the corners' error, as shadows cause it
_SETTLING_FRAMES = 10  # without such a move, after which the camera rests again
_LEAST_SPAN = 0.35  # the share of the picture that agreeing corners span, or they are one object
_BACKGROUND_SHARE = 0.2  # of the corners. If so many stay in place, the others are on objects.
# A new key frame is taken after this many frames or pixels, or when fewer of its corners agree.
_KEY_FRAME_AGE, _KEY_FRAME_DISTANCE, _KEY_FRAME_SHARE = 25, 10, 0.7
_WIDEST_ZOOM = 1e6  # the pose starts again beyond this, as it does after hours of driving


class _KeyFrame(NamedTuple):
    grey: Array
    corners: Array
    pose: Array


class CameraTracker:
    """Looks at the frames of one shot, in order."""

    def __init__(self) -> None:
        self._key: _KeyFrame | None = None
        self._age = self._agreeing = 0  # of the key frame, and the most corners that have agreed
        self._start_again()

    def pose_in(self, image: FrameImage) -> CameraPose:
        self._age += 1
        if self._key is None or not self._follow(self._key, image.grey):
            self._start_again()
            self._age = _KEY_FRAME_AGE
        if self._age >= _KEY_FRAME_AGE:
            self._key = _KeyFrame(image.grey, _corners(image), self._pose)
            self._age = self._agreeing = 0
        # OpenCV puts a pixel's centre at whole numbers.
        to_grey = np.diag([*image.grey_scale, 1.0]) - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
        return CameraPose(self._origin, np.linalg.inv(to_grey) @ self._pose)

    def _start_again(self) -> None:
        self._origin, self._calm_frames = object(), _SETTLING_FRAMES
        self._pose = self._last_move = NO_MOTION

    def _follow(self, key: _KeyFrame, grey: Array) -> bool:
        """Update the pose, and say whether the picture shows it."""
        if len(key.corners) < _FEWEST_CORNERS or key.grey.shape != grey.shape:
            return False
        to_scenery = np.linalg.inv(key.pose)
        expected = move_points(self._pose @ to_scenery, key.corners)
        start, expected, found = _find_again(key, grey, expected)
        if len(start) < _FEWEST_CORNERS:
            return False
        motion, agrees = opencv().estimateAffinePartial2D(
            start, found, ransacReprojThreshold=_AGREEING, maxIters=100
        )
        if motion is None:
            return False
        pose, agrees = np.vstack([motion, [0, 0, 1]]) @ key.pose, agrees.ravel() > 0
        start, found_in_all, found = start[agrees], found, found[agrees]
        move = _median_distance(found, move_points(self._last_move @ to_scenery, start))
        error = _median_distance(found, move_points(motion, start))
        has_moved = move > max(_RESTING, _CLEAR * error)
        in_place = np.hypot(*(found_in_all - expected).T) < _RESTING
        if has_moved and move > _AGREEING and self._is_resting() and _is_background(in_place):
            has_moved, agrees = False, in_place
        elif (has_moved or not self._is_resting()) and not _is_plausible(pose, found, grey):
            return False
        self._calm_frames += 1
        if has_moved:
            self._last_move, self._calm_frames = pose, 0
        if not self._is_resting():
            self._pose = pose
        self._agreeing = max(self._agreeing, agrees.sum(), len(key.corners) // 2)
        is_far = _median_distance(found, start) > _KEY_FRAME_DISTANCE
        if is_far or agrees.sum() < _KEY_FRAME_SHARE * self._agreeing:
            self._age = _KEY_FRAME_AGE
        return True

    def _is_resting(self) -> bool:
        return self._calm_frames >= _SETTLING_FRAMES


def camera_motion(start: CameraPose | None, end: CameraPose | None) -> Array | None:
    """The 3 × 3 matrix that moves the scenery from one frame to another, if that is known.

    For a camera that rests, it is `NO_MOTION` itself.
    """
    if start is None or end is None or start.origin is not end.origin:
        return None
    if (start.matrix == end.matrix).all():
        return NO_MOTION
    return end.matrix @ np.linalg.inv(start.matrix)


def move_points(motion: Array, points: Array) -> Array:
    return points if motion is NO_MOTION else points @ motion[:2, :2].T + motion[:2, 2]


def move_boxes(motion: Array, boxes: Array) -> Array:
    """Each box follows its centre and the zoom. It stays upright, and does not grow by turning."""
    if motion is NO_MOTION:
        return boxes
    centres, halves = move_points(motion, centre(boxes)), extent(boxes) * zoom_of(motion) / 2
    return np.concatenate([centres - halves, centres + halves], -1)


def zoom_of(motion: Array) -> float:
    return float(abs(motion[0, 0] * motion[1, 1] - motion[0, 1] * motion[1, 0]) ** 0.5)


def _corners(image: FrameImage) -> Array:
    """The best corners, spread over the picture."""
    spacing = 0.7 * (image.small.size / _MOST_CORNERS) ** 0.5
    corners = opencv().goodFeaturesToTrack(image.small, _MOST_CORNERS, 0.005, spacing)
    if corners is None:
        return np.zeros((0, 2), np.float32)
    scale = np.divide(size_of(image.grey), size_of(image.small))
    return ((corners[:, 0] + 0.5) * scale - 0.5).astype(np.float32)


def _find_again(key: _KeyFrame, grey: Array, expected: Array) -> tuple[Array, Array, Array]:
    """For the corners that are found: where they were, where they were expected, where they are."""
    cv2 = opencv()
    found, arrived, _ = cv2.calcOpticalFlowPyrLK(
        key.grey,
        grey,
        key.corners,
        expected.astype(np.float32),
        winSize=(_WINDOW, _WINDOW),
        maxLevel=_LEVELS,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    arrived = arrived.ravel() > 0
    return key.corners[arrived], expected[arrived], found[arrived]


def _median_distance(first: Array, second: Array) -> float:
    return float(np.sort(np.hypot(*(first - second).T))[len(first) // 2])


def _is_background(in_place: Array) -> bool:
    return in_place.sum() >= max(_BACKGROUND_SHARE * len(in_place), _FEWEST_CORNERS)


def _is_plausible(pose: Array, corners: Array, grey: Array) -> bool:
    if len(corners) < _FEWEST_CORNERS or not 1 / _WIDEST_ZOOM < zoom_of(pose) < _WIDEST_ZOOM:
        return False
    return np.ptp(corners, 0).prod() > _LEAST_SPAN * grey.size
