"""`run` and `steady`: a detector's steady detections in a video."""

import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from typing_extensions import Unpack

from ..adapters.loading import GivenDetector
from ..core.detections import Detections
from ..core.errors import InputError
from ..engine.detect import DetectorLoop
from ..engine.job import Job, named_setting
from ..engine.many_videos import record_stream, run_videos
from ..engine.numbering import numbered
from ..engine.options import DetectorOptions, PathLike, RunOptions, SteadyOptions, VideoOptions
from ..engine.recording import finish_recording
from ..engine.run_result import RunResult
from ..engine.sources import array_frames, lasts, video_frames
from ..engine.steady_frame import Sink, users_sinks
from ..engine.stream import Progress, StreamFrame
from ..engine.warm_up import compiling_ahead
from ..io.dataset import Clip
from ..io.media.ffmpeg import check_video_support
from ..io.media.folders import find_clips
from ..io.media.reading import ClipReader
from ..io.media.streams import StreamReader, is_stream
from ..video.pixels.opencv import opencv
from ..video.skipping.schedule import Schedule
from .keywords import takes


@takes(RunOptions)
def run(
    detector: object,
    data: PathLike | int,
    out: PathLike,
    *,
    sinks: Iterable[Sink] | None = None,
    progress: Progress | None = None,
    **options: Unpack[RunOptions],
) -> RunResult:
    """Write a video's steady detections to files, and draw or hide them on a copy of the video.

    This is `stable-nms run`, with its options as keywords, except that nothing is printed. In a
    folder of videos, one that is broken raises no error, and is listed in `RunResult.broken`.

    Args:
        detector: Anything that `--detector` takes, a loaded model, or a function.
        data: A video file, a folder of frames, a folder of videos, the address of a stream, the
            number of a camera, a named pipe, or `-` for standard input.
        out: The folder to write to. Videos that it already has results for are left out, and one
            that was interrupted is continued.
        sinks: Functions that are each called with every `SteadyFrame`, in order, on a thread
            beside the detector's. With them, videos that already have results are not left out.
        progress: Called as frames are done, with their number and the number expected, which is
            None if it is not known.
    """
    named_setting(options)
    _check_source(data, options)
    _check_outputs(options)
    if options["workers"] > 1 and options["scheduler"]:
        raise InputError("--workers can't take effect with --scheduler, which has its own workers")
    own_sinks = users_sinks(sinks)
    if own_sinks and (options["workers"] > 1 or options["scheduler"]):
        raise InputError("sinks can't take effect with workers or a scheduler, which run elsewhere")
    given = given_detector(detector, options)
    with compiling_ahead():
        return _run(given, data, Path(out), options, own_sinks, progress)


def _run(
    given: GivenDetector,
    data: PathLike | int,
    out: Path,
    options: RunOptions,
    sinks: Sequence[Sink],
    progress: Progress | None,
) -> RunResult:
    finish_recording(out)
    if is_stream(data):
        if options["workers"] > 1 or options["scheduler"]:
            raise InputError("--workers and --scheduler can't take effect on a stream")
        with _stream(data, options) as stream:
            return record_stream(given, stream, out, options, sinks, progress)
    path = Path(str(data))
    if options["workers"] > 1 and path.is_file():
        raise InputError(f"--workers can't take effect, because {path} is one video")
    dataset = find_clips(path.absolute() if options["scheduler"] else path, "video", options["fps"])
    result = run_videos(given, dataset.clips, path, out, options, sinks, progress)
    return replace(result, problems=(*dataset.notes, *result.problems))


@takes(SteadyOptions)
def steady(
    detector: object,
    frames: Iterable[object] | PathLike | int,
    *,
    sinks: Iterable[Sink] | None = None,
    **options: Unpack[SteadyOptions],
) -> Iterator[Detections]:
    """Yield one `Detections` for each frame of one video, in order.

    By default, each frame's result is yielded before the next frame is read, which suits a camera.
    With a delay in `nms`, or with `every`, results come a few frames later.

    Args:
        detector: Anything that `--detector` takes, a loaded model, or a function.
        frames: RGB images, as `(height, width, 3)` arrays of bytes or as Pillow images. It can
            also be one video or stream, named as for `run`. If part of that cannot be read, an
            `InputError` follows the last result.
        sinks: Functions that are each called with every `SteadyFrame`, before it is yielded.
    """
    named_setting(options)
    _check_source(frames, options)
    clip = None
    if isinstance(frames, str | os.PathLike) and not is_stream(frames):
        clip = one_clip(Path(frames), options["fps"], "steady")
    own_sinks = users_sinks(sinks)
    file = None if clip is None else ClipReader(clip)
    job = Job.of(given_detector(detector, options).load(), options, delay=0)

    def results() -> Iterator[Detections]:  # apart, so that the call itself checks the arguments
        source: Iterable[StreamFrame]
        with ExitStack() as stack:
            reader: ClipReader | StreamReader | None = file
            if reader is None and isinstance(frames, str | os.PathLike | int):
                reader = stack.enter_context(_stream(frames, options))
            if reader is None:
                source, live = array_frames(frames, options["fps"]), not isinstance(frames, Sized)  # type: ignore[arg-type]
            else:
                source, live = video_frames(reader, clip or Clip("the stream")), file is None
            detect = DetectorLoop(job.detector, [job.setting.for_one_frame()])
            source = takewhile(lasts(options["duration"]), source)
            backlog = (
                reader.backlog if isinstance(reader, StreamReader) and reader.is_live else None
            )
            found = detect(source, Schedule(job.every, backlog), live, job.labels)
            for frame in numbered(job.steadied(found), job.shown_confidence):
                for sink in own_sinks:
                    sink(frame)
                yield frame.detections.copy()  # idle frames share theirs
            if reader and reader.problems:
                raise InputError(reader.problems[0])

    return results()


def one_clip(path: Path, rate: float | None, command: str) -> Clip:
    clip, *others = find_clips(path, "video", rate).clips
    if others:
        raise InputError(f"{path} holds several videos, but {command} takes one at a time")
    return clip


def given_detector(detector: object, options: DetectorOptions) -> GivenDetector:
    return GivenDetector.of(detector, options["weights"], options["device"], options["classes"])


def _stream(data: PathLike | int, options: SteadyOptions) -> StreamReader:
    if options["fps"] is not None:
        raise InputError("--fps can't take effect, because a stream has its own times")
    source = data if isinstance(data, str | int) else Path(data)
    return StreamReader(source, options["duration"], options["insecure"])


def _check_source(data: object, options: SteadyOptions) -> None:
    if options["insecure"] and not is_stream(data):
        raise InputError("--insecure can't take effect, because only a stream has a certificate")


def _check_outputs(options: RunOptions) -> None:
    if options["video"]:
        check_video_options(options)
    elif options["blur"] or options["draw"]:
        name = "--blur" if options["blur"] else "--draw"
        raise InputError(f"{name} can't take effect, because no video is written")


def check_video_options(options: VideoOptions) -> None:
    check_video_support()
    if options["blur"] and options["draw"]:
        raise InputError("--draw can't take effect, because --blur hides the objects instead")
    if options["blur"]:
        opencv()
