import re

import pytest

from tests.adapters.mmdet.support import printed_metrics

# isort: split
from mmdet.registry import MODELS
from mmengine import Config, init_default_scope

from stable_nms_plugin.adapters.mmdet.guard import check_settings
from stable_nms_plugin.adapters.mmdet.stages import heads_by_key
from tests.docs import blocks, follow
from tests.support import ROOT, coco_subset, mot_sequence

pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_page(data, photo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    coco_subset(data, tmp_path / "data/coco", 2)
    mot_sequence(tmp_path / "data/walk", photo, [0, 20, 250, 300], length=4)
    (tmp_path / "yolox_nano.pth").symlink_to(data / "weights/yolox_nano_coco.pth")
    stable, greedy, video, views = map(printed_metrics, follow("mmdetection.md", monkeypatch))
    assert len({stable["SE"], greedy["SE"], views["SE"]}) == 3 and "small_SE" in stable
    assert stable["bbox_mAP"] == pytest.approx(stable["frame1_AP"], abs=6e-4)
    assert video["N"] == 1 and "000004.jpg [[" in capsys.readouterr().out


def test_the_readmes_two_lines(tmp_path):
    code = next(code for _, code in blocks(ROOT / "README.md") if "custom_imports" in code)
    lines = re.sub(r"(?m)^_base_ = .*", "", code)
    base = (
        "faster_rcnn/faster-rcnn_r50_fpn_1x" if "rcnn=" in lines else "yolox/yolox_nano_8xb8-300e"
    )
    (tmp_path / "config.py").write_text(f"_base_ = 'mmdet::{base}_coco.py'\n{lines}")
    init_default_scope("mmdet")
    model = MODELS.build(Config.fromfile(tmp_path / "config.py").model)
    check_settings(model)
    assert {head.test_cfg.nms.type for head in heads_by_key(model).values()} == {"StableNMS"}
