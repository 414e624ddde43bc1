"""Putting all that is hidden into a frame's detections, so that the files match the video."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, area
from ...core.detections import Detections
from ...core.masks import regrid, union
from .regions import hides


class Hidden(NamedTuple):
    """A box that must be hidden. `row` is that of its raw detection, or -1 if it was carried."""

    id: int
    label: int
    score: float
    box: Array
    row: int = -1


def with_hidden(
    steady: Detections, raw: Detections | None, hidden: Sequence[Hidden], confidence: float
) -> Detections:
    """The steadied detections, changed as little as it takes to hide all these boxes.

    An object's own row gets a higher score or a larger box. Other objects get a new row.
    """
    if raw is not None and "indices" not in steady.fields:
        return _without_stabiliser(raw, steady, hidden)
    ids = np.full(len(steady), -1) if steady.ids is None else steady.ids
    found, new = steady.with_values(ids=ids).copy(), list[Hidden]()
    rows = {own: row for row, own in enumerate(ids.tolist())}
    for one in hidden:
        row = rows.get(one.id, -1)
        if row >= 0 and _are_close(found.boxes[row], one.box):
            _extend(found, row, one, raw)
            found.scores[row] = one.score if found.scores[row] < confidence else found.scores[row]
        else:
            _add(new, one if row < 0 else one._replace(id=-1))
    return _joined(found, new, raw)


def _without_stabiliser(raw: Detections, kept: Detections, hidden: Sequence[Hidden]) -> Detections:
    """The rows are the detector's own, so they only lack ids."""
    ids, new = np.full(len(kept), -1), list[Hidden]()
    for one in hidden:
        if one.row >= 0:
            ids[(kept.boxes == raw.boxes[one.row]).all(1).argmax()] = one.id
        else:
            _add(new, one)
    return _joined(kept.with_values(ids=ids), new, raw)


def _add(new: list[Hidden], one: Hidden) -> None:
    """An id may appear only once in a frame, though it is carried there from both sides."""
    for place, other in enumerate(new):
        if other.id == one.id >= 0:
            if _are_close(other.box, one.box):
                new[place] = other._replace(box=union(other.box, one.box), row=-1)
                return
            one = one._replace(id=-1)
    new.append(one)


def _are_close(first: Array, second: Array) -> bool:
    return bool(area(union(first, second)) < 1.5 * (area(first) + area(second)))


def _extend(found: Detections, row: int, one: Hidden, raw: Detections | None) -> None:
    own = found.boxes[row].copy()
    box = own if not found.has_masks and hides(own, one.box) else union(own, one.box)
    found.boxes[row] = box
    if not found.has_masks:
        return
    if raw is None or one.row < 0:  # a missed object may have moved its limbs
        found.masks[row] = np.nan
        return
    steadied = regrid(found.masks[row, None], own[None], box[None])
    detected = regrid(raw.masks[one.row, None], one.box[None], box[None])
    found.masks[row] = np.maximum(steadied, detected)[0]


def _joined(found: Detections, new: Sequence[Hidden], raw: Detections | None) -> Detections:
    parts = [found]
    for one in new:
        carried = Detections([one.box], [one.score], [one.label])
        own = carried if raw is None or one.row < 0 else raw[one.row]
        parts.append(own.with_values(ids=[one.id]))
    return Detections.concatenate(parts)
