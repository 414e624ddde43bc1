"""Carrying detections along the flow, filling skipped frames, and choosing which to skip."""

import sys
import weakref

import numpy as np
import pytest

from stable_nms_plugin import Detections, InputError
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.core.masks import paste_mask
from stable_nms_plugin.video.driver import Driver
from stable_nms_plugin.video.pixels.image import FrameImage
from stable_nms_plugin.video.pixels.opencv import opencv
from stable_nms_plugin.video.pixels.propagation import LOST, carry
from stable_nms_plugin.video.skipping.schedule import Schedule

cv2 = pytest.importorskip("cv2")

SIZE = WIDTH, HEIGHT = 240, 160
SETTINGS = [None, {}, {"delay": 3}]


def texture(seed, width, height):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 5, width // 5), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def shot(lefts, seed=0):
    """A textured object on a still background, and its exact detection. None leaves it out."""
    frames = []
    for left in lefts:
        image, found = texture(seed, *SIZE), Detections.none()
        if left is not None:
            image[50:110, left : left + 40] = texture(seed + 1, 40, 60)[:, : WIDTH - left]
            box = [left, 50, min(left + 40, WIDTH), 110]
            found = Detections([box], [0.9], keypoints=[[[left + 20.0, 80], [0, 0]]])
        frames.append((image, found))
    return frames


def drive(frames, every, options=None, pixels=True, indices=None):
    """Each frame's result, and the frames that were detected."""
    schedule, driver, results, detected = Schedule(every), Driver(options), [], []
    for index, (image, found) in zip(indices or range(len(frames)), frames):
        frame, image = Frame(0, index, None, size=SIZE), FrameImage(image) if pixels else None
        if wanted := schedule.wants(frame, image):
            schedule.saw(found)
            frame = frame.with_detections(found)
            detected.append(index)
        if schedule.is_idle and not wanted:
            results += driver.repeat(index)
        else:
            results += driver.add(index, frame, image, skipped=not wanted)
    results += driver.flush()
    assert [index for index, _ in results] == list(indices or range(len(frames)))
    return [found for _, found in results], detected


def lefts_of(results):
    return [found.boxes[:, 0].item() for found in results]


def test_a_box_follows_its_object_and_is_distrusted_when_that_is_gone():
    (first, found), (second, there), (empty, _) = shot([60, 66, None])
    moved, trust = carry(found, FrameImage(first), FrameImage(second))
    assert moved.boxes == pytest.approx(there.boxes, abs=0.3) and trust > 0.8
    assert moved.keypoints == pytest.approx(there.keypoints, abs=0.3)
    lost, trust = carry(found, FrameImage(first), FrameImage(0 * empty), np.array([[2.0, 0]]))
    assert trust < LOST and lost.boxes[0, 0] == 62


def test_a_keypoint_follows_its_own_place_and_not_its_box():
    (first, found), (second, _) = shot([60, 66])
    found = found.with_values(keypoints=[[[80.0, 80, 1], [30, 30, 1], [30, 30, 0.1]]])
    moved, _ = carry(found, FrameImage(first), FrameImage(second))
    expected = [[86, 80, 1], [30, 30, 1], [36, 30, 0.1]]  # a hidden point can only go with the box
    assert moved.keypoints[0] == pytest.approx(np.array(expected), abs=0.3)


def test_skipped_frames_follow_a_path_that_turns_back():
    lefts = [60, 66, 72, 78, 84, 78, 72, 66, 60, 55, 50, 56]
    results, detected = drive(shot(lefts), 8)
    assert detected == [0, 8]
    assert lefts_of(results) == pytest.approx(lefts, abs=0.5)
    points = np.concatenate([found.keypoints for found in results])
    assert points[:, 0, 0] == pytest.approx(np.add(lefts, 20), abs=0.5) and not points[:, 1].any()
    assert [found.scores.item() for found in results] == pytest.approx([0.9] * 12)


def test_a_mask_follows_a_part_that_moves_inside_its_box():
    lefts, frames, masks = [60, 63, 66, 63, 60], [], []
    for (image, _), left in zip(shot(lefts), lefts):
        masks.append(np.zeros((HEIGHT, WIDTH), bool))
        masks[-1][50:110, left : left + 40] = True
        grid = cv2.resize(masks[-1][30:130, 20:160].astype(np.float32), (64, 64))
        frames.append((image, Detections([[20, 30, 160, 130]], [0.9], masks=[grid])))
    middle = drive(frames, 4)[0][2]
    mask = paste_mask(middle.masks[0], middle.boxes[0], SIZE)
    assert (mask & masks[2]).sum() / (mask | masks[2]).sum() > 0.8  # left in place, it has 0.74


def test_a_box_is_clipped_at_the_edge_and_its_mask_is_not_squeezed():
    frames = shot([195, 200, 205, 210])
    left_half = np.repeat([[[1.0] * 8 + [0] * 8]], 16, 1)
    frames[0] = frames[0][0], frames[0][1].with_values(masks=left_half)
    last = drive(frames, 8)[0][-1]
    assert last.boxes[0] == pytest.approx([210, 50, 240, 110], abs=1)
    assert paste_mask(last.masks[0], last.boxes[0], SIZE)[80].sum() == pytest.approx(20, abs=2)


def test_an_object_that_is_seen_at_one_end_only_fades():
    frames = shot([60] * 9)
    frames[0] = frames[8] = frames[0][0], Detections.none()
    scores = [found.scores.sum() for found in drive(frames, 4)[0]]
    assert scores == pytest.approx(scores[::-1]) and scores[0] == 0
    assert (np.diff(scores[:5]) > 0).all()


def test_an_object_whose_label_changes_stays_one_object():
    frames = shot(range(60, 70, 2))
    frames[4] = frames[4][0], frames[4][1].with_values(labels=[3])
    assert [found.labels.item() for found in drive(frames, 4)[0]] == [0, 0, 0, 3, 3]


