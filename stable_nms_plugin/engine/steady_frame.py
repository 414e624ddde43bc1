"""The finished frame that every sink is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Frame
from ..io.media.video import TimedFrame
from ..video.pixels.image import FrameImage


@dataclass(frozen=True, eq=False)
class SteadyFrame:
    """One frame of a video, with its final detections.

    Attributes:
        video: The video's name.
        number: The frame's number, counted from 1.
        time: The seconds since the start of the video.
        image: Its RGB pixels, as a `(height, width, 3)` array. Nothing is drawn or hidden in them.
        detections: The detections that are written to the files.
        raw: The detector's output before the stabiliser, or None if it did not run on this frame.
    """

    video: str
    number: int
    time: float
    image: Array = field(repr=False)
    detections: Detections
    raw: Detections | None = field(repr=False)
    # These are for the package's own sinks.
    baseline: Detections | None = field(repr=False)  # under the detector's own NMS
    shared_image: FrameImage = field(repr=False)
    timed: TimedFrame | None = field(repr=False)  # with the exact time on the video's own clock
    is_idle: bool = field(default=False, repr=False)  # whether it repeats the last detections

    def without_pixels(self) -> Frame:
        size = self.shared_image.size
        return Frame(0, self.number - 1, None, self.detections, size=size, time=self.time)


#: Is called with each finished frame, in order.
Sink = Callable[[SteadyFrame], object]


def users_sinks(sinks: Iterable[Sink] | None) -> list[Sink]:
    """Each gets copies, so that it can draw on the image or change the boxes."""
    if sinks is None:
        return []
    if not isinstance(sinks, Iterable) or not all(map(callable, given := list(sinks))):
        raise InputError(f"sinks must be a list of functions that take a frame; got {sinks!r}")
    return list(map(_with_copies, given))


def _with_copies(sink: Sink) -> Sink:
    def add(frame: SteadyFrame) -> None:
        sink(replace(frame, image=frame.image.copy(), detections=frame.detections.copy()))

    return add
