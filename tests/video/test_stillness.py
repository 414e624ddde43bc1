"""If an object's pixels do not move, nothing of it moves, and it does not blink."""

import itertools
import tracemalloc

import numpy as np
import pytest

from stable_nms_plugin import Detections, VideoStabilizer, compare, run
from stable_nms_plugin.video.pixels.camera import move_boxes
from tests.video.scenes import (
    GROUND,
    SIZE,
    THING,
    box_of,
    changes,
    cv2,
    detected,
    filmed,
    picture,
    texture,
    watch,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both_delays = pytest.mark.parametrize("delay", [0, 4])
PLACE = THING, 130, 80
SCENE, BOX = picture(PLACE), box_of(*PLACE)
WALKER = texture(2, 90, 150, (0.3, 0.4, 1))


@both_delays
def test_a_box_stands_through_noise_misses_other_labels_and_a_slow_change_of_light(delay):
    rng = np.random.default_rng(1)

    def seen(n):
        found = detected(BOX, rng).with_values(labels=[int(n % 7 == 6)])
        return found[: 0 if n > 15 and rng.random() < 0.3 else 1]

    shown = watch([(SCENE * (1 - n / 500), seen(n)) for n in range(150)], delay)[10:]
    assert {(len(one), *one.ids, *one.labels, *one.still) for one in shown} == {(1, 0, 0, True)}
    assert changes([one.boxes for one in shown]) <= 1


def test_the_locked_box_is_the_mean_of_all_detections_and_not_the_first():
    boxes = [BOX + (4 if n < 8 else 0) for n in range(150)]
    assert watch([(SCENE, box) for box in boxes])[-1].boxes[0] == pytest.approx(BOX, abs=1.6)


@both_delays
@pytest.mark.parametrize("walker_is_detected", [True, False])
def test_a_box_and_its_id_outlast_someone_who_passes_in_front(delay, walker_is_detected):
    def frame(n):
        walker = WALKER, 4 * (n - 60) - 90, 30
        boxes = [BOX] * (not 115 < walker[1] + 45 < 205)
        boxes += [box_of(*walker)] * (walker_is_detected and -60 < walker[1] < 290)
        return picture(PLACE, walker), boxes

    own = [one[one.ids == 0] for one in watch(map(frame, range(170)), delay)[55:]]
    assert all(one.still.tolist() == [True] for one in own)
    assert changes([one.boxes for one in own]) == 0


@both_delays
@pytest.mark.parametrize(
    ("speed", "furthest", "longest"), [(0.25, 2.5, 1.9), (1, 3, 3), (5, 6.5, 11)]
)
def test_an_object_that_starts_to_move_is_followed_without_a_jump(delay, speed, furthest, longest):
    """After a sudden start, a box may trail by a tenth of its width, and then catch up."""
    places = [(THING, 60 + speed * max(n - 50, 0), 80) for n in range(90)]
    truth = np.array([box_of(*place) for place in places])
    shown = watch([(picture(place), box) for place, box in zip(places, truth)], delay, noise=0.5)
    boxes = np.array([one.boxes[0] for one in shown])
    assert shown[45].still.all() and np.abs(boxes - truth).max() < furthest
    assert np.abs(np.diff(boxes[20:], axis=0)).max() < longest


@both_delays
def test_an_object_that_is_taken_away_is_gone_within_a_third_of_a_second(delay):
    shown = watch([(SCENE, BOX)] * 60 + [(GROUND, [])] * 20, delay)
    assert len(shown[59]) == 1 and not any(map(len, shown[68:]))


@both_delays
def test_a_false_detection_is_not_kept_because_the_wall_is_still(delay):
    shown = watch([(GROUND, [BOX] * (n == 10)) for n in range(40)], delay)
    assert not any(map(len, shown[15:]))


def test_a_parked_car_keeps_its_box_and_id_for_hours_without_a_detection():
    stabilizer, rng = VideoStabilizer(), np.random.default_rng(0)
    for n in range(75):
        parked = stabilizer.update(detected(BOX, rng), time=n / 25, image=filmed(SCENE, rng))
    for minute in range(1, 180):
        later = stabilizer.update(Detections.none(), time=60 * minute, image=filmed(SCENE, rng))
    again = stabilizer.update(detected(BOX, rng), time=60 * minute + 0.04, image=filmed(SCENE, rng))
    for one in later, again:
        assert (one.boxes == parked.boxes).all() and one.ids == parked.ids and one.scores > 0.5


@both_delays
def test_under_a_camera_that_pans_zooms_and_shakes_a_box_moves_with_the_picture(delay):
    rng, frames = np.random.default_rng(0), []
    for n in range(80):
        motion = np.diag([1.2 + n / 800, 1.2 + n / 800, 1])
        motion[:2, 2] = rng.normal([-40 + 15 * np.sin(n / 15), -25], 1.5)
        frames.append((cv2.warpAffine(SCENE, motion[:2], SIZE), move_boxes(motion, BOX)))
    errors = [one.boxes[0] - box for one, (_, box) in zip(watch(frames, delay), frames)]
    raw_jitter = 2 / np.sqrt(np.pi)  # of noise with a deviation of 1
    assert np.abs(np.diff(errors[15:], axis=0)).mean() < raw_jitter / 5


@both_delays
def test_masks_and_keypoints_stand_too_but_a_moving_hand_is_followed(delay):
    rng, hand, frames, hands = np.random.default_rng(0), np.full((6, 6, 3), 255, np.float32), [], []
    for n in range(90):
        hands.append([172 + (6 * np.sin((n - 50) / 3) if n > 50 else 0), 118])
        points = rng.normal([[[145, 92], hands[-1]]], 0.4)
        found = detected(BOX, rng, keypoints=points, masks=rng.uniform(0.4, 1, (1, 8, 8)))
        frames.append((picture(PLACE, (hand, hands[-1][0] - 3, 115)), found))
    shown = watch(frames, delay)
    points = np.array([one.keypoints[0] for one in shown])
    assert changes([one.masks for one in shown[15:45]]) <= 1 and changes(points[20:, 0]) == 0
    assert np.abs(points[:, 1] - hands).max() < 2.5


def test_without_pixels_there_is_no_field_and_a_strength_of_0_locks_nothing():
    rng, loose = np.random.default_rng(0), VideoStabilizer(strength=0)
    assert "still" not in VideoStabilizer().update(detected(BOX, rng)).fields
    for _ in range(20):
        found = detected(BOX, rng)
        shown = loose.update(found, image=filmed(SCENE, rng))
    assert shown.still.all() and shown.boxes == pytest.approx(found.boxes)


@pytest.mark.slow
def test_memory_is_flat_over_ten_times_the_frames():
    """A car is parked, people pass one after another, and false boxes come and go."""
    stabilizer, rng, sizes = VideoStabilizer(delay=4), np.random.default_rng(0), []
    walkers = [(WALKER[:60, :30], 6 * n, 10) for n in range(48)] + [(WALKER, 999, 0)] * 12
    scenes = [(filmed(picture(PLACE, one), rng), box_of(*one)) for one in walkers]
    tracemalloc.start()
    for n, (image, walker) in zip(range(1801), itertools.cycle(scenes)):
        false = rng.uniform(0, 150, 2)[[0, 1, 0, 1]] + [0, 0, 30, 30]
        found = detected([BOX, walker, false], rng, masks=np.ones((3, 8, 8)))
        stabilizer.update(found, size=SIZE, image=image)
        sizes += [tracemalloc.get_traced_memory()[0]] * (n in (180, 1800))
    tracemalloc.stop()
    assert sizes[1] < 1.2 * sizes[0]


def shaking(image):
    return detected(BOX, np.random.default_rng(int(image.sum())))


def test_compare_recommends_a_locked_box_and_reports_its_moves():
    rng = np.random.default_rng(0)
    results = compare(shaking, [[filmed(SCENE, rng) for _ in range(100)]], nms="none,none+video")
    assert results["none"].still_moves > 0.9 and results["none+video"].still_moves < 0.02
    assert results.verdict.decision == "switch"


@pytest.mark.slow
def test_real_bottles_on_a_table(data, tmp_path):
    """The three bottles stand for the first five seconds."""
    detector, video = data / "weights/yolov8n-seg.onnx", data / "video/bottle-detection.mp4"
    result = run(detector, video, tmp_path, duration=2.5, only="bottle", format="csv", video=False)
    assert result.before.still_moves > 0.02 and result.after.still_moves <= 0.005
    header, *rows = (line.split(",") for line in result.files[0].read_text().splitlines())
    stills = [row[header.index("still")] for row in rows if row[2] != "-1"]
    assert len(stills) > 200 and stills.count("True") > 0.9 * len(stills)


def test_an_object_that_only_paused_leaves_no_ghost_when_it_takes_its_shadow_along():
    shaded = picture(PLACE, ground=GROUND * np.where(np.arange(SIZE[0]) < 160, 0.6, 1)[:, None])
    shown = watch([(shaded, BOX)] * 14 + [(GROUND, [])] * 30)
    assert shown[13].still.all() and not any(map(len, shown[23:]))
