"""CVAT's own XML exports, "CVAT for images" and "CVAT for video"."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from ...core.boxes import Size
from ...core.errors import MAX_FRAMES, InputError, check_limit
from ..dataset import Clip, Dataset, Picture, stills
from ..files import first_few, glimpse, listing, number, read_xml, whole_number
from ..media.images import IMAGE_SUFFIXES
from ..media.video import VIDEO_SUFFIXES
from ..syntax.cvat_shapes import OTHER_SHAPES, SHAPES_WITH_AREA, Shape, is_set, read_shape, truth_of
from .locate import locate
from .splits import choose_split, split_of

MAX_CVAT_BYTES = 512 << 20

_MEDIA_FOLDERS = ("images", "frames", "videos", "video", "data")


def is_cvat(path: Path) -> bool:
    text = glimpse(path)
    return bool(re.search(r"<annotations[\s>]", text) and re.search("<(image|track|meta)", text))


def read_cvat_folder(folder: Path, split: str | None) -> Dataset | None:
    """All CVAT exports in this folder as one data set, or None if there are none."""
    files = list(filter(is_cvat, listing(folder, {".xml"}, deep=True)))
    if len(files) < 2 and not any(split_of(file.parent.relative_to(folder)) for file in files):
        return read_cvat(folder, files, split) if files else None
    files, notes = choose_split(files, lambda file: file.relative_to(folder), split, folder)
    return read_cvat(folder, files, None).noting(*notes)


def read_cvat(path: Path, files: list[Path], split: str | None) -> Dataset:
    classes: dict[str, int] = {}
    exports = [_Export(file, classes) for file in files]
    if len({export.moving for export in exports}) > 1:
        raise InputError(f"{path}: has exports of both images and video. Pass one XML file")
    clips, sources = [], dict[Path, Path]()
    for export in exports:
        for clip in export.clips(split):
            if (other := sources.setdefault(clip.files[0], export.path)) != export.path:
                raise InputError(f"{other} and {export.path} label the same data. Pass one of them")
            clips.append(clip)
    dataset = Dataset(path, clips, tuple(classes), exports[0].moving, label_files=tuple(files))
    notes = (note for export in exports for note in export.notes)
    return dataset.noting(*notes).noting_plain_shapes()


def in_task_order(images: list[Path], notes: list[str]) -> list[Path]:
    """Unless it is told otherwise, CVAT sorts a task's images as text. No export says which."""
    as_text = sorted(images, key=str)
    for first, natural in zip(as_text, images):
        if first != natural:
            notes.append(
                f"The images in {first.parent} were put in CVAT's default order, which sorts names"
                f" as text, so {first.name} comes before {natural.name}. If the task had natural"
                " sorting, pad the numbers in the names with zeros."
            )
            break
    return as_text


