"""The XML that CVAT calls "CVAT for video 1.1", with a track for each id."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, count, groupby, pairwise, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

import numpy as np

from ...core.boxes import Array, extent
from ...core.errors import MAX_LABEL_FILE_BYTES, InputError
from ...core.frames import Frame
from ..dataset import Clip
from ..files import read_xml
from ..syntax import origins
from ..syntax.cvat_shapes import SHAPES_WITH_AREA, is_set, read_shape
from .reading import ResultFile, Row, frame_number, optional_number, size_in, spelling
from .writing import (
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    Writer,
    ids_of,
    labels_of,
    objects_of,
    rounded,
)

_TOLERANCE = 0.05  # box sizes by which CVAT's interpolation between key frames may miss an edge
_LONGEST_STRETCH = 1000  # boxes from one key frame to the next, which bounds the time and memory
_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")


class _Box(NamedTuple):
    """A row of the temporary database."""

    track: int
    name: str
    position: int
    next_position: int | None  # of the video's next frame
    left: float
    top: float
    right: float
    bottom: float
    attributes: str

    @property
    def corners(self) -> tuple[float, ...]:
        return self.left, self.top, self.right, self.bottom


class CvatWriter(Writer):
    """The file lists one track after another, so the boxes wait in a temporary database on disk.

    CVAT numbers a folder's pictures by their position, and gives a track one class. Where a box has
    another frame number or class than that, an attribute keeps it. CVAT ignores the attributes that
    its task does not define.
    """

    suffix = ".xml"
    must_be_closed = is_for_correcting = True

    def __init__(self, file: TextIO, clip: Clip, classes: Sequence[str] | None) -> None:
        super().__init__(file, clip, classes)
        self._positions = {index: position for position, index in enumerate(self._file_names)}
        self._boxes = sqlite3.connect("", check_same_thread=False)
        self._boxes.execute(
            "CREATE TABLE boxes (track, name, frame, next, x1, y1, x2, y2, attributes)"
        )
        self._lone = count(-1, -1)  # a box without an id is a track of one frame
        self._next_id = 0
        self._last: Frame | None = None
        self._labels: set[int] = set()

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
                self._write_track(
                    track if track >= 0 else self._next_id - track - 1, label, map(_Box._make, own)
                )
        self._file.write("</annotations>\n")
        super().close()

    def _store_last(self, next_position: int | None) -> None:
        if self._last is None:
            return
        found, index = self._last.detections, self._last.index
        position = self._position(index)
        number = {} if position == index else {"frame": index + origins.MOT.frame}
        tracks = [next(self._lone) if one is None or one < 0 else one for one in ids_of(found)]
        self._next_id = max(self._next_id, max(tracks, default=-1) + 1)
        self._labels.update(labels_of(found))
        own = objects_of({"score": rounded(found.scores, SCORE_DECIMALS)}, found)
        self._boxes.executemany(
            "INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            zip(
                tracks,
                self._class_names(found),
                repeat(position),
                repeat(next_position),
                *zip(*rounded(found.boxes, PIXEL_DECIMALS)),
                (_attributes(values | number) for values in own),
            ),
        )

    def _write_meta(self) -> None:
        label = "<label><name>{}</name><id>{}</id></label>"
        labels = "".join(label.format(_text(self._classes[n]), n) for n in sorted(self._labels))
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

    def _write_track(self, number: int, label: str, boxes: Iterable[_Box]) -> None:
        self._file.write(f'  <track id="{number}" label="{_text(label)}" source="auto">\n')
        stretch: list[_Box] = []
        for box, following in pairwise(chain(boxes, [None])):
            assert box is not None
            stretch.append(box)
            ends = following is None or following.position != box.next_position
            if ends or len(stretch) == _LONGEST_STRETCH:
                self._write_stretch(stretch, label)
                stretch = []
            # CVAT continues a track up to a key frame that is marked as outside.
            if ends and box.next_position is not None:
                self._file.write(
                    f"{_tag(box, box.next_position, is_key=True, is_outside=True)}/>\n"
                )
        self._file.write("  </track>\n")

    def _write_stretch(self, boxes: list[_Box], label: str) -> None:
        """As in CVAT's own exports, every box is written. CVAT imports only the key frames."""
        positions = np.array([box.position for box in boxes])
        keys = _key_frames(positions, np.array([box.corners for box in boxes]))
        for box, is_key in zip(boxes, keys):
            name = "" if box.name == label else _attributes({"class_name": box.name})
            tag = _tag(box, box.position, is_key, is_outside=False)
            self._file.write(f"{tag}>{box.attributes}{name}</box>\n")

    def _position(self, index: int) -> int:
        return self._positions.get(index, int(index)) + origins.CVAT_XML.frame


