import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stable_nms_plugin import Detections, Field, InputError, Kind
from stable_nms_plugin.core.masks import paste_mask, to_rle

BOXES, SCORES = np.array([[0.0, 0, 10, 10], [20, 20, 30, 30]]), np.array([0.9, 0.8])


def test_a_fields_kind_follows_from_its_name_and_type():
    found = Detections(
        BOXES, SCORES, keypoints=np.ones((2, 17, 3)), depth=[1.5, 2], ids=[7.0, 8], tag=["a", "b"]
    )
    kinds = [field.kind for field in found.fields.values()]
    assert kinds == [Kind.POINTS, Kind.AVERAGED, Kind.LEADER, Kind.LEADER]
    assert (found[1].tag.tolist(), found[::-1].depth.tolist()) == (["b"], [2, 1.5])
    assert found.landmarks is None and not hasattr(found, "colour")
    assert_array_equal(pickle.loads(pickle.dumps(found)).depth, found.depth)


def test_the_dataclass_interface_keeps_fields_and_their_mirror():
    found = Detections(BOXES, SCORES, None, Field(np.ones((2, 2, 2)), Kind.POINTS, (1, 0)))
    assert replace(found, scores=SCORES / 2).landmarks.shape == (2, 2, 2)
    assert replace(found, landmarks=np.zeros((2, 2, 2))).fields["landmarks"].mirror == (1, 0)
    assert replace(found, landmarks=None).landmarks is None


@pytest.mark.parametrize("order", [1, -1])
def test_concatenating_keeps_a_field_that_some_parts_lack(order):
    full = Detections(BOXES, SCORES, landmarks=np.ones((2, 5, 2), int), ids=[3, 4])
    parts = [Detections.none(), full, Detections(BOXES[:1], SCORES[:1] / 2)][::order]
    joined = Detections.concatenate(parts).by_score()
    assert joined.ids.tolist() == [3, 4, -1]
    assert_array_equal(joined.landmarks[:, 0, 0], [1, 1, np.nan])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"boxes": np.ones((2, 5))}, r"boxes must be \(N, 4\)"),
        ({"scores": [1]}, r"scores must be \(2,\)"),
        ({"labels": [[0], [1]]}, r"labels must be \(2,\)"),
        ({"depth": [1.0]}, "depth must have 2 rows"),
        ({"keypoints": np.ones((2, 34))}, r"keypoints must be \(N, K, 2\)"),
        ({"eyes": Field(np.ones((2, 2, 2)), Kind.POINTS, (0, 0))}, "mirror of eyes"),
    ],
)
def test_wrong_shapes_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Detections(BOXES, SCORES).with_values(**changes)


def test_a_mask_is_pasted_into_its_box_and_cut_at_the_border():
    from pycocotools.mask import decode

    mask, box = np.zeros((8, 8), np.float16), np.array([-10.0, 4, 30, 20])
    mask[:4, :4] = 1
    expected = np.zeros((25, 20), bool)
    expected[4:12, :10] = True
    pasted = paste_mask(mask, box, (20, 25))
    assert (pasted != expected).sum() <= 3  # interpolation rounds the corner
    assert_array_equal(decode(to_rle(mask, box, (20, 25))), pasted)
    assert not paste_mask(mask, box + 100, (20, 25)).any()
