"""WIDER FACE folders."""

from collections import deque
from collections.abc import Container
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ...core.errors import MAX_BOXES_IN_FRAME, InputError, check_limit
from ...core.frames import Role, Truth
from ..dataset import Dataset, Picture, stills
from ..files import number, read_lines, whole_number
from ..media.images import IMAGE_SUFFIXES

_INVALID = 7  # after x, y, width, height, blur, expression and illumination


def read_widerface(folder: Path, split: str | None, events: Container[float] | None) -> Dataset:
    """A split (`val` by default), or only its event folders with these numbers."""
    split = split or "val"
    labels = folder / "wider_face_split" / f"wider_face_{split}_bbx_gt.txt"
    lines, pictures = deque(read_lines(labels)), []
    while lines:
        where, name = lines.popleft()
        if not _is_name(name) or not lines:
            raise InputError(f"{where}: expected an image's name, then a count; got {name!r:.80}")
        where, text = lines.popleft()
        count = whole_number(text, "the count of faces", where)
        check_limit(count, MAX_BOXES_IN_FRAME, "faces", where)
        rows = []
        while lines and not _is_name(lines[0][1]):
            rows.append(_face(*lines.popleft()))
        if count == 0:  # the data set puts a row of zeros here; tools that rewrite it don't
            rows = [row for row in rows if any(row[0])]
        if len(rows) != count:
            raise InputError(f"{where}: says {count} faces, but {len(rows)} rows follow")
        name = name.replace("\\", "/")
        event = name.partition("--")[0]
        if events is None or (event.isdecimal() and int(event) in events):
            truth = Truth.of([box for box, _ in rows], roles=[role for _, role in rows])
            pictures.append(Picture(folder / f"WIDER_{split}" / "images" / name, truth))
    if not pictures:
        place = "" if events is None else " in the folders that --events names"
        raise InputError(f"{labels}: lists no image{place}")
    return replace(stills(folder, pictures, ["face"]), label_files=(labels,))


def _is_name(line: str) -> bool:
    return PurePosixPath(line).suffix.lower() in IMAGE_SUFFIXES


def _face(where: str, line: str) -> tuple[list[float], Role]:
    values = [number(value, "each field of a face", where) for value in line.split()]
    if len(values) < 4:
        raise InputError(f"{where}: a face needs x, y, width and height; got {line!r:.80}")
    x, y, width, height = values[:4]
    invalid = len(values) > _INVALID and values[_INVALID]
    return [x, y, x + width, y + height], Role.IGNORED if invalid else Role.OBJECT
