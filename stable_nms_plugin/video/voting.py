"""Steadying masks: those of the neighbouring frames are moved along the flow, and vote."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, extent
from ..core.masks import Patch
from .flow import Flow, opencv, places_in, sample

#: How many frames on each side have a vote.
REACH = 4
#: A mask with a lower score is seldom shown, so no time is spent on it.
LEAST_SCORE = 0.2
_FADE = 0.95  # the share of its weight that a vote keeps for each frame of distance
_CELL, _MOST_CELLS = 2.0, 128  # the votes are counted on a grid no finer than this, in pixels


class Neighbour(NamedTuple):
    """The next frame in one direction: the flow that leads there, and the object's mask in it."""

    flow: Flow
    mask: Patch | None


def vote(own: Patch, weight: float, sides: Iterable[Sequence[Neighbour]]) -> Array:
    """The mean of `own`, which has this weight, and the same object's masks in other frames.

    A vote weighs 1 at most. It weighs less wherever the picture changes along the flow, because
    there the flow is wrong or the place was hidden.
    """
    cv2, size = opencv(), own.values.shape[::-1]
    columns, rows = np.ceil(extent(own.box) / _CELL).clip(8, _MOST_CELLS).clip(1, size).astype(int)
    start = places_in(own.box, (rows, columns))
    total, weights = np.zeros((2, rows, columns), np.float32)
    for side in sides:
        places, trust = start, np.ones_like(total)
        for flow, mask in side:
            places, match = flow.follow(places)
            trust *= _FADE * match
            if mask is not None:
                total += trust * sample(mask.values.astype(np.float32), mask.box, places)
                weights += trust
    total, weights = cv2.resize(total, size), cv2.resize(weights, size)
    return (weight * own.values.astype(np.float32) + total) / (weight + weights)
