"""The spatial index misses no neighbour, however the boxes are distributed."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin import multi_nms
from stable_nms_plugin.nms.options import make_options
from stable_nms_plugin.nms.tensor_path import suppress_on_device
from tests.nms.reference import reference
from tests.support import clustered

ODD_BOXES = [
    [-1e6, -1e6, 1e6, 1e6],
    [1e7, 1e7, 1e7 + 8, 1e7 + 8],
    [-50, -50, 400, 400],
    [-1e9, 5, 1e9, 6],
    [7, 7, 7, 7],
    [90, 90, 10, 10],
]


def awkward(kind, count):
    rng = np.random.default_rng(0)
    boxes, scores, _ = clustered(count, dtype=np.float64)
    centres, sizes = rng.uniform(0, 500, (count, 2)), np.full((count, 2), 30.0)
    if kind == "odd boxes":
        boxes[: len(ODD_BOXES)], scores[: len(ODD_BOXES) : 2] = ODD_BOXES, 1
        return boxes, scores
    if kind == "far groups":
        return boxes + 10.0 ** rng.integers(3, 7, (count, 1)), scores
    if kind == "thin":
        sizes = np.where(rng.random((count, 1)) < 0.5, [400, 3], [3, 400])
    elif kind == "four decades":
        sizes = 10 ** rng.uniform(-1, 3, (count, 2))
    elif kind == "copies":
        centres = centres[rng.integers(4, size=count)]
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), scores


kinds = pytest.mark.parametrize(
    "kind", ["odd boxes", "far groups", "thin", "four decades", "copies"]
)


@kinds
@pytest.mark.parametrize(
    "options",
    [
        {"method": "greedy", "iou_threshold": 0.9},
        {"method": "average", "overlap": "min", "score": "max"},
        {"method": "stable", "iou_threshold": 0.3, "vote_threshold": 0.6, "offset": 1},
        {"method": "stable", "overlap": "min", "score_threshold": 0.8},
        {"method": "stable", "max_output": 40},
    ],
    ids=str,
)
def test_a_tree_of_several_levels_agrees_with_the_full_matrix(kind, options):
    boxes, scores = awkward(kind, 1500)
    kept = multi_nms(boxes, scores, **options)
    tensors = torch.from_numpy(boxes), torch.from_numpy(scores)
    expected = suppress_on_device(*tensors, None, None, make_options(**options))
    assert_array_equal(kept.indices, expected.indices)
    assert_allclose(kept.boxes, expected.boxes, atol=1e-6)


@kinds
def test_soft_agrees_with_the_plain_reference(kind):
    boxes, scores = awkward(kind, 300)
    indices, _, new_scores = zip(*reference(boxes, scores, np.zeros(300), "soft", 0.5))
    kept = multi_nms(boxes, scores, method="soft")
    assert kept.indices.tolist() == list(indices)
    assert_allclose(kept.scores, new_scores)


def test_a_low_limit_is_filled_from_the_weakest_boxes_if_need_be():
    boxes, scores, _ = clustered(4000)
    boxes[scores > 0.2] = boxes[0]
    assert_array_equal(
        multi_nms(boxes, scores, max_output=9).boxes, multi_nms(boxes, scores).boxes[:9]
    )
