"""On which frames of a video the detector runs."""

from typing import Literal

import numpy as np

from ...core.boxes import Array, Size, area, extent, size_of
from ...core.detections import Detections
from ...core.frames import Frame
from ...core.overlap import overlaps
from ..pixels.flow import places_in
from ..pixels.image import FrameImage
from ..pixels.opencv import opencv
from ..pixels.propagation import follow, median_move, points_in, shifted
from ..pixels.scene import Scene

Every = int | Literal["auto"]

_LONGEST_GAP = 0.25  # seconds after a detected frame at which the next one is due
_MOST_SKIPPED = 30  # frames, which all wait in memory
_WATCHED, _MOST_WATCHED = 0.1, 32  # the least score of a box that is watched, and their number
_NOTICED = 0.2  # weaker boxes come and go even in an empty scene, so that counts as no error

# Each frame adds three squares to the doubt, and squares keep the noise of calm video small. They
# are of the share of points that disagree with their box, of how wrong the carried boxes were last
# time, and of the share of boxes that are weak and move, which the detector may miss next time.
_MOST_DOUBT = 0.4
_APART = 0.03  # box sizes by which a point's move may differ from that of its box
_WRONG = 0.5  # the error in IoU or score that counts as much as all points disagreeing
_SURE = 0.6  # the score from which a box is not weak
_MOVING = 0.01  # box sizes in a frame

_REDUCTION = 4  # of `FrameImage.grey`, in the search for new motion
_CAMERA_GRID = (6, 8)  # the rows and columns of points that show how the camera moves
_CHANGED = 15  # grey levels
_MARGIN = 0.1  # box sizes round a box, in which motion belongs to it
_NEW_MOTION = 0.002  # the share of the picture that must move, beyond twice what did before


class Schedule:
    """Is asked about each frame of one video, in order. The same video gives the same answers.

    The first frame of each shot is always wanted. After it comes every Nth frame or, with `auto`,
    each frame whose detections the flow can't supply.

    Attributes:
        needs_results: Whether `saw` must be given a wanted frame's detections before the next
            frame is asked about.
    """

    def __init__(self, every: Every) -> None:
        if every == "auto":
            opencv()
        self._every, self.needs_results = every, every == "auto"
        self._scene, self._watch = Scene(), _Watch()
        self._wanted_at: float | None = None  # the time of the last frame that was wanted
        self._skipped = 0

    def wants(self, frame: Frame, image: FrameImage | None) -> bool:
        if self._every == 1:
            return True
        if self._scene.look(image):
            self._wanted_at, self._watch = None, _Watch()
        time = frame.seconds
        if self._every == "auto":
            due = self._watch.is_lost(image) or self._skipped >= _MOST_SKIPPED
            due |= self._wanted_at is not None and time - self._wanted_at >= _LONGEST_GAP
        else:
            due = self._skipped + 1 >= self._every
        if due or self._wanted_at is None:
            self._wanted_at, self._skipped = time, 0
            return True
        self._skipped += 1
        return False

    def saw(self, found: Detections) -> None:
        """Take the detections of the last frame that was wanted."""
        if self.needs_results:
            self._watch.restart(found)


class _Watch:
    """Follows the last detections through a shot, and notices when they are out of date."""

    def __init__(self) -> None:
        self._image: FrameImage | None = None
        self._found = Detections.none()
        self._doubt = self._error = 0.0
        self._motion = self._known_motion = 0.0  # outside the boxes, as shares of the picture

    def restart(self, found: Detections) -> None:
        """Take new detections. The more they differ from the carried ones, the less they last."""
        found = Detections(found.boxes, found.scores)[area(found.boxes) > 0]
        found = found.at_least(_WATCHED).by_score()[:_MOST_WATCHED]
        old, new = self._found.scores[:, None], found.scores
        likeness = overlaps(self._found, found) * np.minimum(old, new) / np.maximum(old, new)
        best = np.concatenate([likeness.max(1, initial=0), likeness.max(0, initial=0)])
        both = Detections.concatenate([self._found, found])
        self._error = _mean_over(both, (1 - best) * (both.scores >= _NOTICED))
        self._found, self._doubt, self._known_motion = found, 0.0, self._motion

    def is_lost(self, image: FrameImage | None) -> bool:
        """Go on to the next frame, and say whether it needs the detector."""
        last, self._image = self._image, image
        if last is None or image is None or last.size != image.size:
            return True
        inside = points_in(self._found.boxes)
        scenery = places_in(np.array([0, 0, *image.size]), _CAMERA_GRID).reshape(-1, 2)
        moves = follow(np.vstack([scenery, *inside]), last, image)
        self._carry(moves[len(scenery) :].reshape(inside.shape))
        moving = _moving(last, image, scenery, moves[: len(scenery)])
        self._motion = _share_outside(moving, self._found.boxes, image.size)
        return self._doubt > _MOST_DOUBT or self._motion > _NEW_MOTION + 2 * self._known_motion

    def _carry(self, moves: Array) -> None:
        shifts, sizes = median_move(moves), np.sqrt(area(self._found.boxes))
        agree = np.linalg.norm(moves - shifts[:, None], axis=2) < _APART * sizes[:, None]
        self._doubt += _mean_over(self._found, 1 - agree.mean(1)) ** 2 + (self._error / _WRONG) ** 2
        unsure = (self._found.scores >= _NOTICED) & (self._found.scores < _SURE)
        moves_on = np.linalg.norm(shifts, axis=1) > _MOVING * sizes
        self._doubt += _mean_over(self._found, unsure & moves_on) ** 2
        self._found = shifted(self._found, shifts)


def _mean_over(found: Detections, values: Array) -> float:
    """The mean of a value for each box, in which large and confident boxes count most."""
    weights = found.scores**2 * area(found.boxes)
    return float(weights @ values / weights.sum()) if weights.any() else 0.0


def _share_outside(moving: Array, boxes: Array, size: Size) -> float:
    margins, outside = _MARGIN * extent(boxes), moving.copy()
    scale = np.tile(np.divide(size_of(moving), size), 2)
    cells = ((boxes + np.hstack([-margins, margins])) * scale).clip(0).astype(int)
    for left, top, right, bottom in cells:
        outside[top : bottom + 1, left : right + 1] = False
    return float(outside.mean())


def _moving(last: FrameImage, image: FrameImage, places: Array, moves: Array) -> Array:
    """A coarse map of what has changed, apart from the camera's move that these places show."""
    cv2, known = opencv(), np.isfinite(moves[:, 0])
    size = [side // _REDUCTION for side in size_of(image.grey)]
    old, new = (cv2.resize(one.grey, size, interpolation=cv2.INTER_AREA) for one in (last, image))
    if known.sum() >= 3:
        scale = np.divide(size, image.size)
        ends = (places[known] * scale - 0.5, (places + moves)[known] * scale - 0.5)
        camera, _ = cv2.estimateAffinePartial2D(*ends, ransacReprojThreshold=0.5)
        if camera is not None:  # what has just come into view is left as it is in the new frame
            old = cv2.warpAffine(old, camera, size, new.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    # A level that is found within a cell of its place is put down to parallax.
    brighter = cv2.subtract(new, cv2.dilate(old, None))
    darker = cv2.subtract(cv2.erode(old, None), new)
    return np.maximum(brighter, darker) > _CHANGED
