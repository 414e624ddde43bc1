"""The folder that Ultralytics writes with `save_txt=True`, which has a file for each frame.

A row is the class and a shape in fractions of the picture's size, then the score if it was saved,
and then the track's id if there is one. The shape is `cx cy w h`, the same followed by keypoints,
or a polygon. A frame without boxes has no file.
"""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np

from ...core.boxes import Array, Size
from ...core.errors import InputError
from ...core.skeletons import BODY, FACE
from ..dataset import Clip, Dataset, Picture
from ..files import glimpse, listing, number, read_lines, whole_number
from ..media.images import IMAGE_SUFFIXES, upright_size
from ..media.video import VideoFile
from ..syntax import origins
from .joining import join_names
from .reading import ResultFile, Row, frame_number

_FRACTION = r"(0|1|[01]\.\d+|[\d.]+e-\d+)"
_ROW = re.compile(rf"\d+([ \t]+{_FRACTION}){{4}}([ \t]+[-+\d.e]+)*")
_BOX = 4
_POSES = [_BOX + 3 * len(skeleton.names) for skeleton in (BODY, FACE)]
_ROTATED_BOX = 8
_PEEKED_FILES = 5


def yolo_files(path: Path) -> list[Path]:
    """The files of this folder or of its `labels`, or this one file, if they are in this format."""
    files = listing(path, {".txt"}) or listing(path / "labels", {".txt"})
    files = [file for file in files if file.name != "classes.txt"] if path.is_dir() else [path]
    texts = (glimpse(file).split("\n")[0].strip() for file in files[:_PEEKED_FILES])
    rows = list(filter(None, texts))
    # In MOT rows, the second number is an id, which is whole.
    fits = all(map(_ROW.fullmatch, rows)) and any(float(row.split()[1]) % 1 for row in rows)
    return files if fits else []


class YoloResults(ResultFile):
    """Files that are named after the labelled pictures make `clips` those of the labels.

    Otherwise `NAME_7.txt` is the seventh frame of the video `NAME`.
    """

    def __init__(self, path: Path, size: Size | None, dataset: Dataset | None = None) -> None:
        super().__init__(path)
        if not path.is_dir():
            raise InputError(
                f"{path}: looks like one of the files that Ultralytics writes with save_txt=True,"
                " each of which is one frame. Give the folder that holds them all"
            )
        files = yolo_files(path)
        lines = [[(where, _numbers(where, text)) for where, text in read_lines(f)] for f in files]
        layout = _Layout(path, [[values for _, values in file] for file in lines])
        clips, spots = _as_pictures(files, dataset) or _as_videos(files)
        sizes = _Sizes(path, size, dataset, clips)
        found = self._collect(
            [
                layout.row(where, values, sizes.of(sequence))
                for (sequence, _), file in zip(spots, lines)
                for where, values in file
            ]
        )
        counts = [len(file) for file in lines]
        owners, indices = np.repeat(np.reshape(spots, (-1, 2)), counts, 0).T
        order = np.argsort(owners, kind="stable")
        ends = np.searchsorted(owners[order], np.arange(1, len(clips)))
        for sequence, (clip, rows) in enumerate(zip(clips, np.split(order, ends))):
            own_size = sizes.of(sequence) if len(rows) else None
            self._add_clip(clip, found[rows], indices[rows], own_size)
        if layout.length is None:
            self.notes.append(f"{path} holds polygons, so each box is the one round its polygon.")


