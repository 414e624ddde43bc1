"""The sinks that write files. Each is a context, at whose end its file is whole."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path

from ..core.boxes import Array
from ..drawing.blur import Blurring
from ..drawing.marks import Drawing
from ..io.dataset import Clip
from ..io.media.video_writing import VideoWriter
from ..io.results.formats import WRITERS
from .classes import with_labels
from .job import Job
from .stream import Sink, StreamFrame

_Timing = tuple[Fraction, Fraction]


@contextmanager
def result_file(path: Path, form: str, clip: Clip, job: Job) -> Iterator[Sink]:
    """Each frame reaches the file at once, so that another program can follow it."""

    def add(item: StreamFrame) -> None:
        writer.add(item.frame)
        file.flush()

    path.unlink(missing_ok=True)  # a worker of an interrupted run may still have a draft open
    with (
        path.open("w", encoding="utf-8", newline="") as file,
        closing(WRITERS[form](file, clip, job.detector.classes)) as writer,
    ):
        yield add


@contextmanager
def drawn_video(video: VideoWriter, parts: Collection[str], job: Job) -> Iterator[Sink]:
    drawing = Drawing(parts, job.detector.classes)

    def add(item: StreamFrame) -> None:
        shown = item.frame.with_detections(job.shown(item.frame.detections))
        video.write(drawing.paint(shown, item.image.pixels), *_timing(item))

    with video:
        yield add


@contextmanager
def blurred_video(video: VideoWriter, blurring: Blurring[_Timing], job: Job) -> Iterator[Sink]:
    """It is given the weak boxes too, and the detector's own beside the steadied ones."""

    def write(frames: Iterable[tuple[_Timing, Array]]) -> None:
        for timing, pixels in frames:
            video.write(pixels, *timing)

    def add(item: StreamFrame) -> None:
        assert item.found, "--blur refuses to skip frames"
        steady, raw = (with_labels(found, job.labels) for found in (item.steady[0], item.found[-1]))
        write(blurring.add(_timing(item), item.frame.with_detections(steady), raw, item.image))

    with video:
        yield add
        write(blurring.flush())


def _timing(item: StreamFrame) -> _Timing:
    assert item.timed
    return item.timed.time, item.timed.duration
