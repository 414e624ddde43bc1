"""Ultralytics' exports, against its own prediction from the same file."""

import pytest

from tests.adapters.ultralytics.support import (
    SIZE,
    assert_same,
    export,
    mask_overlaps,
    predict,
    trained_model,
    ultralytics,
)

# isort: split
import cv2
import numpy as np

from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.adapters.yolo.letterbox import Letterbox
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.masks import paste_mask
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.pipeline.settings import parse_settings
from tests.adapters.batches import assert_a_batch_changes_nothing

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def detector(data):
    return load_detector(data / "weights/yolov8n-seg.onnx")


@pytest.fixture(scope="module")
def images(data):
    return [read_image(path) for path in sorted((data / "coco/val2017").glob("*.jpg"))[:5]]


@pytest.mark.parametrize("canvas", [(64, 64), (128, 150), (417, 333), (700, 900)])
def test_resizing_gives_the_pixels_of_opencv(photo, canvas):
    resized = Letterbox.stretched(photo.shape[1::-1], canvas).apply(photo)
    # On some processors OpenCV rounds the last bit in another way.
    np.testing.assert_allclose(resized, cv2.resize(photo, canvas).astype(int), atol=1)


def test_greedy_agrees_in_boxes_and_masks(data, detector, images):
    model, agreement = trained_model(data), []
    for image in images:
        result = predict(model, image, retina_masks=True)
        found = assert_same(result, detector.detect(image, parse_settings("greedy"))[0])
        agreement += list(mask_overlaps(result, found))
    assert np.mean(agreement) > 0.97
    assert detector.classes == list(model.names.values())


@pytest.mark.parametrize(
    ("config", "options", "baseline"),
    [
        ("yolov5n", {"imgsz": (96, 160), "batch": 2}, "greedy"),
        ("yolov8n-pose", {"dynamic": True}, "greedy"),
        ("yolov8n-pose", {"nms": True}, "none"),
        ("yolov10n", {"nms": False}, "none"),
    ],
)
def test_each_kind_of_export_agrees(config, options, baseline, photo, tmp_path):
    path = export(config, tmp_path, **options)
    detector, batch = load_detector(path), [photo[..., ::-1]] * options.get("batch", 1)
    assert detector.baseline == baseline
    for route in detector, load_detector(ultralytics.YOLO(path)):
        assert ("nms=True" in "".join(route.notes([]))) == options.get("nms", False)
    result = ultralytics.YOLO(path).predict(batch, imgsz=SIZE, conf=0.06)[0]
    result = result[(result.boxes.xywh[:, 2:] > 0).all(1)]  # less those that lie in the padding
    assert_same(result, detector.detect(photo, parse_settings(baseline))[0], 0.06)


def test_a_batch_gives_what_its_images_give_alone(data, images):
    detector = load_detector(data / "weights/yolov8n-seg.onnx")
    assert_a_batch_changes_nothing(detector, images[1], "greedy,stable")


def test_rotated_boxes_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"obb\.onnx: .*rotated boxes"):
        load_detector(export("yolov8n-obb", tmp_path))


def test_weak_candidates_vote_but_are_not_returned(detector, images):
    settings = parse_settings("greedy,stable,stable:score_threshold=0.25")
    greedy, stable, strong = detector.detect(images[0], settings)
    assert 0.05 < stable.scores.min() < 0.1
    np.testing.assert_array_equal(strong.boxes, stable.at_least(0.25).boxes)
    assert np.abs(strong.boxes - greedy.at_least(0.25).boxes).max() > 1
    assert set(stable.fields) == {"masks"}


def test_masks_of_mirrored_and_shifted_views_land_on_their_object(detector, images):
    image = images[1][:, 100:]  # one large object, off the centre
    single, pooled = (
        paste_mask(found.masks[0], found.boxes[0], image.shape[1::-1])
        for found in detector.detect(image, parse_settings("stable,stable+views"))
    )
    assert 0.95 < (single & pooled).sum() / (single | pooled).sum() < 1
