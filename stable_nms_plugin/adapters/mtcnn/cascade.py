"""MTCNN's three stages round facenet-pytorch's networks, one function a stage.

Boxes keep MTCNN's own conventions, so that `greedy` gives stock's result: pixels count from 1, and
R-Net's and O-Net's offsets are in sizes counted with +1 px.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from facenet_pytorch import MTCNN

from ...core.boxes import Array, centre, extent
from ...core.detections import Detections, Field, Kind
from ...nms.operator import suppress
from ...pipeline.settings import MethodSpec, Plan, Stage
from ...pipeline.suppression import suppress_detections
from .resampling import exact_crops, summed_area, whole_pixel_crops

MIRRORED_LANDMARKS = (1, 0, 2, 4, 3)  # eyes, nose, corners of the mouth
_CELL, _STRIDE = 12, 2  # P-Net's window and step
_BATCH = 512

# `stable` shows O-Net each face four more times: moved by these shares of its size, two mirrored.
_LOOKS = 0.04 * np.array([(1, 1), (-1, -1), (-1, 1), (1, -1)], np.float32)
_MIRRORED = np.array([False, True, True, False])
_LOOK_SIZE = 0.94  # O-Net is surest of a face that a little more than fills its crop
_WORTH_A_LOOK = 0.2  # of O-Net's threshold
_SOFT_FLOORS = (0.25, 0.25, 0.6)  # of each stage's threshold


class Proposals(NamedTuple):
    """Boxes before regression, and the offsets that are averaged along with them."""

    boxes: Array
    scores: Array
    offsets: Array

    def suppressed(
        self, stage: Stage, choice: MethodSpec, groups: Array | None = None
    ) -> "Proposals":
        kept = suppress(self.boxes, self.scores, groups, self.offsets, stage.options(choice))
        assert kept.extras is not None
        return Proposals(kept.boxes, kept.scores, kept.extras)


def stages(thresholds: Sequence[float]) -> list[Stage]:
    """Each stage judges a face by its network's score; `soft` drops only what decays well below."""
    p_net, r_net, o_net = ({"score_threshold": f * t} for f, t in zip(_SOFT_FLOORS, thresholds))
    return [
        Stage("pnet", {"iou_threshold": 0.7}, {"soft": p_net}),
        Stage("rnet", {"iou_threshold": 0.7}, {"soft": r_net}),
        Stage(
            "onet",
            {"iou_threshold": 0.7, "overlap": "min", "offset": 1},
            {"soft": o_net, "stable": {"vote_threshold": 0.3}},
            score_floor=thresholds[2],
        ),
    ]


def candidates(mtcnn: MTCNN, image: Array, plans: Sequence[Plan]) -> list[Detections]:
    """For each plan, the faces that reach the last suppression. Shared stages run once."""
    table = summed_area(image)
    p_stage, r_stage, o_stage = stages(mtcnn.thresholds)
    windows, levels = scan_pyramid(mtcnn, table)

    @cache
    def after_p(choice: MethodSpec) -> Array:
        return propose(windows, levels, p_stage, choice)

    @cache
    def r_scores(first: MethodSpec, exact: bool) -> Proposals:
        return refine(mtcnn, table, after_p(first), exact)

    @cache
    def after_o(first: MethodSpec, second: MethodSpec, exact: bool) -> Detections:
        kept = r_scores(first, second.method == "stable").suppressed(r_stage, second)
        boxes = _squared(_regressed(kept.boxes, kept.offsets, 1))
        if exact:
            return look_again(mtcnn, table, output(mtcnn, table, boxes, True), o_stage)
        faces = output(mtcnn, table, boxes, False)
        passed = faces[faces.scores > mtcnn.thresholds[2]]
        return passed[::-1]  # of equal scores, stock keeps the last

    return [after_o(first, second, last.method == "stable") for first, second, last in plans]


def scan_pyramid(mtcnn: MTCNN, table: Array) -> tuple[Proposals, Array]:
    """P-Net's confident windows at every scale, and the level of each."""
    height, width = table.shape[0] - 1, table.shape[1] - 1
    whole, scale = np.array([[0, 0, width, height]]), _CELL / mtcnn.min_face_size
    side = min(height, width) * scale
    found = [Proposals(*(np.zeros(shape, np.float32) for shape in [(0, 4), (0,), (0, 4)]))]
    while side >= _CELL:
        level = whole_pixel_crops(table, whole, int(height * scale + 1), int(width * scale + 1))
        (offsets,), ((_, scores),) = _run(mtcnn.pnet, level)
        rows, columns = np.nonzero(scores >= mtcnn.thresholds[0])
        corner = np.column_stack([columns, rows]).astype(np.float32) * _STRIDE
        boxes = np.floor(np.hstack([corner + 1, corner + _CELL]) / np.float32(scale))
        found.append(Proposals(boxes, scores[rows, columns], offsets[:, rows, columns].T))
        scale, side = scale * mtcnn.factor, side * mtcnn.factor
    levels = np.repeat(np.arange(len(found)), [len(level.boxes) for level in found])
    return Proposals(*map(np.concatenate, zip(*found))), levels


