import numpy as np

from stable_nms_plugin.adapters.video_evaluation import frames_of_rank, metric_figures
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.frames import Frame, Truth
from stable_nms_plugin.measures.stability import Scoring


def test_a_video_stays_on_one_rank():
    videos = "aabbbbbccc"
    assert [frames_of_rank(videos, rank, 2) for rank in range(2)] == [
        [2, 3, 4, 5, 6],
        [0, 1, 7, 8, 9],
    ]
    assert frames_of_rank(videos, 3, 4) == []


def test_lag_is_reported_for_steadied_outputs_only():
    def walker(index):
        return Detections([np.array([0, 0, 50, 100]) + np.array([4, 0, 4, 0]) * index], [0.9])

    late = [Frame(0, n, Truth.of(walker(n).boxes), walker(n - 1)) for n in range(1, 20)]
    figures = metric_figures([(frame, walker(frame.index)) for frame in late], Scoring(), None)
    assert np.isclose(figures["lag"], 1)
    assert "lag" not in metric_figures([(frame, None) for frame in late], Scoring(), None)
