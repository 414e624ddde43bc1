"""What the boxes tell about the camera: a shake, a sudden jerk, or a cut to another scene."""

import numpy as np

from ...core.boxes import Array
from ...core.jit import in_place_kernel
from ..parameters import Parameters
from .association import Links, linked_shares

_WITNESSES = 8  # the most confident boxes of each frame


def is_cut(links: Links, parameters: Parameters) -> bool:
    """Whether the confident objects are gone, and others that are about as confident have come."""
    before, after = np.split(links.candidates["score"], [links.known])
    unlinked = max(linked_shares(links.candidates, links.known)) < parameters.cut
    return unlinked and after.max() > before.max() / 2


def sudden_shift(links: Links, parameters: Parameters) -> Array:
    """The shift that lays several expected boxes clearly better over the detections, or else 0."""
    shapes, scores, labels = links.shapes, links.candidates["score"], links.candidates["label"]
    unseen = links.candidates["unseen"][: links.known]
    old = np.flatnonzero(unseen == unseen.min())
    old = old[np.argsort(-scores[old])[:_WITNESSES]]
    new = links.known + np.argsort(-scores[links.known :])[:_WITNESSES]
    a, b, alike = shapes[old, None], shapes[new], labels[old, None] == labels[new]
    offsets = b[:, :2] - a[..., :2]
    shifts = np.vstack(
        [[0, 0], offsets[alike & (_overlap(a, b, 0 * offsets) > parameters.jerk_overlap)]]
    )
    overlap = alike * _overlap(a, b, offsets - shifts[:, None, None])
    fits = (overlap**2 * np.minimum(scores[old, None], scores[new])).max(2).sum(1)
    shared = (overlap.max(2) > parameters.jerk_overlap).sum(
        1
    ) > 1  # one box alone may have moved by itself
    clear = fits > max(parameters.jerk_gain * fits[0], parameters.jerk_share * scores[old].sum())
    return shifts[np.argmax(fits * (shared & clear))]


def _overlap(a: Array, b: Array, offsets: Array) -> Array:
    """The IoU of boxes of these sizes whose centres are `offsets` apart."""
    first, second = a[..., 2:], b[..., 2:]
    sides = np.minimum((first + second) / 2 - np.abs(offsets), np.minimum(first, second)).clip(0)
    return sides.prod(-1) / (first.prod(-1) + second.prod(-1) - sides.prod(-1))


@in_place_kernel
def shake(
    shift: Array, candidates: Array, shapes: Array, known: int, ages: Array, errors: Array
) -> None:
    """Add to `shift` how far all linked boxes are from their forecasts together.

    Objects that are easy to predict count most. The mean is reduced by its own uncertainty, so that
    objects which move by themselves do not move the others.
    """
    for axis in range(2):
        count = total = moment = square = 0.0
        for old in range(known):
            new = candidates[old].partner
            if new >= 0 and ages[old, axis] > 1:
                side, miss = shapes[new, 2 + axis], shapes[new, axis] - shapes[old, axis]
                weight = candidates[new].score / (side * side * (errors[old, axis] + 1e-6))
                count, total = count + 1, total + weight
                moment, square = moment + weight * miss, square + weight * miss * miss
        mean = moment / total
        uncertainty = (square / total - mean * mean) / (count - 2)
        if count > 2 and 2 * uncertainty < mean * mean and mean != 0:
            shift[axis] += mean - 2 * max(uncertainty, 0.0) / mean
