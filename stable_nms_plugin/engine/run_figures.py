"""The sink that measures a video without labels, before and after, as its frames go by."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

from ..measures.harm import Stray
from ..measures.shapes import MaskJitter, PointLag
from ..measures.video import Lag, VideoSteadiness
from .classes import with_labels
from .job import Job
from .stream import StreamFrame

Figures = dict[str, float | None]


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

    @classmethod
    def pooled(
        cls, setting: str, videos: Iterable[tuple[Mapping[str, float | None], int]]
    ) -> "Steadiness":
        """The figures of several videos, each of which is weighted by its number of boxes."""
        videos, figures = list(videos), {}
        for name in (field.name for field in fields(cls)[1:]):
            known = [(v, boxes or 1) for one, boxes in videos if (v := one.get(name)) is not None]
            total = sum(boxes for _, boxes in known)
            mean = sum(value * (boxes / total) for value, boxes in known) if known else None
            figures[name] = max(known)[0] if known and name == "stray" else mean
        return cls(setting, **figures)


class BeforeAndAfter:
    """Measures the frames in which the detector ran. A filled frame has no "before" to compare."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._sides = VideoSteadiness(None), VideoSteadiness(None)
        self._masks = MaskJitter(None), MaskJitter(None)
        self._lag, self._stray, self._points = (
            Lag(None),
            Stray(job.shown_confidence),
            PointLag(None),
        )
        self._frames = self.measured = self.boxes = 0

    def add(self, item: StreamFrame) -> None:
        self._frames += 1
        if item.found is None:
            return
        before, raw, after = map(self._job.shown, [*item.found, item.frame.detections])
        for side, found in zip(self._sides, (before, after)):
            side.add(found, item.frame.size, item.frame.time)
        self._masks[0].add(before, item.image)
        self._masks[1].add(after, item.image, with_labels(item.found[-1], self._job.labels))
        self._lag.add(before, after)
        self._points.add(raw, after)
        self._stray.add(item.found[-1], after, item.frame.size)  # `indices` are its rows
        self.measured, self.boxes = self.measured + 1, self.boxes + len(before)

    def figures(self) -> tuple[Figures, Figures]:
        before, after = map(_named, self._sides, self._masks)
        points, step = self._points.figures(), round(self._frames / self.measured, 1)
        moves = {
            "lag": self._lag.frames and self._lag.frames * step,
            "stray": self._stray.furthest,
            "keypoint_lag": points["landmark_lag"] and points["landmark_lag"] * step,
            "keypoint_distance": points["landmark_distance"],
        }
        return before | {n: None if v is None else 0.0 for n, v in moves.items()}, after | moves


def _named(boxes: VideoSteadiness, masks: MaskJitter) -> Figures:
    figures = boxes.figures()
    return {
        "flicker": figures["flicker"],
        "jitter": figures["jitter"],
        "jitter_pixels": figures["jitter_pixels"],
        "keypoint_jitter": figures["landmark_jitter"],
        "mask_jitter": masks.figure,
    }
