"""The frames that a study looks at: warped stills, or video."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.boxes import Array, size_of
from ..core.errors import MAX_FRAMES, InputError, check_limit
from ..core.fingerprints import digest
from ..core.frames import Frame, Truth
from ..io.dataset import Clip, Dataset, Picture
from ..io.media.images import read_image
from ..io.media.video import DEFAULT_RATE, VideoFile
from ..sequences import FOUR_FRAMES, FrameSequence
from ..sequences.camera import camera_path
from ..sequences.frames import small_warps, sweep
from .in_memory import LoadedPicture

_Read = tuple[int, tuple[Array, Frame] | InputError]


@dataclass(frozen=True)
class Motion:
    """How a still is moved: by sweeps, a camera, `small` warps, or else the four-frame test."""

    labels: str = "tight"
    sweeps: tuple[str, ...] = ()
    amounts: tuple[float, ...] = ()
    camera: str | None = None
    small: bool = False
    length: int = 30
    seed: int = 0

    def __post_init__(self) -> None:
        check_limit(
            max(self.length, len(self.sweeps) * len(self.amounts)),
            MAX_FRAMES,
            "frames",
            "a sequence",
        )
        self.sequence(0)

    def sequence(self, number: int) -> FrameSequence:
        steps: Sequence[object] = FOUR_FRAMES
        if self.sweeps:
            steps = sweep(self.sweeps, self.amounts)
        elif self.camera:
            steps = camera_path(self.camera, self.length, (self.seed << 32) + number)
        elif self.small:
            steps = small_warps(self.length)
        return FrameSequence(steps, self.labels)

    def describe(self) -> str:
        if self.sweeps:
            span = f"{min(self.amounts):g} to {max(self.amounts):g}"
            return f"sweeps ({', '.join(self.sweeps)}; {span})"
        if self.camera:
            return f"{self.camera} camera paths of {self.length} frames"
        return f"{self.length} small warps" if self.small else "the four-frame test"


@dataclass(frozen=True)
class Footage:
    """The clips of `dataset` with these `numbers`. A clip's number is its sequence's id."""

    dataset: Dataset
    motion: Motion
    numbers: range

    @property
    def labelled(self) -> bool:
        return self.dataset.classes is not None

    def length(self, number: int) -> int:
        clip = self.dataset.clips[number]
        if not self.dataset.moving:
            return len(self.motion.sequence(number))
        try:
            return (
                VideoFile(clip.video).length
                if clip.video and not clip.pictures
                else len(clip.pictures)
            )
        except InputError:  # reported when its frames are read
            return 0

    def rate(self, number: int) -> float:
        video = self.dataset.clips[number].video
        return VideoFile(video).rate if video else DEFAULT_RATE

    def files(self) -> list[Path]:
        clips = (self.dataset.clips[number] for number in self.numbers)
        return [*self.dataset.label_files, *(file for clip in clips for file in clip.files)]

    def fingerprint(self, number: int) -> str:
        """A digest of one clip's pixels and labels."""
        clip = self.dataset.clips[number]
        parts: list[object] = [number, clip.name, clip.frame_numbers, *clip.files]
        for picture in clip.pictures:
            parts += [picture.size, picture.pixels if isinstance(picture, LoadedPicture) else None]
            if (truth := picture.truth) is not None:
                parts += [truth.boxes, truth.labels, truth.ids, truth.roles, truth.areas]
                parts += [] if truth.outlines is None else list(truth.outlines)
        return digest(*parts)

    def pixels(self, frame: Frame) -> Array:
        """The image of a frame that has been measured."""
        return next(self.images(frame.sequence, [frame.index]))

    def images(self, number: int, indices: Collection[int]) -> Iterator[Array]:
        """The images of these frames of one clip, in order."""
        wanted, moving = set(indices), self.dataset.moving
        for index, item in self.frames(number, lambda index: moving and index not in wanted):
            if isinstance(item, InputError):  # the file has changed since it was measured
                raise item
            if index in wanted:
                yield item[0]
                if index == max(wanted):
                    return
        raise InputError(f"{self.dataset.clips[number].name} has changed since it was measured")

    def frames(self, number: int, skip: Callable[[int], bool]) -> Iterator[_Read]:
        """Each frame's index, then its pixels and record, or what kept them from being read."""
        clip, index = self.dataset.clips[number], -1
        try:
            if clip.video:
                for index, (pixels, truth) in enumerate(_video_frames(clip, clip.video)):
                    if not skip(index):
                        yield index, (pixels, _video_frame(number, index, truth, pixels))
            elif self.dataset.moving:
                yield from _image_frames(clip, number, skip)
            elif not skip(0):
                (picture,), sequence = clip.pictures, self.motion.sequence(number)
                still = _read(picture)
                for index in range(len(sequence)):
                    yield index, sequence.frame(still, picture.truth, number, index)
        except InputError as error:
            yield index + 1, error


def _video_frames(clip: Clip, video: Path) -> Iterator[tuple[Array, Truth | None]]:
    """Every frame of a video file or, if it has labels, the frames that they are for."""
    pictures = dict(zip(clip.frame_numbers, clip.pictures))
    for index, pixels in enumerate(VideoFile(video).frames()):
        if not clip.pictures:
            yield pixels, None
        elif picture := pictures.pop(index, None):
            if picture.size not in (None, size_of(pixels)):
                raise InputError(
                    f"{video}: its frames are {size_of(pixels)} in size, but its labels were drawn"
                    f" on {picture.size}"
                )
            yield pixels, picture.truth
            if not pictures:
                return
    if pictures:
        raise InputError(f"{video}: it ends before the last {len(pictures)} of its labelled frames")


def _image_frames(clip: Clip, number: int, skip: Callable[[int], bool]) -> Iterator[_Read]:
    for index, picture in enumerate(clip.pictures):
        if not skip(index):
            try:
                pixels = _read(picture)
            except InputError as error:
                yield index, error
            else:
                yield index, (pixels, _video_frame(number, index, picture.truth, pixels))


def _video_frame(number: int, index: int, truth: Truth | None, pixels: Array) -> Frame:
    truth = None if truth is None else replace(truth, outlines=None)
    return Frame(number, index, truth, size=size_of(pixels))


def _read(picture: Picture) -> Array:
    if isinstance(picture, LoadedPicture):
        return picture.pixels
    return read_image(picture.path, picture.size)
