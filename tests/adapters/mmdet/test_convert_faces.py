import runpy

import pytest

pytest.importorskip("mmdet")
pytest.importorskip("detectron2")

import numpy as np
import torch
from mmdet.apis import inference_detector, init_detector

from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.pipeline.settings import parse_settings
from tests.support import ROOT


@pytest.mark.filterwarnings("ignore")
def test_the_three_hosts_find_the_same_boxes(photo, tmp_path):
    tool = runpy.run_path(ROOT / "tools/convert_faces.py")
    torch.manual_seed(0)
    source = init_detector(ROOT / "configs/mmdet/faster-rcnn_r18_faces.py", device="cpu")
    torch.save({"state_dict": source.state_dict()}, tmp_path / "mmdet.pth")
    tool["convert"](tmp_path / "mmdet.pth", tmp_path)
    image = np.tile(photo[:256], (1, 3, 1))  # a size that no host resizes or pads
    expected = inference_detector(source, image[..., ::-1].copy()).pred_instances[:10]
    for detector in (
        load_detector(tool["torchvision_model"](tmp_path / "torchvision.pth")),
        load_detector(
            ROOT / "configs/detectron2/faster_rcnn_R_18_faces.py",
            tmp_path / "detectron2.pth",
            "cpu",
        ),
    ):
        (found,) = detector.detect(image, parse_settings("stock"))
        # The three tiles give equal scores, whose order depends on rounding.
        assert np.allclose(found.scores[:10], expected.scores, atol=1e-4)
        distances = np.abs(found.boxes[:13, None] - expected.bboxes.numpy()).max(-1)
        assert distances.min(0).max() < 0.05
