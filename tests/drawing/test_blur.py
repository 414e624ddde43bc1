import numpy as np
import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.drawing.blur import hide

cv2 = pytest.importorskip("cv2")
NOISE = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)


def test_a_region_is_rounded_and_soft_outside_its_box_and_never_inside():
    found = Detections([[100, 100, 200, 200], [np.nan] * 4], [0.9, 0.9])
    hidden, share = hide(NOISE, found)
    detail = np.abs(np.diff(hidden.astype(int), axis=0)).mean(2)
    assert detail[100:200, 100:200].max() <= 1
    rim = detail[130:170, 211:223].mean(0)
    assert rim[0] < 1 and 15 < rim[5] < 70 < rim[-1]
    touched = (hidden != NOISE).any(2)
    assert touched[150, 82] and not touched[85, 85]
    assert share == pytest.approx(touched.mean(), rel=0.01)


def test_a_mask_is_grown_and_an_empty_one_gives_way_to_its_box():
    masks = np.zeros((2, 20, 20), np.float16)
    masks[0, :, :10] = 1
    found = Detections([[100, 100, 200, 200], [300, 100, 400, 200]], [0.9, 0.9], masks=masks)
    touched = (hide(NOISE, found)[0] != NOISE).any(-1)
    assert touched[100:200, 90:160].all() and touched[90:210, 100:150].all()
    assert not touched[:, 175:278].any() and touched[95:205, 295:405].all()


@pytest.mark.parametrize(
    "box", [[9, 9, 14, 14], [100, 50, 160, 130], [-200, 0, 40, 300], [-900, -900, 2000, 2000]]
)
def test_no_detail_is_left_at_any_size_or_at_the_edge(box):
    """A pattern with six stripes across the box, such as eyes, nose and mouth make, is erased."""
    left, top, _, bottom = box
    stripes = np.sin((np.arange(480) + 0.5 - top) / (bottom - top) * 12 * np.pi) > 0
    pixels = np.tile(np.uint8(255) * stripes[:, None, None], (1, 640, 3))
    hidden, _ = hide(pixels, Detections([box], [1]))
    rows = slice(max(top, 0), bottom)
    column = hidden[rows, max(left, 0), 0].astype(float)
    assert abs(column[stripes[rows]].mean() - column[~stripes[rows]].mean()) < 0.05 * 255


@pytest.mark.parametrize("zoom", [0.5, 1, 3])
def test_no_face_is_found_afterwards(photo, zoom):
    pytest.importorskip("facenet_pytorch")
    from stable_nms_plugin import steady

    pixels = cv2.resize(photo[40:200, 70:220], None, fx=zoom, fy=zoom)
    (faces,) = steady("mtcnn", [pixels], nms="greedy")
    (left,) = steady("mtcnn", [hide(pixels, faces)[0]], nms="greedy")
    assert (len(faces), len(left)) == (1, 0)
