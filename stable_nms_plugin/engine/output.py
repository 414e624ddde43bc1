"""What `run` does with each frame's detections: steady them, measure them, write and draw them."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TextIO

from ..core.boxes import Array, Size
from ..core.detections import Detections
from ..io.media.video import TimedFrame
from ..io.media.video_writing import VideoWriter
from ..io.results.writers import CocoWriter, write_mot_frame
from ..measures.video import Lag, VideoSteadiness
from .job import Job
from .recordings import Recording
from .steps import Steadier

#: Gives a copy of the image with the detections on it. The last argument names the classes.
Draw = Callable[[Array, Detections, Sequence[str] | None], Array]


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
        mask_jitter: The share of a mask that changes from one frame to the next.
    """

    setting: str
    flicker: float | None
    jitter: float | None
    jitter_pixels: float | None
    lag: float | None
    keypoint_jitter: float | None
    mask_jitter: float | None


class BeforeAndAfter:
    """Measures the frames in which the detector ran. A filled frame has no "before" to compare."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._before, self._after = VideoSteadiness(None), VideoSteadiness(None)
        self._lag = Lag(None)

    def add(self, before: Detections, after: Detections, size: Size) -> None:
        self._before.add(before, size)
        self._after.add(after, size)
        self._lag.add(before, after)

    def end_video(self) -> None:
        for measure in self._before, self._after, self._lag:
            measure.end_video()

    def figures(self) -> tuple[Steadiness, Steadiness]:
        job, lag = self._job, self._lag.frames
        return (
            _steadiness(job.baseline.name, self._before, None if lag is None else 0.0),
            _steadiness(job.setting.name, self._after, None if lag is None else lag * job.every),
        )


def _steadiness(setting: str, measure: VideoSteadiness, lag: float | None) -> Steadiness:
    figures = measure.figures()
    return Steadiness(
        setting,
        figures["flicker"],
        figures["jitter"],
        figures["jitter_pixels"],
        lag,
        figures["landmark_jitter"],
        figures["mask_jitter"],
    )


@dataclass
class RecordingOutput:
    """Takes one recording's frames in order. A frame waits here until its result is ready."""

    job: Job
    recording: Recording
    measures: BeforeAndAfter
    coco: CocoWriter
    mot: TextIO
    video: VideoWriter | None
    draw: Draw | None

    def __post_init__(self) -> None:
        self._steadier = Steadier(self.job)
        self._waiting: deque[tuple[TimedFrame, Detections | None]] = deque()
        self.frames = 0

    def add(self, item: tuple[TimedFrame, Sequence[Detections] | None]) -> None:
        """Take a frame with its detections before and after, or with None if it was skipped."""
        frame, found = item
        before, after = found or (None, None)
        self._waiting.append((frame, before))
        for steady in self._steadier.add(after, self.recording.size):
            self._write(steady)

    def finish(self) -> None:
        for steady in self._steadier.flush():
            self._write(steady)
        self.measures.end_video()

    def _write(self, steady: Detections) -> None:
        (frame, before), recording = self._waiting.popleft(), self.recording
        file_name = None if recording.is_video_file else recording.files[self.frames].name
        write_mot_frame(self.mot, self.frames, steady)
        self.coco.write(recording.name, self.frames, steady, recording.size, file_name)
        self.frames += 1
        shown = self.job.shown(steady)
        if before is not None:
            self.measures.add(self.job.shown(before), shown, recording.size)
        if self.video and self.draw:
            drawn = self.draw(frame.pixels, shown, self.job.detector.classes)
            self.video.write(drawn, frame.time, frame.duration)
