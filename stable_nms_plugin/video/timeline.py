"""The objects of a video, frame after frame."""

from collections import deque

import numpy as np

from ..core.boxes import Array, area
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.overlap import best_pairs, overlaps


class Timeline:
    def __init__(self, hold: int, strength: float) -> None:
        self.hold, self.gain = hold, 1 / (1 + 0.5 * strength)
        self.last = Detections.none().with_values(ids=np.zeros(0, int))
        self.unseen, self.count = np.zeros(0, int), 0
        self.results: deque[Detections] = deque()

    def add(self, found: Detections, ids: Array, size: tuple[float, float] | None) -> None:
        if (found.scores < 0).any():
            raise InputError("scores can't be negative. For logits, pass their sigmoid")
        with np.errstate(invalid="ignore"):
            rows = np.flatnonzero(
                np.isfinite(found.boxes.sum(1) + found.scores) & (area(found.boxes) > 0)
            )
        found, ids, last = found[rows], ids[rows], self.last
        overlap = overlaps(last, found)
        old, new = best_pairs(overlap * (overlap > 0.3))
        boxes, scores = found.boxes.astype(float), found.scores.astype(float)
        boxes[new] += (1 - self.gain) * (last.boxes[old] - boxes[new])
        scores[new] += 0.7 * (last.scores[old] - scores[new])
        own = self.count + np.arange(len(found))
        own[new], self.count = last.ids[old], self.count + len(found)
        held = np.setdiff1d(np.flatnonzero(self.unseen < self.hold), old)
        seen = found.with_values(
            boxes=boxes, scores=scores, ids=np.where(ids < 0, own, ids), indices=rows
        )
        self.unseen = np.append(np.zeros(len(found), int), self.unseen[held] + 1)
        self.last = Detections.concatenate([seen, last[held].with_values(indices=None)])
        shown = self.last.boxes.clip(0, size * 2) if size else self.last.boxes
        self.results.append(self.last.with_values(boxes=shown)[np.arange(len(self.last))])

    def pop(self) -> Detections:
        return self.results.popleft()