class _Layout:
    """What the numbers after the class mean. `length` is that of a box with its keypoints."""

    def __init__(self, path: Path, files: list[list[Array]]) -> None:
        rows = [row for file in files for row in file]
        lengths = {len(row) - 1 for row in rows}
        self.length = next((n for n in (_BOX, *_POSES) if lengths <= {n, n + 1, n + 2}), None)
        rotated = lengths <= {_ROTATED_BOX, _ROTATED_BOX + 1, _ROTATED_BOX + 2}
        alike = len(rows) > 1 and max(lengths) - min(lengths) < 2
        if self.length is None and not rotated and (alike or min(lengths) < 6):
            raise InputError(
                f"{path}: its rows have {min(lengths) + 1} to {max(lengths) + 1} numbers, which is"
                " not what Ultralytics writes for boxes, polygons, or 17 or 5 keypoints"
            )
        tails = [[self._tail(row) for row in file] for file in files]
        # A lone number is an id if it is whole and differs within each frame.
        self._lone_is_id = all(
            len(tail) < 2 and (tail % 1 == 0).all() for file in tails for tail in file
        ) and all(len(ids := [t[0] for t in file if len(t)]) == len(set(ids)) for file in tails)

    def row(self, where: str, values: Array, size: Size) -> Row:
        tail = self._tail(values).tolist()
        shape = values[1 : len(values) - len(tail)]
        score, track = [None, *tail, None][:2] if self._lone_is_id else [*tail, None, None][:2]
        row = Row(where, [], score, None, whole_number(values[0], "the class", where), track)
        if self.length is None:
            points = shape.reshape(-1, 2) * size
            box = np.hstack([points.min(0), points.max(0)]).tolist()
            return row._replace(box=box, segmentation=[points.ravel().tolist()])
        if shape[:_BOX].max() > 2:
            raise InputError(f"{where}: the box must be in fractions of the picture's size")
        centre, sides = shape[:_BOX].reshape(2, 2) * size
        points = shape[_BOX:].reshape(-1, 3) * (*size, 1) if len(shape) > _BOX else None
        return row._replace(box=[*centre - sides / 2, *centre + sides / 2], points=points)

    def _tail(self, values: Array) -> Array:
        """The score and the id, as far as the row has them."""
        if self.length is not None:
            return values[1 + self.length :]
        if len(values) % 2 == 0:
            return values[-1:]
        # A polygon can end at the lower edge, where y is 1, but then the point before is near.
        has_id = values[-1] > 1 or (values[-1] == 1 and values[-3] < 0.9)
        return values[len(values) - 2 * has_id :]


class _Sizes:
    """The size of each clip's pictures, from the user, or else from the labels or their media."""

    def __init__(
        self, path: Path, given: Size | None, dataset: Dataset | None, clips: list[Clip]
    ) -> None:
        self._path, self._given, self._clips = path, given, clips
        self._known: dict[int, Size] = {}
        if dataset is not None and clips is not dataset.clips:
            names = [clip.name for clip in clips]
            lone = len(clips) == len(dataset.clips) == 1
            joined = [0] if lone else join_names(names, [PurePath(c.name) for c in dataset.clips])
            self._clips = [c if n is None else dataset.clips[n] for c, n in zip(clips, joined)]

    def of(self, sequence: int) -> Size:
        if sequence not in self._known:
            size = self._given or _size_of(self._clips[sequence])
            if size is None:
                raise InputError(
                    f"{self._path}: holds the files that Ultralytics writes with save_txt=True,"
                    " whose boxes are fractions of the picture's size. Give that size with --size,"
                    " such as --size 1920x1080"
                )
            self._known[sequence] = size
        return self._known[sequence]


def _size_of(clip: Clip) -> Size | None:
    picture = clip.pictures[0] if clip.pictures else Picture(Path())
    if picture.size:
        return picture.size
    if clip.video and clip.video.is_file():
        height, width = next(VideoFile(clip.video).frames()).shape[:2]
        return width, height
    is_image = picture.path.suffix.lower() in IMAGE_SUFFIXES and picture.path.is_file()
    return upright_size(picture.path) if is_image else None


def _numbers(where: str, text: str) -> Array:
    return np.array([number(cell, "each value", where) for cell in text.split()])


Spots = tuple[list[Clip], list[tuple[int, int]]]  # the clips, and each file's clip and frame


def _as_pictures(files: Sequence[Path], dataset: Dataset | None) -> Spots | None:
    if dataset is None:
        return None
    spots = [(c, n) for c, clip in enumerate(dataset.clips) for n in clip.frame_numbers]
    paths = [picture.path for clip in dataset.clips for picture in clip.pictures]
    joined = join_names([file.name for file in files], paths)
    if None not in joined:
        return dataset.clips, [spots[n] for n in joined if n is not None]
    if not dataset.moving:
        raise InputError(
            f"{files[joined.index(None)]}: no image of that name is listed in {dataset.path}, or"
            " more than one is"
        )
    return None


def _as_videos(files: Sequence[Path]) -> Spots:
    names: dict[str, int] = {}
    numbers = []
    for file in files:
        if not (parts := re.fullmatch(r"(.*?)_?(\d+)", file.stem)):
            raise InputError(f"{file}: its name does not end in the number of a frame")
        sequence = names.setdefault(parts[1] or file.absolute().parent.name, len(names))
        numbers.append((sequence, frame_number(parts[2], "the frame", str(file))))
    first = min(origins.YOLO.frame, *(frame for _, frame in numbers))
    return [Clip(name) for name in names], [(c, frame - first) for c, frame in numbers]