class _Export:
    """One XML file. It adds its classes to `classes`, which several files can share."""

    def __init__(self, path: Path, classes: dict[str, int]) -> None:
        self.path, self.notes, self._classes = path, list[str](), classes
        self._root = root = read_xml(path, MAX_CVAT_BYTES)
        here = path.absolute().parent
        self._folder = here.parent if here.name.lower() == "annotations" else here
        self.moving = root.find("image") is None
        for label in root.iterfind("meta//labels/label"):
            if not label.findtext("parent"):  # the joints of a skeleton are not classes
                self._label(label.findtext("name"), f"{path}, <labels>")
        shapes = Counter(e.tag for e in root.iterfind("*/*") if e.tag in OTHER_SHAPES)
        if shapes:
            counts = ", ".join(f"{count:,} of type {tag}" for tag, count in shapes.items())
            self.notes.append(f"Shapes in {path} that have no area were left out: {counts}.")

    def clips(self, split: str | None) -> list[Clip]:
        if not self.moving:
            return self._stills(split)
        choose_split([self.path], lambda _: self._meta("subset"), split, self.path)
        return [self._video()]

    def _meta(self, tag: str) -> str:
        """A task, a job and a project keep the same facts at different depths."""
        return (self._root.findtext(f"meta//{tag}") or "").strip()

    def _label(self, name: str | None, where: str) -> int:
        if not name or not name.strip():
            raise InputError(f"{where}: has no label")
        return self._classes.setdefault(name.strip(), len(self._classes))

    def _stills(self, split: str | None) -> list[Clip]:
        images, notes = choose_split(self._root.findall("image"), _subset, split, self.path)
        self.notes += notes
        pictures = []
        for subset in dict.fromkeys(map(_subset, images)):
            some = [image for image in images if _subset(image) == subset]
            for image, file in zip(some, self._image_files(some, subset)):
                where = f"{self.path}, image {image.get('name')}"
                shapes = [
                    read_shape(one, self._label(one.get("label"), where), where)
                    for one in image
                    if one.tag in SHAPES_WITH_AREA
                ]
                size = _size(image.get("width"), image.get("height"), where)
                pictures.append(Picture(file, truth_of(shapes, where), size))
        return stills(self.path, pictures, None).clips

    def _image_files(self, images: list[Element], subset: str) -> list[Path]:
        names = [image.get("name") or f"(image {image.get('id')} has no name)" for image in images]
        folders = [f"images/{subset}", f"images/{self.path.stem}", "images", subset, "", "data"]
        if any(Path(name).suffix.lower() not in IMAGE_SUFFIXES for name in names):
            # The frames of a video are named without their suffix.
            found = {file.stem: file.suffix for file in self._nearby(IMAGE_SUFFIXES)}
            names = [name + found.get(Path(name).name, "") for name in names]
        return locate(names, [self._folder / folder for folder in folders])

    def _video(self) -> Clip:
        if len(self._root.findall("meta//tasks/task")) > 1:
            raise InputError(
                f"{self.path}: is an export of a project with several videos, whose frame numbers"
                " cannot be told apart. Export each task into a folder of its own"
            )
        shapes: dict[int, list[Shape]] = {}
        stated = re.search(r"step\s*=\s*([1-9]\d{0,6})", self._meta("frame_filter"))
        step = int(stated[1]) if stated else 1
        for track, element in enumerate(self._root.findall("track")):
            seen = list(self._track(element, step))
            identity = track if len(seen) > 1 else -1 - track  # a plain shape is a track of one
            for frame, shape in seen:
                shapes.setdefault(frame, []).append(shape._replace(track=identity))
        video = self._video_file()
        images = [] if video else self._nearby(IMAGE_SUFFIXES)
        frames = self._frames(step, max(len(images) - 1, *shapes, 0))
        if outside := sorted(shapes.keys() - set(frames)):
            raise InputError(f"{self.path}: frame {outside[0]} is not among the frames in <meta>")
        files = [video] * len(frames) if video else self._frame_files(images, frames)
        sides = (self._meta(f"original_size/{side}") for side in ("width", "height"))
        size = _size(next(sides), next(sides), str(self.path))
        pictures = [
            Picture(file, truth_of(shapes.get(n, []), f"{self.path}, frame {n}"), size, frame=n)
            for n, file in zip(frames, files)
        ]
        own_name = self._folder.name if self.path.stem == "annotations" else self.path.stem
        source = Path(video or self._meta("source")).stem
        return Clip(source or self._meta("task/name") or own_name, pictures, video)

    def _track(self, track: Element, step: int) -> Iterator[tuple[int, Shape]]:
        """The track's shape in each frame where it is in view."""
        where = f"{self.path}, track {track.get('id')}"
        label = self._label(track.get("label"), where)
        marks: dict[int, tuple[Shape, bool]] = {}
        for element in (one for one in track if one.tag in SHAPES_WITH_AREA):
            frame = whole_number(element.get("frame"), "frame", where)
            check_limit(abs(frame), MAX_FRAMES, "frames", where)
            shape = read_shape(element, label, f"{where}, frame {frame}")
            if frame in marks and marks[frame][1]:
                if is_set(element.get("outside")):
                    continue
                raise InputError(f"{where}: has two shapes in frame {frame}")
            marks[frame] = shape, not is_set(element.get("outside"))
        # CVAT writes every frame, but it also reads tracks that have only their key frames.
        only_keys = all(is_set(element.get("keyframe")) for element in track.iterfind("*[@frame]"))
        frames = sorted(marks)
        for frame, following in zip(frames, [*frames[1:], None]):
            shape, in_view = marks[frame]
            if in_view:
                yield frame, shape
            if in_view and only_keys and following is not None:
                speed = (marks[following][0].box - shape.box) / (following - frame)
                for n in range(frame + step, following, step):
                    yield n, shape._replace(box=shape.box + speed * (n - frame), area=None)

    def _frames(self, step: int, last_seen: int) -> range:
        start, stop, count = (
            whole_number(self._meta(tag) or 0, f"<{tag}>", str(self.path))
            for tag in ("start_frame", "stop_frame", "size")
        )
        stop = stop or (start + (count - 1) * step if count else last_seen)
        check_limit(stop - start, MAX_FRAMES, "frames", self.path)
        if not 0 <= start <= stop:
            raise InputError(f"{self.path}: <start_frame> must be from 0 to {stop}; got {start}")
        return range(start, stop + 1, step)

    def _nearby(self, suffixes: Collection[str]) -> list[Path]:
        """The files in the first of the usual subfolders that has any, or else beside the XML."""
        inside = (listing(self._folder / name, suffixes, deep=True) for name in _MEDIA_FOLDERS)
        return next(filter(None, inside), None) or listing(self._folder, suffixes)

    def _video_file(self) -> Path | None:
        """The video that was labelled, unless its frames were exported too."""
        if listing(self._folder / "images", IMAGE_SUFFIXES, deep=True):
            return None
        videos, source = self._nearby(VIDEO_SUFFIXES), self._meta("source")
        for name in (Path(source).stem, self.path.stem, self._meta("task/name")):
            if named := [video for video in videos if name in (video.stem, video.name)]:
                return named[0]
        if len(videos) == 1 and source:
            self.notes.append(f"{source} was not found, so {videos[0]} was taken to be that video.")
        if len(videos) > 1:  # not an error yet, because `score` needs no pixels
            self.notes.append(
                f"{self.path} could label any of {first_few(video.name for video in videos)}."
                " Give it the same name as its video."
            )
            return self._folder / (source or f"{self.path.stem}.mp4")
        return videos[0] if videos else None

    def _frame_files(self, images: list[Path], frames: range) -> list[Path]:
        numbered = {
            int(digits[1]): image
            for image in images
            if (digits := re.fullmatch(r"frame_(\d{6,})", image.stem))
        }
        # A task that was made from images keeps their names, and other tools count from 1.
        if len(images) == len(frames):
            return in_task_order(images, self.notes)
        if len(images) > 1 and not numbered:
            self.notes.append(
                f"{self.path} has {len(frames):,} frames, so the {len(images):,} images near it"
                " were not used. Name them by their frames, as in frame_000000.png."
            )
        return [numbered.get(n, self._folder / "images" / f"frame_{n:06}.png") for n in frames]


def _subset(image: Element) -> str:
    return image.get("subset", "")


def _size(width: str | None, height: str | None, where: str) -> Size | None:
    size = int(number(width or 0, "width", where)), int(number(height or 0, "height", where))
    return size if all(size) else None
