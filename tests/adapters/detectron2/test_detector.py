"""What `compare` measures, beside what Detectron2 runs."""

import re

import pytest

from tests.adapters.detectron2.support import FASTER, config, model_of, predict

# isort: split
import numpy as np
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import LazyConfig, get_cfg, instantiate
from detectron2.data import DatasetMapper
from detectron2.engine import DefaultPredictor
from PIL import Image
from torch.testing import assert_close

from stable_nms_plugin.adapters.detectron2 import PooledViews, stabilize
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.masks import paste_mask
from stable_nms_plugin.pipeline.settings import Setting, parse_settings

pytestmark = pytest.mark.filterwarnings("ignore")
RETINANET = "COCO-Detection/retinanet_R_50_FPN_1x.yaml"
MASK = "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml"
KEYPOINT = "COCO-Keypoints/keypoint_rcnn_R_50_FPN_1x.yaml"


def saved(file, folder, changes=None):
    """A config file that names its own checkpoint."""
    weights, path = folder / "model.pth", folder / "my #1: model.yaml"
    torch.save({"model": model_of(config(file, changes)).state_dict()}, weights)
    path.write_text(config(file, {"MODEL.WEIGHTS": str(weights)} | (changes or {})).dump())
    return path


def pasted(snippet, folder):
    path = folder / re.match(r"# (\w+\.(yaml|py))\n", snippet)[1]
    path.write_text(snippet)
    return str(path)


def assert_same(found, instances):
    assert len(found) > 2 and np.allclose(found.boxes, instances.pred_boxes.tensor, atol=0.01)
    assert np.allclose(found.scores, instances.scores, atol=1e-5)
    if instances.has("pred_keypoints"):
        assert np.allclose(found.keypoints[..., :2], instances.pred_keypoints[..., :2], atol=0.01)
    if instances.has("pred_masks"):
        ours = paste_mask(found.masks[0], found.boxes[0], instances.image_size[::-1])
        assert (ours != instances.pred_masks[0].numpy()).mean() < 0.02


@pytest.mark.parametrize("file", [MASK, KEYPOINT, RETINANET])
def test_a_pasted_snippet_deploys_what_compare_measured(file, photo, tmp_path):
    detector = load_detector(saved(file, tmp_path), device="cpu")
    settings = parse_settings("stock,stable,average:score=max+views=3")
    for setting, found in zip(settings, detector.detect(photo, settings)):
        cfg = get_cfg()
        cfg.merge_from_file(pasted(detector.snippet(setting), tmp_path))
        predictor = DefaultPredictor(cfg)
        assert_same(found, predictor(photo[..., ::-1])["instances"])
    Image.fromarray(photo).save(tmp_path / "photo.png")
    record = DatasetMapper(cfg, is_train=False)({"file_name": str(tmp_path / "photo.png")})
    assert_same(found, predictor.model([record])[0]["instances"])


def test_the_snippet_for_a_lazy_config(photo, tmp_path):
    weights, base = tmp_path / "model.pth", tmp_path / "base.py"
    base.write_text(
        "from detectron2.model_zoo import get_config\n"
        "globals().update(get_config('COCO-Detection/retinanet_R_50_FPN_1x.py'))\n"
        "model.update(num_classes=2, test_score_thresh=0.0, pixel_std=[5000.0] * 3)\n"
        "model.head.num_classes = 2\n"
        "dataloader.test.mapper.augmentations[0].short_edge_length = 64\n"
    )
    torch.manual_seed(0)
    torch.save(instantiate(LazyConfig.load(str(base)).model).state_dict(), weights)
    detector, setting = load_detector(base, weights, "cpu"), Setting.parse("stable+views=2")
    cfg = LazyConfig.load(pasted(detector.snippet(setting), tmp_path))
    model = instantiate(cfg.model).eval()
    DetectionCheckpointer(model).load(str(weights))
    Image.fromarray(photo).save(tmp_path / "photo.png")
    record = instantiate(cfg.dataloader.test.mapper)({"file_name": str(tmp_path / "photo.png")})
    assert_same(detector.detect(photo, [setting])[0], model([record])[0]["instances"])


def test_a_loaded_predictor_is_left_as_it_was(photo, tmp_path):
    cfg = get_cfg()
    cfg.merge_from_file(str(saved(FASTER, tmp_path)))
    predictor, setting = DefaultPredictor(cfg), Setting.parse("stable+views=2")
    detector = load_detector(predictor)
    stock, stable = detector.detect(photo, [Setting.parse(detector.baseline), setting])
    assert "Stable" not in repr(predictor.model) and detector.fingerprint() is None
    assert_same(stock, predictor(photo[..., ::-1])["instances"])
    exec(detector.snippet(setting), {"model": predictor})
    assert_same(stable, predictor(photo[..., ::-1])["instances"])
    detector = load_detector(predictor)
    assert_same(
        detector.detect(photo, [Setting.parse(detector.baseline)])[0],
        predictor(photo[..., ::-1])["instances"],
    )


def test_a_batch_gives_what_single_images_give(photo):
    model, sizes = model_of(config(FASTER)).train(), []
    model.backbone.bottom_up.register_forward_pre_hook(lambda _, x: sizes.append(len(x[0])))
    detector, settings = load_detector(model), parse_settings("greedy,stable")
    images = [photo[::3, ::3], photo[::-3, ::3]]
    together = detector.detect_batch(images, settings)
    assert sizes == [2] and model.training
    for image, (found, _) in zip(images, together):
        assert np.allclose(found.boxes, detector.detect(image, settings)[0].boxes, atol=0.01)


def test_one_pooled_view_is_the_model_itself(photo):
    model = model_of(config(MASK, {"MODEL.ROI_HEADS.NAME": "StableROIHeads"}))
    assert_close(predict(PooledViews(model, 1), photo), predict(model, photo))


def test_pooled_views_keep_to_the_models_score_threshold(photo):
    model = stabilize(model_of(config(FASTER, {"TEST.DETECTIONS_PER_IMAGE": 100})), "stable+views")
    floor = predict(model, photo)["scores"].median().item()
    model.roi_heads.box_predictor.test_score_thresh = floor
    scores = predict(model, photo)["scores"]
    assert len(scores) and scores.min() >= floor


def test_a_checkpoint_of_another_network_is_refused(tmp_path):
    path = saved(FASTER, tmp_path)
    deeper = model_of(config(FASTER, {"MODEL.RESNETS.DEPTH": 101})).state_dict()
    no_statistics = dict(model_of(config(FASTER)).state_dict())
    del no_statistics["backbone.bottom_up.stem.conv1.norm.running_var"]
    for state, message in (deeper, "no place for 255"), (no_statistics, "lacks 1 .*running_var"):
        torch.save({"model": state}, tmp_path / "other.pth")
        with pytest.raises(InputError, match=message):
            load_detector(path, tmp_path / "other.pth", "cpu")
