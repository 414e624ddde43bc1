"""`stable-nms smooth`: steady a file of detections or tracks, with no model."""

from dataclasses import dataclass
from pathlib import Path

from typing_extensions import Unpack

from ..core.errors import InputError
from ..core.fingerprints import digest
from ..engine.options import PathLike, SmoothOptions
from ..engine.recording import finish_recording
from ..engine.smoothing import Smoothing
from ..io.files import first_few
from ..io.results.converting import convert
from ..io.results.formats import WRITERS, Writer, open_results
from ..io.results.reading import ResultFile
from ..io.results.yolo import yolo_files
from ..storage.files import explained
from ..storage.folder import OutputFolder
from .keywords import takes


@dataclass(frozen=True)
class Smoothed:
    """What `smooth` wrote. `notes` are sentences for the user about what was assumed.

    `lag` is the number of frames by which the new boxes trail the old ones, if it can be measured.
    """

    path: Path
    frames: int
    boxes_read: int
    boxes_written: int
    notes: list[str]
    lag: float | None


@takes(SmoothOptions)
def smooth(detections: PathLike, out: PathLike, **options: Unpack[SmoothOptions]) -> Smoothed:
    """Steady a result file, and write the result to `out` in the format that its suffix names.

    The keywords are the options of `stable-nms smooth`.
    """
    detections, out = Path(detections), Path(out)
    finish_recording(detections.parent)
    inputs = yolo_files(detections) or [detections]
    for option, path in ("--detections", inputs[0]), ("--out", out):
        if path.is_dir():
            raise InputError(f"{option} must be a file, but {path} is a folder")
    results = open_results(detections, options["size"])
    form = _other_format(results, out)
    smoothing = Smoothing(results, options, form)
    identity = {"data": digest(*inputs), "options": digest(options | {"overwrite": False})}
    with OutputFolder(out.parent, "smooth", inputs, only=out.name) as folder:
        folder.begin(identity, options["overwrite"], [out.name])
        with explained(out), folder.stage(out.name).open("w", encoding="utf-8", newline="") as file:
            if form is None:
                results.rewrite(file, smoothing.videos())
            else:
                convert(results, next(smoothing.videos()), form, file)
        folder.publish()
    counts = smoothing.frames, smoothing.boxes_read, smoothing.boxes_written
    return Smoothed(out, *counts, list(dict.fromkeys(results.notes)), smoothing.lag.frames)


def _other_format(results: ResultFile, out: Path) -> type[Writer] | None:
    """The writer for `out`, or None if it is a copy of the input with new values."""
    writers, suffix = {writer.suffix: writer for writer in WRITERS.values()}, out.suffix.lower()
    if results.can_rewrite(suffix):
        return None
    if suffix not in writers:
        raise InputError(f"--out {out}: its name must end in one of {', '.join(writers)}")
    if len(results.clips) != 1:
        raise InputError(
            f"--out {out}: the format can change only for one video, but {results.path} has"
            f" {len(results.clips)} ({first_few(clip.name for clip in results.clips)})"
        )
    return writers[suffix]
