"""Files and folders as text, numbers and lists, with errors that say where the fault is."""

import json
import math
import os
import re
import unicodedata
from collections import deque
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..core.errors import MAX_LABEL_FILE_BYTES, InputError, check_limit
from ..core.passwords import may_hold_password

_SYSTEM_NAMES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_SYSTEM_NAMES |= {"Thumbs.db", "desktop.ini"}
_USUAL_OUTPUTS = ("results.*", "results-*.csv", "report.html", "before_after.png", "comparison.mp4")
_MAX_REPORT_BYTES = 64 << 20
_GLIMPSE_BYTES = 64 << 10


def check_exists(data: Path) -> None:
    if may_hold_password(str(data)):
        raise InputError(
            "--data is not a file or a folder. It looks like an address, so it is not repeated"
            " here. Only run takes an address, which must start with rtsp://, rtsps://, http:// or"
            " https://, with no space or quotation mark before that"
        )
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")


def read_bytes(path: Path, limit: int = MAX_LABEL_FILE_BYTES) -> bytes:
    try:
        check_limit(path.stat().st_size, limit, "bytes", path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path) -> str:
    content = read_bytes(path)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{path}, line {line}: contains a NUL byte, so the file is damaged or is not UTF-8 text"
        )
    return text


def read_lines(path: Path) -> list[tuple[str, str]]:
    """Each line that is not blank, after its place: `file, line N`."""
    lines = enumerate(read_text(path).splitlines(), 1)
    return [(f"{path}, line {n}", line.strip()) for n, line in lines if line.strip()]


def read_json(path: Path, limit: int = MAX_LABEL_FILE_BYTES) -> Any:
    content = read_bytes(path, limit)
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        damaged = error.doc[error.pos : error.pos + 1] == "\0"
        cause = "it contains a NUL byte, so the file is damaged" if damaged else error.msg
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {cause}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except ValueError as error:  # a number with thousands of digits
        raise InputError(f"{path}: not valid JSON: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply to be a label file") from error


def read_xml(path: Path, limit: int) -> ElementTree.Element:
    content = read_bytes(path, limit).lstrip()
    try:
        return ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not valid XML: {error}") from error
    except (LookupError, ValueError) as error:
        raise InputError(f"{path}: {error}; save it as UTF-8") from error


def glimpse(path: Path) -> str:
    """The ASCII text at the start and the end of a file, which is enough to tell its format."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        start = file.read(_GLIMPSE_BYTES)
        file.seek(max(len(start), path.stat().st_size - _GLIMPSE_BYTES))
        text = (start + file.read()).decode("ascii", "ignore")
    return text.replace("\0", "").replace("\r", "\n")


def number(value: Any, what: str, where: str) -> float:
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise InputError(f"{where}: {what} must be a finite number; got {value!r:.80}")
    return result


def whole_number(value: Any, what: str, where: str) -> int:
    result = number(value, what, where)
    if result % 1:
        raise InputError(f"{where}: {what} must be a whole number; got {value!r:.80}")
    return int(result)


def printable(text: object) -> str:
    """Text that can be printed and saved: a file name's bytes that are not UTF-8 are escaped."""
    escaped = re.sub("[\0\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", str(text))
    return escaped.encode(errors="backslashreplace").decode()


def composed(name: str) -> str:
    """A name in one spelling: macOS stores "ü" as two characters, and other systems as one."""
    return unicodedata.normalize("NFC", name)


def first_few(names: Iterable[object], count: int = 5) -> str:
    """The first names, separated by commas, and how many more there are."""
    texts = list(map(printable, names))
    more = f" and {len(texts) - count:,} more" if len(texts) > count else ""
    return ", ".join(texts[:count]) + more


def listing(folder: Path, suffixes: Collection[str] | None, deep: bool = False) -> list[Path]:
    """The files with these suffixes in any case (or all files), in natural order.

    Hidden files and our own reports are left out. A folder that is reached again through a link
    is listed only once.
    """
    if not folder.is_dir():
        return []
    # A link to a folder above this one would bring in everything that lies beside this one.
    seen = set(folder.resolve().parents)
    found, waiting = [], deque([folder])
    while waiting:
        current = waiting.popleft()
        if current.resolve() in seen:
            continue
        seen.add(current.resolve())
        for entry in _entries(current):
            if _is_folder(entry):
                if deep:  # links come last, so that a file is listed under its real name
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(Path(entry))
            elif suffixes is None or f".{entry.name.rpartition('.')[2].lower()}" in suffixes:
                found.append(current / entry.name)
    return sorted(found, key=_natural)


def our_files(folder: Path) -> list[str]:
    """The names of the files that one of our commands wrote to this folder, if any did."""
    for path in filter(Path.is_file, [folder / "run.json", folder / "results.json"]):
        try:
            content = read_json(path, _MAX_REPORT_BYTES)
        except InputError:
            continue
        if isinstance(content, dict) and isinstance(content.get("format"), int):
            return [path.name, "detections", *_recorded_files(content, folder)]
    return []


def _recorded_files(record: dict[str, Any], folder: Path) -> list[str]:
    """Each command lists its own files. Format 2 has one list, and format 1 has none."""
    commands = record.get("commands")
    parts = commands.values() if isinstance(commands, dict) else [record]
    lists = [
        part[key]
        for part in parts
        for key in ("files", "leftovers")
        if isinstance(part, dict) and isinstance(part.get(key), dict)
    ]
    if lists:
        return [name for names in lists for name in names]
    return [file.name for pattern in _USUAL_OUTPUTS for file in folder.glob(pattern)]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    skipped = {*_SYSTEM_NAMES, *our_files(folder)}
    return [e for e in entries if not e.name.startswith(".") and e.name not in skipped]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads back to itself
        return False


def _natural(path: Path) -> tuple[list[Any], Path]:
    parts = re.split(r"(\d+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
