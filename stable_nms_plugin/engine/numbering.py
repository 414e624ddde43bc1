"""The ids that users see. They count from 1, and only objects that are shown get one."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..core.detections import Detections
from .steady_frame import SteadyFrame

_MOST_REMEMBERED = 20_000  # objects. The one that has been absent for longest is forgotten first.


class Numbering:
    """Is given the frames of one video in order, with the stabiliser's own ids.

    An object gets its id when it first reaches the score `shown`. Until then its id is -1.
    """

    def __init__(self, shown: float | None) -> None:
        self._shown = -np.inf if shown is None else shown
        self._numbers, self._count = OrderedDict[int, int](), 0

    def __call__(self, found: Detections) -> Detections:
        if found.ids is None:
            return found
        numbers, ids = self._numbers, np.full(len(found), -1)
        for row in np.argsort(-found.scores, kind="stable").tolist():
            own = int(found.ids[row])
            if own not in numbers and own >= 0 and found.scores[row] >= self._shown:
                numbers[own] = self._count = self._count + 1
            if own in numbers:
                ids[row] = numbers[own]
                numbers.move_to_end(own)
        while len(numbers) > _MOST_REMEMBERED:
            numbers.popitem(last=False)
        return found.with_values(ids=ids)


def numbered(frames: Iterable[SteadyFrame], shown: float | None) -> Iterator[SteadyFrame]:
    numbering = lru_cache(maxsize=1)(Numbering(shown))  # an idle camera repeats its detections
    return (replace(frame, detections=numbering(frame.detections)) for frame in frames)
