"""The frames that a study looks at: warped stills, or video."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.boxes import Array
from ..core.errors import MAX_FRAMES, InputError, check_limit
from ..core.fingerprints import digest
from ..core.frames import Frame
from ..io.dataset import Dataset
from ..io.media.reading import ClipReader, LoadedPicture
from ..sequences import FOUR_FRAMES, FrameSequence
from ..sequences.camera import camera_path
from ..sequences.frames import small_warps, sweep
from ..video.pixels.image import FrameImage
from .sources import video_frames
from .stream import StreamFrame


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

    def reader(self, number: int) -> ClipReader:
        return ClipReader(self.dataset.clips[number])

    def length(self, number: int) -> int:
        try:
            moving = self.dataset.moving
            return self.reader(number).length if moving else len(self.motion.sequence(number))
        except InputError:  # reported when its frames are read
            return 0

    def rate(self, number: int) -> float:
        return self.reader(number).rate

    def files(self) -> list[Path]:
        clips = (self.dataset.clips[number] for number in self.numbers)
        return [*self.dataset.label_files, *(file for clip in clips for file in clip.files)]

    def fingerprint(self, number: int) -> str:
        """A digest of one clip's pixels and labels."""
        clip = self.dataset.clips[number]
        parts: list[object] = [number, clip.name, clip.rate, clip.frame_numbers, *clip.files]
        for picture in clip.pictures:
            parts += [picture.size, picture.pixels if isinstance(picture, LoadedPicture) else None]
            if (truth := picture.truth) is not None:
                parts += [truth.boxes, truth.labels, truth.ids, truth.roles, truth.areas]
                parts += [truth.keypoints, None if truth.masks is None else truth.masks.tolist()]
                parts += [] if truth.outlines is None else list(truth.outlines)
        return digest(*parts)

    def pixels(self, frame: Frame) -> Array:
        """The image of a frame that has been measured."""
        return next(self.images(frame.sequence, [frame.index]))

    def images(self, number: int, indices: Collection[int]) -> Iterator[Array]:
        """The images of these frames of one clip, in order."""
        wanted, problems = set(indices), list[str]()
        last = max(wanted)
        for item in self.frames(number, problems, lambda index: index not in wanted):
            yield item.image.pixels
            if item.frame.index == last:
                return
        changed = f"{self.dataset.clips[number].name} has changed since it was measured"
        raise InputError(problems[0] if problems else changed)

    def frames(
        self, number: int, problems: list[str], skip: Callable[[int], bool] = lambda index: False
    ) -> Iterator[StreamFrame]:
        """One sequence as a source. What can't be read is left out, and added to `problems`."""
        clip = self.dataset.clips[number]
        try:
            reader = self.reader(number)
            if self.dataset.moving:
                yield from video_frames(reader, clip, number, skip)
            else:
                warps = self.motion.sequence(number)
                indices = [index for index in range(len(warps)) if not skip(index)]
                for still in reader.frames() if indices else ():
                    for index in indices:
                        pixels, frame = warps.frame(
                            still.pixels, clip.pictures[0].truth, number, index
                        )
                        yield StreamFrame(frame, FrameImage(pixels), clip.name)
            problems += reader.problems
        except InputError as error:
            problems.append(str(error))
