"""Write COCO-style JSON for one video, put such files together, and take them apart again.

A file is an object with `annotations`, `images`, `videos` and `categories`. Unlike a plain list of
results, it can be opened without a label file, and it records the names of the classes and the
frames in which nothing was found. Each annotation and each image has a line that starts with its
ids, so files are joined and split line by line.
"""

import io
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from pycocotools import mask as coco_mask

from ....core.boxes import Array, Size
from ....core.detections import Detections, located, visible_points
from ....core.frames import Frame
from ....core.skeletons import skeleton_of
from ...dataset import Clip
from ...syntax import origins
from ..writing import (
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    Writer,
    corner_and_size,
    labels_of,
    objects_of,
    rounded,
    segmentations_of,
    time_of,
)

_HIDDEN, _VISIBLE = 1, 2
_PLACE = {"id", "image_id", "video_id", "frame_id"}
_TABLES = ('"videos"', '"categories"')
_ANNOTATION = re.compile(r'\{"id": \d+, "image_id": (\d+), "video_id": (\d+), (.*\})')
_IMAGE = re.compile(r'\{"id": (\d+), (.*), "video_id": (\d+), (.*\})')


class CocoWriter(Writer):
    suffix = ".json"
    must_be_closed = holds_masks = True

    def __init__(self, file: TextIO, clip: Clip, classes: Sequence[str] | None) -> None:
        super().__init__(file, clip, classes)
        self._lists, self._point_count = _Lists(file), 0

    def add(self, frame: Frame) -> None:
        found, number = frame.detections, frame.index + origins.COCO.frame
        name = self._file_names.get(frame.index, f"{self._clip.name}/{number:06}.jpg")
        image = {"file_name": name} | dict(zip(("width", "height"), map(int, frame.size or ())))
        place = {"frame_id": number}
        time = {} if frame.time is None else {"time": time_of(frame)}
        self._lists.add_image(json.dumps(image)[1:-1], 1, json.dumps(place | time)[1:])
        self._class_names(found)  # a class without a name gets its category too
        if len(found) and found.points is not None:
            self._point_count = found.points.shape[1]
        for entry in coco_entries(found, frame.size):
            entry = {name: value for name, value in entry.items() if name not in _PLACE}
            rest = json.dumps(place | entry | {"iscrowd": 0})[1:]
            self._lists.add_annotation(self._lists.images, 1, rest)

    def close(self) -> None:
        names, limbs = skeleton_of(self._point_count)
        points = {"keypoints": names, "skeleton": [[a + 1, b + 1] for a, b in limbs]}
        categories = [{"id": label, "name": name} for label, name in self._classes.items()]
        self._lists.close([self._clip.name], [c | points if names else c for c in categories])
        super().close()


def coco_entries(found: Detections, size: Size | None) -> list[dict[str, Any]]:
    boxes = corner_and_size(found.boxes)
    columns: dict[str, list[Any]] = {
        "category_id": labels_of(found),
        "bbox": boxes,
        "area": [round(width * height, PIXEL_DECIMALS) for *_, width, height in boxes],
        "score": rounded(found.scores, SCORE_DECIMALS),
    }
    if found.ids is not None:
        columns["track_id"] = found.ids.astype(int).tolist()
    if (points := found.points) is not None:
        columns["keypoints"] = keypoint_lists(points)
        columns["num_keypoints"] = located(points).sum(1).tolist()
        if points.shape[2] == 3:
            columns["keypoint_scores"] = rounded(np.nan_to_num(points[..., 2]), SCORE_DECIMALS)
    entries = objects_of(columns, found)
    for entry, mask in zip(entries, segmentations_of(found, size)):
        if mask:
            entry |= {"segmentation": mask, "area": int(coco_mask.area(mask))}
    return entries


def join_coco(parts: Iterable[Path], file: TextIO) -> None:
    """Write one file for all the videos of these files, each of which `CocoWriter` wrote."""
    lists, names, categories = _Lists(file), list[str](), dict[int, dict[str, Any]]()
    for part in parts:
        before, video = lists.images, len(names) + 1
        with part.open(encoding="utf-8") as lines:
            for image, _, rest in _entries(lines, _ANNOTATION):
                lists.add_annotation(before + int(image), video, rest)
            for _, start, _, rest in _entries(lines, _IMAGE):
                lists.add_image(start, video, rest)
            tables = json.loads("{" + lines.read())
        names += [one["name"] for one in tables["videos"]]
        for category in tables["categories"]:  # a video without boxes names no keypoints
            categories[category["id"]] = categories.get(category["id"], {}) | category
    lists.close(names, list(categories.values()))


def split_coco(path: Path) -> Iterator[tuple[str, str]]:
    """The name of each video in a file that we wrote, and the content of a file for it alone."""
    with path.open(encoding="utf-8") as first, path.open(encoding="utf-8") as second:
        tables = json.loads("{" + "".join(line for line in first if line.startswith(_TABLES)))
        first.seek(0)
        for _ in _entries(second, _ANNOTATION):
            pass
        annotations = _entries(first, _ANNOTATION)
        waiting = next(annotations, None)
        for video, images in groupby(_entries(second, _IMAGE), lambda image: image[2]):
            lists, before = _Lists(content := io.StringIO()), 0
            for image, start, _, rest in images:
                lists.add_image(start, 1, rest)
                before = int(image) - lists.images
            while waiting and waiting[1] == video:
                lists.add_annotation(int(waiting[0]) - before, 1, waiting[2])
                waiting = next(annotations, None)
            name = tables["videos"][int(video) - 1]["name"]
            lists.close([name], tables["categories"])
            yield name, content.getvalue()


class _Lists:
    """The lists of a file that is being written. The images wait in a temporary file."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._waiting = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        self.images = self._annotations = 0
        file.write('{"info": {"description": "Detections written by stable-nms"},\n')
        file.write('"annotations": [')

    def add_annotation(self, image: int, video: int, rest: str) -> None:
        comma, self._annotations = "," * bool(self._annotations), self._annotations + 1
        ids = f'"id": {self._annotations}, "image_id": {image}, "video_id": {video}'
        self._file.write(f"{comma}\n{{{ids}, {rest}")

    def add_image(self, start: str, video: int, rest: str) -> None:
        comma, self.images = "," * bool(self.images), self.images + 1
        self._waiting.write(f'{comma}\n{{"id": {self.images}, {start}, "video_id": {video}, {rest}')

    def close(self, names: list[str], categories: list[dict[str, Any]]) -> None:
        with self._waiting as images:
            self._file.write('\n],\n"images": [')
            images.seek(0)
            shutil.copyfileobj(images, self._file)
        videos = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
        self._file.write(f'\n],\n"videos": {json.dumps(videos)},\n')
        self._file.write(f'"categories": {json.dumps(categories)}}}\n')


def _entries(lines: Iterable[str], form: re.Pattern[str]) -> Iterator[tuple[str, ...]]:
    """The parts of each entry, up to the end of the next list."""
    matches = map(form.match, takewhile(lambda line: not line.startswith("]"), lines))
    return (match.groups() for match in matches if match)


def keypoint_lists(points: Array) -> list[list[float]]:
    """`x, y, visibility` for each point in turn, where a point with no position is `0, 0, 0`."""
    triples = np.dstack([points[..., :2], np.where(visible_points(points), _VISIBLE, _HIDDEN)])
    triples[~located(points)] = 0
    return rounded(triples.reshape(len(points), 3 * points.shape[1]), PIXEL_DECIMALS)
