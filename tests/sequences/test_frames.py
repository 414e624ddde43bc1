import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin.core.boxes import centre, extent
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Truth
from stable_nms_plugin.sequences import FOUR_FRAMES, FrameSequence, Warp
from stable_nms_plugin.sequences.camera import camera_path

BOX = [70, 50, 110, 80]


def frame_of(step, image, truth, labels="tight"):
    return FrameSequence([Warp(), step], labels).frame(image, truth, 0, 1)


def assert_pixels_follow_the_label(step):
    image = np.zeros((140, 200, 3), np.uint8)
    image[50:80, 70:110] = 255
    pixels, frame = frame_of(step, image, Truth.of([BOX]), "corners")
    mass, (box,) = pixels[..., 0] / pixels[..., 0].sum(), frame.truth.boxes
    rows, columns = np.indices(mass.shape) + 0.5
    assert_allclose([(mass * columns).sum(), (mass * rows).sum()], centre(box), atol=0.1)
    lit = pixels[..., 0] > 127
    assert (columns[lit] > box[0] - 0.5).all() and (rows[lit] < box[3] + 0.5).all()
    assert_allclose(np.ptp(columns[lit]) + 1, extent(box)[0], atol=3)


@given(
    st.builds(
        Warp,
        st.floats(-20, 20),
        st.floats(-20, 20),
        st.floats(-180, 180),
        st.floats(0.8, 1.3),
        st.booleans(),
        st.booleans(),
    )
)
def test_pixels_and_labels_move_together(warp):
    assert_pixels_follow_the_label(warp)


@pytest.mark.parametrize(
    "step",
    [
        {"type": "HorizontalFlip"},
        {"type": "Affine", "rotate": (-30, 30)},
        {"type": "RandomRotate90"},
    ],
)
def test_an_albumentations_transform_defines_a_frame(step):
    pytest.importorskip("albumentations")
    assert_pixels_follow_the_label(step)


@pytest.mark.parametrize("index", [1, 2, 3])
def test_the_four_frames_are_the_thesis_affines(photo, index):
    library = pytest.importorskip("albumentations")
    options = [
        {"translate_px": {"x": 20, "y": 0}},
        {"translate_px": {"x": 0, "y": 20}},
        {"rotate": (-5, -5), "fit_output": True},  # albumentations turns anticlockwise
    ][index - 1]
    theirs = library.Compose(
        [library.Affine(**options, border_mode=1, p=1)], library.BboxParams("pascal_voc")
    )(image=photo, bboxes=[BOX])
    pixels, frame = frame_of(FOUR_FRAMES[index], photo, Truth.of([BOX]), "corners")
    assert_allclose(pixels.shape, theirs["image"].shape, atol=0 if index < 3 else 1)
    assert_allclose(frame.truth.boxes, theirs["bboxes"], atol=1e-3 if index < 3 else 1)
    height, width, _ = np.minimum(pixels.shape, theirs["image"].shape)
    difference = np.abs(pixels[:height, :width] - theirs["image"][:height, :width].astype(int))
    assert difference.mean() <= (0 if index < 3 else 6)


def test_a_turn_is_clockwise_on_screen_and_holds_the_whole_image(photo):
    assert_array_equal(Warp(rotate=90).apply(photo), np.rot90(photo, -1))


def test_label_styles():
    image, turn = np.zeros((200, 200, 3), np.uint8), Warp(rotate=45)
    diamond = np.array([[100.0, 80], [120, 100], [100, 120], [80, 100]])
    truth = Truth.of([[80, 80, 120, 120]] * 2, outlines=[diamond, None])
    assert_allclose(extent(frame_of(turn, image, truth, "corners")[1].truth.boxes), 40 * 2**0.5)
    tight = frame_of(turn, image, truth)[1].truth
    assert_allclose(extent(tight.boxes), [[40 / 2**0.5] * 2, [40, 40]], atol=0.01)
    assert_allclose(tight.areas, truth.areas)
    assert_allclose(frame_of(Warp(), image, truth)[1].truth.boxes, truth.boxes)


def test_an_object_leaves_when_under_three_tenths_remain():
    truth = Truth.of([[78, 0, 88, 10], [76, 0, 86, 10]], ids=[7, 9])
    moved = frame_of({"right": 20}, np.zeros((50, 100, 3), np.uint8), truth)[1].truth
    assert moved.ids.tolist() == [9]
    assert_allclose([*moved.boxes[0], moved.areas[0]], [96, 0, 100, 10, 40])


def test_camera_paths_are_seeded_and_differ_in_kind(photo):
    def steps(camera):
        return np.diff([(e.warp.right, e.warp.down) for e in camera_path(camera, 200, 1)], axis=0)

    assert np.hypot(*steps("smooth").T).max() <= 3 < 12 < np.hypot(*steps("abrupt").T).max()
    first, again, other = (
        FrameSequence(camera_path("smooth", 5, seed)).frame(photo, None, 0, 3)[0]
        for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([{}], "tight"), "two frames"),
        (([{}, {"left": 3}], "tight"), "left"),
        ((FOUR_FRAMES, "loose"), "loose"),
        (([{}, {"zoom": 0}], "tight"), "zoom"),
    ],
)
def test_bad_recipes(arguments, message):
    with pytest.raises(InputError, match=message):
        FrameSequence(*arguments)
