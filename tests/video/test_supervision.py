import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.docs import follow
from tests.video.test_stabilizer import BOXES, SCORES, play

sv = pytest.importorskip("supervision")
NAMES = np.array(["person", "car", "truck"])
MASKS = np.eye(3, dtype=bool)[:, None].repeat(2, 1)


def frame(labels=(0, 1, 0)):
    return sv.Detections(
        np.float32(BOXES),
        MASKS,
        SCORES,
        np.array(labels),
        np.array([7, 8, 9]),
        {"class_name": NAMES[list(labels)], "notes": ["a", "b", "c"], "feet": BOXES[:, 2:]},
        {"camera": "door"},
    )


@pytest.mark.parametrize("delay", [0, 2])
def test_masks_ids_and_data_stay_with_their_boxes(delay):
    frames = [frame()] * 4 + [frame((0, 2, 0)), frame()[[0, 1]], sv.Detections.empty(), frame()]
    for steady in play([(found,) for found in frames], delay=delay):
        assert_allclose(steady.xyxy, BOXES)
        assert_array_equal(steady.mask, MASKS)
        assert_array_equal(steady.data["feet"], BOXES[:, 2:])
        assert steady.tracker_id.tolist() == [7, 8, 9] and steady.xyxy.dtype == np.float32
        assert steady.data["class_name"].tolist() == ["person", "car", "person"]
        assert steady.data["notes"] == ["a", "b", "c"]


@pytest.mark.parametrize("delay", [0, 2])
def test_each_frame_keeps_its_metadata(delay):
    frames = [sv.Detections.empty() if t in (3, 4) else frame() for t in range(7)]
    for t, found in enumerate(frames):
        found.metadata = {"frame": t}
    results = play([(found,) for found in frames], delay=delay)
    assert [(len(r), r.metadata) for r in results] == [(3, {"frame": t}) for t in range(7)]


def test_objects_of_one_class_keep_their_own_names():
    found = frame((0, 0, 0))
    found.data["class_name"] = np.array(["cat", "dog", "a red kite"])
    for steady in play([(found,)] * 4 + [(found[[0, 1]],)]):
        assert steady.data["class_name"].tolist() == ["cat", "dog", "a red kite"]


@pytest.mark.parametrize("delay", [0, 4])
def test_a_mask_and_corners_stay_as_detected_and_move_with_a_held_box(delay):
    def at(x):
        mask = np.zeros((1, 100, 300), bool)
        mask[0, 20:80, x : x + 40] = True
        corners = np.float32([[[x, 50], [x + 20, 20], [x + 40, 50], [x + 20, 80]]])
        box = np.array([[x, 20, x + 40, 80]]) + np.random.default_rng(x).normal(0, 0.3, 4)
        return sv.Detections(box, mask, SCORES[1:2], data={"xyxyxyxy": corners})

    path = [at(10 + 8 * t) for t in range(24)]
    frames = [(sv.Detections.empty() if t in (15, 16) else one,) for t, one in enumerate(path)]
    for t, (true, steady) in enumerate(zip(path, play(frames, delay=delay))):
        if t in (15, 16):
            middles = steady.mask.nonzero()[2].mean(), steady.data["xyxyxyxy"][..., 0].mean()
            assert_allclose(middles, steady.xyxy[0, ::2].mean(), atol=1.5)
        else:
            assert_array_equal(steady.mask, true.mask)
            assert_array_equal(steady.data["xyxyxyxy"], true.data["xyxyxyxy"])


def test_boxes_alone_get_identities():
    steady = play([(sv.Detections(BOXES),)] * 2)[-1]
    assert steady.confidence is None and steady.class_id is None
    assert steady.tracker_id.tolist() == [0, 1, 2]


def test_empty_frames_give_empty_detections():
    results = play(
        [(found,) for found in [sv.Detections.empty(), frame()] + [sv.Detections.empty()] * 4]
    )
    assert [len(steady) for steady in results] == [0, 3, 0, 0, 0, 0]


def test_the_page_runs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    follow("stabiliser.md", monkeypatch)
