"""The XML that CVAT calls "CVAT for video 1.1", with a track for each id."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import chain, count, groupby, pairwise, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

import numpy as np

from ...core.errors import MAX_LABEL_FILE_BYTES, InputError
from ...core.frames import Frame
from ..dataset import Clip, unnamed_class
from ..files import read_xml
from ..syntax import origins
from ..syntax.cvat_shapes import SHAPES_WITH_AREA, is_set, read_shape
from .reading import ResultFile, Row, frame_number, optional_number, size_in, spelling
from .writing import (
    MOST_CLASSES,
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    Writer,
    ids_of,
    objects_of,
    rounded,
)

_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")


class CvatWriter(Writer):
    """The file lists one track after another, so the boxes wait in a temporary database on disk.

    CVAT numbers a folder's pictures by their position, and gives a track one class. Where a box has
    another frame number or class than that, an attribute keeps it. CVAT ignores the attributes that
    its task does not define.
    """

    suffix = ".xml"
    must_be_closed = True

    def __init__(self, file: TextIO, clip: Clip, classes: Sequence[str] | None) -> None:
        super().__init__(file, clip, classes)
        self._positions = {index: position for position, index in enumerate(self._file_names)}
        self._boxes = sqlite3.connect("", check_same_thread=False)
        self._boxes.execute("CREATE TABLE boxes (track, name, frame, next, corners, attributes)")
        self._lone = count(-1, -1)  # a box without an id is a track of one frame
        self._next_id = 0
        self._last: Frame | None = None

    def add(self, frame: Frame) -> None:
        self._store_last(self._position(frame.index))
        self._last = frame

    def close(self) -> None:
        with closing(self._boxes) as boxes:
            self._store_last(None)
            self._write_meta()
            usual_names = boxes.execute(
                "SELECT name, max(n) FROM (SELECT track, name, count(*) AS n FROM boxes"
                " GROUP BY track, name) GROUP BY track ORDER BY track < 0, abs(track)"
            )
            rows = boxes.execute("SELECT * FROM boxes ORDER BY track < 0, abs(track), frame")
            for (label, _), (track, own) in zip(usual_names, groupby(rows, itemgetter(0))):
                self._write_track(track if track >= 0 else self._next_id - track - 1, label, own)
        self._file.write("</annotations>\n")
        super().close()

    def _store_last(self, next_position: int | None) -> None:
        if self._last is None:
            return
        found, index = self._last.detections, self._last.index
        position = self._position(index)
        number = {} if position == index else {"frame": index + origins.MOT.frame}
        tracks = [next(self._lone) if one is None else one for one in ids_of(found)]
        self._next_id = max(self._next_id, max(tracks, default=-1) + 1)
        corners = (
            'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)
            for box in rounded(found.boxes, PIXEL_DECIMALS)
        )
        own = objects_of({"score": rounded(found.scores, SCORE_DECIMALS)}, found)
        self._boxes.executemany(
            "INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?)",
            zip(
                tracks,
                self._class_names(found),
                repeat(position),
                repeat(next_position),
                corners,
                (_attributes(values | number) for values in own),
            ),
        )

    def _write_meta(self) -> None:
        # A label's place in the list is its number.
        last = min(max(self._classes, default=-1), MOST_CLASSES)
        names = {n: unnamed_class(n) for n in range(last + 1)} | self._classes
        labels = "".join(f"<label><name>{_text(name)}</name></label>" for name in names.values())
        length = self._position(self._last.index) + 1 if self._last else 0
        sides = self._last.size if self._last else None
        size = "<original_size><width>{}</width><height>{}</height></original_size>"
        self._file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
            f"  <meta><task>\n    <name>{_text(self._clip.name)}</name>\n"
            f"    <size>{length}</size><mode>interpolation</mode>\n"
            f"    <labels>{labels}</labels>\n"
            f"    {size.format(*sides) if sides else ''}\n  </task></meta>\n"
        )

    def _write_track(self, number: int, label: str, rows: Iterable[tuple[Any, ...]]) -> None:
        box = '    <box frame="{}" keyframe="1" outside="{}" occluded="0" {} z_order="0"'
        self._file.write(f'  <track id="{number}" label="{_text(label)}" source="auto">\n')
        for row, following in pairwise(chain(rows, [(None,) * 3])):
            _, name, position, next_position, corners, attributes = row
            attributes += "" if name == label else _attributes({"class_name": name})
            self._file.write(f"{box.format(position, 0, corners)}>{attributes}</box>\n")
            # CVAT continues a track up to a key frame that is marked as outside.
            if next_position not in (None, following[2]):
                self._file.write(f"{box.format(next_position, 1, corners)}/>\n")
        self._file.write("  </track>\n")

    def _position(self, index: int) -> int:
        return self._positions.get(index, int(index)) + origins.CVAT_XML.frame


class CvatResults(ResultFile):
    """Each shape that the file holds is a detection. None is filled in between key frames."""

    first = origins.CVAT_XML.frame

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        root = read_xml(path, MAX_LABEL_FILE_BYTES)
        if root.tag != "annotations" or root.find("image") is not None:
            raise InputError(f'{path}: results in XML must be in the format "CVAT for video 1.1"')
        names = [(one.text or "").strip() for one in root.iterfind("meta//labels/label/name")]
        numbers = {spelling(name): number for number, name in reversed(list(enumerate(names)))}
        rows, indices, self._attributes = [], [], []
        for serial, track in enumerate(root.findall("track")):
            for shape in track:
                if shape.tag not in SHAPES_WITH_AREA or is_set(shape.get("outside")):
                    continue
                where = f"{path}, track {track.get('id')}, frame {shape.get('frame')}"
                own = {one.get("name", ""): one.text or "" for one in shape.findall("attribute")}
                name = (own.get("class_name") or track.get("label") or "").strip()
                box, score = read_shape(shape, 0, where).box, optional_number(own, "score", where)
                label = names.index(name) if name in names else numbers.get(spelling(name))
                rows.append(Row(where, box.tolist(), score, name, label, track.get("id", serial)))
                indices.append(_index(shape, own, where))
                self._attributes.append(own)
        if any(row.score is not None for row in rows):  # a box that a person added is certain
            rows = [row._replace(score=1.0) if row.score is None else row for row in rows]
        found = self._collect(rows)
        if len({row.track for row in rows}) == len(rows):  # plain shapes, which link nothing
            found = found.with_values(ids=None)
        meta = {one.tag: one.text for one in root.iterfind("meta//original_size/*")}
        size = size_in(meta, str(path))
        length = frame_number(root.findtext("meta//size") or 0, "<size>", str(path))
        renumbered = any("frame" in own for own in self._attributes)
        last = [Frame(0, length - 1, None, size=size)] if length and not renumbered else []
        clip = Clip((root.findtext("meta/task/name") or "").strip() or path.stem)
        self._add_clip(clip, found, np.array(indices, int), size, last)

    def extras(self, row: int, index: int) -> dict[str, Any]:
        known = ("score", "class_name", "frame")
        return {name: value for name, value in self._attributes[row].items() if name not in known}


def _index(shape: Element, attributes: dict[str, str], where: str) -> int:
    if "frame" in attributes:
        first = origins.MOT.frame
        return frame_number(attributes["frame"], "frame", where, first) - first
    return frame_number(shape.get("frame"), "frame", where) - origins.CVAT_XML.frame


def _attributes(values: dict[str, Any]) -> str:
    return "".join(
        f'<attribute name="{_text(name)}">{_text(str(value))}</attribute>'
        for name, value in values.items()
        if value is not None
    )


def _text(text: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", text), {'"': "&quot;"})
