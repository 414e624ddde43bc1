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
        assert steady.data["notes"] == ["a", "b", "c"] and steady.metadata == {"camera": "door"}


def test_boxes_alone_get_identities():
    steady = play([(sv.Detections(BOXES),)] * 2)[-1]
    assert steady.confidence is None and steady.class_id is None
    assert steady.tracker_id.tolist() == [0, 1, 2]


def test_empty_frames_give_empty_detections():
    results = play(
        [(found,) for found in [sv.Detections.empty(), frame()] + [sv.Detections.empty()] * 4]
    )
    assert [len(steady) for steady in results] == [0, 3, 0, 0, 0, 0]


@pytest.mark.parametrize("page", ["video.md", "supervision.md"])
def test_the_page_runs(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    follow(page, monkeypatch)
