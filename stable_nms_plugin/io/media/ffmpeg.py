"""PyAV, the optional library that reads and writes video."""

from pathlib import Path
from typing import Any

from ...core.errors import InputError, require

_OLDEST = 16  # the oldest version of PyAV that was tried and works
_REMEDY = f'install PyAV with `pip install "av>={_OLDEST}"`'


def pyav() -> Any:
    av = require("av", "reading or writing video", f"{_REMEDY}. OpenCV is not used for video files")
    if int(av.__version__.partition(".")[0]) < _OLDEST:
        raise InputError(f"PyAV {av.__version__} is too old to read or write video: {_REMEDY}")
    return av


def check_video_support() -> None:
    pyav()


def open_video(path: Path) -> Any:
    """The file as a PyAV container, which the caller closes."""
    av = pyav()
    try:
        # FFmpeg would take a relative name such as `10:30.mp4` for a URL.
        return av.open(str(path.absolute()), metadata_errors="replace")
    except av.FFmpegError as error:
        reason = error.strerror
        if not isinstance(error, OSError) and path.suffix.lower() in (".mp4", ".m4v", ".mov"):
            reason = (
                "its index (the moov atom) is missing or damaged."
                " This happens when a recording or a download is interrupted"
            )
        raise InputError(f"{path}: can't be read as a video: {reason}") from error
