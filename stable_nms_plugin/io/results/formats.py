"""The formats of result files: the writer for each name, and the reader for each file."""

from pathlib import Path

from ...core.boxes import Size
from ..syntax.mot_rows import MotRows
from .coco import CocoVideos, CocoWriter, join_coco, split_coco
from .csv import CsvResults, CsvWriter, is_our_csv
from .cvat import CvatResults, CvatWriter
from .json_sink import JsonSinkResults, is_json_sink
from .jsonl import JsonLinesResults, JsonLinesWriter
from .mot import MotWriter, TableResults
from .reading import ResultFile
from .writing import Writer
from .yolo import YoloResults, yolo_files

__all__ = ["WRITERS", "Writer", "is_coco", "join_coco", "open_results", "split_coco"]

WRITERS: dict[str, type[Writer]] = {
    "mot": MotWriter,
    "coco": CocoWriter,
    "csv": CsvWriter,
    "cvat": CvatWriter,
    "jsonl": JsonLinesWriter,
}
#: The files that are looked for in a folder with one for each video. The first is preferred.
ONE_VIDEO_SUFFIXES = (".txt", ".csv", ".tsv", ".jsonl", ".xml")


def is_coco(path: Path) -> bool:
    return path.suffix.lower() == ".json" and not is_json_sink(path)


def open_results(path: Path, size: Size | None = None, is_corrected: bool = False) -> ResultFile:
    """Read a file, or a folder of Ultralytics' files, whose boxes need the picture's size.

    In a file that a person has corrected, the frames between the key frames of CVAT's tracks are
    filled in, and a row of a table that has no score is certain.
    """
    suffix = path.suffix.lower()
    if yolo_files(path):
        return YoloResults(path, size)
    if suffix == ".json":
        return CocoVideos(path) if is_coco(path) else JsonSinkResults(path)
    if suffix in (".jsonl", ".ndjson"):
        return JsonLinesResults(path)
    if suffix == ".xml":
        return CvatResults(path, interpolates=is_corrected)
    rows = MotRows(path, blank_score=1.0 if is_corrected else None)
    return CsvResults(rows) if is_our_csv(rows) else TableResults(rows)
