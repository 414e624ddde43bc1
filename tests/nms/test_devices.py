"""The choice of a route, and what the copies ask of a device."""

import io

import pytest
import torch
from torch.testing import assert_close

from stable_nms_plugin import multi_nms
from stable_nms_plugin.nms.options import METHODS, make_options
from stable_nms_plugin.nms.tensors import Route, choose_route, route_of, suppress_batch
from stable_nms_plugin.nms.transfer import to_cpu, to_device
from tests.nms.counting_device import DEVICE, OnDevice, counting
from tests.support import clustered


def candidates(count, dtype=torch.float32):
    boxes, scores, labels = map(torch.from_numpy, clustered(count, seed=count))
    keypoints = torch.rand(count, 17, 3, generator=torch.Generator().manual_seed(0))
    return boxes.to(dtype), scores.to(dtype), labels * 10**12 - 5, keypoints.to(dtype)


def on_device(tensors):
    return [None if tensor is None else OnDevice(tensor) for tensor in tensors]


def assert_same(moved, expected):
    assert_close([t if t is None else t.on_cpu for t in moved], list(expected), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("on_cpu", "needs_gradients", "in_graph", "route"),
    [
        (True, False, False, Route.KERNELS),
        (False, False, False, Route.COPY),
        (True, True, False, Route.GRADIENTS),
        (False, True, False, Route.GRADIENTS),
        (True, False, True, Route.GRAPH),
        (False, True, True, Route.GRAPH),
    ],
)
def test_the_choice_of_a_route(on_cpu, needs_gradients, in_graph, route):
    assert choose_route(on_cpu=on_cpu, needs_gradients=needs_gradients, in_graph=in_graph) is route


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["boxes", "extras"])
def test_gradients_are_followed_only_while_they_are_enabled(method, name):
    inputs = dict(zip(["boxes", "scores", "labels", "extras"], candidates(40)))
    expected = multi_nms(**inputs, method=method)
    inputs[name].requires_grad_()
    kept = multi_nms(**inputs, method=method)
    getattr(kept, name).sum().backward()
    assert inputs[name].grad.sum() == pytest.approx(getattr(kept, name).numel(), rel=1e-4)
    with torch.no_grad():
        assert route_of(inputs.values()) is Route.KERNELS
        assert_close(multi_nms(**inputs, method=method), expected, rtol=0, atol=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("count", [0, 1, 655])
def test_a_device_does_one_transfer_each_way_and_waits_once(method, dtype, count):
    boxes, scores, labels, extras = inputs = candidates(count, dtype)
    *there, extras_there = on_device(inputs)
    with counting() as log:
        kept = multi_nms(*there, method, extras=extras_there)
    assert (log.transfers, log.waits) == (2, 1)
    assert len(log.operations) <= 15, log.operations
    assert_same(kept, multi_nms(boxes, scores, labels, method, extras=extras))


def test_a_batch_shares_the_two_transfers():
    batch = [candidates(300), (*candidates(0)[:3], None), (*candidates(51)[:2], None, None)]
    options = make_options("average", max_output=20)
    there = [on_device(image) for image in batch]
    with counting() as log:
        results = suppress_batch(there, options)
    assert (log.transfers, log.waits) == (2, 1)
    for kept, (*inputs, extras) in zip(results, batch, strict=True):
        assert_same(kept, multi_nms(*inputs, "average", extras=extras, max_output=20))


def test_320_000_boxes_on_a_device():
    inputs = [torch.from_numpy(array) for array in clustered(320_000, 80, side=2000)]
    with counting():
        kept = multi_nms(*on_device(inputs))
    assert_same(kept, multi_nms(*inputs))


def test_tensors_of_any_dtype_and_layout_travel_unchanged():
    table = torch.arange(15.0).reshape(3, 5)
    tensors = [table > 4, table[:, :4], None, table[:1, 4], table.double().T, table.half()[0, 0]]
    tensors += [torch.tensor([2**62 + 1]), torch.zeros(2, 0, 3), table[0, 0].expand(4).int()]
    with counting():
        there = to_device(tensors, DEVICE)
        back = to_cpu(there)
    assert_same(there, tensors)
    assert_close(back, tensors, rtol=0, atol=0)
    torch.save([back, [tensor.on_cpu for tensor in there if tensor is not None]], io.BytesIO())


@pytest.mark.gpu
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("count", [0, 655, 320_000])
def test_a_gpu_gives_the_cpus_result(method, dtype, count):
    inputs = [torch.from_numpy(array) for array in clustered(count, 80, side=2000)]
    inputs[:2] = inputs[0].to(dtype), inputs[1].to(dtype)
    kept = multi_nms(*(tensor.cuda() for tensor in inputs), method)
    assert kept.boxes.is_cuda
    assert_close(kept, multi_nms(*inputs, method), rtol=0, atol=0, check_device=False)


def test_detections_and_images_can_be_tensors_on_a_device():
    from stable_nms_plugin import Detections, VideoStabilizer
    from tests.nms.counting_device import OnDevice, counting

    with counting():
        boxes, scores = OnDevice(torch.tensor([[1.0, 2, 30, 40]])), OnDevice(torch.ones(1))
        found = Detections(boxes, scores, depth=OnDevice(torch.ones(1, dtype=torch.bfloat16)))
        image = OnDevice(torch.zeros((64, 64, 3), dtype=torch.uint8))
        steady = VideoStabilizer().update(found, image=image)
    assert (steady.boxes.tolist(), steady.depth.tolist()) == ([[1, 2, 30, 40]], [1])
