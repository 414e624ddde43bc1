"""The shapes in CVAT's XML, each reduced to a box and an outline."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from ...core.boxes import Array
from ...core.errors import MAX_BOXES_IN_FRAME, InputError, check_limit
from ...core.frames import Role, Truth
from ..files import number, whole_number
from .outlines import outline_and_area

SHAPES_WITH_AREA = ("box", "polygon", "ellipse", "mask")
OTHER_SHAPES = ("points", "polyline", "skeleton", "cuboid")

_ROLES = {"iscrowd": Role.CROWD, "is_crowd": Role.CROWD}
_ROLES |= dict.fromkeys(["ignore", "ignored", "difficult"], Role.IGNORED)
_ANGLES = np.linspace(0, 2 * np.pi, 192, endpoint=False)


class Shape(NamedTuple):
    box: Array
    outline: Array | None = None
    area: float | None = None
    label: int = 0
    role: Role = Role.OBJECT
    track: int | None = None


def is_set(text: str | None) -> bool:
    return (text or "").strip().lower() in ("1", "1.0", "true", "yes")


def read_shape(element: Element, label: int, where: str) -> Shape:
    flags = (one for one in element.findall("attribute") if is_set(one.text))
    roles = [_ROLES.get(flag.get("name", "").lower(), Role.OBJECT) for flag in flags]
    return _geometry(element, where)._replace(label=label, role=max(roles, default=Role.OBJECT))


def truth_of(shapes: list[Shape], where: str) -> Truth:
    check_limit(len(shapes), MAX_BOXES_IN_FRAME, "objects", where)
    return Truth.of(
        [shape.box for shape in shapes],
        [shape.label for shape in shapes],
        ids=[row if shape.track is None else shape.track for row, shape in enumerate(shapes)],
        roles=[shape.role for shape in shapes],
        areas=[shape.area for shape in shapes],
        outlines=[shape.outline for shape in shapes],
    )


def _geometry(element: Element, where: str) -> Shape:
    def values(*names: str) -> Array:
        return np.array([number(element.get(name), name, where) for name in names])

    if element.tag == "mask":
        return _mask(element, values("left", "top"), where)
    if element.tag == "polygon":
        pairs = [pair.split(",") for pair in element.get("points", "").strip("; ").split(";")]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(f"{where}: points must be written as x,y;x,y;x,y")
        return _around(np.array([[number(v, "points", where) for v in pair] for pair in pairs]))
    angle = np.radians(number(element.get("rotation") or 0, "rotation", where))
    if element.tag == "ellipse":
        centre = values("cx", "cy")
        offsets = values("rx", "ry") * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    else:
        box = values("xtl", "ytl", "xbr", "ybr")
        if not angle:
            return Shape(box)
        centre = (box[:2] + box[2:]) / 2
        offsets = box[[[0, 1], [2, 1], [2, 3], [0, 3]]] - centre
    cos, sin = np.cos(angle), np.sin(angle)
    return _around(centre + offsets @ [[cos, sin], [-sin, cos]])  # clockwise on the screen


def _around(points: Array) -> Shape:
    return Shape(np.hstack([points.min(0), points.max(0)]), *outline_and_area([points]))


def _mask(element: Element, corner: Array, where: str) -> Shape:
    width, height = (whole_number(element.get(side), side, where) for side in ("width", "height"))
    counts = [
        whole_number(run, "rle", where) for run in re.findall(r"[^\s,]+", element.get("rle", ""))
    ]
    if min(width, height, *counts) < 0 or sum(counts) != width * height:
        raise InputError(f"{where}: the runs in rle do not fill {width} × {height} pixels")
    # CVAT's runs follow the rows and COCO's follow the columns, so x and y change places.
    outline, area = outline_and_area({"size": [width, height], "counts": counts})
    if outline is None:
        return Shape(np.tile(corner, 2))
    return _around(outline[:, ::-1] + corner)._replace(area=area)
