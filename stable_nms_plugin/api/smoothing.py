"""`stable-nms smooth`: steady a file of detections or tracks, with no model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from typing_extensions import Unpack

from ..core.boxes import Size
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.fingerprints import digest
from ..engine.options import PathLike, SmoothOptions
from ..io.results.clips import ResultVideo, frames_near, is_json, open_results
from ..storage.files import explained
from ..storage.folder import OutputFolder
from ..video.stabilizer import VideoStabilizer
from .keywords import takes

# The stabiliser forgets an object after fewer empty frames than this, beyond its hold and delay.
_LONGEST_MEMORY = 200


@dataclass(frozen=True)
class Smoothed:
    """What `smooth` wrote. `notes` are sentences for the user about what was assumed."""

    path: Path
    frames: int
    boxes_read: int
    boxes_written: int
    notes: list[str]


@takes(SmoothOptions)
def smooth(detections: PathLike, out: PathLike, **options: Unpack[SmoothOptions]) -> Smoothed:
    """Steady a MOT, CSV or COCO-style file, and write the result to `out` in the same format.

    The keywords are the options of `stable-nms smooth`.
    """
    detections, out = Path(detections), Path(out)
    size, confidence = options["size"], options["confidence"]
    stabilizer = VideoStabilizer(options["hold"], options["delay"], options["strength"])
    _check_paths(detections, out)
    results = open_results(detections)
    if confidence is not None and not results.has_scores:
        raise InputError(f"--confidence cannot take effect, because {detections} has no scores")
    videos = (_steadied(video, stabilizer, size, confidence) for video in results.videos)
    identity = {"data": digest(detections), "options": digest(options | {"overwrite": False})}
    with OutputFolder(out.parent, "smooth", [detections], only=out.name) as folder:
        folder.begin(identity, options["overwrite"], [out.name])
        with explained(out), folder.stage(out.name).open("w", encoding="utf-8") as file:
            written = results.write(file, videos)
        folder.publish()
    frames = sum(video.length for video in results.videos)
    read = sum(len(found) for video in results.videos for found in video.frames.values())
    return Smoothed(out, frames, read, written, results.notes)


def _steadied(
    video: ResultVideo, stabilizer: VideoStabilizer, size: Size | None, confidence: float | None
) -> Iterator[tuple[int, Detections]]:
    if not video.frames:
        return
    scores = np.concatenate([found.scores for found in video.frames.values()])
    # The stabiliser takes no negative scores. Many trackers write -1 or 0 to mean "no score".
    unscored = scores.min() == scores.max() <= 0
    shift = 1 - scores.min() if unscored else max(-scores.min(), 0)
    nothing = next(iter(video.frames.values()))[:0]
    size = size or _size_if_inside(video)
    margin = _LONGEST_MEMORY + stabilizer.hold + stabilizer.delay
    indices = frames_near(video.frames, video.length, margin)

    def outputs() -> Iterator[Detections | None]:
        stabilizer.reset()
        for index in indices:
            found = video.frames.get(index, nothing)
            yield stabilizer.update(found.with_values(scores=found.scores + shift), size=size)
        yield from stabilizer.flush()

    for index, steady in zip(indices, (one for one in outputs() if one is not None)):
        restored = (np.ones(len(steady)) if unscored else steady.scores) - shift
        if len(kept := steady.with_values(scores=restored).at_least(confidence)):
            yield index, kept


def _size_if_inside(video: ResultVideo) -> Size | None:
    """The size that the file states, unless its boxes are meant to reach outside the picture."""
    if video.size is None:
        return None
    boxes = np.concatenate([found.boxes for found in video.frames.values()])
    return video.size if (boxes > -1).all() and (boxes < np.tile(video.size, 2) + 1).all() else None


def _check_paths(detections: Path, out: Path) -> None:
    for option, path in ("--detections", detections), ("--out", out):
        if path.is_dir():
            raise InputError(f"{option} must be a file, but {path} is a folder")
    if is_json(out) != is_json(detections):
        raise InputError(
            f"--out {out}: the output has the same format as the input, so its name should end in"
            f" {detections.suffix or '.txt'}"
        )
