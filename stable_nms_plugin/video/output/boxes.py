"""Where each object's box is shown: near its estimate, but never far from its detection."""

import math

import numpy as np

from ...core.boxes import Array
from ...core.jit import in_place_kernel, inlined
from ..parameters import Packed, Parameters
from ..tracking.tracker import Step

_EDGE = np.dtype([("position", np.float64), ("velocity", np.float64), ("age", np.float64)])


class Placer:
    """Gives the boxes of one frame after another.

    Up to a `strength` of 1, a box goes from its detection towards its estimate. Above 1, it goes on
    towards a calmer path. Neither depends on the strength, so the result changes smoothly with it.
    Stiffer filters would not do: they fall behind, lose their objects and jump.
    """

    def __init__(self, strength: float, parameters: Parameters) -> None:
        self._strength, self._parameters = strength, parameters.packed
        self._edges = np.zeros((0, 4), _EDGE)

    def place(self, step: Step, estimates: Array, outlook: Array) -> Array:
        boxes, found = np.empty_like(estimates), step.found.boxes
        share = min(self._strength, 1.0)
        _pull(boxes, estimates, found, step.objects, outlook, share, self._parameters)
        if self._strength > 1:
            last, self._edges = self._edges, np.zeros(boxes.shape, _EDGE)
            _calm(
                *(boxes, self._edges, last, step.parents, found),
                *(1 - 1 / self._strength, step.seconds, self._parameters),
            )
        return boxes


@in_place_kernel
def _pull(
    boxes: Array,
    estimates: Array,
    found: Array,
    objects: Array,
    outlook: Array,
    share: float,
    packed: Packed,
) -> None:
    parameters = packed[0]
    for row in range(len(boxes)):
        for axis in range(2):
            half = math.exp(estimates[row, 2 + axis]) / 2
            low, high = estimates[row, axis] - half, estimates[row, axis] + half
            if row < len(found):
                start, end = found[row, axis], found[row, 2 + axis]
                # An object that is seen once keeps exactly its own box.
                pull = share if objects[row].seen + outlook[row].detections > 1 else 0.0
                low = start + pull * _limited(low - start, parameters.stray * (end - start))
                high = end + pull * _limited(high - end, parameters.stray * (end - start))
            boxes[row, axis], boxes[row, 2 + axis] = low, high


@in_place_kernel
def _calm(
    boxes: Array,
    edges: Array,
    last: Array,
    parents: Array,
    found: Array,
    share: float,
    seconds: float,
    packed: Packed,
) -> None:
    """Move each edge by `share` towards a path that keeps its speed while it is near the edge."""
    parameters = packed[0]
    kept = math.exp(-seconds / parameters.calm_time)
    for row in range(len(boxes)):
        sides = boxes[row, 2] - boxes[row, 0], boxes[row, 3] - boxes[row, 1]
        for edge in range(4):
            own, axis = edges[row, edge], edge % 2
            own.position = boxes[row, edge]
            if parents[row] < 0:
                continue
            old = last[parents[row], edge]
            own.age = old.age + 1
            lead = old.position + seconds * old.velocity - own.position
            weight = min(kept, 1 - 1 / own.age)
            own.position += weight * _limited(lead, parameters.calm_slack * sides[axis])
            if row < len(found):
                bound = parameters.stray * (found[row, 2 + axis] - found[row, axis])
                offset = min(max(own.position - found[row, edge], -bound), bound)
                own.position = found[row, edge] + offset
            velocity = (own.position - old.position) / seconds
            own.velocity = velocity + weight * weight * (old.velocity - velocity)
            boxes[row, edge] += share * (own.position - boxes[row, edge])


@inlined
def _limited(move: float, bound: float) -> float:
    """A small move as it is, and a large one as almost `bound`. A hard limit would add a jolt."""
    square = (move / bound) ** 2
    return move / math.sqrt(math.sqrt(1 + square / 2 + square * square))
