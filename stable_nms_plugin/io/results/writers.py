"""Write detections one frame at a time, as MOT rows or as COCO-style JSON.

The writers take an open text file and keep no frames, so a long video needs no more memory than a
short one. The caller opens and closes the file.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import numpy as np
from pycocotools import mask as coco_mask

from ...core.boxes import Array, Size, extent
from ...core.detections import Detections, located, visible_points
from ...core.masks import to_rle
from ..dataset import unnamed_class

PIXEL_DECIMALS, SCORE_DECIMALS = 3, 5
_COCO_HIDDEN, _COCO_VISIBLE = 1, 2


def write_mot_frame(file: TextIO, index: int, detections: Detections) -> None:
    """Write the rows of the frame `index`, which counts from 0.

    A row is `frame, id, left, top, width, height, score, label, -1, -1`. In the file, frames and
    pixels count from 1, and the id is -1 where there is none.
    """
    ids = np.full(len(detections), -1) if detections.ids is None else detections.ids
    boxes = corner_and_size(detections.boxes + np.float64(1))
    scores = rounded(detections.scores, SCORE_DECIMALS)
    file.writelines(
        f"{index + 1},{track:.0f},{left},{top},{width},{height},{score},{label:.0f},-1,-1\n"
        for track, (left, top, width, height), score, label in zip(
            ids.tolist(), boxes, scores, detections.labels.tolist()
        )
    )


@contextmanager
def coco_writer(file: TextIO, classes: Sequence[str]) -> Iterator["CocoWriter"]:
    """Write a COCO-style file, which is complete when the `with` block ends without an error.

    The file is an object with `annotations`, `images`, `videos` and `categories`. Unlike a plain
    list of results, it can be opened without a label file, and it records the names of the classes
    and the frames in which nothing was found.
    """
    with tempfile.TemporaryFile("w+", encoding="utf-8") as images:
        writer = CocoWriter(file, images, classes)
        yield writer
        writer.finish()


class CocoWriter:
    """The frames of one or more videos, in order. Use `coco_writer` to make one."""

    def __init__(self, file: TextIO, images: TextIO, classes: Sequence[str]) -> None:
        self._file, self._images = file, images
        self._categories = dict(enumerate(classes))
        self._videos: dict[str, int] = {}
        self._image_count = self._annotation_count = 0
        file.write('{"info": {"description": "Detections written by stable-nms"},\n')
        file.write('"annotations": [')

    def write(
        self,
        video: str,
        index: int,
        detections: Detections,
        size: Size,
        file_name: str | None = None,
    ) -> None:
        """Write the frame `index`, which counts from 0. Call this for empty frames too."""
        video_id = self._videos.setdefault(video, len(self._videos) + 1)
        place = {"video_id": video_id, "frame_id": index + 1}
        self._image_count += 1
        name = file_name or f"{video}/{index + 1:06}.jpg"
        image = {"file_name": name, "width": size[0], "height": size[1]}
        _append(self._images, self._image_count, image | place)
        for entry in coco_entries(detections, size):
            self._categories.setdefault(entry["category_id"], unnamed_class(entry["category_id"]))
            self._annotation_count += 1
            entry = {"image_id": self._image_count} | place | entry | {"iscrowd": 0}
            _append(self._file, self._annotation_count, entry)

    def finish(self) -> None:
        self._file.write('\n],\n"images": [')
        self._images.seek(0)
        shutil.copyfileobj(self._images, self._file)
        videos = [{"id": number, "name": name} for name, number in self._videos.items()]
        categories = [{"id": label, "name": name} for label, name in self._categories.items()]
        self._file.write(f'\n],\n"videos": {json.dumps(videos)},\n')
        self._file.write(f'"categories": {json.dumps(categories)}}}\n')


def coco_entries(detections: Detections, size: Size) -> list[dict[str, Any]]:
    boxes = corner_and_size(detections.boxes)
    columns: dict[str, list[Any]] = {
        "category_id": detections.labels.astype(int).tolist(),
        "bbox": boxes,
        "area": [round(width * height, PIXEL_DECIMALS) for *_, width, height in boxes],
        "score": rounded(detections.scores, SCORE_DECIMALS),
    }
    if detections.ids is not None:
        columns["track_id"] = detections.ids.astype(int).tolist()
    if detections.points is not None:
        columns["keypoints"] = _coco_keypoints(detections.points)
        columns["num_keypoints"] = located(detections.points).sum(1).tolist()
    if (masks := detections.get("masks")) is not None:
        columns["segmentation"] = [to_rle(*pair, size) for pair in zip(masks, detections.boxes)]
        columns["area"] = [int(coco_mask.area(mask)) for mask in columns["segmentation"]]
    return [dict(zip(columns, values)) for values in zip(*columns.values())]


def corner_and_size(boxes: Array, decimals: int = PIXEL_DECIMALS) -> list[list[float]]:
    return rounded(np.hstack([boxes[:, :2], extent(boxes)]), decimals)


def rounded(values: Array, decimals: int) -> list[Any]:
    return values.astype(np.float64).round(decimals).tolist()


def _coco_keypoints(points: Array) -> list[list[float]]:
    """`x, y, visibility` for each point in turn, where a point with no position is `0, 0, 0`."""
    visibility = np.where(visible_points(points), _COCO_VISIBLE, _COCO_HIDDEN)
    triples = np.dstack([points[..., :2], visibility])
    triples[~located(points)] = 0
    return rounded(triples.reshape(len(points), 3 * points.shape[1]), PIXEL_DECIMALS)


def _append(file: TextIO, number: int, entry: dict[str, Any]) -> None:
    """Add the entry with the id `number`, which counts from 1, to an open JSON list."""
    file.write(("\n" if number == 1 else ",\n") + json.dumps({"id": number} | entry))
