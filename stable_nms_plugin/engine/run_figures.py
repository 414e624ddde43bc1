"""Measuring a video without labels, before and after, as its frames go by.

These are the measures of `compare`. Their sums are kept, which add up over videos.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields

from ..measures.harm import Stray
from ..measures.lag import KeypointLag, Lag
from ..measures.pixels import PixelMeasures
from ..measures.sums import Sums, added, figure_of
from ..measures.video import VideoSteadiness
from ..storage.records import VideoRecord
from .classes import Labels, with_labels
from .steady_frame import SteadyFrame

_LAGS = "lag", "keypoint_lag"


@dataclass(frozen=True)
class Steadiness:
    """Figures that need no labels. Each is None where there was too little to measure.

    Attributes:
        setting: The setting that the figures describe.
        flicker: How often a box appears or disappears, for each frame of an object's life.
        jitter: The shake that is left after smooth motion, in box sizes.
        jitter_pixels: The same for a box's edges, in pixels.
        lag: By how many frames the boxes trail the detector's own.
        keypoint_jitter: The shake of keypoints, in box sizes.
        mask_jitter: The share of a mask that changes from one frame to the next, along the flow.
        stray: The furthest that a box's edge was from its detection, in box sizes.
        keypoint_lag: By how many frames the keypoints trail the detector's own.
        keypoint_distance: How far the keypoints are from the detector's own, in box sizes.
        still_moves: The share of frames in which the box of a still object moves by a pixel.
    """

    setting: str
    flicker: float | None = None
    jitter: float | None = None
    jitter_pixels: float | None = None
    lag: float | None = None
    keypoint_jitter: float | None = None
    mask_jitter: float | None = None
    stray: float | None = None
    keypoint_lag: float | None = None
    keypoint_distance: float | None = None
    still_moves: float | None = None

    @classmethod
    def of(cls, setting: str, side: str, videos: Iterable[VideoRecord]) -> "Steadiness":
        """The figures of several videos together. `side` is `before` or `after`."""
        return cls(setting, **_figures(added(_sums_in(video, side) for video in videos)))


class BeforeAndAfter:
    """Measures the frames in which the detector ran. A filled frame has no "before" to compare."""

    def __init__(self, confidence: float, labels: Labels) -> None:
        self._confidence, self._labels = confidence, labels
        self._boxes = VideoSteadiness(confidence), VideoSteadiness(confidence)
        self._pixels = PixelMeasures(confidence), PixelMeasures(confidence)
        self._lags, self._stray = (Lag(confidence), KeypointLag(confidence)), Stray(confidence)
        self._frames = self._measured = self._count = 0

    def passing(self, frames: Iterable[SteadyFrame]) -> Iterator[SteadyFrame]:
        for frame in frames:
            self._add(frame)
            yield frame

    def fill_in(self, record: VideoRecord) -> None:
        before, after = ({**b.sums(), **p.sums()} for b, p in zip(self._boxes, self._pixels))
        step = round(
            self._frames / max(self._measured, 1), 1
        )  # turns a lag into the video's frames
        moves = added([*(lag.sums() for lag in self._lags), self._stray.sums()])
        for name, (total, weight) in moves.items():
            before[name] = [0.0, weight]
            after[name] = [total * step if name in _LAGS else total, weight]
        record["sums"] = {"before": added([before]), "after": added([after])}
        record["before"], record["after"] = _figures(before), _figures(after)
        record["detected"], record["boxes"] = self._measured, self._count

    def _add(self, frame: SteadyFrame) -> None:
        self._frames += not frame.is_idle
        if frame.raw is None or frame.baseline is None:
            return
        before, raw = (with_labels(found, self._labels) for found in (frame.baseline, frame.raw))
        after, image = frame.detections, frame.shared_image
        for measure, found in zip(self._boxes, (before, after)):
            measure.add(found, image.size, frame.time)
        self._pixels[0].add(before, image, frame.time)
        self._pixels[1].add(after, image, frame.time, raw)
        for lag in self._lags:
            lag.add(raw, after)
        self._stray.add(frame.raw, after, image.size)  # `indices` are its rows
        self._measured += 1
        self._count += int((before.scores >= self._confidence).sum())


def _figures(sums: Sums) -> dict[str, float | None]:
    return {field.name: figure_of(sums, field.name) for field in fields(Steadiness)[1:]}


def _sums_in(video: VideoRecord, side: str) -> Sums:
    """Earlier formats have only the figures, which are weighted by the video's number of boxes."""
    if video["sums"]:
        return video["sums"][side]
    figures, boxes = video["before"] if side == "before" else video["after"], video["boxes"] or 1
    return {
        name: [value, 1] if name == "stray" else [value * boxes, boxes]
        for name, value in figures.items()
        if value is not None
    }
