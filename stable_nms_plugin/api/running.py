"""`run` and `steady`: a detector's steady detections in a video."""

import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np

from ..adapters.loading import GivenDetector
from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..engine.job import DEFAULT_DELAY, Choices
from ..engine.loop import Progress, RunResult, run_job
from ..engine.recordings import find_recordings
from ..engine.steps import steady_frames
from ..io.media.video import check_video_support
from ..report.draw import draw

PathLike = str | os.PathLike[str]
Classes = str | int | Iterable[str | int]


def run(
    detector: object,
    data: PathLike,
    out: PathLike,
    *,
    nms: str | None = None,
    confidence: float | None = None,
    every: int = 1,
    only: Classes | None = None,
    weights: PathLike | None = None,
    classes: str | Sequence[str] | None = None,
    device: str | None = None,
    fps: float | None = None,
    video: bool = True,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> RunResult:
    """Write a video's steady detections to files, and draw them on a copy of the video.

    This is `stable-nms run`, except that nothing is printed.

    Args:
        detector: Anything that `--detector` takes, a loaded model, or a function.
        data: A video file, a folder of frames, or a folder of videos.
        out: The folder to write to. A run that was interrupted there is continued.
        nms: The setting. The default is `stable+video` with a delay of a few frames, or
            `none+video` for a detector that has no NMS.
        confidence: The lowest score to keep, which is applied after the stabiliser. By default
            the files have every detection, and those that score 0.3 or more are drawn.
        every: Run the detector only on every Nth frame, and fill in the others.
        only: The names or numbers of the classes to keep.
        weights: The detector's checkpoint.
        classes: The names of the detector's classes, from label 0 on.
        device: Where the detector runs. The default is a GPU if there is one.
        fps: The frame rate of a folder of frames. The default is that of `seqinfo.ini`, or 25.
        video: Whether to write `steady.mp4`.
        overwrite: Whether to replace the results of a different run in `out`.
        progress: Called after each frame with the number of frames done and the number expected,
            which is None if it is not known.
    """
    choices = Choices(nms, confidence, every, only)
    if fps is not None and not 0.01 <= fps <= 1000:
        raise InputError(f"--fps must be from 0.01 to 1000; got {fps}")
    if video:
        check_video_support()
    elif fps is not None:
        raise InputError("--fps can't take effect, because no video is written")
    recordings = find_recordings(Path(data), fps)
    given = GivenDetector.of(detector, weights, device, classes)
    job = choices.job(given.load(), DEFAULT_DELAY)
    return run_job(
        job, given.name, recordings, Path(out), overwrite, draw if video else None, progress
    )


def steady(
    detector: object,
    frames: Iterable[Any] | PathLike,
    *,
    nms: str | None = None,
    confidence: float | None = None,
    every: int = 1,
    only: Classes | None = None,
    weights: PathLike | None = None,
    classes: str | Sequence[str] | None = None,
    device: str | None = None,
) -> Iterator[Detections]:
    """Yield one `Detections` for each frame of one video, in order.

    By default, each frame's result is yielded before the next frame is read, which suits a camera.
    With a delay in `nms`, or with `every`, results come a few frames later.

    Args:
        detector: Anything that `--detector` takes, a loaded model, or a function.
        frames: RGB images, as `(height, width, 3)` arrays of bytes or as Pillow images. It can
            also be the path of a video file or of a folder of frames. If part of that cannot be
            read, an `InputError` follows the last result.
        nms: The setting, such as `stable+video:delay=5`. The default is `stable+video`, or
            `none+video` for a detector that has no NMS.
        confidence: The lowest score to keep, which is applied after the stabiliser.

    The other arguments are those of `run`.
    """
    choices, problems = Choices(nms, confidence, every, only), list[str]()
    # A live source must not wait for a batch to fill.
    can_batch = isinstance(frames, Sized | os.PathLike)
    if isinstance(frames, str | os.PathLike):
        recordings = find_recordings(Path(frames))
        if len(recordings.readable) > 1:
            raise InputError(f"{frames} holds several videos, but steady takes one at a time")
        frames = (frame.pixels for frame in recordings.readable[0].frames(problems))
    images = map(_as_rgb, frames)
    job = choices.job(GivenDetector.of(detector, weights, device, classes).load(), delay=0)

    def results() -> Iterator[Detections]:  # apart, so that the call itself checks the arguments
        yield from steady_frames(job, images, job.detector.batch_size if can_batch else 1)
        if problems:
            raise InputError(problems[0])

    return results()


def _as_rgb(frame: Any) -> Array:
    pixels = np.asarray(frame)
    if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
        raise InputError(
            "each frame must be an RGB image, as a (height, width, 3) array of uint8;"
            f" got {type(frame).__name__} of shape {pixels.shape} and type {pixels.dtype}"
        )
    return np.ascontiguousarray(pixels)  # torch refuses a view such as frame[..., ::-1]
