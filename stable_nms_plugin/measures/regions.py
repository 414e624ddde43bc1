"""Whether two views' detections are the same regions (Forssén, Visual Object Recognition, 8).

A box stands for its inscribed ellipse, which a rotation does not inflate. An ellipse is handled as
its dual conic `D = C⁻¹`, which a homography maps to `H D Hᵀ`.
"""

from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, Size, centre, extent
from ..core.overlap import assign
from ..sequences.warps import move_points

_SLICES = 64  # the area of an intersection is then right to 0.1%


class Repeatability(NamedTuple):
    """`correspondences` at each threshold, out of `possible`: the fewer of the two views' boxes."""

    correspondences: Array
    possible: int

    @property
    def rate(self) -> Array:
        return self.correspondences / (self.possible or np.nan)


def overlap_errors(first: Array, second: Array, homography: Array) -> Array:
    """`(N, M)` of 1 − IoU, after `homography` has mapped the `first` boxes to the second view."""
    centres_a, shapes_a = _ellipses(homography @ _dual_conics(first) @ homography.T)
    centres_b, shapes_b = _ellipses(_dual_conics(second))
    with np.errstate(invalid="ignore"):  # a flat box, or one that the horizon cuts, matches none
        reach_a, reach_b = (np.sqrt(np.einsum("nii->ni", s)) for s in (shapes_a, shapes_b))
        areas_a, areas_b = (np.pi * np.sqrt(np.linalg.det(s)) for s in (shapes_a, shapes_b))
    near = (np.abs(centres_a[:, None] - centres_b) < reach_a[:, None] + reach_b).all(2)
    a, b = np.nonzero(near & (areas_a[:, None] > 0) & (areas_b > 0))
    top = np.maximum(centres_a[a, 1] - reach_a[a, 1], centres_b[b, 1] - reach_b[b, 1])
    bottom = np.minimum(centres_a[a, 1] + reach_a[a, 1], centres_b[b, 1] + reach_b[b, 1])
    # Slices crowd towards the ends, where an ellipse's width changes fastest.
    angles = (np.arange(_SLICES) + 0.5) * np.pi / _SLICES
    y = top[:, None] + (bottom - top)[:, None] * (1 - np.cos(angles)) / 2
    left_a, right_a = _chords(centres_a[a], shapes_a[a], y)
    left_b, right_b = _chords(centres_b[b], shapes_b[b], y)
    widths = (np.minimum(right_a, right_b) - np.maximum(left_a, left_b)).clip(0)
    shared = widths @ np.sin(angles) * (bottom - top) * np.pi / (2 * _SLICES)
    errors = np.ones((len(first), len(second)))
    errors[a, b] = 1 - shared / (areas_a[a] + areas_b[b] - shared)
    return errors.clip(0, 1)


def epipolar_errors(first: Array, second: Array, fundamental: Array) -> Array:
    """`(N, M)` overlap errors for two views of a 3-D scene, where `x₂ᵀ F x₁ = 0`.

    Through each second region's centre runs a line across the epipolar direction. The error is
    1 − the IoU of two intervals on it: between that region's own epipolar tangents, and between
    the first region's tangents carried into the second view. It is 1 round an epipole.
    """
    left, _, right = np.linalg.svd(fundamental)
    epipole_a, epipole_b = right[2], left[:, 2]
    own = _tangents(_dual_conics(second), epipole_b)
    carried = np.cross(epipole_a, _tangents(_dual_conics(first), epipole_a)) @ fundamental.T
    middles = np.column_stack([centre(second), np.ones(len(second))])
    across = np.cross(epipole_b, middles) * [1, 1, 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        a = -np.einsum("ntk,mk->nmt", carried, middles) / np.einsum("ntk,mk->nmt", carried, across)
        b = -np.einsum("mtk,mk->mt", own, middles) / np.einsum("mtk,mk->mt", own, across)
        shared = (np.minimum(a.max(2), b.max(1)) - np.maximum(a.min(2), b.min(1))).clip(0)
        return np.nan_to_num(1 - shared / (np.ptp(a, axis=2) + np.ptp(b, axis=1) - shared), nan=1)


def repeatability(errors: Array, thresholds: float | Array = 0.5) -> Repeatability:
    """Count the one-to-one pairs whose error is at most each threshold.

    `errors` is of the detections in the area that both views see.
    """
    counts = [len(assign(1 - errors, 1 - limit)[0]) for limit in np.ravel(thresholds)]
    return Repeatability(np.reshape(counts, np.shape(thresholds)), min(errors.shape))


def seen_in(boxes: Array, homography: Array, canvas: Size) -> Array:
    """Which boxes have their centre on the other view's canvas."""
    moved = move_points(centre(boxes), homography)
    return ((moved >= 0) & (moved <= canvas)).all(1)


def _dual_conics(boxes: Array) -> Array:
    boxes = np.asarray(boxes, np.float64)
    middles = np.column_stack([centre(boxes), np.ones(len(boxes))])
    duals = -middles[:, :, None] * middles[:, None]
    duals[:, [0, 1], [0, 1]] += (extent(boxes) / 2) ** 2
    return duals


def _ellipses(duals: Array) -> tuple[Array, Array]:
    """Centres `c` and matrices `S` of the ellipses `(x − c)ᵀ S⁻¹ (x − c) ≤ 1`."""
    duals = duals / -duals[:, 2:, 2:]
    centres = -duals[:, :2, 2]
    return centres, duals[:, :2, :2] + centres[:, :, None] * centres[:, None]


def _chords(centres: Array, shapes: Array, y: Array) -> tuple[Array, Array]:
    xx, xy, yy = shapes[:, 0, :1], shapes[:, 0, 1:], shapes[:, 1, 1:]
    dy = y - centres[:, 1:]
    middle = centres[:, :1] + dy * xy / yy
    half = np.sqrt(((xx - xy**2 / yy) * (1 - dy**2 / yy)).clip(0))
    return middle - half, middle + half


def _tangents(duals: Array, point: Array) -> Array:
    """The two lines through `point` that touch each ellipse, `(N, 2, 3)`; NaN from inside one."""
    pencil = np.linalg.svd(point[None])[2][1:]
    values, vectors = np.linalg.eigh(pencil @ duals @ pencil.T)
    with np.errstate(invalid="ignore"):
        mix = np.sqrt(values[:, ::-1] * [1, -1])
    return np.einsum("nij,nj,tj->nti", vectors, mix, [[1, 1], [1, -1]]) @ pencil
