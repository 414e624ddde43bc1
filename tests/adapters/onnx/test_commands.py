import json

import pytest

pytest.importorskip("onnxruntime")

import numpy as np

from stable_nms_plugin import compare
from tests.adapters.videos import frames_of, write_video
from tests.support import python


@pytest.fixture
def model(data, tmp_path, monkeypatch):
    """The working folder gets the model and three frames of a video."""
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "clip.mkv", frames_of(data / "video/TUD-Campus.mp4", 3))
    (path := tmp_path / "yolov8n-seg.onnx").symlink_to(data / "weights/yolov8n-seg.onnx")
    return path


def test_the_pasted_snippet_finds_what_compare_measured(model, data):
    # Only a setting that looks steadier gets a snippet, and that takes a few more frames.
    write_video(model.with_name("longer.mkv"), frames_of(data / "video/book.mkv", 12))
    results, scope = compare(model, "longer.mkv", nms="greedy,stable+video"), {}
    exec(results.snippet, scope)
    measured = results.frames("stable+video")[-1].detections
    np.testing.assert_allclose(scope["detections"].boxes, measured.boxes, atol=0.01)
    # Stored masks have 32 levels.
    np.testing.assert_allclose(scope["detections"].masks, measured.masks, atol=1 / 60)


def test_run_works_without_torch_and_opencv(model, tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, torchvision=None, cv2=None);"
        "from stable_nms_plugin.cli import main; main()"
    )
    python("-c", script, "run", "--detector", model, "--data", "clip.mkv", "--out", "steady")
    assert len(frames_of(tmp_path / "steady/steady.mp4", 9)) == 3
    assert (
        "segmentation"
        in json.loads((tmp_path / "steady/detections.json").read_text())["annotations"][0]
    )
