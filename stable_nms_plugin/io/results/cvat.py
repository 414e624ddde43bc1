"""The XML that CVAT calls "CVAT for video 1.1", with a track for each id."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, count, groupby, pairwise
from operator import itemgetter
from typing import TextIO
from xml.sax.saxutils import escape

from ...core.boxes import Size
from ...core.frames import Frame
from ..dataset import Clip
from ..syntax import origins
from .writing import PIXEL_DECIMALS, SCORE_DECIMALS, Writer, ids_of, rounded

_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")


class CvatWriter(Writer):
    """The file lists one track after another, so the boxes wait in a temporary database on disk.

    CVAT numbers a folder's pictures by their position, and gives a track one class. Where a box has
    another frame number or class than that, an attribute keeps it. CVAT ignores the attributes that
    its task does not define.
    """

    suffix = ".xml"

    def __init__(self, file: TextIO, clip: Clip, classes: Sequence[str] | None) -> None:
        super().__init__(file, clip, classes)
        self._positions = {index: position for position, index in enumerate(self._file_names)}
        self._boxes = sqlite3.connect("", check_same_thread=False)
        self._boxes.execute("CREATE TABLE boxes (track, frame, name, corners, score)")
        self._lone = count(-1, -1)  # a box without an id is a track of one frame
        self._length = self._next_id = 0
        self._size: Size | None = None

    def add(self, frame: Frame) -> None:
        found = frame.detections
        self._length, self._size = self._position(frame.index) + 1, frame.size
        tracks = [next(self._lone) if one is None else one for one in ids_of(found)]
        self._next_id = max(self._next_id, max(tracks, default=-1) + 1)
        corners = (
            'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)
            for box in rounded(found.boxes, PIXEL_DECIMALS)
        )
        self._boxes.executemany(
            f"INSERT INTO boxes VALUES (?, {frame.index:d}, ?, ?, ?)",
            zip(tracks, self._class_names(found), corners, rounded(found.scores, SCORE_DECIMALS)),
        )

    def close(self) -> None:
        with closing(self._boxes) as boxes:
            self._write_meta()
            usual_names = boxes.execute(
                "SELECT name, max(n) FROM (SELECT track, name, count(*) AS n FROM boxes"
                " GROUP BY track, name) GROUP BY track ORDER BY track < 0, abs(track)"
            )
            rows = boxes.execute("SELECT * FROM boxes ORDER BY track < 0, abs(track), frame")
            for (label, _), (track, own) in zip(usual_names, groupby(rows, itemgetter(0))):
                number = track if track >= 0 else self._next_id - track - 1
                self._file.write(f'  <track id="{number}" label="{_text(label)}" source="auto">\n')
                for row, following in pairwise(chain(own, [None])):
                    assert row is not None
                    self._write_box(label, *row[1:], following and following[1])
                self._file.write("  </track>\n")
        self._file.write("</annotations>\n")
        super().close()

    def _write_meta(self) -> None:
        labels = "".join(f"<label><name>{_text(n)}</name></label>" for n in self._classes.values())
        size = "<original_size><width>{}</width><height>{}</height></original_size>"
        self._file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
            f"  <meta><task>\n    <name>{_text(self._clip.name)}</name>\n"
            f"    <size>{self._length}</size><mode>interpolation</mode>\n"
            f"    <labels>{labels}</labels>\n"
            f"    {size.format(*self._size) if self._size else ''}\n  </task></meta>\n"
        )

    def _write_box(
        self, label: str, index: int, name: str, corners: str, score: float, following: int | None
    ) -> None:
        position = self._position(index)
        attributes = f'<attribute name="score">{score}</attribute>'
        if name != label:
            attributes += f'<attribute name="class_name">{_text(name)}</attribute>'
        if position != index:
            attributes += f'<attribute name="frame">{index + origins.MOT.frame}</attribute>'
        box = '    <box frame="{}" keyframe="1" outside="{}" occluded="0" {} z_order="0"'
        self._file.write(f"{box.format(position, 0, corners)}>{attributes}</box>\n")
        # CVAT continues a track up to a key frame that is marked as outside.
        if position + 1 < (self._length if following is None else self._position(following)):
            self._file.write(f"{box.format(position + 1, 1, corners)}/>\n")

    def _position(self, index: int) -> int:
        return self._positions.get(index, index) + origins.CVAT_XML.frame


def _text(text: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", text), {'"': "&quot;"})
