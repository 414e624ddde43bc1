from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stable_nms_plugin.core.detections import Detections, Field, Kind
from stable_nms_plugin.pipeline.settings import DENSE_HEAD, MethodSpec
from stable_nms_plugin.pipeline.views import pool, view_warps
from stable_nms_plugin.sequences.labels import move_detections


def test_views_are_mapped_back_and_their_scores_averaged():
    size, eyes = (400, 300), np.array([[[60.0, 70], [80, 72]]])
    face = Detections(
        np.array([[50.0, 50, 100, 120]]),
        np.array([0.8]),
        np.array([0]),
        Field(eyes, Kind.POINTS, (1, 0)),
    )
    views = []
    for warp in view_warps(size, 4):
        seen = move_detections(face, warp.homography(size))
        # A detector calls the eye on the left its first, in a mirror too.
        views.append(replace(seen, landmarks=seen.landmarks[:, ::-1]) if warp.mirror else seen)
    views[2] = views[2][:0]
    kept = pool(views, size, DENSE_HEAD, MethodSpec("stable"))
    assert_allclose([*kept.boxes[0], *kept.scores], [50, 50, 100, 120, 0.6])
    assert_allclose(kept.landmarks, eyes)


def test_two_leaders_voted_onto_one_object_give_one_confident_box():
    size, boxes = (400, 300), np.array([[100.0, 100, 200, 200], [135, 100, 235, 200]])
    found = Detections(boxes, np.array([0.9, 0.8]), np.zeros(2, int))  # their IoU is 0.48
    views = [move_detections(found, warp.homography(size)) for warp in view_warps(size, 4)]
    first, second = pool(views, size, DENSE_HEAD, MethodSpec("stable")).scores
    assert first == pytest.approx(0.9) and second < 0.3
