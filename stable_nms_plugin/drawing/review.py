"""The page on which a person checks what was hidden. It is made from the hidden video alone."""

import base64
import io
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

import jinja2
import numpy as np
from PIL import Image

from ..core.boxes import Array, area, centre, clip_to, extent, size_of
from ..core.detections import Detections
from ..core.frames import Frame
from ..core.overlap import overlaps
from ..io.dataset import unnamed_class

_MOMENTS, _MOMENT_WIDTH = 12, 640  # on the page, and the width of each in pixels
_MOST_LISTED, _MOST_PICTURED, _THUMBNAIL = 5000, 300, 96  # objects, and a picture's side in pixels
_CONVINCING = 10.0  # the sum of its scores from which an object is surely real
_READABLE = 0.03  # the share of the picture's longer side from which a face is easy to recognise
_COVERED = 0.6  # the share of a place that must lie inside one hidden box
_BORDER, _BORDER_RISK = 0.01, 0.3  # what is within this share of the border has probably left


class Moment(NamedTuple):
    """A place at which the hidden video may show what should be hidden."""

    risk: float
    time: float
    number: int
    reason: str
    place: list[float]  # left, top, width and height, in per cent of the picture
    picture: str


@dataclass
class HiddenObject:
    id: int
    name: str
    first: tuple[int, float]  # a frame's number and time
    last: tuple[int, float]
    frames: int = 0
    evidence: float = 0.0
    picture: str = ""


class _Seen(NamedTuple):
    frame: Frame
    hidden: Detections
    ids: Array
    pixels: Array


class Review:
    """Is shown each frame of the hidden video, in order."""

    def __init__(self, classes: list[str] | None, confidence: float | None) -> None:
        self._classes, self._confidence = dict(enumerate(classes or ())), confidence
        self._objects: dict[int, HiddenObject] = {}
        self._moments: dict[int, Moment] = {}  # by the second, which has at most one
        self._last: _Seen | None = None
        self._frames, self._total_share = 0, 0.0
        self.object_count, self.largest_share, self.boxes_without_id = 0, 0.0, 0

    @property
    def mean_share(self) -> float:
        """Of the picture, that was changed."""
        return self._total_share / max(self._frames, 1)

    @property
    def moments(self) -> list[Moment]:
        return sorted(self._moments.values(), key=lambda moment: moment.time)

    def add(self, frame: Frame, pixels: Array, share: float, is_cut: bool) -> None:
        """`frame` has the weak detections too, and `share` of the `pixels` has been changed."""
        found, last = frame.detections, self._last
        hidden = found.at_least(self._confidence)
        ids = np.full(len(hidden), -1) if hidden.ids is None else hidden.ids
        self._last = now = _Seen(frame, hidden.with_fields({}), ids, pixels)
        self._frames, self._total_share = self._frames + 1, self._total_share + share
        self.largest_share = max(self.largest_share, share)
        self._list_objects(now)
        if self._confidence is not None:
            weak = found[found.scores < self._confidence]
            self._consider(now, weak.boxes, weak.scores / 2, "A weak detection was not hidden.")
        if last is None or is_cut:
            return
        gone, come = _not_in(last.ids, now.ids), _not_in(now.ids, last.ids)
        certainties = self._certainties(last.ids[gone])
        self._consider(now, last.hidden.boxes[gone], certainties, "An object was lost here.")
        new, reason = now.hidden[come], "An object is first hidden in the next frame."
        self._consider(last, new.boxes, new.scores.clip(0, 1) / 2, reason)

    def page(self, title: str, video_file: str) -> str:
        loader = jinja2.PackageLoader("stable_nms_plugin.drawing", "")
        templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        templates.filters["clock"] = _clock
        return templates.get_template("review.html").render(
            review=self,
            objects=self._objects.values(),
            title=title,
            video=quote(video_file, errors="surrogateescape"),
        )

    def _list_objects(self, now: _Seen) -> None:
        found, when = now.hidden, (now.frame.index + 1, now.frame.seconds)
        self.boxes_without_id += int((now.ids < 0).sum())
        for row in np.flatnonzero(now.ids >= 0):
            number, label = int(now.ids[row]), int(found.labels[row])
            if number not in self._objects and len(self._objects) >= _MOST_LISTED:
                self.object_count = max(self.object_count, number)  # ours count up without gaps
                continue
            if number not in self._objects:
                name = self._classes.get(label, unnamed_class(label))
                self._objects[number] = HiddenObject(number, name, first=when, last=when)
                self.object_count += 1
            own = self._objects[number]
            own.last, own.frames = when, own.frames + 1
            own.evidence += min(found.scores[row], 1)
            if not own.picture and len(self._objects) <= _MOST_PICTURED:
                own.picture = _thumbnail(now.pixels, found.boxes[row])

    def _certainties(self, ids: Array) -> Array:
        evidence = [self._objects[n].evidence if n in self._objects else 1 for n in ids.tolist()]
        return np.clip(np.divide(evidence, _CONVINCING), 0, 1)

    def _consider(self, seen: _Seen, boxes: Array, certainties: Array, reason: str) -> None:
        """Keep the riskiest of these places, if it is among the riskiest of the video."""
        if not len(boxes):
            return
        size, moments, second = size_of(seen.pixels), self._moments, int(seen.frame.seconds)
        boxes = clip_to(boxes.astype(float), size)
        risks, rival = certainties * _exposure(boxes, seen), second
        if second not in moments and len(moments) >= _MOMENTS:
            rival = min(moments, key=lambda key: moments[key].risk)
        if risks.max() <= (moments[rival].risk if rival in moments else 0):
            return
        box = boxes[risks.argmax()]
        moments.pop(rival, None)
        moments[second] = Moment(
            risk=risks.max(),
            time=seen.frame.seconds,
            number=seen.frame.index + 1,
            reason=reason,
            place=(100 * np.r_[box[:2], extent(box)] / np.tile(size, 2)).tolist(),
            picture=_as_jpeg(seen.pixels, _MOMENT_WIDTH),
        )


def _exposure(boxes: Array, seen: _Seen) -> Array:
    """How bad it would be if an object were at each place, from 0 to 1."""
    size, hidden = size_of(seen.pixels), Detections(seen.hidden.boxes, seen.hidden.scores)
    inside = overlaps(Detections(boxes, np.ones(len(boxes))), hidden, np.ones(len(hidden), bool))
    is_open = inside.max(1, initial=0) < _COVERED
    on_border = (np.abs(boxes - (0, 0, *size)) < _BORDER * max(size)).any(1)
    readable = (np.sqrt(area(boxes)) / (_READABLE * max(size))).clip(0, 1)
    return is_open * readable * np.where(on_border, _BORDER_RISK, 1)


def _not_in(ids: Array, others: Array) -> Array:
    return (ids < 0) | ~np.isin(ids, others)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _thumbnail(pixels: Array, box: Array) -> str:
    """The box with its surroundings, from which one can tell who or what it is."""
    reach = 1.5 * max(*extent(box), 16)
    around = np.r_[centre(box) - reach, centre(box) + reach]
    left, top, right, bottom = clip_to(around, size_of(pixels)).astype(int)
    crop = pixels[top:bottom, left:right]
    return _as_jpeg(crop, _THUMBNAIL) if crop.size else ""


def _as_jpeg(pixels: Array, longest: int) -> str:
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((longest, longest))
    picture.save(file, "JPEG", quality=80)
    return base64.b64encode(file.getvalue()).decode()
