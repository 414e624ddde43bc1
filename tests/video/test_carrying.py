"""What is hidden in the frames in which the detector misses an object."""

import numpy as np
import pytest

from stable_nms_plugin.core.boxes import area
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.video.pixels.image import FrameImage
from stable_nms_plugin.video.redaction import carrying
from stable_nms_plugin.video.redaction.carrying import Carrier, Moment
from stable_nms_plugin.video.redaction.regions import hides
from tests.video.scenes import GROUND, THING, box_of, picture, texture

NOTHING, PIXELS = Detections.none(), GROUND.astype(np.uint8)


def carried(seen, length=60, score=0.9, cut=None, every=1):
    """An object swings over a still ground. Gives its box, and what is hidden, in each frame."""
    carrier, results = Carrier(0.3), []
    for n in range(length):
        place = THING, 130 + 110 * np.sin(n / 12), 80 + 40 * np.cos(n / 7)
        image = FrameImage(picture(place).clip(0, 255).astype(np.uint8))
        image.cut, raw = n == cut, Detections([box_of(*place)], [score])[: int(n in seen)]
        moment = Moment(n / 25, image, raw, raw if n % every == 0 else None)
        results += carrier.add(box_of(*place), moment)
    return [(box, found.at_least(0.3)) for box, found in results + carrier.flush()]


def hidden(*arguments, **options):
    frames = enumerate(carried(*arguments, **options))
    return [n for n, (box, found) in frames if any(hides(own, box) for own in found.boxes)]


def test_an_object_stays_hidden_while_it_is_missed():
    assert hidden({*range(5, 15), *range(35, 45)}) == list(range(60))


def test_an_object_is_not_carried_off_by_a_post_that_sweeps_past_it():
    carrier, results, post = Carrier(0.3), [], texture(3, 90, 200)
    face = texture(4, 24, 24), 150, 80
    for n in range(22):
        image = FrameImage(picture(face, (post, 22 * n - 240, 0)).clip(0, 255).astype(np.uint8))
        image.cut, raw = False, Detections([box_of(*face)], [0.9])[: int(n < 12)]
        results += carrier.add(n, Moment(n / 25, image, raw, raw))
    _, last = (results + carrier.flush())[-1]
    assert any(hides(box, box_of(*face)) for box in last.boxes)


def test_carrying_is_earned_and_one_detection_does_not_become_a_slab():
    assert hidden({20}) == list(range(18, 23))
    assert max(area(found.boxes).sum() for _, found in carried({20})) < 1.1 * THING[..., 0].size
    assert hidden(range(25), 90) == list(range(75))


def test_a_detection_under_the_threshold_is_not_hidden():
    assert hidden({20}, score=0.25) == []


def test_nothing_is_carried_across_a_cut():
    assert hidden(range(30), cut=30) == list(range(30))
    assert hidden(range(30, 60), cut=30) == list(range(30, 60))


def test_with_skipped_frames_an_object_is_hidden_back_to_the_detected_frame_before():
    assert set(range(21, 60)) <= set(hidden({40}, every=20, score=0.35))


def test_a_detection_is_hidden_even_if_the_stabiliser_shows_it_elsewhere_or_not_at_all():
    raw = Detections([[10, 10, 50, 50], [200, 10, 240, 50], [np.nan] * 4], [0.9, 0.9, 0.9])
    steady = Detections([[25, 10, 65, 50]], [0.1], ids=[4], indices=[0])
    carrier = Carrier(0.3)
    assert carrier.add("a", Moment(0, FrameImage(PIXELS), steady, raw)) == []
    ((_, found),) = carrier.flush()
    assert found.at_least(0.3).boxes.tolist() == [[10, 10, 65, 50], [200, 10, 240, 50]]


def test_few_frames_wait_when_they_are_large(monkeypatch):
    monkeypatch.setattr(carrying, "_MOST_BYTES", 4 * PIXELS.nbytes)
    carrier = Carrier(0.3)
    moments = [Moment(n / 25, FrameImage(PIXELS), NOTHING, NOTHING) for n in range(7)]
    assert [len(carrier.add(None, moment)) for moment in moments] == [0, 0, 0, 0, 1, 1, 1]


def test_the_picture_may_change_its_size():
    carrier, raw = Carrier(0.3), Detections([[10, 10, 50, 50]], [0.9])
    carrier.add(0, Moment(0, FrameImage(PIXELS), raw, raw))
    carrier.add(1, Moment(0.04, FrameImage(PIXELS[:100, :100].copy()), NOTHING, NOTHING))
    assert carrier.flush()[1][1].boxes == pytest.approx(raw.boxes, abs=1)
