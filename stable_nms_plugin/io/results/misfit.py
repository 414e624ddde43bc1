"""Name the likely cause when detections would fit their labels far better if read another way."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...core.boxes import Array, extent
from ...core.detections import Detections
from ...core.frames import Frame, Truth
from ...core.overlap import overlaps
from ..syntax import origins

_SAMPLE_FRAMES, _JOIN_FRAMES, _JOIN_RIVALS = 200, 20, 300
_GOOD_FIT, _POOR_FIT, _LEAST_GAIN = 0.6, 0.4, 0.03
_HEADER = "If the file is a table, start it with a header such as frame,id,{},score"


def _as_corners(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2], extent(boxes) - origins.MOT.pixel])


def _as_sizes(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


_CONVENTIONS: dict[str, Callable[[Array], Array]] = {
    "if the numbers that were taken for width and height are the corner at the bottom right. "
    + _HEADER.format("x1,y1,x2,y2"): _as_corners,
    "if the numbers that were taken for left and top are the centre. "
    + _HEADER.format("cx,cy,w,h"): lambda boxes: boxes - np.tile(extent(boxes) / 2, 2),
    "if the numbers that were taken for the corner at the bottom right are width and height": (
        _as_sizes
    ),
    "if x and y change places": lambda boxes: boxes[:, [1, 0, 3, 2]],
    "one pixel further right and down, so their pixels probably count from 0 and not from 1": (
        lambda boxes: boxes + 1
    ),
    "one pixel further left and up, so their pixels probably count from 1 and not from 0": (
        lambda boxes: boxes - 1
    ),
}
_SHIFTS = {
    1: "one frame later, so the two probably do not count frames from the same number",
    -1: "one frame earlier, so either the two do not count frames from the same number, or the"
    " boxes trail their objects",
}


def likely_misfit(frames: Sequence[Frame], name: str, conventions: bool = True) -> str | None:
    """A sentence that names a likely mistake in the labelled frames of `name`, or None.

    Frames may be shifted or joined to the wrong labels. With `conventions`, the boxes and classes
    may be written in another way too.
    """
    labels = {(f.sequence, f.index): f.truth for f in frames if f.truth}
    found = [frame for frame in frames if len(frame.detections)]
    found = found[:: len(found) // _SAMPLE_FRAMES + 1]
    sample = [(f.detections.by_score(), f.sequence, f.index) for f in found]

    def fits(change: Callable[[Array], Array] = np.asarray, shift: int = 0) -> Array:
        return np.array(
            [_fit(change(d.boxes), d.labels, labels.get((s, n + shift))) for d, s, n in sample]
        )

    def readings() -> Iterator[tuple[str, Array]]:
        yield from ((cause, fits(shift=shift)) for shift, cause in _SHIFTS.items())
        if conventions:
            yield from ((cause, fits(change)) for cause, change in _CONVENTIONS.items())

    own = fits()
    better = [(*gain, cause) for cause, other in readings() if (gain := _gain(own, other))]
    if not better and np.isfinite(own).any() and np.nanmean(own) < _POOR_FIT:
        better = [
            (*gain, cause)
            for cause, other in _other_pairings(sample, labels, conventions)
            if (gain := _gain(own, other))
        ]
    if not better:
        return None
    after, before, cause = max(better)
    return (
        f"The boxes of {name} would fit the labels far better (a mean IoU of {after:.2f} instead of"
        f" {before:.2f}) {cause}."
    )


def _other_pairings(
    sample: list[tuple[Detections, int, int]], labels: dict[tuple[int, int], Truth], classes: bool
) -> Iterator[tuple[str, Array]]:
    if classes:
        yield (
            "if classes are ignored, so the two probably do not number their classes alike",
            np.array([_fit(d.boxes, None, labels.get((s, n))) for d, s, n in sample]),
        )
    best = np.full(len(sample), np.nan)
    sequences = sorted({sequence for sequence, _ in labels})
    for row in range(0, len(sample), len(sample) // _JOIN_FRAMES + 1):
        found, own, index = sample[row]
        rivals = sorted(sequences, key=lambda other: abs(other - own))[:_JOIN_RIVALS]
        best[row] = np.fmax.reduce(
            [_fit(found.boxes, found.labels, labels.get((other, index))) for other in rivals]
        )
    yield "in other images or videos, so their ids or names probably differ from the labels'", best


def _fit(boxes: Array, classes: Array | None, truth: Truth | None) -> float:
    """The mean of the highest IoU of the best boxes, of which as many count as there are labels."""
    if not truth:
        return np.nan
    best = slice(len(truth))
    found = Truth.of(boxes[best], None if classes is None else classes[best])
    return float(overlaps(found, Truth.of(truth.boxes) if classes is None else truth).max(1).mean())


def _gain(own: Array, other: Array) -> tuple[float, float] | None:
    """The mean fit in the other reading and in the present one, if the other is far better."""
    both = np.isfinite(other)
    own, other = np.nan_to_num(own[both]), other[both]
    if not len(own) or other.mean() < max(_GOOD_FIT, own.mean() + _LEAST_GAIN):
        return None
    gain, left = other - own, (1 - other.mean()) / (1 - own.mean())
    steadily = len(gain) >= 20 and gain.mean() > 4 * gain.std() / np.sqrt(len(gain))
    return (other.mean(), own.mean()) if left < (0.8 if steadily else 0.3) else None
