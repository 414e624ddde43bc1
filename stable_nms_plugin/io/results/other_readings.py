"""Name the likely cause when detections would fit their labels far better if read another way."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter

import numpy as np

from ...core.boxes import Array, extent
from ...core.detections import Detections
from ...core.frames import Frame, Truth
from ...core.overlap import overlaps
from ..syntax import origins

_SAMPLE_FRAMES, _SAMPLE_LABELS, _JOIN_FRAMES, _JOIN_RIVALS = 200, 5000, 20, 300
_SAME_OBJECT, _LEAST_GAIN = 0.5, 0.02
# The share of the boxes that must find a label. Among many other images, some do so by chance.
_SOME, _MOST = 0.25, 0.75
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
_OTHER_CLASSES = "if classes are ignored, so the two probably do not number their classes alike"
_OTHER_JOIN = "in other images or videos, so their ids or names probably differ from the labels'"


def better_reading(frames: Sequence[Frame], name: str, conventions: bool = True) -> str | None:
    """A sentence that names a likely mistake in the labelled frames of `name`, or None.

    Frames may be shifted or joined to the wrong labels. With `conventions`, the boxes and classes
    may be written in another way too.
    """
    labels = {(f.sequence, f.index): f.truth for f in frames if f.truth}
    found = [frame for frame in frames if len(frame.detections)]
    count = sum(len(frame.truth or ()) for frame in found)
    found = found[:: max(len(found) // _SAMPLE_FRAMES, count // _SAMPLE_LABELS) + 1]
    # Only the best boxes count, and no more of them than there are labels.
    sample = [
        (f.detections.by_score()[: max(len(f.truth or ()), 1)], f.sequence, f.index) for f in found
    ]

    if not sample:
        return None

    def fits(change: Callable[[Array], Array] = np.asarray, shift: int = 0) -> Array:
        return np.concatenate(
            [_fit(change(d.boxes), d.labels, labels.get((s, n + shift))) for d, s, n in sample]
        )

    def readings() -> Iterator[tuple[str, Array, float]]:
        yield from ((cause, fits(shift=shift), _SOME) for shift, cause in _SHIFTS.items())
        if conventions:
            yield from ((cause, fits(change), _SOME) for cause, change in _CONVENTIONS.items())
        if np.mean(own >= _SAME_OBJECT) < _SOME:
            if conventions:
                any_class = [_fit(d.boxes, None, labels.get((s, n))) for d, s, n in sample]
                yield _OTHER_CLASSES, np.concatenate(any_class), _MOST
            yield _OTHER_JOIN, np.concatenate(list(_fits_elsewhere(sample, labels))), _MOST

    own = fits()
    gains = ((_gain(own, other, share), cause) for cause, other, share in readings())
    if not (better := [(*gain, cause) for gain, cause in gains if gain]):
        return None
    _, after, before, cause = max(better, key=itemgetter(0))
    return (
        f"The boxes of {name} would fit the labels far better (a mean IoU of {after:.2f} instead of"
        f" {before:.2f}) {cause}."
    )


def _fits_elsewhere(
    sample: list[tuple[Detections, int, int]], labels: dict[tuple[int, int], Truth]
) -> Iterator[Array]:
    """For some frames, the fit in the image or video that suits them best, and for the rest NaN."""
    sequences = {sequence for sequence, _ in labels}
    for row, (found, own, index) in enumerate(sample):
        tried = row % (len(sample) // _JOIN_FRAMES + 1) == 0
        rivals = sorted(sequences, key=lambda other: abs(other - own)) if tried else []
        truths = filter(None, (labels.get((other, index)) for other in rivals[:_JOIN_RIVALS]))
        fits = (_fit(found.boxes, found.labels, truth) for truth in truths)
        yield max(fits, key=np.sum, default=np.full(len(found), np.nan))


def _fit(boxes: Array, classes: Array | None, truth: Truth | None) -> Array:
    """The highest IoU of each box, or NaN in a frame that has no labels."""
    if not truth:
        return np.full(len(boxes), np.nan)
    labelled = Truth.of(truth.boxes) if classes is None else truth
    return overlaps(Truth.of(boxes, classes), labelled).max(1)


def _gain(own: Array, other: Array, share: float) -> tuple[float, float, float] | None:
    """If the other reading is far better: its total gain, its mean fit, and the present one."""
    own, other = np.nan_to_num(own[np.isfinite(other)]), other[np.isfinite(other)]
    if not len(other) or np.mean(other >= _SAME_OBJECT) < share:
        return None
    found = np.maximum(own, other) >= _SAME_OBJECT  # false boxes fit in no reading
    gain, before, after = (other - own)[found], own[found].mean(), other[found].mean()
    steadily = len(gain) >= 50 and gain.mean() > 5 * gain.std() / np.sqrt(len(gain))
    far_better = gain.mean() > max(_LEAST_GAIN, (1 - before) * (0.12 if steadily else 0.6))
    return (gain.mean() * found.mean(), after, before) if far_better else None
