import pytest

from tests.adapters.detectron2.support import FASTER, TRAIN_NET, config, model_of

# isort: split
import torch
from PIL import Image

from tests.docs import follow
from tests.support import FACE, coco_subset, mot_sequence

pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_page(data, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    coco_subset(data, tmp_path / "datasets/coco", 1)
    mot_sequence(tmp_path / "datasets/walk", photo, FACE, 3)
    Image.fromarray(photo).save("photo.jpg")
    (tmp_path / "train_net.py").write_text(TRAIN_NET)
    (tmp_path / "small.yaml").write_text(config(FASTER).dump())
    torch.save({"model": model_of(config(FASTER)).state_dict()}, "model.pth")
    stock_script, our_tool, on_video = follow(
        "detectron2.md", monkeypatch, {f"/model_zoo:/{FASTER}": "small.yaml"}
    )
    assert "'SE'" in stock_script and "copypaste: SE,FE" in our_tool
    assert "frame4_AP" in our_tool and "frame1_AP" in on_video and "frame2_AP" not in on_video
    assert (tmp_path / "rcnn/report.html").exists()
