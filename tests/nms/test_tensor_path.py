"""The tensor path is held to the CPU kernels, on CPU tensors and on a GPU where there is one."""

import pytest
import torch
from torch.testing import assert_close

from stable_nms_plugin import multi_nms
from stable_nms_plugin.nms.options import METHODS, make_options
from stable_nms_plugin.nms.tensor_path import suppress_on_device
from tests.support import clustered

devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
VARIANTS = [
    {},
    {"overlap": "min", "offset": 1},
    {"score": "max", "max_output": 20, "score_threshold": 0.3},
    {"class_agnostic": True, "iou_threshold": 0.2, "max_output": 30},
]


def awkward(count):
    boxes, scores, labels = map(torch.from_numpy, clustered(count, seed=count))
    extras = torch.cat([boxes, boxes[:, :2]], 1).reshape(count, 3, 2)
    if count > 10:
        boxes[0, 1], scores[1], extras[2, 0, 0] = torch.nan, torch.inf, torch.nan
        boxes[3, 2:], boxes[4], scores[5:10] = boxes[3, :2], boxes[4].flip(0), 0
    return boxes, scores, labels * 10**12 - 5, extras


@devices
@pytest.mark.parametrize("method", [method for method in METHODS if method != "soft"])
@pytest.mark.parametrize("options", VARIANTS, ids=str)
@pytest.mark.parametrize(("count", "block"), [(0, 100), (1, 100), (500, 7000), (500, 1 << 24)])
def test_matches_the_kernels(device, method, options, count, block):
    boxes, scores, labels, extras = inputs = awkward(count)
    expected = multi_nms(boxes, scores, labels, method, extras=extras, **options)
    there = [tensor.to(device) for tensor in inputs]
    kept = suppress_on_device(*there, make_options(method, **options), block=block)
    assert {field.device.type for field in kept} == {device}
    assert_close(
        tuple(kept), tuple(expected), check_device=False, equal_nan=True, atol=1e-3, rtol=0
    )


@devices
def test_autocast_costs_no_precision(device):
    boxes, scores, labels = (torch.from_numpy(array).to(device) for array in clustered(300))
    with torch.autocast(device):
        kept = suppress_on_device(boxes, scores, labels, None, make_options())
    assert_close(kept.boxes, multi_nms(boxes, scores, labels).boxes, atol=1e-3, rtol=0)


def test_gradients_reach_each_member_by_its_weight():
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10]], requires_grad=True)
    multi_nms(boxes, torch.tensor([0.6, 0.2]), method="average").boxes.sum().backward()
    assert_close(boxes.grad[:, 0], torch.tensor([0.75, 0.25]))


def test_negative_scores_are_refused():
    with pytest.raises(ValueError, match="sigmoid"):
        suppress_on_device(torch.ones(1, 4), -torch.ones(1), None, None, make_options())