def test_a_trackers_ids_decide_what_is_linked():
    boxes = np.array([[0, 0, 20, 20], [100, 0, 120, 20]])
    ends = [(None, Detections(boxes, [0.9, 0.8], ids=ids)) for ids in ([1, 2], [1, 2], [2, 1])]
    middle = drive(ends, 2, pixels=False)[0][1]
    assert sorted(middle.ids) == [1, 2] and middle.boxes[:, 0] == pytest.approx([50, 50], abs=4)


def test_without_pixels_objects_move_in_straight_lines_also_over_a_gap():
    indices = [0, 1, 2, 5, 6, 7, 9]
    frames = shot([60 + 3 * index for index in indices])
    results, _ = drive(frames, 4, pixels=False, indices=indices)
    assert lefts_of(results) == pytest.approx([60 + 3 * index for index in indices])


def test_without_opencv_only_auto_is_refused(monkeypatch):
    frames = shot(range(60, 80, 2))
    monkeypatch.setitem(sys.modules, "cv2", None)
    opencv.cache_clear()
    assert lefts_of(drive(frames, 4)[0]) == pytest.approx(range(60, 80, 2))
    with pytest.raises(InputError, match="pip install opencv"):
        Schedule("auto")


@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize("every", [1, 4, "auto"])
def test_joined_shots_give_what_each_gives_alone(every, options):
    first, second = shot(range(60, 74, 2)), shot(range(80, 62, -3), seed=5)
    joined, detected = drive(first + second, every, options)
    (before, early), (after, late) = drive(first, every, options), drive(second, every, options)
    assert detected == early + [len(first) + index for index in late]
    for own, alone in zip(joined, before + after, strict=True):
        assert own.boxes == pytest.approx(alone.boxes) and own.scores == pytest.approx(alone.scores)
    if options is not None:
        assert joined[6].ids != joined[7].ids


@pytest.mark.parametrize("options", SETTINGS)
def test_nothing_is_carried_over_a_cut_in_a_skipped_frame(options):
    driver, results = Driver(options), []
    for index, (image, found) in enumerate(shot([60] * 3) + shot([90] * 3, seed=5)):
        frame = Frame(0, index, None, found, size=SIZE)
        results += driver.add(index, frame, FrameImage(image), skipped=index not in (0, 5))
    results += driver.flush()
    assert lefts_of(found for _, found in results) == pytest.approx([60] * 3 + [90] * 3, abs=0.5)


def test_the_stabiliser_keeps_one_id_and_marks_filled_boxes():
    results, _ = drive(shot(range(20, 190, 10)), 8, {"delay": 2})
    assert len({found.ids.item() for found in results}) == 1
    assert [n for n, found in enumerate(results) if found.indices.item() >= 0] == [0, 8, 16]


@pytest.mark.parametrize("options", [None, {}])
def test_with_no_delay_each_result_comes_from_its_own_call(options):
    driver = Driver(options)
    for sequence, index in (0, 0), (0, 1), (0, 5), (1, 0):
        frame = Frame(sequence, index, None, Detections([[0, 0, 9, 9]], [0.9]))
        assert [item for item, _ in driver.add(index, frame)] == [index]
    with pytest.raises(InputError, match="frame 0 of video 1 arrived out of order"):
        driver.add(0, frame)


@pytest.mark.parametrize("every", [4, "auto"])
def test_old_frames_are_let_go(every):
    schedule, driver, alive = Schedule(every), Driver({"delay": 2}), weakref.WeakSet()
    for index, (pixels, found) in enumerate(shot(range(60, 120))):
        frame, image = Frame(0, index, None, found, size=SIZE), FrameImage(pixels)
        if wanted := schedule.wants(frame, image):
            schedule.saw(found)
        driver.add(index, frame, image, skipped=not wanted)
        alive.add(image)
    assert len(alive) <= 16


def test_auto_detects_smooth_motion_a_quarter_of_a_second_apart():
    assert np.diff(drive(shot(range(60, 100)), "auto")[1][2:]).tolist() == [7] * 4


@pytest.mark.parametrize("options", SETTINGS)
def test_an_idle_camera_repeats_its_results_and_looks_again_every_few_seconds(options):
    results, detected = drive(shot([60] * 200), "auto", options)
    assert np.diff([index for index in detected if index > 13]) == pytest.approx([75, 75], abs=1)
    assert lefts_of(results) == pytest.approx([60] * 200)


def test_an_idle_camera_wakes_at_once_for_the_smallest_thing_but_not_for_noise():
    rng = np.random.default_rng(0)
    frames = [
        (rng.normal(image, 2).clip(0, 255).astype(np.uint8), found)
        for image, found in shot([None] * 60)
    ]
    for image, _ in frames[50:]:
        image[100:102, 100:102] += 128
    assert [index for index in drive(frames, "auto")[1] if 20 < index <= 50] == [50]


def test_a_live_source_is_detected_on_its_newest_frame():
    waiting = iter([4, 0, 1, 3, 0])
    schedule, image = Schedule(1, lambda: next(waiting, 0)), FrameImage(texture(0, *SIZE))
    wanted = [n for n in range(12) if schedule.wants(Frame(0, n, None), image)]
    assert wanted == [0, 1, 2, 6, 7, 8, 9, 10, 11]


def test_auto_detects_when_the_flow_disagrees_with_itself():
    frames = shot([60] * 8)
    for seed, (image, _) in enumerate(frames[4:], 9):
        image[50:110, 60:100] = texture(seed, 40, 60)
    assert {4, 5} & set(drive(frames, "auto")[1]) and drive(frames[:4], "auto")[1] == [0, 1]
