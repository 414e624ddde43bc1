"""COCO-style JSON: a list of detections, or an object that has its own tables as well."""

from .reading import CocoResults
from .videos import CocoVideos
from .writing import CocoWriter, join_coco, split_coco

__all__ = ["CocoResults", "CocoVideos", "CocoWriter", "join_coco", "split_coco"]
