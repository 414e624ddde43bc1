import numpy as np
import pytest

from stable_nms_plugin.adapters.video_order import VideoQueue, frames_of_rank
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.pipeline.pipeline import Pipeline

SIZE = (200, 200)


def shaky(seed, length):
    noise = np.random.default_rng(seed).normal(0, 2, (length, 1, 4))
    return [Detections(shift + np.array([50, 50, 100, 150]), [0.9]) for shift in noise]


@pytest.mark.parametrize("setting", ["none+video", "none+video:delay=3"])
def test_each_video_is_steadied_as_if_it_were_alone(setting):
    videos = {"a": shaky(0, 6), "b": shaky(1, 2), "c": shaky(2, 5)}
    expected = {}
    for name, frames in videos.items():
        alone = Pipeline(setting)
        steady = [alone.update(found, SIZE) for found in frames]
        steady = [found for found in steady if found is not None] + alone.flush()
        expected |= {(name, index): found.boxes.tolist() for index, found in enumerate(steady)}
    queue = VideoQueue(Pipeline(setting))
    for _ in range(2):  # as in validation after each epoch
        ready = []
        for name, frames in videos.items():
            for index, found in enumerate(frames):
                ready += queue.update((name, index), name, index, found, SIZE)
        ready += queue.flush()
        assert [(item, found.boxes.tolist()) for item, found in ready] == list(expected.items())
    assert expected["a", 5] != videos["a"][5].boxes.tolist()


@pytest.mark.parametrize("order", ["a1", "a0 a2", "a0 a0", "a0 b0 a1", "a0 b0 a0"])
def test_frames_out_of_order_are_refused(order):
    queue = VideoQueue(Pipeline("none+video"))
    *good, (video, index) = [(word[0], int(word[1])) for word in order.split()]
    for position in good:
        queue.update(None, *position, Detections.none(), SIZE)
    with pytest.raises(InputError, match=f"frame {index} of video {video} arrived out of order"):
        queue.update(None, video, index, Detections.none(), SIZE)


def test_a_video_stays_on_one_rank():
    videos = "aabbbbbccc"
    assert [frames_of_rank(videos, rank, 2) for rank in range(2)] == [
        [2, 3, 4, 5, 6],
        [0, 1, 7, 8, 9],
    ]
    assert frames_of_rank(videos, 3, 4) == []
