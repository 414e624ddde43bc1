"""The formats of result files, by name."""

from .coco_writing import CocoWriter, join_coco, split_coco
from .csv import CsvWriter
from .cvat import CvatWriter
from .jsonl import JsonLinesWriter
from .mot import MotWriter
from .writing import Writer

__all__ = ["WRITERS", "Writer", "join_coco", "split_coco"]

WRITERS: dict[str, type[Writer]] = {
    "mot": MotWriter,
    "coco": CocoWriter,
    "csv": CsvWriter,
    "cvat": CvatWriter,
    "jsonl": JsonLinesWriter,
}
