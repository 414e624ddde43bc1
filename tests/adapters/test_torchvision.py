"""torchvision's own architectures, with random weights: its checkpoints need a download."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torchvision.models import WeightsEnum, detection, mobilenet_v3_large
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.adapters.torchvision import stabilize
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.masks import paste_mask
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
        (build("RetinaNet"), "stable:max_output=1000", "at most 300"),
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


@pytest.mark.parametrize("name", [*TWO_STAGE, "RetinaNet"])
def test_what_is_deployed_equals_what_compare_measured(name, photo, image):
    model, settings = build(name).train(), parse_settings("stock,none,stable,stable+views=2")
    detector = load_detector(model)
    measured = detector.detect(photo, settings)
    assert model.training and "Stable" not in repr(model) and detector.baseline == "greedy"
    for setting, found in zip(settings, measured):
        scope = {"model": model.eval()}
        exec(detector.snippet(setting), scope)
        deployed = run(scope["model"], image)
        assert len(found) > 2 and np.allclose(found.boxes, deployed["boxes"], atol=0.01)
        assert np.allclose(found.scores, deployed["scores"], atol=1e-5)
        if name == "KeypointRCNN":
            assert np.allclose(found.keypoints[..., :2], deployed["keypoints"][..., :2], atol=0.01)
            assert np.allclose(found.keypoints[..., 2], deployed["keypoints_scores"].sigmoid())
        if name == "MaskRCNN":
            theirs = deployed["masks"][0, 0].numpy() > 0.5
            ours = paste_mask(found.masks[0], found.boxes[0], theirs.shape[::-1])
            assert ours.any() and (ours != theirs).mean() < 0.05
    assert load_detector(model).baseline == "stock+views=2"


def test_stock_is_the_model_as_the_user_has_it(photo, image):
    model = stabilize(build("FasterRCNN"), "average/soft")
    detector = load_detector(model)
    (found,) = detector.detect(photo, parse_settings(detector.baseline))
    assert np.allclose(found.boxes, run(model, image)["boxes"], atol=0.01)
    stabilize(stabilize(model, "greedy:iou_threshold=0.1"), "stock")
    assert_close(run(model, image), run(build("FasterRCNN"), image))


def test_pooled_views_keep_to_the_models_score_threshold(image):
    model = stabilize(build("FasterRCNN"), "stable+views=3")
    model.roi_heads.detections_per_img = 100
    model.roi_heads.score_thresh = floor = run(model, image)["scores"].median().item()
    scores = run(model, image)["scores"]
    assert len(scores) and scores.min() >= floor


def test_images_of_one_size_go_through_the_network_together(photo):
    model, sizes = build("MaskRCNN"), []
    model.backbone.body.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    detector, settings = load_detector(model), parse_settings("greedy,stable")
    images = [photo, photo[::-1], photo[:200]]
    together = detector.detect_batch(images, settings)
    assert sizes == [2, 1]
    for image, found in zip(images, together):
        alone = detector.detect(image, settings)[0]
        assert np.allclose(found[0].boxes, alone.boxes, atol=0.01)
        assert np.allclose(found[0].masks, alone.masks, atol=0.01)


def test_compare_sees_what_a_fine_tuned_model_gives(photo, image, tmp_path):
    torch.manual_seed(0)
    name = "fasterrcnn_mobilenet_v3_large_320_fpn"
    model = getattr(detection, name)(weights_backbone=None, num_classes=2)
    with torch.no_grad():  # untrained batch norm would fade the features out
        for module in model.modules():
            module.momentum = 1
        model.backbone(model.transform([image])[0].tensors)
    lightning = {f"model.{key}": value for key, value in model.state_dict().items()}
    torch.save({"state_dict": lightning, "epoch": 3}, tmp_path / "mine.ckpt")
    detector = load_detector(name, tmp_path / "mine.ckpt", "cpu")
    assert detector.classes == ["__background__", "class 1"]
    (found,) = detector.detect(photo, parse_settings("stock"))
    assert len(found) and np.allclose(found.boxes, run(model.eval(), image)["boxes"], atol=0.01)


@pytest.mark.parametrize("reduced_tail", [True, False])
def test_a_fine_tuned_ssdlite(reduced_tail, tmp_path, monkeypatch):
    """From an ImageNet backbone, for which random weights stand in, it has the full tail."""
    imagenet = mobilenet_v3_large().state_dict()
    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: imagenet)
    name, backbone = "ssdlite320_mobilenet_v3_large", None if reduced_tail else "IMAGENET1K_V1"
    state = getattr(detection, name)(weights_backbone=backbone, num_classes=4).state_dict()
    torch.save({"model_state_dict": state}, tmp_path / "mine.pth")
    detector = load_detector(name, tmp_path / "mine.pth", "cpu")
    assert len(detector.classes) == 4
    assert_close(detector.model.state_dict(), state)


def test_frozen_batch_norm_has_no_epsilon_only_if_the_file_is_known_or_the_user_says(tmp_path):
    name = "retinanet_resnet50_fpn"
    state = getattr(detection, name)(weights_backbone=None).state_dict()
    mine, published = tmp_path / "mine.pth", tmp_path / f"{name}_coco-eeacb38b.pth"
    torch.save({k: v.half() for k, v in state.items() if "num_batches" not in k}, mine)
    published.symlink_to(mine)
    for option, path, eps in [(":eps=1e-5", mine, 1e-5), (":eps=0", mine, 0), ("", published, 0)]:
        detector = load_detector(name + option, path, "cpu")
        assert detector.model.backbone.body.bn1.eps == pytest.approx(eps, abs=1e-20)
    with pytest.raises(InputError, match=f"{name}:eps=0 if it was fine-tuned"):
        load_detector(name, mine)
    with pytest.raises(InputError, match="the only option is eps"):
        load_detector(f"{name}:epsilon=0", mine)
