"""Video files, through OpenCV, one frame at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..core.boxes import Array
from ..core.errors import MAX_FRAMES, MAX_PIXELS, InputError, check_limit, require
from .dataset import Clip, Dataset

VIDEO_SUFFIXES = frozenset({".mp4", ".mkv", ".avi", ".mov", ".webm", ".m4v", ".mpg", ".wmv"})
DEFAULT_RATE = 25.0
_SLACK = 1.0  # seconds: some containers only estimate their length, or count the sound's


def read_videos(path: Path, files: list[Path]) -> Dataset:
    _opencv()
    return Dataset(path, [Clip(file.name, video=file) for file in files], moving=True)


class VideoFile:
    """`rate` and `length` are what the file's header claims."""

    def __init__(self, path: Path) -> None:
        cv2, self.path = _opencv(), path
        self._capture = capture = cv2.VideoCapture(str(path.absolute()))
        if not capture.isOpened():
            raise InputError(f"{path}: can't be read as a video")
        self.rate = capture.get(cv2.CAP_PROP_FPS) or DEFAULT_RATE
        self.length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        check_limit(pixels, MAX_PIXELS, "pixels", path)
        check_limit(self.length, MAX_FRAMES, "frames", path)

    def frames(self) -> Iterator[Array]:
        """RGB frames. If the file ends early, an error follows the last one."""
        cv2, count, seconds = _opencv(), 0, 0.0
        try:
            while (frame := self._capture.read()[1]) is not None:
                count += 1
                seconds = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                check_limit(count, MAX_FRAMES, "frames", self.path)
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        finally:
            self._capture.release()
        # With a variable frame rate, only the time stamps show that the end was reached.
        claimed = self.length / self.rate
        missing = claimed - max(count / self.rate, seconds)
        if not count or missing > min(_SLACK, max(0.1 * claimed, 3 / self.rate)):
            raise InputError(f"{self.path}: ends after {count} of {self.length} frames")


def write_video(path: Path, frames: Iterable[Array], rate: float) -> None:
    cv2, writer = _opencv(), None
    try:
        for frame in frames:
            if writer is None:
                size = frame.shape[1::-1]
                writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), rate, size)
                if not writer.isOpened():
                    raise InputError(f"{path}: OpenCV can't write this video")
            writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    finally:
        if writer is not None:
            writer.release()


def check_video_support() -> None:
    _opencv()


def _opencv() -> Any:
    return require("cv2", "video", "pip install opencv-python-headless")
