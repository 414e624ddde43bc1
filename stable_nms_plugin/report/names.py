"""A report is made to be passed on, so it names files without the folders that they are in."""

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePath, PureWindowsPath
from typing import cast

from ..analysis.record import Record

# Folders may have spaces in their names, so a run of them ends only where a sentence's own
# punctuation, an option or a file's suffix shows that the path is over.
_FOLDERS = r"""(?:(?:(?!: |['"][ ,)]| --|\.[A-Za-z]\w{1,3}[ ,;)])[^/\\\n])*(?<! )[/\\]+)*"""
_ROOT = r"(?:[A-Za-z]:|~|\.\.?|(?<!:)|(?<=hf:))[/\\]+(?=\S)"
_BEFORE_A_FILE = r"""(?:[^\s/\\'"=(]+[/\\]+)+(?=[^\s/\\]+\.[A-Za-z]\w{1,3}\b)"""
_NOT_TEXT = ("image", "clip", "curves", "parts", "classes", "class", "inputs")


def without_folders(record: Record) -> Record:
    """A copy in which every path is only its last part."""
    paths = [record["data"]["path"], *record.get("inputs", [])]
    renamed = {}
    if detector := record.get("detector"):
        options = detector["options"] or []
        paths += [value for name, value in pairwise(options) if name == "--weights"]
        paths += [] if detector["name"].startswith("hf:") else [detector["name"]]
    elif record["data"]["path"] != "data in memory":
        renamed = _own_names([run["name"] for run in record["runs"]])
        paths += renamed
    names = {run["name"]: run["name"] for run in record["runs"]} | renamed
    sources = [one["source"] for one in record.get("examples", [])]
    sources += [one["source"] for one in record.get("dropped", [])]
    names |= {source: _own_name(source) for source in sources}
    pattern = _folders_pattern(paths)
    return cast(Record, _changed(record, lambda text: names.get(text) or pattern.sub("", text)))


def _own_name(path: str) -> str:
    from_windows = PureWindowsPath(path)
    return (from_windows if from_windows.drive else PurePath(path)).name or path


def _own_names(paths: list[str]) -> dict[str, str]:
    """Files of one name are told apart by their places in the list."""
    names = list(map(_own_name, paths))
    return {
        path: f"{name} ({place})" if names.count(name) > 1 else name
        for place, (path, name) in enumerate(zip(paths, names), 1)
    }


def _folders_pattern(paths: list[str]) -> re.Pattern[str]:
    """The folders before a file: those that start with a known one or a root, or have no space."""
    folders = (f"{path}/" for path in paths)  # the data may be a folder itself
    known = {one[: slash.end()] for one in folders for slash in re.finditer(r"[^/\\][/\\]", one)}
    spellings = known | {repr(folder)[1:-1] for folder in known}
    starts = [*map(re.escape, sorted(spellings, key=len, reverse=True)), _ROOT]
    return re.compile(rf"(?<![\w./\\)-])(?:(?:{'|'.join(starts)}){_FOLDERS}|{_BEFORE_A_FILE})")


def _changed(value: object, change: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {
            change(key): item if key in _NOT_TEXT else _changed(item, change)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
