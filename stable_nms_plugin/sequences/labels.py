"""Labels and detections under a warp."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.boxes import Array, Size, area, centre, clip_to, extent
from ..core.detections import Detections, Kind, located
from ..core.frames import Truth
from ..core.rle import rle_of_polygon
from ..core.skeletons import skeleton_of
from .warps import move_points

LABEL_STYLES = ("tight", "corners")
MIN_VISIBLE = 0.3

# Shapes in a box's own coordinates, where it spans [0, 1]. The polygon stands for the inscribed
# ellipse to within 0.01% of its size.
_CORNERS = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
_ANGLES = np.linspace(0, 2 * np.pi, 192, endpoint=False)
_ELLIPSE = (1 + np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])) / 2


def move_truth(truth: Truth, move: Callable[[Array], Array], canvas: Size, style: str) -> Truth:
    """The labels of a frame whose points went through `move`, clipped to its canvas.

    An object leaves when under `MIN_VISIBLE` of its box remains.
    """
    if not len(truth):
        return replace(truth, outlines=None)
    outlines = [None] * len(truth) if truth.outlines is None else truth.outlines
    shapes = [_CORNERS] * len(truth)  # the corners also tell how much each box is magnified
    if style == "tight":
        shapes += [_unit_shape(outline) for outline in outlines]
    points = [
        box[:2] + shape * extent(box) for box, shape in zip(np.tile(truth.boxes, (2, 1)), shapes)
    ]
    moved = move(np.concatenate(points))
    starts = np.cumsum([0] + [len(shape) for shape in shapes[:-1]])[-len(truth) :]
    whole = np.hstack([np.minimum.reduceat(moved, starts), np.maximum.reduceat(moved, starts)])
    corners = moved[: 4 * len(truth)].reshape(-1, 4, 2)
    moved_area = np.abs(np.linalg.det(corners[:, 2:] - corners[:, :2])) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        areas = truth.areas * (moved_area / area(truth.boxes)).round(9) * visible(whole, canvas)
    stays = (area(truth.boxes) > 0) & (visible(whole, canvas) >= MIN_VISIBLE)
    sides = corners[:, [1, 3]] - corners[:, :1]
    return replace(
        truth,
        boxes=clip_to(whole, canvas),
        areas=areas,
        outlines=None,
        masks=_move_masks(truth, move, canvas),
        keypoints=_move_keypoints(truth.keypoints, move, canvas, np.linalg.det(sides).sum() < 0),
    )[stays]


def visible(boxes: Array, canvas: Size) -> Array:
    """The share of each box that lies on the canvas."""
    return area(clip_to(boxes, canvas)) / np.maximum(area(boxes), 1e-12)


def move_boxes(boxes: Array, homography: Array) -> Array:
    """The boxes round the inscribed ellipses after an affine map, which a turn does not inflate."""
    middle = move_points(centre(boxes), homography)
    half = np.sqrt((extent(boxes) / 2) ** 2 @ homography[:2, :2].T ** 2)
    return np.hstack([middle - half, middle + half])


def move_detections(detections: Detections, homography: Array) -> Detections:
    """Move the boxes and every field of points. A point that has no position stays as it is."""
    moved = {}
    for name, field in detections.fields.items():
        if field.kind is Kind.POINTS:
            moved[name] = points = field.values.astype(np.float64)
            known = located(points)
            points[known, :2] = move_points(points[known, :2], homography)
    return detections.with_values(boxes=move_boxes(detections.boxes, homography), **moved)


def _move_masks(truth: Truth, move: Callable[[Array], Array], canvas: Size) -> Array | None:
    """Draw each mask again from its polygon. A mask that has none is left out."""
    if truth.masks is None or truth.outlines is None:
        return None
    masks = np.full(len(truth), None, object)
    pairs = enumerate(zip(truth.masks, truth.outlines))
    polygons = {row: points for row, (mask, points) in pairs if mask and points is not None}
    if polygons:
        ends = np.cumsum([len(points) for points in polygons.values()])
        moved = np.split(move(np.concatenate(list(polygons.values()))), ends[:-1])
        masks[list(polygons)] = [rle_of_polygon(points, canvas) for points in moved]
    return masks


def _move_keypoints(
    points: Array | None, move: Callable[[Array], Array], canvas: Size, mirrored: bool
) -> Array | None:
    """A point that leaves the canvas loses its label. A mirror swaps left and right."""
    if points is None or not points.size:
        return points
    places = move(points[..., :2].reshape(-1, 2)).reshape(len(points), -1, 2)
    labelled = (points[..., 2] > 0) & ((places >= 0) & (places <= canvas)).all(-1)
    moved = np.where(labelled[..., None], np.dstack([places, points[..., 2]]), 0)
    if not mirrored:
        return moved
    names, limbs = skeleton_of(points.shape[1])
    if not limbs:  # it is not known which points change places
        return np.zeros_like(moved)
    other = {"left": "right", "right": "left"}
    twins = ("_".join(other.get(word, word) for word in name.split("_")) for name in names)
    return moved[:, list(map(names.index, twins))]


def _unit_shape(outline: Array | None) -> Array:
    """An outline stretched to fill its box, so that a frame that does not turn keeps the box."""
    if outline is None or not np.ptp(outline, axis=0).all():
        return _ELLIPSE
    return (outline - outline.min(0)) / np.ptp(outline, axis=0)
