"""All that the stabiliser does besides boxes and scores: it joins their `Timeline` to the rest."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from ..core.boxes import Array
from ..core.detections import Detections
from .fields import FieldKeeper
from .flow import GreyFrame
from .timeline import Timeline


class Shots:
    """Frames go in with `add`, and `pop` gives the oldest one's result.

    Args:
        timeline: Makes a `Timeline` whose ids start at the given number.
    """

    def __init__(self, timeline: Callable[[int], Timeline], delay: int, strength: float) -> None:
        self._timeline, self._fields = timeline(0), FieldKeeper(strength)

    def add(
        self,
        found: Detections,
        ids: Array | None,
        size: Array | None,
        time: float | None,
        image: ArrayLike | GreyFrame | None,
    ) -> None:
        if "ids" in found.fields:
            found = found.with_values(ids=None)
        self._fields.check(found)
        keys = self._timeline.add(found.with_fields({}), ids, size, time)
        self._fields.add(found, keys, time)

    def pop(self) -> Detections:
        return self._fields.pop(self._timeline.pop())
