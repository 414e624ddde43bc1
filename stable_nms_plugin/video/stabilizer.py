"""`VideoStabilizer`: its options, and the forms in which it takes and returns a frame."""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from ..core.boxes import Array, extent
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.options import between, filled
from .forms.arrays import Stabilized, to_array
from .forms.reading import FormReader, Restore
from .options import StabilizerOptions
from .pixels.image import FrameImage
from .shots import Shots
from .timeline import Timeline

if TYPE_CHECKING:
    from torch import Tensor


class _HasCorners(Protocol):
    xyxy: Array


_Whole = TypeVar("_Whole", bound=Detections | _HasCorners)
_ENOUGH_BOXES = 100  # with an area, after which it is clear that the caller gives corners


class VideoStabilizer:
    """Steady any detector's boxes, scores, labels and keypoints over the frames of one video.

    Pass it each frame's detections after NMS, including the weak ones, and apply your score
    threshold to its output.

    Args:
        hold: For how many frames a box is still returned after the detector has lost its object.
            The default is about 0.1 seconds, or 0.4 while it is hidden behind another box.
        delay: How many frames to look ahead. With a delay, boxes are smoothed in both directions,
            short gaps are filled in, and boxes that appear in only one frame are removed.
        strength: Higher values make boxes stiller, and lower values follow the detections more
            closely. At 0, each detection keeps its own box.
    """

    def __init__(self, hold: int | None = None, delay: int = 0, strength: float = 1.0) -> None:
        given = {"hold": hold, "delay": delay, "strength": strength}
        options = filled(StabilizerOptions, given, "VideoStabilizer")
        self.hold: int | None = options["hold"]
        self.delay: int = options["delay"]
        self.strength: float = options["strength"]
        self.reset()

    def reset(self) -> None:
        """Start a new video. Frames that are still waiting because of the delay are discarded."""
        timeline = partial(Timeline, self.hold, self.delay, self.strength)
        self._shots, self._forms = Shots(timeline, self.strength), FormReader()
        self._waiting: deque[Restore] = deque()
        self._time: float | None = None
        self._sound_boxes = 0

    @overload
    def update(
        self,
        boxes: _Whole,
        *,
        size: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        time: float | None = None,
        image: ArrayLike | FrameImage | None = None,
    ) -> _Whole | None: ...

    @overload
    def update(
        self,
        boxes: Tensor,
        scores: Tensor,
        labels: Tensor | None = None,
        landmarks: Tensor | None = None,
        size: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        *,
        time: float | None = None,
        image: ArrayLike | FrameImage | None = None,
    ) -> Stabilized[Tensor] | None: ...

    @overload
    def update(
        self,
        boxes: ArrayLike | None,
        scores: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        landmarks: ArrayLike | None = None,
        size: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        *,
        time: float | None = None,
        image: ArrayLike | FrameImage | None = None,
    ) -> Stabilized[Array] | None: ...

    def update(
        self,
        boxes: Any,
        scores: Any = None,
        labels: Any = None,
        landmarks: Any = None,
        size: Any = None,
        ids: Any = None,
        *,
        time: float | None = None,
        image: ArrayLike | FrameImage | None = None,
    ) -> Any:
        """Take the next frame's detections, and return the steadied ones in the same form.

        Args:
            boxes: `(N, 4)` as `x1, y1, x2, y2` in any unit, or None or `[]` for an empty frame.
                It can also be a whole `Detections`, of this package or of supervision, or an
                Ultralytics `Results`, which brings its own `size` and `image`.
            scores: `(N,)`, on any scale that has no negative values.
            labels: `(N,)` class numbers.
            landmarks: `(N, K, 2)` points, or `(N, K, 3)` with a confidence for each.
            size: The picture's `(width, height)`. Boxes are clipped to it, and an object that
                leaves the picture is not held.
            ids: `(N,)` identities from a tracker, with -1 for a box that has none.
            time: The frame's time in seconds, from any start. Without it, frames are taken to be
                evenly spaced, at 25 a second.
            image: The frame's pixels, RGB or grey. With them, cuts are seen, and masks follow
                the picture. Without them, the stabiliser works from the boxes alone.

        Returns:
            The input's boxes in their order, followed by those that are held or filled in.
            `indices` gives the input row of each box, or -1, and `ids` gives its identity. A row
            that is not finite, or whose box has no area inside the picture, is dropped. With a
            delay, the result is None for the first `delay` calls, and after that belongs to the
            frame `delay` calls ago.
        """
        given = self._forms.read(boxes, scores, labels, landmarks)
        ids = _checked_ids(given.found.ids if ids is None else ids, len(given.found))
        size = _checked_size(given.size if size is None else size)
        time = _checked_time(time, self._time)
        if self._sound_boxes < _ENOUGH_BOXES:
            self._sound_boxes += _count_sound(given.found.boxes, self._sound_boxes)
        self._shots.add(given.found, ids, size, time, given.image if image is None else image)
        self._waiting.append(given.restore)
        self._time = self._time if time is None else time
        return self._next_result() if len(self._waiting) > self.delay else None

    def update_with_detections(self, detections: _Whole) -> _Whole | None:
        """The same as `update`, under the name that supervision's `DetectionsSmoother` uses."""
        return self.update(detections)

    def flush(self) -> list[Any]:
        """Return the results of the frames that are still waiting, in the form `update` gives."""
        return [self._next_result() for _ in range(len(self._waiting))]

    def _next_result(self) -> Any:
        return self._waiting.popleft()(self._shots.pop())


def _count_sound(boxes: Array, so_far: int) -> int:
    """How many boxes have an area. If more than have had one so far are inside out, refuse them."""
    sides = extent(boxes)
    sound = (sides > 0).all(1).sum()
    if ((sides < 0).any(1) & (boxes[:, 2:] > 0).all(1)).sum() > so_far + sound:
        raise InputError(
            "boxes must be x1, y1, x2, y2, but most of these end before they start. If they are"
            " x, y, width, height, add x and y to the last two"
        )
    return int(sound)


def _checked_time(time: Any, last: float | None) -> float | None:
    if time is None:
        return None
    seconds: float = between()("time", time)
    if last is not None and seconds < last:
        raise InputError(
            f"time must not go backwards; got {seconds} after {last}. Call reset() to start a new"
            " video"
        )
    return seconds


def _checked_ids(ids: Any, count: int) -> Array | None:
    if ids is None or not count:
        return None
    numbers = to_array(ids, "ids")
    if numbers.shape != (count,):
        raise InputError(f"ids must be ({count},), one for each box; got shape {numbers.shape}")
    known = numbers >= 0
    if (numbers[known] != numbers[known].round()).any() or np.isinf(numbers).any():
        raise InputError("ids must be whole numbers, with -1 for a box that has none")
    with np.errstate(invalid="ignore"):  # NaN is no id
        whole = np.where(known, to_array(ids, "ids", np.int64), -1)
    values, counts = np.unique(whole[known], return_counts=True)
    if (counts > 1).any():
        raise InputError(f"ids must differ within a frame; got {values[counts > 1][0]} twice")
    return whole


def _checked_size(size: Any) -> Array | None:
    if size is None:
        return None
    sides = to_array(size, "size")
    if sides.shape != (2,) or not (sides > 0).all():
        raise InputError(f"size must be the picture's (width, height), both above 0; got {size!r}")
    return sides
