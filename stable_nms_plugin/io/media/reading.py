"""The frames of a clip, whether it is a video file, a folder of frames or a still."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...core.boxes import Array, Size, size_of
from ...core.errors import InputError
from ...core.frames import DEFAULT_RATE
from ..dataset import Clip, Picture
from .animations import Animation, is_animation
from .decoding import period_of
from .display import TimedFrame
from .images import Scale, read_image, shared_scale
from .numbering import regular_step
from .video import VideoFile


@dataclass(frozen=True)
class LoadedPicture(Picture):
    """A picture that was given as an array. Its path is only a name."""

    pixels: Array = field(kw_only=True)


class ClipReader:
    """Reads a clip's frames. What can't be read is left out, and described in `problems`.

    A clip may hold only every Nth frame of a video. `step` is then N, and `rate` is the number of
    the clip's own frames in a second. `length` is the number of its frames. It is an estimate for
    some video files, and 0 if it is not known. `sound` is for `VideoWriter`, and `notes` say
    which tracks are left out.
    """

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.sound = clip.video
        self.problems: list[str] = []
        self._video = _open(clip.video, clip.rate) if clip.video else None
        self.notes = self._video.notes if isinstance(self._video, VideoFile) else []
        self._full_rate = self._video.rate if self._video else clip.rate or DEFAULT_RATE
        self.step = regular_step(clip.frame_numbers)
        self.rate = self._full_rate / self.step
        self.length = len(clip.pictures) or (self._video.length if self._video else 0)

    def frames(self, skip: Callable[[int], bool] | None = None) -> Iterator[TimedFrame]:
        """The frames in order, without those for whose index `skip` is true."""
        self.problems.clear()
        skip = skip or (lambda index: False)
        if self._video is None:
            yield from self._images(skip)
            return
        try:
            if self.clip.pictures:
                yield from self._labelled_frames(self._video, skip)
            else:
                yield from self._video.timed_frames(skip)
        except InputError as error:
            self.problems.append(f"{error}. The results cover the frames that could be read.")

    def _labelled_frames(
        self, video: VideoFile | Animation, skip: Callable[[int], bool]
    ) -> Iterator[TimedFrame]:
        pictures = dict(zip(self.clip.frame_numbers, self.clip.pictures))
        wanted = {index for index in pictures if not skip(index)}
        if not wanted:
            return
        for frame in video.timed_frames(lambda index: index not in wanted):
            size, labelled_size = size_of(frame.pixels), pictures[frame.index].size
            if labelled_size not in (None, size):
                raise InputError(
                    f"{video.path}: its frames are {size} in size, but its labels were drawn"
                    f" on {labelled_size}"
                )
            yield frame
            wanted.remove(frame.index)
            if not wanted:
                return
        raise InputError(
            f"{video.path}: it ends before the last {len(wanted)} of its labelled frames"
        )

    def _images(self, skip: Callable[[int], bool]) -> Iterator[TimedFrame]:
        period = period_of(self._full_rate)
        files = [p.path for p in self.clip.pictures if not isinstance(p, LoadedPicture)]
        scale = shared_scale(files) if len(files) > 1 else None
        size: Size | None = None
        for index, picture in zip(self.clip.frame_numbers, self.clip.pictures):
            if skip(index):
                continue
            try:
                pixels = _pixels(picture, scale)
            except InputError as error:
                self.problems.append(f"{error}. It is left out.")
                continue
            size = size or size_of(pixels)
            if size_of(pixels) != size and picture.truth is None:
                raise InputError(
                    f"{picture.path}: its size is {size_of(pixels)}, but the images before it are"
                    f" {size}. The frames of a video must all have one size"
                )
            yield TimedFrame(pixels, index * period, self.step * period, index)


def _pixels(picture: Picture, scale: Scale | None) -> Array:
    if isinstance(picture, LoadedPicture):
        return picture.pixels
    return read_image(picture.path, picture.size, scale)


def _open(path: Path, rate: float | None) -> VideoFile | Animation:
    return Animation(path, rate) if is_animation(path) else VideoFile(path)
