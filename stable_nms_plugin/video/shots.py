"""All that the stabiliser does besides boxes and scores: it joins their `Timeline` to the rest.

A shot is the frames from one cut to the next. Each has its own timeline, so nothing crosses a cut.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import ArrayLike

from ..core.boxes import Array
from ..core.detections import Detections
from .fields.keeper import FieldKeeper
from .pixels.image import FrameImage, usable_frame
from .pixels.scene import Scene
from .timeline import Timeline


class _Shot(NamedTuple):
    timeline: Timeline
    fields: FieldKeeper


class Shots:
    """Frames go in with `add`, and `pop` gives the oldest one's result.

    Args:
        timeline: Makes a `Timeline` whose ids start at the given number.
    """

    def __init__(self, timeline: Callable[[int], Timeline], strength: float) -> None:
        self._timeline, self._strength = timeline, strength
        self._scene, self._next_id = Scene(), 0
        self._shot = self._new_shot()
        self._waiting: deque[_Shot] = deque()  # the shot of each frame

    def add(
        self,
        found: Detections,
        ids: Array | None,
        size: Array | None,
        time: float | None,
        image: ArrayLike | FrameImage | None,
    ) -> None:
        if "ids" in found.fields:
            found = found.with_values(ids=None)
        self._shot.fields.check(found)
        frame = None if image is None else usable_frame(image, size)
        if self._scene.look(frame):
            self._shot = self._new_shot()
        keys = self._shot.timeline.add(found.with_fields({}), ids, size, time, frame)
        self._next_id = int(keys.max(initial=self._next_id - 1)) + 1
        self._shot.fields.add(found, keys, time, frame)
        self._waiting.append(self._shot)

    def pop(self) -> Detections:
        timeline, fields = self._waiting.popleft()
        return fields.pop(timeline.pop())

    def _new_shot(self) -> _Shot:
        return _Shot(self._timeline(self._next_id), FieldKeeper(self._strength))
