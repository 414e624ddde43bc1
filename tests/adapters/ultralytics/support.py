"""Ultralytics without network access, and small models of each kind with random weights."""

import os
import re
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

import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageOps

from stable_nms_plugin.core.masks import paste_mask

SIZE = 160


@cache
def checkpoint(config):
    """A model from one of Ultralytics' YAML files, adjusted so that it finds varied boxes."""
    torch.manual_seed(0)
    model = (ultralytics.RTDETR if "rtdetr" in config else ultralytics.YOLO)(f"{config}.yaml")
    photo = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    photo = ImageOps.pad(photo, (SIZE, SIZE), color=(114, 114, 114))
    pixels = torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255
    # Without statistics from a real image, the activations vanish and all scores are equal.
    for module in model.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.data.fill_(0.3)
    for name, module in model.model.model[-1].named_modules():
        if re.fullmatch(r"(one2one_)?cv3\.\d\.2", name):
            module.register_forward_hook(_spread_scores)
        elif re.fullmatch(r"dec_score_head\.\d", name):
            module.bias.data.fill_(-3)
    with torch.no_grad():
        model.model.train()(torch.stack([pixels, pixels.flip(1), pixels.flip(2)]))
    model.model.eval()
    model.ckpt = {"train_args": {"imgsz": SIZE, "task": model.task}}
    # Ultralytics would download a model in place of a file that is called yolov5n.pt.
    model.save(path := FOLDER / f"{config.removeprefix('yolo')}.pt")
    return path


def _spread_scores(layer, _, logits):
    """Scale a classifier once, so that a tenth of its anchors score above 0.25."""
    logits = logits - layer.bias[:, None, None]
    gain = 1 / logits.std()
    layer.weight *= gain
    layer.bias[:] = -1 - gain * logits.amax(1).quantile(0.9)
    layer._forward_hooks.clear()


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


def assert_same(result, found, confidence=0.25):
    """Ultralytics' `Results` against our `Detections`, which also hold weaker boxes."""
    found = found[found.scores > confidence].by_score()
    assert len(found) == len(result) > 0, (len(found), len(result))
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
