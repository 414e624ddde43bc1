"""Write result files as the commands do."""

from contextlib import closing

from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.io.dataset import Clip
from stable_nms_plugin.io.results.formats import WRITERS, join_coco

BY_SUFFIX = {writer.suffix: writer for writer in WRITERS.values()}


def written(path, detections, classes=None, size=(640, 480), clip=None):
    """One video in the format of the suffix. `detections` is a list, or a dict by frame index."""
    frames = detections.items() if isinstance(detections, dict) else enumerate(detections)
    with (
        path.open("w", encoding="utf-8", newline="") as file,
        closing(BY_SUFFIX[path.suffix](file, clip or Clip("video"), classes)) as writer,
    ):
        for index, found in frames:
            writer.add(Frame(0, index, None, found, size=size, time=index / 20))
    return path


def shared_coco(path, videos, classes=None, size=(640, 480)):
    parts = [
        written(path.with_name(f"part-{n}.json"), frames, classes, size, Clip(name))
        for n, (name, frames) in enumerate(videos.items())
    ]
    with path.open("w", encoding="utf-8") as file:
        join_coco(parts, file)
    for part in parts:
        part.unlink()
    return path
