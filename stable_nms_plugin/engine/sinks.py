"""The sinks that write files. Each is a context, at whose end its file is whole."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..core.boxes import Array
from ..core.frames import Frame
from ..drawing.blur import hide
from ..drawing.marks import Drawing
from ..drawing.review import Review
from ..io.dataset import Clip
from ..io.media.video_writing import VideoWriter
from ..io.results.formats import WRITERS
from .steady_frame import Sink, SteadyFrame


@dataclass(frozen=True)
class Look:
    """How detections are shown. `confidence` is the lowest score that is drawn or hidden."""

    classes: list[str] | None
    confidence: float | None

    def shown(self, frame: Frame) -> Frame:
        return frame.with_detections(frame.detections.at_least(self.confidence))


@contextmanager
def result_file(path: Path, form: str, clip: Clip, look: Look) -> Iterator[Sink]:
    """Each frame reaches the file at once, so that another program can follow it."""

    def add(frame: SteadyFrame) -> None:
        whole = frame.without_pixels()
        writer.add(look.shown(whole) if writer.is_for_correcting else whole)
        file.flush()

    path.unlink(missing_ok=True)  # a worker of an interrupted run may still have a draft open
    with (
        path.open("w", encoding="utf-8", newline="") as file,
        closing(WRITERS[form](file, clip, look.classes)) as writer,
    ):
        yield add


@contextmanager
def drawn_video(video: VideoWriter, parts: Collection[str], look: Look) -> Iterator[Sink]:
    drawing = Drawing(parts, look.classes)

    def add(frame: SteadyFrame) -> None:
        _write(video, frame, drawing.paint(look.shown(frame.without_pixels()), frame.image))

    with video:
        yield add


@contextmanager
def hidden_video(video: VideoWriter, review: Review, look: Look) -> Iterator[Sink]:
    def add(frame: SteadyFrame) -> None:
        whole = frame.without_pixels()
        pixels, share = hide(frame.image, look.shown(whole).detections)
        _write(video, frame, pixels)
        review.add(whole, pixels, share, bool(frame.shared_image.cut))

    with video:
        yield add


def _write(video: VideoWriter, frame: SteadyFrame, pixels: Array) -> None:
    assert frame.timed
    video.write(pixels, frame.timed.time, frame.timed.duration)
