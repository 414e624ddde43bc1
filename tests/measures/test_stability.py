import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stable_nms_plugin.measures import Detections, Frame, Role, Truth, stability, stability_area
from tests.measures.reference import plain_stability
from tests.support import clustered

BOX = [0, 0, 100, 50]


def found(*boxes, scores=None, label=0):
    count = len(boxes)
    scores = np.linspace(0.9, 0.5, count) if scores is None else np.array(scores)
    return Detections(np.reshape(boxes, (-1, 4)).astype(float), scores, np.full(count, label))


def sequence(*detections, truth=None):
    return [Frame(0, index, truth or Truth.of([BOX]), d) for index, d in enumerate(detections)]


def test_a_case_worked_by_hand():
    figures = stability(sequence(found(BOX), found(), found([0, 0, 121, 50]), found(BOX, label=1)))
    position, shape = 0.105 / 2**0.5, (0.1 + 0.21) / 2**0.5
    expected = {
        "FE": 1,
        "CPE": position,
        "SRE": shape,
        "SE": 1 + position + shape,
        "N": 1,
        "recall": 0.5,
    }
    assert {key: figures[key] for key in expected} == pytest.approx(expected)
    assert figures["classes"][0] == figures["sizes"]["medium"] == pytest.approx(expected)
    assert figures["sizes"]["small"]["N"] == 0


@given(st.integers(0, 10**6))
def test_agrees_with_the_plain_reference_in_any_order(seed):
    rng, boxes = np.random.default_rng(seed), clustered(15, seed=seed, dtype=float)[0]
    frames = []
    for index in range(5):
        ids = np.flatnonzero(rng.random(15) < 0.8)
        noisy = (boxes + rng.normal(0, 1, boxes.shape))[rng.random(15) < 0.8]
        frames.append(Frame(3, index, Truth.of(boxes[ids], ids=ids), found(*noisy)))
    expected = plain_stability(
        [(dict(zip(f.truth.ids, f.truth.boxes)), f.detections.boxes) for f in frames]
    )
    random.Random(seed).shuffle(frames)
    figures = stability(frames)
    assert {key: figures[key] for key in expected} == pytest.approx(expected)


def test_finding_nothing_is_undefined_not_perfect():
    figures = stability(sequence(found(), found()))
    assert (figures["SE"], figures["N"], figures["recall"]) == (None, 0, 0)
    assert stability([])["SE"] is None


@pytest.mark.parametrize("role", [Role.IGNORED, Role.CROWD, Role.DISTRACTOR])
def test_only_objects_form_trajectories(role):
    truth = Truth.of([BOX, [200, 0, 300, 50]], roles=[role, Role.OBJECT])
    figures = stability(
        sequence(found(BOX, [200, 0, 300, 50]), found([200, 0, 300, 50]), truth=truth)
    )
    assert (figures["SE"], figures["N"], figures["recall"]) == (0, 1, 1)


def test_thresholds_and_the_area_over_them():
    frames = sequence(found(BOX, scores=[0.9]), found([0, 0, 72, 50], scores=[0.2]))
    assert [stability(frames, iou)["FE"] for iou in (0.7, 0.75)] == [0, 1]
    assert stability(frames, score_threshold=0.3)["FE"] == 1
    assert stability_area(frames)["FE"] == 0.5
    loose = sequence(found([0, 0, 62, 50]), found())  # matched at three thresholds of the ten
    assert stability_area(loose)["FE"] == 1


def test_optimal_matching_pairs_what_order_of_score_cannot():
    truth = Truth.of([[0, 0, 100, 10], [30, 0, 130, 10]])
    frames = sequence(found([10, 0, 110, 10], [-20, 0, 80, 10]), truth=truth)
    assert [stability(frames, matching=m)["N"] for m in ("coco", "optimal")] == [1, 2]


def test_jitter_in_pixels_is_the_mean_over_the_edges():
    frames = sequence(found([1, 0, 100, 50]), found([3, 0, 100, 56]))
    frames = [replace(frame, homography=np.eye(3)) for frame in frames]
    assert stability(frames)["jitter_pixels"] == pytest.approx((2 + 6) / 2**0.5 / 4)
    assert stability(sequence(found()))["jitter_pixels"] is None


@pytest.mark.parametrize("hidden", [[90, 9, 0.1], [0, 0, 1], [np.nan, np.nan, 1]])
def test_hidden_points_add_no_jitter(hidden):
    points = [[[10, 10, 1], [20, 20, 1]], [[12, 10, 1], hidden], [[14, 10, 1], [20, 20, 1]]]
    frames = [
        Frame(0, n, Truth.of([BOX]), found(BOX).with_values(keypoints=[one]), homography=np.eye(3))
        for n, one in enumerate(points)
    ]
    assert stability(frames)["landmarks"] == pytest.approx((2 + 0) / 2 / 5000**0.5)
