import numpy as np
import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.drawing.blur import Blurring, hide
from stable_nms_plugin.video.pixels.image import FrameImage
from stable_nms_plugin.video.redaction import regions as covering
from stable_nms_plugin.video.redaction.regions import Cover

cv2 = pytest.importorskip("cv2")
NOISE = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
GROUND = cv2.resize(NOISE[:30, :40], (320, 240), interpolation=cv2.INTER_CUBIC)
THING = cv2.resize(NOISE[-10:, -10:], (40, 40), interpolation=cv2.INTER_CUBIC)
NOTHING = Detections.none()


def blurred(seen, length=60, score=0.9, confidence=None, cut=None):
    """An object swings over a still ground. Gives the frames in which it is hidden, and `lost`."""
    blurring, results = Blurring(confidence), []
    for n in range(length):
        x, y = round(140 + 110 * np.sin(n / 12)), round(100 + 40 * np.cos(n / 7))
        image = FrameImage(GROUND.copy())
        image.pixels[y : y + 40, x : x + 40], image.cut = THING, n == cut
        raw = Detections([[x, y, x + 40, y + 40]], [score]) if n in seen else NOTHING
        results += blurring.add((n, x, y, image), Frame(0, n, None, time=n / 25), raw, image)
    results += blurring.flush()
    assert [item[0] for item, _ in results] == list(range(length))
    hidden = []
    for (n, x, y, image), pixels in results:
        touched = (pixels != image.pixels).any(-1)
        assert touched.mean() < 0.25
        hidden += [n] * bool(touched[y : y + 40, x : x + 40].mean() > 0.99)
    return hidden, blurring.lost


def test_an_object_stays_hidden_while_it_is_missed():
    hidden, lost = blurred({*range(5, 15), *range(35, 45)})
    assert (hidden, lost) == (list(range(60)), [15 / 25, 45 / 25])


def test_an_object_is_hidden_for_longer_the_more_often_it_was_seen():
    assert blurred({20})[0] == list(range(7, 33))
    assert blurred(range(15), 80)[0] == list(range(65))


def test_a_doubtful_detection_is_hidden_unless_the_user_says_otherwise():
    hidden, lost = blurred({20}, score=0.15)
    assert set(range(15, 26)) <= set(hidden) and lost == [0.84]
    assert blurred({20}, score=0.15, confidence=0.5) == ([], [])


def test_nothing_is_carried_across_a_cut():
    assert blurred(range(30), cut=30) == (list(range(30)), [])
    assert blurred(range(30, 60), cut=30) == (list(range(30, 60)), [])


def test_both_the_raw_and_the_steadied_box_are_hidden_with_a_margin():
    raw = Detections([[100, 100, 200, 200], [np.nan] * 4], [0.9, 0.9])
    steady, blurring = Detections([[300, 100, 400, 200]], [0.9]), Blurring()
    assert blurring.add("a", Frame(0, 0, None, steady), raw, FrameImage(NOISE)) == []
    ((_, pixels),) = blurring.flush()
    touched = np.flatnonzero((pixels != NOISE).any((0, 2)))
    assert touched.tolist() == [*range(80, 220), *range(280, 420)]


def test_a_mask_is_grown_and_an_empty_one_gives_way_to_its_box():
    masks = np.zeros((2, 20, 20), np.float16)
    masks[0, :, :10] = 1
    raw = Detections([[100, 100, 200, 200], [300, 100, 400, 200]], [0.9, 0.9], masks=masks)
    blurring = Blurring()
    blurring.add("a", Frame(0, 0, None), raw, FrameImage(NOISE))
    touched = (blurring.flush()[0][1] != NOISE).any(-1)
    assert touched[100:200, 85:165].all() and touched[85:215, 100:150].all()
    assert not touched[:, 178:280].any() and touched[80:220, 280:420].all()


def test_few_frames_wait_when_they_are_large(monkeypatch):
    monkeypatch.setattr(covering, "_MOST_BYTES", 4 * NOISE.nbytes)
    blurring = Blurring()
    ready = [len(blurring.add(n, Frame(0, n, None), NOTHING, FrameImage(NOISE))) for n in range(7)]
    assert ready == [0, 0, 0, 0, 1, 1, 1]


def test_the_picture_may_change_its_size():
    blurring, raw = Blurring(), Detections([[10, 10, 50, 50]], [0.9])
    for n, pixels in enumerate([NOISE, NOISE[:200, :200].copy()]):
        blurring.add(n, Frame(0, n, None), NOTHING if n else raw, FrameImage(pixels))
    assert blurring.flush()[1][1][10:50, 10:50].std() < 10


@pytest.mark.parametrize(
    "box", [[9, 9, 14, 14], [100, 50, 160, 130], [-200, 0, 40, 300], [-900, -900, 2000, 2000]]
)
def test_no_detail_is_left_at_any_size_or_at_the_edge(box):
    """A pattern with six stripes across the box, such as eyes, nose and mouth make, is erased."""
    left, top, right, bottom = box
    stripes = np.sin((np.arange(480) + 0.5 - top) / (bottom - top) * 12 * np.pi) > 0
    pixels = np.tile(np.uint8(255) * stripes[:, None, None], (1, 640, 3))
    hidden = hide(pixels, [Cover(np.array(box, float), 0.2 * (right - left))])
    rows = slice(max(top, 0), bottom)
    column = hidden[rows, max(left, 0), 0].astype(float)
    assert abs(column[stripes[rows]].mean() - column[~stripes[rows]].mean()) < 10


@pytest.mark.parametrize("zoom", [0.5, 1, 3])
def test_no_face_is_found_afterwards(photo, zoom):
    pytest.importorskip("facenet_pytorch")
    from stable_nms_plugin import steady

    pixels = cv2.resize(photo[40:200, 70:220], None, fx=zoom, fy=zoom)
    (faces,) = steady("mtcnn", [pixels], nms="greedy")
    blurring = Blurring()
    blurring.add(0, Frame(0, 0, None), faces, FrameImage(pixels))
    (left,) = steady("mtcnn", [blurring.flush()[0][1]], nms="greedy")
    assert (len(faces), len(left)) == (1, 0)
