import numpy as np
import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.frames import Frame, Truth
from stable_nms_plugin.measures.harm import Stray, harm, stray

BOXES = np.array([[0.0, 0, 100, 200], [300, 0, 400, 200]])


def video(scores, shifts=None):
    """Two labelled objects. The first is always found, and the second has these scores."""
    shifts = np.zeros(len(scores)) if shifts is None else shifts
    return [
        Frame(0, index, Truth.of(BOXES), Detections(BOXES + np.tile([shift, 0], 2), [0.9, score]))
        for index, (score, shift) in enumerate(zip(scores, shifts))
    ]


@pytest.mark.parametrize(("shown_from", "late"), [(3, 0), (5, 0), (6, 0.5)])
def test_an_object_is_late_if_it_misses_its_first_three_frames_in_a_row(shown_from, late):
    raw = video([0.9, 0.9, 0.1, 0.9, 0.9, 0.9, 0.9])
    output = video([0.1] * shown_from + [0.9] * (7 - shown_from))
    assert harm(raw, output, 0.5)["late"] == late


def test_shake_is_the_second_difference_in_box_sizes():
    raw, output = video([0.9] * 6, [1, -1] * 3), video([0.9] * 6, np.arange(6))
    assert harm(raw, output, 0.5) == pytest.approx({"late": 0, "shake": 0, "raw_shake": 0.02})


def test_nothing_to_compare_gives_no_figures():
    assert set(harm(video([0.9] * 2), [], 0.5).values()) == {None}
    assert harm(video([0.9] * 3), [], 0.5)["late"] == 1
    assert stray(video([0.9]), [], 0.5) is None


def test_stray_is_the_furthest_edge_of_a_confident_box():
    assert stray(video([0.9] * 3), video([0.9] * 3, [2, -15, 4]), 0.5) == pytest.approx(0.15)
    measure, raw = Stray(0.5), Detections(BOXES, [0.9, 0.2])
    measure.add(raw, Detections(np.add(BOXES, [[0, 0, 0, 10], [40, 0, 40, 0]]), [0.1, 0.9], [3, 3]))
    assert measure.furthest == pytest.approx(0.05)
    measure.add(raw, Detections(BOXES[::-1], [0.9, 0.9], indices=[0, -1]))
    assert measure.furthest == pytest.approx(3)


def test_clipping_to_the_picture_is_not_straying():
    measure = Stray(None)
    measure.add(Detections(BOXES, [1, 1]), Detections(BOXES.clip(0, 370), [1, 1]), (370, 370))
    assert measure.furthest == 0
