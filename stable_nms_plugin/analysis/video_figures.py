"""The figures of a video that compare a setting's output with its input, or masks with labels."""

from collections.abc import Sequence
from typing import cast

from ..core.detections import Detections
from ..core.frames import Frame
from ..measures.harm import stray
from ..measures.lag import KeypointLag, lag
from ..measures.shapes import mask_accuracy
from .record import Steadying


def against_input(
    raw: Sequence[Frame], output: Sequence[Frame], confidence: float | None, same_rows: bool = False
) -> Steadying:
    """`same_rows` says that `raw` is the stabiliser's whole input, so that `indices` fit it."""
    if not same_rows:
        output = [frame.with_detections(_without_indices(frame.detections)) for frame in output]
    figures: Steadying = {
        "lag": lag(raw, output, confidence),
        "stray": stray(raw, output, confidence),
    }
    if all(frame.detections.points is None for frame in raw):
        return figures
    points = KeypointLag(confidence)
    points.add_videos(raw, output)
    return cast(Steadying, {**figures, **points.figures()})


def against_labelled_masks(
    frames: Sequence[Frame], confidence: float | None, any_class: bool
) -> Steadying:
    has_masks = any(frame.detections.has_masks for frame in frames)
    if not has_masks or frames[0].truth is None:
        return {}
    return {**mask_accuracy(frames, confidence, any_class)}


def _without_indices(found: Detections) -> Detections:
    return found.with_values(indices=None) if "indices" in found.fields else found
