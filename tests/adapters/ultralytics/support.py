"""Ultralytics without network access, and small models of each kind with random weights."""

import os
import tempfile
from functools import cache
from pathlib import Path

import pytest

_SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(_SCRATCH.name)
os.environ.update(
    YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(FOLDER)
)
ultralytics = pytest.importorskip("ultralytics")
ultralytics.settings.update(sync=False, runs_dir=str(FOLDER / "runs"))
(ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf").touch()  # or `val` would download it

import av
import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image

from stable_nms_plugin.core.masks import paste_mask

SIZE = 128


@cache
def checkpoint(config):
    """A model from one of Ultralytics' YAML files, adjusted so that it finds varied boxes."""
    torch.manual_seed(0)
    model = ultralytics.YOLO(f"{config}.yaml")
    photo = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).resize((SIZE, SIZE))
    pixels = torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255
    # Without statistics from a real image, the activations vanish and all scores are equal.
    for module in model.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.data.fill_(0.3)
    with torch.no_grad():
        model.model.train()(torch.stack([pixels, pixels.flip(1), pixels.flip(2)]))
        for name, value in model.model.model[-1].named_parameters():
            if "cv3." in name and name.split(".")[2:] == ["2", "bias"]:
                value.fill_(-5)
            elif "cv3." in name and name.split(".")[2:] == ["2", "weight"]:
                value *= 15
    model.model.eval().args = {"imgsz": SIZE, "task": model.task}
    # Ultralytics would download a model in place of a file that is called yolov5n.pt.
    model.save(path := FOLDER / f"{config.removeprefix('yolo')}.pt")
    return path


def random_model(config):
    return ultralytics.YOLO(checkpoint(config))


def export(config, folder, **options):
    path = random_model(config).export(format="onnx", simplify=False, **options)
    return Path(path).rename(folder / Path(path).name)


def trained_model(data):
    model = ultralytics.YOLO(data / "weights/yolov8n-seg.onnx", task="segment")
    model.overrides["imgsz"] = 416
    return model


def predict(model, image, **options):
    """Ultralytics takes arrays in BGR order."""
    return model.predict(np.ascontiguousarray(image[..., ::-1]), **options)[0]


def frames_of(path, count):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24") for _, frame in zip(range(count), video.decode(0))]


def write_video(path, frames):
    """Without loss, so that every decoder reads the same pixels."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream("ffv1", 25)
        (stream.height, stream.width), stream.pix_fmt = frames[0].shape[:2], "bgr0"
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())
    return path


def assert_same(result, found, confidence=0.25):
    """Ultralytics' `Results` against our `Detections`, which also hold weaker boxes."""
    found = found[found.scores > confidence].by_score()
    assert len(found) == len(result) > 0
    np.testing.assert_allclose(result.boxes.xyxy, found.boxes, atol=0.02)
    np.testing.assert_allclose(result.boxes.conf, found.scores, atol=1e-4)
    np.testing.assert_array_equal(result.boxes.cls, found.labels)
    if result.keypoints is not None:
        np.testing.assert_allclose(result.keypoints.data, found.keypoints, atol=0.02)
    return found


def mask_overlaps(result, found):
    """The IoU of each mask in a result of `retina_masks=True` with ours."""
    theirs, size = result.masks.data.numpy() > 0, result.orig_shape[::-1]
    ours = np.array([paste_mask(mask, box, size) for mask, box in zip(found.masks, found.boxes)])
    return (ours & theirs).sum((1, 2)) / (ours | theirs).sum((1, 2))
