"""The cameras of this computer, through the driver that FFmpeg has for each operating system."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ...core.errors import InputError
from .ffmpeg import open_input, pyav

if TYPE_CHECKING:
    from av.container import InputContainer

# AVFoundation refuses a rate that the camera lacks, and has no way to ask for the camera's own.
_MACOS_RATES = ("30", "30000/1001", "25", "24", "20", "15", "60", "50", "10")


class Request(NamedTuple):
    """One way to ask FFmpeg for a camera."""

    device: str
    driver: str
    options: dict[str, str]


def open_camera(camera: str, timeout: tuple[float, float]) -> InputContainer:
    """`camera` is a number, counted as in OpenCV, or a device file of Linux."""

    def opened(request: Request) -> InputContainer:
        return open_input(
            request.device,
            format=request.driver,
            container_options=request.options,
            timeout=timeout,
        )

    *first_tries, last_try = requests_for(camera, sys.platform)
    for request in first_tries:
        with suppress(pyav().FFmpegError):
            return opened(request)
    return opened(last_try)


def requests_for(camera: str, platform: str) -> list[Request]:
    """What to try, in order."""
    if platform == "darwin":
        return [
            Request(f"{camera}:none", "avfoundation", {"framerate": rate}) for rate in _MACOS_RATES
        ]
    if platform == "win32":
        return [Request(f"video={_directshow_name(camera)}", "dshow", {})]
    return [Request(f"/dev/video{camera}" if camera.isdecimal() else camera, "v4l2", {})]


def _directshow_name(camera: str) -> str:
    devices = pyav().enumerate_input_devices("dshow")
    names = [device.name for device in devices if "video" in device.media_types]
    if not camera.isdecimal() or int(camera) >= len(names):
        raise InputError(
            f"there is no camera {camera}. This computer has {len(names)}, and they count from 0"
        )
    return names[int(camera)]
