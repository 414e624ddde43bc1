import numpy as np
import pytest
from pycocotools import mask as coco_mask

from stable_nms_plugin.core.frames import Truth
from stable_nms_plugin.core.rle import rle_of_pixels, rle_of_polygon
from stable_nms_plugin.sequences import FrameSequence, Warp

TRIANGLE = np.array([[20.0, 10], [90, 20], [30, 70]])


def warped(warp, truth, image=None):
    image = np.zeros((80, 100, 3), np.uint8) if image is None else image
    pixels, frame = FrameSequence([Warp(), warp]).frame(image, truth, 0, 1)
    return pixels, frame.truth


@pytest.mark.filterwarnings("ignore:__array__ implementation")
@pytest.mark.parametrize("warp", [Warp(right=20), Warp(rotate=25, zoom=1.2), Warp(mirror=True)])
def test_a_mask_moves_as_its_pixels_do(warp):
    mask = rle_of_polygon(TRIANGLE, (100, 80))
    boxes = [[1, 1, 60, 60], [20, 10, 90, 70]]
    truth = Truth.of(boxes, outlines=[None, TRIANGLE], masks=[None, mask])
    pixels, moved = warped(warp, truth, np.dstack([255 * coco_mask.decode(mask)] * 3))
    assert moved.masks[0] is None
    assert coco_mask.iou([moved.masks[1]], [rle_of_pixels(pixels[..., 0] > 127)], [0]) > 0.96


def test_keypoints_move_and_lose_their_label_outside_the_picture():
    truth = Truth.of([[10, 10, 90, 70]], keypoints=[[[20, 30, 1], [85, 30, 2], [0, 0, 0]]])
    assert warped(Warp(right=20), truth)[1].keypoints.tolist() == [[[40, 30, 1], [0] * 3, [0] * 3]]
    assert not warped(Warp(mirror=True), truth)[1].keypoints.any()


def test_a_mirror_swaps_the_sides_of_a_known_skeleton():
    face = [[30, 20, 2], [50, 22, 1], [41, 30, 2], [32, 40, 2], [48, 42, 2]]
    moved = warped(Warp(mirror=True), Truth.of([[20, 10, 60, 50]], keypoints=[face]))[1]
    assert moved.keypoints[0, :3].tolist() == [[50, 22, 1], [70, 20, 2], [59, 30, 2]]
