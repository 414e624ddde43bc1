"""What `run` reads: video files and folders of frames, each as a stream of frames."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import numpy as np

from ..core.boxes import Size, size_of
from ..core.errors import InputError
from ..io.files import number, read_text
from ..io.media.folders import find_media
from ..io.media.images import IMAGE_SUFFIXES, read_image
from ..io.media.video import DEFAULT_RATE, TimedFrame, VideoFile

_MOT_IMAGES = "img1"


@dataclass(frozen=True)
class Recording:
    """One video: a video file, or the image files of one folder.

    `length` is an estimate for some video files, and 0 where it is not known.
    """

    name: str
    files: list[Path]
    is_video_file: bool
    rate: float
    length: int
    size: Size

    def frames(self, problems: list[str]) -> Iterator[TimedFrame]:
        """The frames that can be read. What cannot be read is described in `problems`."""
        if not self.is_video_file:
            yield from self._images(problems)
            return
        try:
            yield from VideoFile(self.files[0]).timed_frames()
        except InputError as error:
            problems.append(f"{error}. The results cover the frames that could be read.")

    def _images(self, problems: list[str]) -> Iterator[TimedFrame]:
        period = 1 / Fraction(self.rate).limit_denominator(1001)
        for index, file in enumerate(self.files):
            try:
                pixels = read_image(file)
            except InputError as error:  # leaving it out would renumber all later frames
                problems.append(f"{error}. A black frame takes its place.")
                pixels = np.zeros((*self.size[::-1], 3), np.uint8)
            if size_of(pixels) != self.size:
                raise InputError(
                    f"{file}: its size is {size_of(pixels)}, but the images before it are"
                    f" {self.size}. The frames of a video must all have one size"
                )
            yield TimedFrame(pixels, index * period, period)


@dataclass(frozen=True)
class Recordings:
    """All that one run reads, with what had to be left out."""

    readable: list[Recording] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return [file for recording in self.readable for file in recording.files]

    def stems(self) -> list[str]:
        """A different file name, without a suffix, for each recording's output."""
        stems = [
            (re.sub(r"\.\w+$", "", one.name) if one.is_video_file else one.name).replace("/", "-")
            for one in self.readable
        ]
        counts = Counter(stem.casefold() for stem in stems)
        return [
            stem if counts[stem.casefold()] == 1 else f"{stem}.{place}"
            for place, stem in enumerate(stems, 1)
        ]


def find_recordings(path: Path, rate: float | None = None) -> Recordings:
    """Each recording's first frame is read here, so that bad input is found before any work."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        files, moving, notes = find_media(path)
    else:
        files, moving, notes = [path], path.suffix.lower() not in IMAGE_SUFFIXES, []
    if moving and rate is not None:
        raise InputError(f"--fps can't take effect, because {path} has its own frame rate")

    groups: dict[Path, list[Path]] = {}
    for file in files:
        groups.setdefault(file if moving else file.parent, []).append(file)
    found, errors = Recordings(problems=notes), []
    for place, members in groups.items():
        try:
            found.readable.append(
                _video_file(place, path) if moving else _folder_of_frames(members, path, rate)
            )
        except InputError as error:
            errors.append(error)
    if not found.readable:
        raise errors[0]
    found.problems.extend(f"{error}. It is left out." for error in errors)
    return found


def _video_file(file: Path, root: Path) -> Recording:
    video = VideoFile(file)
    size = size_of(next(video.frames()))
    return Recording(_name(file, root), [file], True, video.rate, video.length, size)


def _folder_of_frames(files: list[Path], root: Path, rate: float | None) -> Recording:
    folder = files[0].absolute().parent
    folder = folder.parent if folder.name == _MOT_IMAGES else folder
    rate = rate or _stated_rate(folder / "seqinfo.ini") or DEFAULT_RATE
    return Recording(_name(folder, root), files, False, rate, len(files), _first_size(files))


def _first_size(files: list[Path]) -> Size:
    errors = []
    for file in files:
        try:
            return size_of(read_image(file))
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _stated_rate(info: Path) -> float | None:
    line = re.search(r"(?im)^frameRate\s*=(.*)", read_text(info)) if info.is_file() else None
    return max(number(line[1], "frameRate", str(info)), 0) if line else None


def _name(place: Path, root: Path) -> str:
    place, root = place.absolute(), root.absolute()
    if root in place.parents:
        return place.relative_to(root).as_posix()
    return place.resolve().name if place.name == ".." else place.name
