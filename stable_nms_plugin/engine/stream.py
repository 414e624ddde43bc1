"""What flows from a source, through the detector and the stabiliser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..core.detections import Detections
from ..core.frames import Frame
from ..io.media.video import TimedFrame
from ..video.pixels.image import FrameImage

#: Takes the number of frames done, and the number expected, which is None if it is not known.
Progress = Callable[[int, int | None], None]


@dataclass(eq=False)
class StreamFrame:
    """One frame on its way. A source makes it, and each step adds its part.

    Attributes:
        frame: Its sequence, index, time, size and labels.
        image: Its pixels.
        source: The name of its video or image, for messages.
        timed: The frame as its video gave it, with the exact time on that video's own clock.
        found: The detector's output under each setting, or None if the frame was skipped.
        is_idle: Whether it was skipped because nothing has changed since the last frame.
        steady: The final detections, by the number of their setting.
    """

    frame: Frame
    image: FrameImage
    source: str
    timed: TimedFrame | None = None
    found: Sequence[Detections] | None = None
    is_idle: bool = False
    steady: dict[int, Detections] = field(default_factory=dict)
