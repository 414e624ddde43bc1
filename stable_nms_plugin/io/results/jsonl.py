"""JSON Lines, with a line for each frame."""

import json
from typing import Any

from ...core.frames import Frame
from ...core.masks import to_rle
from ...core.skeletons import skeleton_of
from ..syntax import origins
from .writing import (
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    Writer,
    ids_of,
    labels_of,
    points_of,
    rounded,
    time_of,
)


class JsonLinesWriter(Writer):
    """Each line is flushed as a whole, so that another program can follow the file."""

    suffix = ".jsonl"

    def add(self, frame: Frame) -> None:
        found = frame.detections
        columns: dict[str, list[Any]] = {
            "track_id": ids_of(found),
            "class_id": labels_of(found),
            "class_name": self._class_names(found),
            "score": rounded(found.scores, SCORE_DECIMALS),
            "box": rounded(found.boxes, PIXEL_DECIMALS),
        }
        if found.points is not None:
            names = skeleton_of(found.points.shape[1]).names
            columns["keypoints"] = [dict(zip(names, points)) for points in points_of(found)]
        if (masks := found.get("masks")) is not None and frame.size:
            columns["segmentation"] = [to_rle(*one, frame.size) for one in zip(masks, found.boxes)]
        line: dict[str, Any] = {"video": self._clip.name}
        line |= {"frame": frame.index + origins.JSONL.frame, "time": time_of(frame)}
        line |= zip(("width", "height"), map(int, frame.size or ()))
        if frame.index in self._file_names:
            line["file_name"] = self._file_names[frame.index]
        line["detections"] = [dict(zip(columns, values)) for values in zip(*columns.values())]
        self._file.write(json.dumps(line) + "\n")
        self._file.flush()
