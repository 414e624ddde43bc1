"""The entries of COCO-style JSON files, with errors that say which entry is wrong."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ..files import number, printable

Entry = tuple[str, dict[str, Any]]  # where it stands, and its fields


def entries(section: Any, path: Path, name: str) -> Iterator[Entry]:
    if not isinstance(section, list):
        raise InputError(f"{path}: {name} must be a list")
    for index, entry in enumerate(section):
        where = f"{path}, {name}[{index}]"
        if not isinstance(entry, dict):
            raise InputError(f"{where}: must be an object")
        yield where, entry


def by_id(section: Iterable[Entry]) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for where, entry in section:
        identifier = key(field(entry, where, "id"))
        if identifier in found:
            raise InputError(f"{where}: id {identifier:.80} is used twice")
        found[identifier] = where, entry
    return found


def key(identifier: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" are the same id."""
    return str(identifier).removesuffix(".0")


def field(entry: dict[str, Any], where: str, *names: str) -> Any:
    """The value of the first of these fields that the entry has."""
    for name in names:
        if entry.get(name) is not None:
            return entry[name]
    raise InputError(f"{where}: has no {' or '.join(names)}")


def category_name(category: dict[str, Any]) -> str:
    return "" if category.get("name") is None else printable(category["name"]).strip()


def box(where: str, entry: dict[str, Any]) -> list[float]:
    """The entry's `bbox` as `x1, y1, x2, y2`."""
    values = field(entry, where, "bbox")
    if not isinstance(values, list) or len(values) != 4:
        raise InputError(f"{where}: bbox must be [x, y, width, height]; got {values!r:.80}")
    x, y, width, height = (number(value, "bbox", where) for value in values)
    return [x, y, x + width, y + height]
