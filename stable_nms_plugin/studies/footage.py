"""The frames that a study looks at: warped stills, or video."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..core.boxes import Array, size_of
from ..core.errors import MAX_FRAMES, InputError, check_limit
from ..core.frames import Frame
from ..formats.dataset import Dataset
from ..formats.images import read_image
from ..formats.video import DEFAULT_RATE, VideoFile
from ..sequences import FOUR_FRAMES, FrameSequence
from ..sequences.camera import camera_path
from ..sequences.frames import small_warps, sweep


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
        steps: Any = FOUR_FRAMES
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
            return VideoFile(clip.video).length if clip.video else len(clip.pictures)
        except InputError:  # reported when its frames are read
            return 0

    def rate(self) -> float:
        video = self.dataset.clips[self.numbers[0]].video
        return VideoFile(video).rate if video and self.length(self.numbers[0]) else DEFAULT_RATE

    def frames(
        self, number: int, skip: Callable[[int], bool] = lambda index: False
    ) -> Iterator[tuple[int, tuple[Array, Frame] | InputError]]:
        """Each frame's index, then its pixels and record, or what kept them from being read."""
        clip, index = self.dataset.clips[number], -1
        try:
            if clip.video:
                for index, pixels in enumerate(VideoFile(clip.video).frames()):
                    if not skip(index):
                        yield index, (pixels, Frame(number, index, None, size=size_of(pixels)))
            elif self.dataset.moving:
                yield from self._video_pictures(number, skip)
            elif not skip(0):
                (picture,), sequence = clip.pictures, self.motion.sequence(number)
                still = read_image(picture.path, picture.size)
                for index in range(len(sequence)):
                    yield index, sequence.frame(still, picture.truth, number, index)
        except InputError as error:
            if not skip(index + 1):
                yield index + 1, error

    def _video_pictures(
        self, number: int, skip: Callable[[int], bool]
    ) -> Iterator[tuple[int, tuple[Array, Frame] | InputError]]:
        for index, picture in enumerate(self.dataset.clips[number].pictures):
            if skip(index):
                continue
            try:
                pixels = read_image(picture.path, picture.size)
            except InputError as error:
                yield index, error
                continue
            truth = None if picture.truth is None else replace(picture.truth, outlines=None)
            yield index, (pixels, Frame(number, index, truth, size=size_of(pixels)))
