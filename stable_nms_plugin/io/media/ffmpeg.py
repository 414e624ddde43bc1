"""PyAV, the optional library that reads and writes video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from ...core.errors import InputError, require

if TYPE_CHECKING:
    from av import AudioFrame, VideoFrame
    from av.container import InputContainer

_OLDEST = 17  # version 16 converts some colours wrongly
_REMEDY = f'install PyAV with `pip install "av>={_OLDEST}"`'

FrameT = TypeVar("FrameT", "AudioFrame", "VideoFrame")


def pyav() -> ModuleType:
    av = require("av", "reading or writing video", f"{_REMEDY}. OpenCV is not used for video files")
    if _version(av) < _OLDEST:
        raise InputError(f"PyAV {av.__version__} is too old to read or write video: {_REMEDY}")
    return av


def _version(av: ModuleType) -> int:
    return int(av.__version__.partition(".")[0])


def check_video_support() -> None:
    pyav()


def open_input(source: object, **settings: object) -> InputContainer:
    av = pyav()
    if _version(av) < 19:  # these fail on tags that are not UTF-8, and later ones lack the option
        settings["metadata_errors"] = "replace"
    return av.open(source, "r", **settings)


def open_video(path: Path) -> InputContainer:
    """The file as a PyAV container, which the caller closes."""
    av = pyav()
    try:
        # FFmpeg would take a relative name such as `10:30.mp4` for a URL.
        return open_input(str(path.absolute()))
    except av.FFmpegError as error:
        reason = error.strerror
        if not isinstance(error, OSError) and path.suffix.lower() in (".mp4", ".m4v", ".mov"):
            reason = (
                "its index (the moov atom) is missing or damaged."
                " This happens when a recording or a download is interrupted"
            )
        raise InputError(f"{path}: can't be read as a video: {reason}") from error


class Filters(Generic[FrameT]):
    """A chain of FFmpeg's filters, each given as `name=options`, for frames like `first`."""

    def __init__(self, first: FrameT, filters: Iterable[str]) -> None:
        self._graph = pyav().filter.Graph()
        sink = "abuffersink" if hasattr(first, "samples") else "buffersink"
        chain = [frame_format(first), *filters, sink]
        self._graph.link_nodes(*(self._graph.add(*one.split("=", 1)) for one in chain)).configure()

    def apply(self, frame: FrameT | None) -> Iterator[FrameT]:
        """The frames that are ready once this one is added. None says that no more will come."""
        self._graph.push(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                yield cast(FrameT, self._graph.pull())


def frame_format(frame: AudioFrame | VideoFrame) -> str:
    """The filter that takes in such frames. A frame of another format needs a new chain."""
    clock = f"time_base={frame.time_base or 1}"
    if hasattr(frame, "samples"):
        sound = cast("AudioFrame", frame)
        return (
            f"abuffer={clock}:sample_rate={sound.sample_rate}:sample_fmt={sound.format.name}"
            f":channel_layout={sound.layout.name}"
        )
    return (
        f"buffer={clock}:video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
        f":colorspace={frame.colorspace}:range={frame.color_range}:pixel_aspect=1"
    )
