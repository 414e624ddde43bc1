"""What it takes to open a folder of format 1."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.fingerprints import digest
from .format import read_stored

_TABLES = "stability unlabelled significance welch accuracy scores sizes classes trials"
# Each file that format 1 derives from results.json, and how its content starts.
_DERIVED = {
    "report.html": rb"(?s)<!doctype html>.{0,400}<title>Stable NMS",
    "results.md": rb"[^\n]* (image|video)s? of [^\n]* frames",
    "before_after.png": rb"(?s)\x89PNG.{0,200}Matplotlib",
    **{f"results-{key}.csv": rb"\xef\xbb\xbf(setting|size|class)," for key in _TABLES.split()},
}


def files_written(folder: Path) -> dict[str, list[str]]:
    """Format 1 kept no record of its files, so they are recognised by their content.

    Nothing shows who made a `comparison.mp4`, so that file is never taken for ours.
    """
    try:
        if "runs" not in read_stored(folder / "results.json"):
            return {}
    except InputError:
        return {}
    names = [
        name
        for name, start in _DERIVED.items()
        if (folder / name).is_file() and re.match(start, (folder / name).read_bytes())
    ]
    return {name: [digest(folder / name)] for name in ["results.json", *names]}


def unpack_table(table: Array, frames: int) -> list[Detections]:
    """Its columns are the frame's position, the box, the score, the label and any landmarks."""
    points = table[:, 7:].reshape(len(table), (table.shape[1] - 7) // 2, 2)
    every = Detections(
        table[:, 1:5],
        table[:, 5],
        table[:, 6].astype(np.int64),
        points if points.shape[1] else None,
    )
    starts = np.searchsorted(table[:, 0], np.arange(frames + 1))
    return [every[start:end] for start, end in pairwise(starts)]
