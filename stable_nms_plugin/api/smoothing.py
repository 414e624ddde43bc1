"""`stable-nms smooth`: steady a file of detections or tracks, with no model."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from ..core.boxes import Size
from ..core.detections import Detections
from ..core.errors import InputError, check_confidence
from ..core.fingerprints import digest
from ..io.files import read_text
from ..io.results.clips import ResultVideo, frames_near, is_json, open_results
from ..storage.format import FORMAT
from ..video.stabilizer import VideoStabilizer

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


def smooth(
    detections: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    delay: int | None = None,
    strength: float | None = None,
    hold: int | None = None,
    confidence: float | None = None,
    size: Size | None = None,
    overwrite: bool = False,
) -> Smoothed:
    """Steady a MOT, CSV or COCO-style file, and write the result to `out` in the same format.

    Args:
        delay, strength, hold: The options of `VideoStabilizer`. None leaves its default.
        confidence: The lowest score that is written. The stabiliser sees the weaker boxes too.
        size: The picture's `(width, height)`, to which the boxes are clipped.
        overwrite: Whether an earlier output of `smooth` may be replaced. No other file ever is.
    """
    detections, out = Path(detections), Path(out)
    options = {"delay": delay, "strength": strength, "hold": hold}
    stabilizer = VideoStabilizer(**{k: v for k, v in options.items() if v is not None})  # type: ignore[arg-type]
    stabilizer.update(None, size=size)  # refuses a wrong size before any work is done
    check_confidence(confidence)
    _check_paths(detections, out)
    results = open_results(detections)
    if confidence is not None and not results.has_scores:
        raise InputError(f"--confidence cannot take effect, because {detections} has no scores")
    videos = (_steadied(video, stabilizer, size, confidence) for video in results.videos)
    with _written_whole(out, overwrite) as file:
        written = results.write(file, videos)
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
    if out.exists() and detections.exists() and out.samefile(detections):
        raise InputError(f"--out {out} would replace the input. Choose another name")
    if is_json(out) != is_json(detections):
        raise InputError(
            f"--out {out}: the output has the same format as the input, so its name should end in"
            f" {detections.suffix or '.txt'}"
        )
    _check_is_ours(out)


def _record_of(out: Path) -> Path:
    """A hidden file with the output's digest, because MOT rows have no place for a signature."""
    return out.with_name(f".{out.name}.stable-nms")


def _check_is_ours(out: Path) -> None:
    record = _record_of(out)
    if os.path.lexists(out) and (
        out.is_symlink() or not record.is_file() or digest(out) not in read_text(record)
    ):
        raise InputError(
            f"--out {out} already exists, and either it was not written by smooth or it has been"
            " changed since. Move it, or choose another name"
        )


@contextmanager
def _written_whole(out: Path, overwrite: bool) -> Iterator[TextIO]:
    """Open a file that takes the place of `out` only when it is complete."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".stable-nms.", dir=out.parent) as staging:
            new, record = Path(staging, "output"), Path(staging, "record")
            with new.open("w", encoding="utf-8") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _check_is_ours(out)
            # The record holds both digests, so that it is right whenever the process is killed.
            digests = {digest(path) for path in (out, new) if path.exists()}
            if len(digests) > 1 and not overwrite:
                raise InputError(
                    f"--out {out} holds an earlier result. Choose another name, or pass --overwrite"
                )
            record.write_text(json.dumps({"format": FORMAT, "digests": sorted(digests)}))
            record.replace(_record_of(out))
            new.replace(out)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}") from error