def propose(windows: Proposals, levels: Array, stage: Stage, choice: MethodSpec) -> Array:
    """Stage 1: suppress within each level, then across them. Returns squares for R-Net."""
    kept = windows.suppressed(stage.with_defaults(iou_threshold=0.5), choice, levels)
    kept = kept.suppressed(stage, choice)
    return _squared(_regressed(kept.boxes, kept.offsets, 0))


def refine(mtcnn: MTCNN, table: Array, boxes: Array, exact: bool) -> Proposals:
    """Stage 2: the boxes that R-Net believes in, with its offsets."""
    boxes, crops = _crops(table, boxes, 24, exact)
    offsets, probabilities = _run(mtcnn.rnet, crops)
    passed = probabilities[:, 1] > mtcnn.thresholds[1]
    return Proposals(boxes[passed], probabilities[passed, 1], offsets[passed])


def output(
    mtcnn: MTCNN, table: Array, boxes: Array, exact: bool, mirrored: Array | None = None
) -> Detections:
    """Stage 3: O-Net's box, score and landmarks for each square, which it may see in a mirror."""
    boxes, crops = _crops(table, boxes, 48, exact)
    if mirrored is not None:
        crops[mirrored] = crops[mirrored, :, ::-1]
    offsets, points, probabilities = _run(mtcnn.onet, crops)
    points = points.reshape(-1, 2, 5).transpose(0, 2, 1)
    if mirrored is not None:
        offsets[mirrored] = offsets[mirrored][:, [2, 1, 0, 3]] * [-1, 1, -1, 1]
        points[mirrored] = points[mirrored][:, MIRRORED_LANDMARKS] * [-1, 1] + [1, 0]
    landmarks = (extent(boxes) + 1)[:, None] * points + boxes[:, None, :2] - 1
    labels = np.zeros(len(boxes), np.int64)
    return Detections(
        _regressed(boxes, offsets, 1),
        probabilities[:, 1],
        labels,
        Field(landmarks, Kind.POINTS, MIRRORED_LANDMARKS),
    )


def look_again(mtcnn: MTCNN, table: Array, first: Detections, stage: Stage) -> Detections:
    """Stage 3 again, for `stable`: the mean of several looks centred on each face.

    The first look depends on which windows P-Net happened to pass. These depend on the face alone,
    and their mean score flickers less round the threshold than any one does.
    """
    threshold = mtcnn.thresholds[2]
    hopeful = first[first.scores > _WORTH_A_LOOK * threshold]
    faces = suppress_detections(hopeful, stage.options(MethodSpec("stable")))
    side = _LOOK_SIZE * extent(faces.boxes).max(1)[:, None, None]
    middles = centre(faces.boxes)[:, None] + _LOOKS * side
    squares = np.concatenate([middles - side / 2, middles + side / 2], 2).reshape(-1, 4)
    seen = output(mtcnn, table, squares, True, np.tile(_MIRRORED, len(faces)))
    assert seen.landmarks is not None
    shape = len(faces), len(_LOOKS)
    scores = seen.scores.reshape(shape)
    weights = scores / np.maximum(scores.sum(1, keepdims=True), 1e-30)
    faces = faces.with_values(
        boxes=np.einsum("nk,nkc->nc", weights, seen.boxes.reshape(*shape, 4)),
        scores=scores.mean(1),
        landmarks=np.einsum("nk,nkpc->npc", weights, seen.landmarks.reshape(*shape, 5, 2)),
    )
    return faces[faces.scores > threshold]


def _crops(table: Array, boxes: Array, size: int, exact: bool) -> tuple[Array, Array]:
    """The boxes that have something to show, and the network's input for each."""
    if exact:
        return boxes, exact_crops(table, boxes.astype(np.float64) - [1, 1, 0, 0], size)
    limits = [table.shape[1] - 1, table.shape[0] - 1] * 2
    windows = (boxes.astype(np.int64) - [1, 1, 0, 0]).clip(0, limits)
    inside = (extent(windows) > 0).all(1)
    return boxes[inside], whole_pixel_crops(table, windows[inside], size, size)


@torch.no_grad()
def _run(network: torch.nn.Module, crops: Array) -> list[Array]:
    weight = network.conv1.weight
    inputs = torch.from_numpy(crops if len(crops) else np.zeros((1, *crops.shape[1:]), np.float32))
    batches = [network(part.to(weight)) for part in inputs.permute(0, 3, 1, 2).split(_BATCH)]
    return [torch.cat(parts)[: len(crops)].float().cpu().numpy() for parts in zip(*batches)]


def _regressed(boxes: Array, offsets: Array, extra: int) -> Array:
    return boxes + offsets * np.tile(extent(boxes) + extra, 2)


def _squared(boxes: Array) -> Array:
    sides = extent(boxes)
    side = sides.max(1, keepdims=True)
    corner = boxes[:, :2] + sides * 0.5 - side * 0.5
    return np.hstack([corner, corner + side])
