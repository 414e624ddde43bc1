"""MMDetection's models as `compare` and `run` use them, and the snippets that deploy a setting."""

import copy
import re
from pathlib import Path

import pytest

from tests.adapters.mmdet.support import CONFIGS, MIM, STOCK_CONFIG, conformance, runner_for

# isort: split
import numpy as np
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmengine import Config, ConfigDict
from mmengine.runner import load_checkpoint

from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.adapters.mmdet.instances import to_detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.masks import paste_mask
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.pipeline.settings import Setting
from tests.support import coco_subset

pytestmark = pytest.mark.filterwarnings("ignore")
predict, same = conformance.predict, conformance.same


@pytest.fixture(scope="module")
def model(weights):
    return init_detector(STOCK_CONFIG, str(weights), device="cpu")


@pytest.fixture(scope="module")
def image(data):
    return read_image(min((data / "coco/val2017").iterdir()))


def detect(detector, image, setting):
    return detector.detect(image, [Setting.parse(setting)])[0]


def test_a_loaded_model_is_used_and_left_as_it_was(model, image):
    stock, config = predict(model, image), copy.deepcopy(model.bbox_head.test_cfg)
    detector = load_detector(model.train())
    assert model.training
    model.eval()
    assert (detector.baseline, detector.classes[0], detector.fingerprint()) == (
        "greedy",
        "person",
        None,
    )
    assert same(detect(detector, image, "greedy"), stock)
    assert not same(detect(detector, image, "stable"), stock)
    assert model.bbox_head.test_cfg == config and same(predict(model, image), stock)


@pytest.mark.parametrize(
    "nms",
    [
        {"type": "soft_nms", "iou_threshold": 0.5, "min_score": 0.05},
        {"type": "soft_nms", "method": "gaussian", "sigma": 0.3, "min_score": 0.02},
        {"type": "nms", "iou_thr": 0.4, "max_num": 9, "score_threshold": 0.1},
        {"type": "AverageNMS", "iou_threshold": 0.6},
    ],
)
def test_the_baseline_is_the_configs_own_nms(model, image, nms, monkeypatch):
    # YOLOX ignores `max_per_img`, and so must we.
    config = ConfigDict(score_thr=0.01, max_per_img=3, nms=nms)
    monkeypatch.setattr(model.bbox_head, "test_cfg", config)
    detector = load_detector(model)
    assert detector.baseline == "stock"
    assert same(detect(detector, image, "stock"), predict(model, image))


def test_a_batch_gives_what_its_images_give_alone(model, image, monkeypatch):
    monkeypatch.setitem(model.bbox_head.test_cfg, "score_thr", 0.3)
    detector, settings = load_detector(model), [Setting.parse("stable")]
    small = image[:200, :300]
    for images in [image, image[:, ::-1], small], [small * 0 + 114, small]:
        alone = [detector.detect(one, settings)[0] for one in images]
        together = [found for (found,) in detector.detect_batch(images, settings)]
        assert len(together) == len(alone) and all(map(same, together, alone))
    assert [len(found) > 0 for found in alone] == [False, True]


@pytest.mark.parametrize("setting", ["stable+views=2", "soft+views=2"])
def test_pooled_views_return_no_box_under_the_threshold(model, image, monkeypatch, setting):
    monkeypatch.setitem(model.bbox_head.test_cfg, "score_thr", 0.2)
    assert detect(load_detector(model), image, setting).scores.min() >= 0.2


def pasted(snippet):
    name = re.match(r"# (\S+\.py)\n", snippet)[1]
    Path(name).write_text(snippet)
    return Config.fromfile(name)


def first_result_of_the_test_loop(config, load):
    if "PooledViews" in config.get("tta_model", {}).values():  # as tools/test.py --tta does
        config.model = ConfigDict(**config.tta_model, module=config.model)
        config.test_dataloader.dataset.pipeline = config.tta_pipeline
    runner = runner_for(config)
    load(runner)
    runner.model.eval()
    sample, *_ = runner.model.test_step(next(iter(runner.test_dataloader)))
    return read_image(Path(sample.img_path)), to_detections(sample.pred_instances)


