import pytest

from tests.adapters.mmdet.support import printed_metrics

# isort: split
from mmdet.registry import MODELS
from mmengine import Config, init_default_scope

from stable_nms_plugin.adapters.mmdet.guard import check_settings
from tests.docs import blocks, follow
from tests.support import ROOT, coco_subset

pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_page(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    coco_subset(data, tmp_path / "data/coco", 3)
    (tmp_path / "yolox_nano.pth").symlink_to(data / "weights/yolox_nano_coco.pth")
    stable, greedy, views = map(printed_metrics, follow("mmdetection.md", monkeypatch))
    assert len({stable["SE"], greedy["SE"], views["SE"]}) == 3 and "small_SE" in stable


def test_the_readmes_two_lines(tmp_path):
    lines = next(code for language, code in blocks(ROOT / "README.md") if language == "python")
    base = '_base_ = "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py"\n'
    (tmp_path / "config.py").write_text(base + lines)
    init_default_scope("mmdet")
    model = MODELS.build(Config.fromfile(tmp_path / "config.py").model)
    check_settings(model)
    assert model.roi_head.test_cfg.nms == {"type": "StableNMS", "iou_threshold": 0.5}
