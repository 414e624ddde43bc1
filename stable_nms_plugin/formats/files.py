"""Label files as lines and numbers, with errors that say where."""

import json
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..core.errors import MAX_LABEL_FILE_BYTES, InputError, check_limit


def read_bytes(path: Path, limit: int = MAX_LABEL_FILE_BYTES) -> bytes:
    try:
        check_limit(path.stat().st_size, limit, "bytes", path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_lines(path: Path) -> list[tuple[str, str]]:
    """Each line that is not blank, after its place: `file, line N`."""
    try:
        lines = read_bytes(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error
    return [(f"{path}, line {n}", line.strip()) for n, line in enumerate(lines, 1) if line.strip()]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply to be a label file") from error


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


def listing(folder: Path, suffixes: Collection[str], deep: bool = False) -> list[Path]:
    """The files with these endings in any case, in natural order, less what systems hide there."""
    found = [
        path
        for path in folder.glob("**/*" if deep else "*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and not path.is_dir()
    ]
    return sorted(found, key=_natural)


def _natural(path: Path) -> tuple[list[Any], Path]:
    parts = re.split(r"(\d+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
