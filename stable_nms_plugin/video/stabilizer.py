"""`VideoStabilizer`: its options, and the forms in which it takes and returns a frame."""

from __future__ import annotations

from collections import deque
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from .flow import GreyFrame
from .forms.arrays import Stabilized, to_array
from .forms.reading import FormReader, Restore
from .shots import Shots
from .timeline import Timeline

if TYPE_CHECKING:
    from torch import Tensor


class _HasCorners(Protocol):
    xyxy: Array


_Whole = TypeVar("_Whole", bound=Detections | _HasCorners)
_HOLD, _HOLD_HIDDEN = 2, 10


class VideoStabilizer:
    """Steady any detector's boxes, scores, labels and keypoints over the frames of one video.

    Pass it each frame's detections after NMS, including the weak ones, and apply your score
    threshold to its output.

    Args:
        hold: For how many frames a box is still returned after the detector has lost its object.
            The default is 2, or up to 10, with a low score, while it is hidden behind another box.
        delay: How many frames to look ahead. With a delay, boxes are smoothed in both directions,
            short gaps are filled in, and boxes that appear in only one frame are removed.
        strength: Higher values make boxes stiller, and lower values follow the detections more
            closely. At 0, each detection keeps its own box.
    """

    def __init__(self, hold: int | None = None, delay: int = 0, strength: float = 1.0) -> None:
        hold, hold_hidden = (_HOLD, _HOLD_HIDDEN) if hold is None else (hold, hold)
        for name, frames in ("hold", hold), ("delay", delay):
            if isinstance(frames, bool) or not isinstance(frames, Integral) or frames < 0:
                raise InputError(f"{name} must be a number of frames, 0 or more; got {frames!r}")
        if isinstance(strength, bool) or not (
            isinstance(strength, Real) and 0 <= strength < np.inf
        ):
            raise InputError(f"strength must be a number, 0 or more; got {strength!r}")
        self.hold: int = int(hold)
        self.delay: int = int(delay)
        self.strength: float = float(strength)
        self._hold_hidden: int = int(hold_hidden)
        self.reset()

    def reset(self) -> None:
        """Start a new video. Frames that are still waiting because of the delay are discarded."""
        timeline = partial(Timeline, self.hold, self._hold_hidden, self.delay, self.strength)
        self._shots, self._forms = Shots(timeline, self.delay, self.strength), FormReader()
        self._waiting: deque[Restore] = deque()

    @overload
    def update(
        self,
        boxes: _Whole,
        *,
        size: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        time: float | None = None,
        image: ArrayLike | GreyFrame | None = None,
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
        image: ArrayLike | GreyFrame | None = None,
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
        image: ArrayLike | GreyFrame | None = None,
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
        image: ArrayLike | GreyFrame | None = None,
    ) -> Any:
        """Take the next frame's detections, and return the steadied ones in the same form.

        Args:
            boxes: `(N, 4)` as `x1, y1, x2, y2` in any unit, or None or `[]` for an empty frame.
                It can also be a whole `Detections`, of this package or of supervision.
            scores: `(N,)`, on any scale that has no negative values.
            labels: `(N,)` class numbers.
            landmarks: `(N, K, 2)` points, or `(N, K, 3)` with a confidence for each.
            size: The picture's `(width, height)`. Boxes are clipped to it, and an object that
                leaves the picture is not held.
            ids: `(N,)` identities from a tracker, with -1 for a box that has none.

        Returns:
            The input's boxes in their order, followed by those that are held or filled in.
            `indices` gives the input row of each box, or -1, and `ids` gives its identity. A row
            that is not finite, or whose box has no area, is dropped. With a delay, the result is
            None for the first `delay` calls, and after that belongs to the frame `delay` calls ago.
        """
        given = self._forms.read(boxes, scores, labels, landmarks)
        ids = _checked_ids(given.found.ids if ids is None else ids, len(given.found))
        size = _checked_size(given.size if size is None else size)
        self._shots.add(given.found, ids, size, time, given.image if image is None else image)
        self._waiting.append(given.restore)
        return self._next_result() if len(self._waiting) > self.delay else None

    def update_with_detections(self, detections: _Whole) -> _Whole | None:
        """The same as `update`, under the name that supervision's `DetectionsSmoother` uses."""
        return self.update(detections)

    def flush(self) -> list[Any]:
        """Return the results of the frames that are still waiting, in the form `update` gives."""
        return [self._next_result() for _ in range(len(self._waiting))]

    def _next_result(self) -> Any:
        return self._waiting.popleft()(self._shots.pop())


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
