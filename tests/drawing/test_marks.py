import io

import numpy as np
import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.drawing.marks import PARTS, Drawing, draw
from stable_nms_plugin.report.render import render

BLACK = np.zeros((120, 160, 3), np.uint8)


@pytest.mark.parametrize("left", [40, 40.1, 40.5, 40.75])
def test_a_line_is_drawn_to_a_fraction_of_a_pixel(left):
    row = draw(BLACK, Detections([[left, 40, 120, 100]], [0.9]), None, "white")[70, :80, 0]
    assert np.average(np.arange(80) + 0.5, weights=row) == pytest.approx(left, abs=0.01)
    assert not BLACK.any()


def test_masks_and_only_the_visible_keypoints_are_drawn():
    mask = np.zeros((1, 8, 8), np.float16)
    mask[:, :, :4] = 1
    points = [[[100, 60, 0.9], [100, 80, 0.1], [np.nan, np.nan, 1]]]
    found = Detections([[40, 40, 120, 100]], [0.9], keypoints=points, masks=mask)
    image = draw(BLACK, found, ["cat"], "white")[..., 0]
    assert [image[70, 60], image[70, 90], image[60, 100], image[80, 100]] == [102, 0, 255, 0]


def test_the_caption_shows_the_class_the_id_and_the_score():
    def captioned(name="cat", track=3, score=0.9):
        found = Detections([[40, 40, 120, 100]], [score], ids=[track])
        return draw(BLACK, found, [name], "white").tobytes()

    assert len({captioned(), captioned("dog"), captioned(track=4), captioned(score=0.8)}) == 4


def test_boxes_and_points_outside_the_picture_do_no_harm():
    boxes = [[-50, -50, 1e9, 1e9], [500, 500, 600, 600], [-90, -90, -9, -9], [np.nan] * 4]
    points, masks = np.array(boxes)[:, None, :2], np.zeros((4, 8, 8))
    found = Detections(boxes, [0.5] * 4, [0, 1, 7, 0], points, masks=masks)
    assert not draw(BLACK, found, ["two\nlines", "x" * 200])[20:].any()


def test_a_limb_joins_two_visible_points():
    points = np.zeros((1, 17, 3))
    points[0, [5, 7, 9]] = [[20, 20, 1], [60, 100, 1], [140, 100, 0.1]]  # the left arm
    found = Detections([[10, 10, 150, 110]], [0.9], keypoints=points)
    image = Drawing(["skeletons"], None, "white").paint(Frame(0, 0, None, found), BLACK)[..., 0]
    assert image[25:95].max(1).min() > 200 and image[60, 40] > 200
    assert not image[60, 43:].any() and not image[:, 70:].any()


def test_each_part_can_be_drawn_alone():
    def painted(parts):
        drawing = Drawing(parts, None, "white")
        for n in range(2):
            box = [20 + 60 * n, 40, 60 + 60 * n, 100]
            found = Detections([box], [0.9], [0], [[[99, 70]]], ids=[1], masks=np.ones((1, 4, 4)))
            image = drawing.paint(Frame(0, n, None, found), BLACK)
        return image.any(-1)

    alone = [painted([part]) for part in PARTS]
    assert len({one.tobytes() for one in [*alone, painted([])]}) == len(PARTS) + 1
    assert (np.any(alone, 0) == painted(PARTS)).all()
    with pytest.raises(InputError, match=r"--draw must be one of boxes, .*got 'mask'"):
        Drawing(["mask"], None)


def test_a_trail_is_two_seconds_long_and_is_then_forgotten():
    drawing = Drawing(["trails"], None)
    for n in range(100):
        found = Detections([[n, 10, n + 20, 60], [0, 0, 5, 5]], [0.9, 0.9], ids=[0, n + 1])
        image = drawing.paint(Frame(0, n, None, found, time=n / 10), BLACK)
    assert np.flatnonzero(image[60].any(-1))[[0, -1]].tolist() == [88, 109]
    assert len(drawing._trails) <= 22


@pytest.mark.parametrize(("width", "height"), [(426, 240), (1080, 1920), (3840, 2160)])
def test_a_caption_grows_with_the_picture(width, height):
    frame = Frame(0, 0, None, Detections([[40, 100, 90, 150]], [0.9]))
    image = Drawing(["labels"], None).paint(frame, np.zeros((height, width, 3), np.uint8))
    assert max(13, height / 60) <= image.any((1, 2)).sum() <= height / 15


def test_each_side_shows_its_own_detections_at_the_panel_s_scale():
    av = pytest.importorskip("av")
    left, right = (Detections([[x, 60, 150, 110]], [0.9]) for x in (20, 80))
    frames = [(BLACK, [left, right]), (BLACK[:, :50], [Detections.none()] * 2)]
    render(file := io.BytesIO(), frames, [("a", "red"), ("b", "lime")], None, 25, width=320)
    file.seek(0)
    with av.open(file) as video:
        first, second = (frame.to_ndarray(format="rgb24") for frame in video.decode(video=0))
    assert first.shape == second.shape == (240, 640, 3)
    assert first[170, 40].argmax() == 0 and first[170, 480].argmax() == 1
    assert first[170, [40, 480]].max(1).min() > 120 and first[170, [160, 360]].max() < 30