@pytest.mark.parametrize("setting", ["average:iou_threshold=0.5", "stable+views=3"])
def test_the_snippet_deploys_what_was_measured(few, weights, setting):
    Path("mine.py").write_text(
        f"_base_ = {str(STOCK_CONFIG)!r}\ncustom_imports = dict(imports='json')\n"
        "model = dict(test_cfg=dict(nms=dict(type='soft_nms', method='linear', min_score=0.3)))"
    )
    detector = load_detector("mine.py", weights)
    config = pasted(detector.snippet(Setting.parse(setting)))
    assert config.custom_imports.imports[0] == "json"
    image, found = first_result_of_the_test_loop(
        config, lambda r: load_checkpoint(r.model, str(weights))
    )
    assert len(found) > 5 and same(found, detect(detector, image, setting))


def test_the_snippet_keeps_the_classes_of_a_two_stage_model(data, image, tmp_path, monkeypatch):
    """Grid R-CNN also moves its boxes after NMS, and its config has no `tta_model`."""
    monkeypatch.chdir(tmp_path)
    coco_subset(data, tmp_path / "data/coco", 1)
    config = conformance.shrunk(MIM / "configs/grid_rcnn/grid-rcnn_r50_fpn_gn-head_1x_coco.py")
    Path("mine.py").write_text("".join(f"{k} = {v!r}\n" for k, v in config.to_dict().items()))
    model = conformance.calibrated(Config.fromfile("mine.py"), image)
    detector, setting = load_detector(model), "stable+views=2"
    config = pasted(detector.snippet(Setting.parse(setting)))
    assert config.model.roi_head.bbox_head.num_classes == 2
    with conformance.short_resnets():
        image, found = first_result_of_the_test_loop(
            config, lambda runner: runner.model.module.load_state_dict(model.state_dict())
        )
    assert len(found) > 1 and same(found, detect(detector, image, setting))


def test_masks_come_with_their_boxes(photo):
    config = conformance.shrunk(MIM / "configs/mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py")
    config.model.test_cfg.rcnn.max_per_img = 3
    model = conformance.calibrated(config, photo)
    logits = model.roi_head.mask_head.conv_logits
    half = logits.weight.new_ones(28, 28)
    half[:, 9:] = -1  # so that the left third of each box is its mask
    logits.register_forward_hook(lambda _, __, output: output * 0 + 9 * half)
    stock, found = predict(model, photo), detect(load_detector(model), photo, "greedy")
    assert len(found) == 3 and same(found, stock)
    whole = inference_detector(model, photo[..., ::-1]).pred_instances.masks.numpy()
    for box, grid, expected in zip(found.boxes, found.masks, whole):
        mask = paste_mask(grid, box, photo.shape[1::-1])
        assert (mask & expected).sum() > 0.8 * (mask | expected).sum()


def test_a_config_in_pure_python_style(model, weights, image, tmp_path):
    text = "".join(f"{key} = {value!r}\n" for key, value in model.cfg.to_dict().items())
    text = text.replace("'type': 'YOLOX',", "'type': YOLOX,").replace(
        "'type': 'nms'", "'type': nms"
    )
    path = tmp_path / "pure.py"
    path.write_text(f"from mmcv.ops import nms\nfrom mmdet.models import YOLOX\n{text}")
    detector = load_detector(path, weights)
    assert same(detect(detector, image, "greedy"), predict(model, image))
    assert detector.snippet(Setting.parse("stable")) is None


def test_a_model_without_nms_takes_only_none(photo):
    config = conformance.shrunk(MIM / "configs/detr/detr_r18_8xb2-500e_coco.py")
    model = conformance.calibrated(config, photo)
    detector = load_detector(model)
    assert detector.baseline == "none"
    assert same(detect(detector, photo, "none"), predict(model, photo))
    with pytest.raises(InputError, match="DETRHead has no NMS that stable could replace"):
        detect(detector, photo, "stable")


def test_the_inferencer_runs_a_config_with_our_dataset(model, weights, image):
    inferencer = DetInferencer(str(CONFIGS / "yolox_nano_coco_stable.py"), str(weights), "cpu")
    (sample,) = inferencer(np.ascontiguousarray(image[..., ::-1]), return_datasamples=True)[
        "predictions"
    ]
    expected = detect(load_detector(model), image, "stable")
    assert same(to_detections(sample.pred_instances), expected)
    assert same(detect(load_detector(inferencer), image, "stock"), expected)
