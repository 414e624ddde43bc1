import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.errors import InputError

ultralytics = pytest.importorskip("ultralytics")


def predict(data, weights, **options):
    frames = sorted((data / "davis/JPEGImages/480p/parkour").iterdir())[:5]
    model = ultralytics.YOLO(data / "weights" / weights)
    return [model(frame, verbose=False, **options)[0] for frame in frames]


@pytest.mark.parametrize("retina_masks", [False, True])
def test_results_with_masks_come_back_as_results(data, retina_masks):
    given = predict(data, "yolov8n-seg.onnx", imgsz=320, retina_masks=retina_masks)
    missed = given[3].new()
    missed.update(boxes=given[3].boxes.data[:0].clone())
    stabilizer = VideoStabilizer(delay=1)
    frames = [*given[:3], missed, given[4]]
    results = [stabilizer.update(result) for result in frames][1:] + stabilizer.flush()
    for own, steady in zip(given, results):
        assert steady.orig_img is own.orig_img and steady.path == own.path
        assert steady.boxes.id[0] == 0 and steady.boxes.data.dtype == own.boxes.data.dtype
        before, after = own.masks.data[0], steady.masks.data[0]
        assert after.dtype == before.dtype
        assert (before * after).sum() > 0.7 * (before + after > 0).sum()
        assert steady.plot().shape == own.orig_img.shape
    assert (results[1].masks.data[0] != given[1].masks.data[0]).any()
    unchanged = VideoStabilizer(strength=0).update(given[0].numpy())
    assert_array_equal(unchanged.masks.data, given[0].masks.data)


def test_keypoints_and_a_trackers_ids_are_kept(data):
    stabilizer = VideoStabilizer()
    for own in predict(data, "yolo11n-pose.onnx"):
        table = own.boxes.data[:, [0, 1, 2, 3, 4, 4, 5]]
        table[:, 4] = 40 + table.new_tensor(range(len(table)))
        own.update(boxes=table)
        steady = stabilizer.update(own)
        assert steady.boxes.id[0] == 40 and steady.masks is None
        assert_allclose(steady.keypoints.data[0], own.keypoints.data[0], atol=8)
    assert (steady.keypoints.xy[0] != own.keypoints.xy[0]).any()


def test_results_without_boxes_are_refused():
    result = ultralytics.engine.results.Results(np.zeros((8, 8, 3), np.uint8), "", {})
    with pytest.raises(InputError, match="no upright boxes"):
        VideoStabilizer().update(result)
