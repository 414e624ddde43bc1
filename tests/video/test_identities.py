"""One object keeps one id."""

import numpy as np
import pytest

from stable_nms_plugin import Detections, VideoStabilizer, steady
from tests.video.scenes import GROUND, SIZE, box_of, picture, texture, watch

both_delays = pytest.mark.parametrize("delay", [0, 4])
RED, BLUE = texture(3, 24, 60, (1, 0.2, 0.2)), texture(4, 24, 60, (0.2, 0.3, 1))
WALL = texture(5, 110, 200), 110, 0


def behind_the_wall(before, after, other_ground=GROUND):
    """Someone walks behind a wall, and someone comes out of it over two seconds later."""
    for n in range(180):
        left = 20 + 1.5 * n
        person = before if left < 150 else after, left, 80
        image = picture(person, WALL, ground=GROUND if left < 150 else other_ground)
        yield image, [box_of(*person)] * (not 90 < left < 216)


def ids_of(shown):
    return {number for one in shown for number in one.ids.tolist()}


@both_delays
def test_an_object_that_comes_back_gets_its_old_id(delay):
    assert len(ids_of(watch(behind_the_wall(RED, RED), delay))) == 1


@both_delays
def test_another_object_gets_another_id(delay):
    assert len(ids_of(watch(behind_the_wall(RED, BLUE), delay))) == 2


def test_no_id_crosses_a_cut():
    assert len(ids_of(watch(behind_the_wall(RED, RED, texture(9, *SIZE))))) == 2


def test_one_who_could_be_either_of_two_gets_a_new_id():
    def frame(n):
        rows = [40, 120] if n < 30 else [80] * (n >= 80)
        people = [(RED, 60 + n, top) for top in rows]
        return picture(*people), [box_of(*one) for one in people]

    assert len(ids_of(watch(map(frame, range(100))))) == 3


@both_delays
def test_a_ball_keeps_its_id_through_hits_and_leaves_no_ghost(delay):
    lefts = 100 + 30 * np.abs(np.arange(100) % 24 - 12)
    boxes = [[left, 300 + n, left + 14, 314 + n] for n, left in enumerate(lefts)]
    stabilizer = VideoStabilizer(delay=delay)
    results = [stabilizer.update(Detections([box], [0.8]), size=(1280, 720)) for box in boxes]
    shown = [one.at_least(0.3) for one in results[delay:] + stabilizer.flush()]
    assert len(ids_of(shown)) == 1 and set(map(len, shown)) == {1}


def test_only_objects_that_are_shown_use_up_an_id():
    boxes = [[10, 10, 40, 40], [100, 10, 130, 40], [200, 10, 230, 40]]

    def ids(**options):
        scores = iter([[0.1, 0.2, 0.9]] * 5 + [[0.1, 0.8, 0.9]] * 5)
        frames = [np.zeros((100, 300, 3), np.uint8)] * 10
        results = steady(lambda image: (boxes, next(scores)), frames, nms="none+video", **options)
        return [one.ids[np.argsort(one.boxes[:, 0])].tolist() for one in results][::9]

    assert ids() == [[-1, -1, 1], [-1, 2, 1]]
    assert ids(confidence=0) == [[3, 2, 1], [3, 2, 1]]