class CvatResults(ResultFile):
    """Each shape that the file holds is a detection.

    Args:
        interpolates: Whether to fill in the frames that a track leaves out, as CVAT shows them.
    """

    first = origins.CVAT_XML.frame

    def __init__(self, path: Path, interpolates: bool = False) -> None:
        super().__init__(path)
        root = read_xml(path, MAX_LABEL_FILE_BYTES)
        if root.tag != "annotations" or root.find("image") is not None:
            raise InputError(f'{path}: results in XML must be in the format "CVAT for video 1.1"')
        labels = _label_numbers(root)
        numbers = {spelling(name): number for name, number in reversed(labels.items())}
        length = frame_number(root.findtext("meta//size") or 0, "<size>", str(path))
        rows, indices, self._attributes = [], [], []
        for serial, track in enumerate(root.findall("track")):
            shapes = [shape for shape in track if shape.tag in SHAPES_WITH_AREA]
            for shape, following in pairwise([*shapes, None]):
                assert shape is not None
                if is_set(shape.get("outside")):
                    continue
                where = f"{path}, track {track.get('id')}, frame {shape.get('frame')}"
                own = {one.get("name", ""): one.text or "" for one in shape.findall("attribute")}
                name = (own.get("class_name") or track.get("label") or "").strip()
                box, score = read_shape(shape, 0, where).box, optional_number(own, "score", where)
                label = labels.get(name, numbers.get(spelling(name)))
                rows.append(Row(where, box.tolist(), score, name, label, track.get("id", serial)))
                indices.append(_index(shape, own, where))
                self._attributes.append(own)
                for step, between in (
                    _between(shape, following, length, where) if interpolates else ()
                ):
                    rows.append(rows[-1]._replace(box=between.tolist()))
                    indices.append(_index(shape, own, where) + step)
                    self._attributes.append(own)
        if any(row.score is not None for row in rows):  # a box that a person added is certain
            rows = [row._replace(score=1.0) if row.score is None else row for row in rows]
        found = self._collect(rows)
        if len({row.track for row in rows}) == len(rows):  # plain shapes, which link nothing
            found = found.with_values(ids=None)
        meta = {one.tag: one.text for one in root.iterfind("meta//original_size/*")}
        size = size_in(meta, str(path))
        renumbered = any("frame" in own for own in self._attributes)
        last = [Frame(0, length - 1, None, size=size)] if length and not renumbered else []
        self._has_length = bool(last)
        clip = Clip((root.findtext("meta/task/name") or "").strip() or path.stem)
        self._add_clip(clip, found, np.array(indices, int), size, last)

    @property
    def states_length(self) -> bool:
        return self._has_length

    def extras(self, row: int, index: int) -> dict[str, Any]:
        known = ("score", "class_name", "frame")
        return {name: value for name, value in self._attributes[row].items() if name not in known}


def _tag(box: _Box, position: int, is_key: bool, is_outside: bool) -> str:
    corners = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box.corners)
    flags = f'keyframe="{int(is_key)}" outside="{int(is_outside)}" occluded="0"'
    return f'    <box frame="{position}" {flags} {corners} z_order="0"'


def _key_frames(positions: Array, boxes: Array) -> Array:
    """From each key frame, the next is the last one to which a straight line fits all between."""
    keys, bounds = np.zeros(len(boxes), bool), _TOLERANCE * np.tile(extent(boxes), 2)
    start = 0
    keys[start] = True
    while start < len(boxes) - 1:
        spans = (positions[start + 1 :] - positions[start])[:, None]
        slopes, slack = (boxes[start + 1 :] - boxes[start]) / spans, bounds[start + 1 :] / spans
        least, most = np.maximum.accumulate(slopes - slack), np.minimum.accumulate(slopes + slack)
        fits = ((slopes >= least) & (slopes <= most)).all(1)
        start += 1 + np.flatnonzero(fits).max(initial=0)
        keys[start] = True
    return keys


def _index(shape: Element, attributes: dict[str, str], where: str) -> int:
    if "frame" in attributes:
        first = origins.MOT.frame
        return frame_number(attributes["frame"], "frame", where, first) - first
    return frame_number(shape.get("frame"), "frame", where) - origins.CVAT_XML.frame


def _between(
    shape: Element, following: Element | None, length: int, where: str
) -> Iterator[tuple[int, Array]]:
    """The box in each frame after a shape, up to the next shape or the end of the video."""
    start, box = frame_number(shape.get("frame"), "frame", where), read_shape(shape, 0, where).box
    end, last = length, box
    if following is not None:
        end = frame_number(following.get("frame"), "frame", where)
        last = read_shape(following, 0, where).box
    return ((step, box + step / (end - start) * (last - box)) for step in range(1, end - start))


def _label_numbers(root: Element) -> dict[str, int]:
    """A label's number is the one that we gave it, or else its place in the list."""
    numbers: dict[str, int] = {}
    for place, label in enumerate(root.iterfind("meta//labels/label")):
        given = label.findtext("id") or ""
        name = (label.findtext("name") or "").strip()
        numbers.setdefault(name, int(given) if given.isdecimal() else place)
    return numbers


def _attributes(values: dict[str, Any]) -> str:
    return "".join(
        f'<attribute name="{_text(name)}">{_text(str(value))}</attribute>'
        for name, value in values.items()
        if value is not None
    )


def _text(text: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", text), {'"': "&quot;"})
