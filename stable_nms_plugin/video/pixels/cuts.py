"""Cuts in edited video, as the pixels show them.

A cut is a frame with many patches that motion and light can't explain from the frame before. All
of this works on thumbnails, and flow is computed only if the patches don't match where they are.
"""

import math

import numpy as np

from ...core.boxes import Array, Size
from .image import FrameImage
from .opencv import has_opencv, opencv

_WIDTH, _HEIGHT, _PATCH = 128, 80, 8  # of a thumbnail, in pixels
_BLANK = 3.0  # a picture whose grey levels have a smaller standard deviation shows nothing
_TEXTURE = 0.1  # a patch counts if it has this share of the whole picture's standard deviation
_MATCH = 0.6  # the least correlation of two patches that show the same thing
_FEWEST_PATCHES = 40  # a plainer picture is taken to have this many, so that a few can't decide

# Shares of the patches that are unexplained. In the sample clips, one frame to the next gives up
# to 0.1, another person before the same wall gives 0.2 or more, and another scene 0.5 or more.
_JUMP = 0.16  # a cut within one scene, if the frames before it were calm
_NEW_SCENE = 0.42  # always a cut
_UNREST_KEPT = 0.6  # for each frame since, how much of the share that moved is added to `_JUMP`
_OTHER_LIGHT = 12.0  # a change of the grey level in most places, which may hide or reveal things


class CutFinder:
    """Looks at the frames of one video, in order."""

    def __init__(self) -> None:
        self._can_see = has_opencv()
        self._last: tuple[Array, Size] | None = None
        self._unrest = _JUMP

    def is_cut(self, frame: FrameImage | None) -> bool:
        """Whether this frame starts a new shot. The first frame of a video does not.

        The answer is kept in `frame.cut`, and one that is already there is believed. Without
        pixels or without OpenCV, no cut is found.
        """
        if frame is None:
            return False
        if frame.cut is None:
            frame.cut = self._can_see and self._look(frame)
        else:
            self._last = None
        return frame.cut

    def _look(self, frame: FrameImage) -> bool:
        cv2 = opencv()
        new = cv2.resize(frame.small, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
        _, deviation = cv2.meanStdDev(new)
        if deviation < _BLANK:  # the pictures before and after a black or white one are compared
            return False
        last, self._last = self._last, (new, frame.size)
        if last is None:
            return False
        old, size = last
        limit = min(_JUMP + self._unrest, _NEW_SCENE)
        if abs(np.median(new[::4, ::4].astype(int) - old[::4, ::4])) > _OTHER_LIGHT:
            limit = _NEW_SCENE
        old, new = _in_equal_light(old, new)
        in_place = _mismatch(old, new)
        cut = size != frame.size or (in_place > limit and not _motion_explains(old, new, limit))
        self._unrest = _JUMP if cut else _UNREST_KEPT * max(in_place, self._unrest)
        return cut


def _motion_explains(old: Array, new: Array, limit: float) -> bool:
    """Whether enough patches match along the flow, which is found from rest or after a pan."""
    if _mismatch_along_flow(old, new, (0, 0)) <= limit:
        return True
    cv2 = opencv()
    window = cv2.createHanningWindow((_WIDTH, _HEIGHT), cv2.CV_32F)
    pan, _ = cv2.phaseCorrelate(old * window, new * window)
    return _mismatch_along_flow(old, new, pan) <= limit


def _in_equal_light(*pictures: Array) -> list[Array]:
    """Each picture with a mean of 0 and a deviation of 1, and as much burnt out as the other."""
    cv2, results = opencv(), []
    burnt = max(np.count_nonzero(picture >= 245) for picture in pictures)
    for picture in pictures:
        if burnt:
            picture = np.minimum(picture, np.partition(picture, -burnt, axis=None)[-burnt])
        smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 0.8)
        mean, deviation = (value.item() for value in cv2.meanStdDev(smooth))
        results.append((smooth - mean) / max(deviation, _BLANK))
    return results


def _mismatch_along_flow(old: Array, new: Array, pan: tuple[float, float]) -> float:
    cv2 = opencv()
    places = np.dstack(np.meshgrid(np.arange(_WIDTH) + pan[0], np.arange(_HEIGHT) + pan[1]))
    places = places.astype(np.float32)

    def moved() -> Array:
        return cv2.remap(new, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(1)
    as_bytes = ((45 * picture + 128).clip(0, 255).astype(np.uint8) for picture in (old, moved()))
    places += flow.calc(*as_bytes, None)
    inside = _patch_means(cv2.inRange(places, (0, 0), (_WIDTH - 1, _HEIGHT - 1))) > 0.9 * 255
    return _mismatch(old, moved(), inside) if inside.mean() > 0.3 else math.inf


def _mismatch(old: Array, new: Array, counted: Array | bool = True) -> float:
    """The share of the patches with texture in which the two pictures are not correlated."""
    old_mean, new_mean = _patch_means(old), _patch_means(new)
    old_variance = _patch_means(old * old) - old_mean**2
    new_variance = _patch_means(new * new) - new_mean**2
    covariance: Array = _patch_means(old * new) - old_mean * new_mean
    noise = (_TEXTURE / 2) ** 2
    correlation = (covariance + noise) / np.sqrt((old_variance + noise) * (new_variance + noise))
    counted = counted & (np.maximum(old_variance, new_variance) > _TEXTURE**2)
    return float((correlation[counted] < _MATCH).sum() / max(np.sum(counted), _FEWEST_PATCHES))


def _patch_means(picture: Array) -> Array:
    cv2 = opencv()
    return cv2.resize(picture, (_WIDTH // _PATCH, _HEIGHT // _PATCH), interpolation=cv2.INTER_AREA)
