"""Opening what earlier releases stored. Each function gives the present format's content."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.fingerprints import digest
from .files import parts_of
from .format import FORMAT, command_of, expanded, read_stored, unpack
from .records import GROWING, FolderRecord, VideoRecord, Written, new_video

_TABLES = "stability unlabelled significance welch accuracy scores sizes classes trials"
# Each file that format 1 derives from results.json, and how its content starts.
_DERIVED = {
    "report.html": rb"(?s)<!doctype html>.{0,400}<title>Stable NMS",
    "results.md": rb"[^\n]* (image|video)s? of [^\n]* frames",
    "before_after.png": rb"(?s)\x89PNG.{0,200}Matplotlib",
    **{f"results-{key}.csv": rb"\xef\xbb\xbf(setting|size|class)," for key in _TABLES.split()},
}


def read_folder_record(path: Path) -> FolderRecord:
    """`run.json`, or the hidden record beside a file of `smooth`. Neither need exist."""
    stored: dict[str, Any] = read_stored(path) if os.path.lexists(path) else {"format": 1}
    try:
        if stored["format"] < 3:
            stored = {"format": 3, "commands": _from_format_2(path, stored), "videos": {}}
        if stored["format"] < 4:
            stored = _from_format_3(path.parent, stored)
        # Names must be plain, so that an edited record can't reach outside its folder.
        names = []
        for written in stored["commands"].values():
            names += [*written["files"].keys(), *written["leftovers"].keys()]
        for video in stored["videos"].values():
            names += [video["stem"], *video["files"]]
            names += video["unfinished"]["formats"].values() if video["unfinished"] else []
        if all(Path(name).name == name for name in names):
            return cast(FolderRecord, stored)
    except (LookupError, TypeError, AttributeError):
        pass
    raise InputError(f"{path} is damaged. Choose another --out")


def _from_format_2(path: Path, stored: dict[str, Any]) -> dict[str, Any]:
    """Before format 3, a folder held the results of one command, which it did not always name."""
    folder, identity = path.parent, dict(stored.get("identity", {}))
    if path.name != "run.json":
        files = {path.stem.removeprefix("."): stored["digests"]} if "digests" in stored else {}
        return {"smooth": {"identity": {}, "files": files}} if files else {}
    files = stored["files"] if "files" in stored else _files_of_format_1(folder)
    identity.pop("versions", None)
    if identity.pop("command", None) != "run":
        written = {"identity": identity, "files": files}
        return {_command_of_report(folder): written} if identity or files else {}
    unmarked, marked = parts_of(folder, "compare"), parts_of(folder, "run")
    for name in unmarked:  # they are not read again, but `run` must know them to clear them away
        unmarked.path(name).replace(marked.path(name))
    identity["videos"] = identity.pop("data")
    return {"run": {"identity": identity, "files": files}}


def _from_format_3(folder: Path, stored: dict[str, Any]) -> dict[str, Any]:
    """Format 3 gave a file two digests while it was replaced. Nobody can tell whose it then is."""
    for written in stored["commands"].values():
        files = written["files"]
        written["leftovers"] = {name: files.pop(name) for name in list(files) if files[name][1:]}
        files |= {name: [digest(folder / name)] for name in files if files[name] == [GROWING]}
    videos = {name: new_video("") | video for name, video in stored["videos"].items()}
    return stored | {"format": FORMAT, "videos": videos}


def _command_of_report(folder: Path) -> str:
    try:
        return command_of(read_stored(folder / "results.json"))
    except InputError:
        return "compare"


def _files_of_format_1(folder: Path) -> dict[str, list[str]]:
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


def videos_of_format_2(coco_file: Path, written: Written) -> dict[str, VideoRecord]:
    """Format 2 has no list of the videos of a `run`, but its detections.json names them."""
    if coco_file.name not in written["files"] or not coco_file.is_file():
        return {}
    content = json.loads(coco_file.read_bytes())
    lengths = Counter(image["video_id"] for image in content["images"])
    videos = {}
    for place, video in enumerate(content["videos"], 1):
        whole = video["name"].replace("/", "-")
        bare = re.sub(r"\.\w+$", "", whole)
        stems = [f"{whole}.{place}", f"{bare}.{place}", bare, whole, "detections"]
        stem = next(stem for stem in stems if f"{stem}.txt" in written["files"])
        names = f"{stem}.txt", "steady.mp4" if stem == "detections" else f"{stem}.steady.mp4"
        videos[video["name"]] = record = new_video(stem)
        record["files"] = [name for name in names if name in written["files"]]
        record["frames"] = record["detected"] = lengths[video["id"]]
        record["joined"] = True
    return videos


def upgrade_part(arrays: dict[str, Array], settings: Sequence[str]) -> dict[str, Array]:
    """Before format 3, a part had no times, and only results.json named its `settings`."""
    if arrays["format"] >= 3:
        return arrays
    return arrays | {
        "settings": np.array(settings),
        "times": np.full(len(arrays["frames"]), np.nan),
    }


def read_setting(arrays: Mapping[str, Array], key: str) -> list[Detections]:
    """Each frame's detections under one setting, from a part of any format."""
    if arrays["format"] >= 2:
        found = unpack(arrays, key)
        return found if arrays["format"] == 2 else list(map(expanded, found))
    # The columns are the frame's position, the box, the score, the label and any landmarks.
    table = arrays[key]
    points = table[:, 7:].reshape(len(table), (table.shape[1] - 7) // 2, 2)
    every = Detections(
        table[:, 1:5],
        table[:, 5],
        table[:, 6].astype(np.int64),
        points if points.shape[1] else None,
    )
    starts = np.searchsorted(table[:, 0], np.arange(len(arrays["frames"]) + 1))
    return [every[start:end] for start, end in pairwise(starts)]
