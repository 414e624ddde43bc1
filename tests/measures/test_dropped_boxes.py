import numpy as np
import pytest

from stable_nms_plugin.measures import Detections, Frame
from stable_nms_plugin.measures.dropped_boxes import BaselineTracks

PERSON, FLASH, ELSEWHERE = [0, 0, 50, 100], [200, 0, 250, 100], [400, 0, 450, 100]


def video(boxes, score=0.9, label=0):
    return [
        Frame(0, n, None, Detections(own, [score] * len(own), [label] * len(own)))
        for n, own in enumerate(boxes)
    ]


BASELINE = video([[PERSON, FLASH]] * 4 + [[PERSON]] * 12)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (BASELINE, {}),
        (video([[PERSON]] * 16, label=3), {"brief": 4 / 20}),
        (
            video([[FLASH]] * 3 + [[PERSON, FLASH]] + [[PERSON]] * 12),
            {"lost": 0.15, "late_tracks": 1},
        ),
        (video([[PERSON, FLASH]] * 16), {"added": 9 / 20}),
        (video([[PERSON, ELSEWHERE]] * 16), {"brief": 4 / 20, "added": 16 / 20}),
        (video([[np.add(PERSON, [5, 0, 5, 0])]] * 16), {"brief": 4 / 20, "drift": 0.05}),
        (video([[np.add(PERSON, 5 * (-1) ** n)] for n in range(16)]), {"brief": 4 / 20}),
    ],
)
def test_each_kind_of_difference_has_its_own_figure(output, expected):
    figures = BaselineTracks(BASELINE, 0.3).figures(output)
    assert figures == pytest.approx(dict.fromkeys(figures, 0) | expected)


def test_a_score_under_the_threshold_is_a_dropped_box():
    tracks, faint = BaselineTracks(BASELINE, 0.3), video([[PERSON, FLASH]] * 16, 0.2)
    assert tracks.figures(faint)["lost"] == 16 / 20
    dropped = [(one.found.boxes.tolist(), one.brief) for one in tracks.dropped(faint, 5)]
    assert dropped == [([FLASH], True), ([PERSON], False)]


def test_nothing_is_known_if_the_baseline_finds_nothing():
    assert set(BaselineTracks(video([[]] * 3), 0.3).figures(BASELINE).values()) == {None}
