"""torchvision's own architectures, with random weights: its checkpoints need a download."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torchvision.models import detection
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from stable_nms_plugin.adapters.torchvision import stabilize
from stable_nms_plugin.adapters.torchvision.detector import TorchvisionDetector
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.pipeline.settings import parse_settings
from tests.nms.test_export import HAS_DYNAMO_EXPORTER

pytestmark = pytest.mark.filterwarnings("ignore")
TWO_STAGE = ["FasterRCNN", "MaskRCNN", "KeypointRCNN"]


def build(name):
    torch.manual_seed(0)
    if name == "SSD":
        model = detection.ssd300_vgg16(weights_backbone=None, num_classes=3, topk_candidates=100)
        return model.eval()
    layers = (
        {}
        if name in TWO_STAGE
        else {
            "returned_layers": [2, 3, 4],
            "extra_blocks": detection.retinanet.LastLevelP6P7(256, 256),
        }
    )
    backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, **layers)
    options = (
        {"rpn_post_nms_top_n_test": 40, "box_detections_per_img": 4}
        if name in TWO_STAGE
        else {"score_thresh": 0.001, "topk_candidates": 200}
    )
    model = getattr(detection, name)(backbone, 3, min_size=96, max_size=128, **options)
    if name == "FCOS":  # whose boxes start out with no size
        torch.nn.init.constant_(model.head.regression_head.bbox_reg.bias, 3)
    return model.eval()


@pytest.fixture
def image(photo):
    return torch.from_numpy(photo).permute(2, 0, 1) / 255


@torch.no_grad()
def run(model, image):
    return model([image])[0]


@pytest.mark.parametrize("name", [*TWO_STAGE, "RetinaNet", "FCOS", "SSD"])
def test_each_site(name, image):
    model = build(name)
    stock = run(model, image)
    assert len(stock["boxes"]) > 2
    assert_close(run(stabilize(model, "greedy"), image), stock)
    averaged = run(stabilize(model, "average:score=max"), image)
    assert_close(averaged["scores"], stock["scores"])
    assert (averaged["boxes"] - stock["boxes"]).abs().max() > 0.1
    assert not torch.equal(run(stabilize(model, "average"), image)["scores"], stock["scores"])


def test_averaged_proposals_leave_the_rpn(image):
    model, proposals = build("FasterRCNN"), []
    model.rpn.register_forward_hook(lambda module, inputs, output: proposals.append(output[0][0]))
    run(model, image)
    run(stabilize(model, "average:score=max/greedy"), image)
    assert 0.1 < (proposals[0] - proposals[1]).abs().max() < 40


@pytest.mark.parametrize("nms", ["stable", "stable+views=2"])
@pytest.mark.parametrize("name", ["FasterRCNN", "RetinaNet"])
def test_one_instance_changes_and_still_copies_pickles_and_trains(name, nms, image):
    model, other = build(name), build(name)
    stock = run(other, image)
    assert stabilize(model, nms) is model
    assert_close(model.state_dict(), other.state_dict())
    assert_close(run(other, image), stock)
    steady = run(model, image)
    assert len(steady["boxes"]) and not torch.equal(steady["boxes"], stock["boxes"])
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_close(run(twin, image), steady)
    losses = []
    for one in (model, other):
        torch.manual_seed(0)
        losses.append(
            one.train()(
                [image],
                [{"boxes": torch.tensor([[80.0, 50, 180, 170]]), "labels": torch.tensor([1])}],
            )
        )
    assert_close(*losses)
    sum(losses[0].values()).backward()
    assert_close(run(stabilize(model, "greedy").eval(), image), run(other.eval(), image))


def test_a_threshold_can_still_be_set(image):
    model, stock = stabilize(build("RetinaNet"), "greedy"), build("RetinaNet")
    model.nms_thresh = stock.nms_thresh = 0.1
    assert_close(run(model, image), run(stock, image))


def test_what_cannot_be_honoured_is_refused():
    for model, nms, message in [
        (torch.nn.Linear(1, 1), "stable", "can't stabilise a Linear"),
        (build("RetinaNet"), "average/average", "has 1"),
        (build("MaskRCNN"), "stable+views", "masks"),
    ]:
        with pytest.raises(InputError, match=message):
            stabilize(model, nms)


def test_script_compile_and_autocast(image):
    model = stabilize(build("FasterRCNN"))
    expected = run(model, image)
    with torch.no_grad():
        assert_close(torch.jit.script(model)([image])[1][0], expected, atol=1e-2, rtol=0)
    assert_close(run(torch.compile(model, backend="eager"), image), expected, atol=1e-2, rtol=0)
    with torch.autocast("cpu"):
        assert run(stabilize(build("RetinaNet")), image)["boxes"].isfinite().all()
    with pytest.raises(Exception, match="can't be scripted"):
        torch.jit.script(stabilize(model, "stable+views"))


@pytest.mark.parametrize("nms", ["stable", "average/average_iou"])
def test_onnx_of_a_whole_faster_rcnn(nms, image, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model, path = stabilize(build("FasterRCNN"), nms), str(tmp_path / "model.onnx")
    options = {"dynamo": False} if HAS_DYNAMO_EXPORTER else {}
    torch.onnx.export(model, ([image],), path, opset_version=17, input_names=["image"], **options)
    other = image.flip(2).contiguous()
    boxes, labels, scores = runtime.InferenceSession(path).run(None, {"image": other.numpy()})
    exported = {"boxes": boxes, "labels": labels, "scores": scores}
    assert_close(
        exported,
        {key: value.numpy() for key, value in run(model.eval(), other).items()},
        atol=0.02,
        rtol=0,
    )


def test_compare_sees_what_a_fine_tuned_model_gives(photo, image, tmp_path):
    torch.manual_seed(0)
    name = "fasterrcnn_mobilenet_v3_large_320_fpn"
    model = getattr(detection, name)(weights_backbone=None, num_classes=2)
    with torch.no_grad():  # untrained batch norm would fade the features out
        for module in model.modules():
            module.momentum = 1
        model.backbone(model.transform([image])[0].tensors)
    torch.save({"model": model.state_dict()}, tmp_path / "mine.pth")
    detector, settings = (
        TorchvisionDetector(name, tmp_path / "mine.pth", "cpu"),
        parse_settings("greedy,stable"),
    )
    assert detector.classes == ["__background__", "class 1"]
    for setting, found in zip(settings, detector.detect(photo, settings)):
        assert len(found) and np.allclose(
            found.boxes, run(stabilize(model.eval(), setting.name), image)["boxes"], atol=0.01
        )
