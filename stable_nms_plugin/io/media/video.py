"""Video files, read through PyAV one frame at a time, as a player shows them."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ...core.boxes import Array
from ...core.errors import MAX_FRAMES, check_limit
from .decoding import Decoder
from .display import Display, TimedFrame
from .ffmpeg import open_video
from .video_writing import write_video

__all__ = ["VIDEO_SUFFIXES", "TimedFrame", "VideoFile", "write_video"]

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf"}
    | {".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".flv", ".f4v"}
    | {".ogv", ".y4m", ".h264", ".h265", ".hevc", ".264", ".265", ".mjpeg", ".mjpg", ".apng"}
)


class VideoFile:
    """A video's frames, with the `rate`, `length` and `notes` that its `Decoder` gives."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_video(path) as container:
            decoder = Decoder(container, path)
            self.rate, self.length = decoder.rate, decoder.length
            self.notes = decoder.notes
        check_limit(self.length, MAX_FRAMES, "frames", path)

    def frames(self) -> Iterator[Array]:
        """RGB frames. If the file is truncated or damaged, an error follows the last one."""
        return (frame.pixels for frame in self.timed_frames())

    def timed_frames(self, skip: Callable[[int], bool] | None = None) -> Iterator[TimedFrame]:
        """The same with their times, and without those for whose index `skip` is true."""
        with open_video(self.path) as container:
            decoder, display = Decoder(container, self.path), None
            for one in decoder.frames(decoder.packets()):
                check_limit(one.number + 1, MAX_FRAMES, "frames", self.path)
                display = display or Display(one, self.path)
                if not (skip and skip(one.number)):
                    yield display.show(one)
            decoder.check_whole()
