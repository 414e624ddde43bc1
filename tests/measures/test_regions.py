import numpy as np
import pytest
from numpy.testing import assert_allclose

from stable_nms_plugin.core.boxes import centre, extent
from stable_nms_plugin.measures import epipolar_errors, overlap_errors, repeatability
from stable_nms_plugin.sequences import Warp
from stable_nms_plugin.sequences.warps import move_points


def test_a_turn_does_not_inflate_a_circle():
    box = np.array([[30.0, 30, 70, 70]])
    turn = Warp(rotate=45, grow=False).homography((100, 100))
    assert_allclose(
        overlap_errors(box, np.array([box[0], [40, 40, 60, 60], [0, 0, 5, 5], [9, 9, 9, 9]]), turn),
        [[0, 0.75, 1, 1]],
        atol=1e-3,
    )


def test_a_projective_map_against_counting_pixels():
    homography = np.array([[1.1, 0.2, -5], [-0.1, 0.9, 12], [1e-3, 5e-4, 1]])
    a, b = np.array([[20.0, 30, 90, 70]]), np.array([[30.0, 25, 85, 75]])
    points = np.stack(np.mgrid[0:120:0.2, 0:120:0.2], -1)

    def inside(points, box):
        return (((points - centre(box)) / extent(box) * 2) ** 2).sum(-1) <= 1

    first, second = inside(move_points(points, np.linalg.inv(homography)), a), inside(points, b)
    expected = 1 - (first & second).sum() / (first | second).sum()
    assert overlap_errors(a, b, homography)[0, 0] == pytest.approx(expected, abs=2e-3)


def test_in_a_rectified_pair_only_heights_matter():
    sideways = np.array([[0.0, 0, 0], [0, 0, -1], [0, 1, 0]])
    second = np.array([[300.0, 10, 310, 30], [0, 20, 50, 40], [0, 50, 20, 70]])
    assert_allclose(
        epipolar_errors(np.array([[0.0, 10, 20, 30]]), second, sideways), [[0, 2 / 3, 1]], atol=1e-9
    )


def test_moving_forward_keeps_a_region_between_its_tangents():
    forward = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 0]])  # both epipoles at the origin
    first = np.array([[40.0, 20, 60, 50], [-5, -5, 5, 5]])
    errors = epipolar_errors(first, np.array([first[0] * 2, first[0] + [0, 15, 0, 15]]), forward)
    assert errors[0, 0] == pytest.approx(0, abs=1e-9) and 0.3 < errors[0, 1] < 1
    assert (errors[1] == 1).all()


def test_correspondences_are_one_to_one():
    result = repeatability(np.array([[0.1, 0.4, 1], [0.2, 1, 1]]), np.array([0.05, 0.3, 0.5]))
    assert result.correspondences.tolist() == [0, 1, 2]
    assert result.rate.tolist() == [0, 0.5, 1]
