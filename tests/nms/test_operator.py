import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torchvision.ops import nms

from stable_nms_plugin import multi_nms
from stable_nms_plugin.nms.options import METHODS
from tests.nms.reference import reference
from tests.support import clustered

every_method = pytest.mark.parametrize("method", METHODS)
seeds, methods = st.integers(0, 10**6), st.sampled_from(METHODS)

# The first two overlap by 80 / 120.
BOXES = np.array([[0.0, 0, 10, 10], [2, 0, 12, 10], [50, 50, 60, 60]])
SCORES = np.array([0.9, 0.3, 0.8])


@pytest.mark.parametrize(
    ("options", "indices", "scores", "left"),
    [
        ({"method": "greedy"}, [0, 2], [0.9, 0.8], 0),
        ({"method": "average"}, [2, 0], [0.8, 0.75], 0.5),
        ({"method": "average", "score": "max"}, [0, 2], [0.9, 0.8], 0.5),
        ({"method": "average", "max_output": 1}, [2], [0.8], None),
        ({"method": "average", "score_threshold": 0.3}, [0, 2], [0.9, 0.8], 0),
        ({"method": "average_iou"}, [2, 0], [0.8, 0.87 / 1.1], 0.4 / 1.1),
        ({"method": "soft"}, [0, 2, 1], [0.9, 0.8, 0.3 * np.exp(-8 / 9)], 0),
        ({"method": "soft", "decay": "linear"}, [0, 2, 1], [0.9, 0.8, 0.1], 0),
        ({"method": "soft", "score_threshold": 0.2}, [0, 2], [0.9, 0.8], 0),
        ({"method": "greedy", "iou_threshold": 0.7}, [0, 2, 1], [0.9, 0.8, 0.3], 0),
        ({"method": "greedy", "iou_threshold": 0.7, "overlap": "min"}, [0, 2], [0.9, 0.8], 0),
        ({"method": "greedy", "iou_threshold": 0.68, "offset": 1}, [0, 2], [0.9, 0.8], 0),
        (  # under the score threshold, the second box still votes
            {"vote_threshold": 0.5, "vote_rounds": 1, "score_threshold": 0.5},
            [0, 2],
            [0.9, 0.8],
            2 * 0.3**0.5 / 6 / (0.9**0.5 / 2 + 0.3**0.5 / 6),
        ),
    ],
)
def test_cases_worked_by_hand(options, indices, scores, left):
    kept = multi_nms(BOXES, SCORES, **options)
    assert kept.indices.tolist() == indices
    assert_allclose(kept.scores, scores)
    if left is not None:
        assert_allclose(kept.boxes[indices.index(0)], [left, 0, left + 10, 10])


def test_an_overlap_equal_to_the_threshold_does_not_suppress():
    boxes = np.array([[0.0, 0, 4, 4], [0, 0, 4, 2]])
    assert len(multi_nms(boxes, SCORES[:2], method="average").indices) == 2


@given(seeds, methods, st.sampled_from([0.05, 0.3, 0.5, 0.8]), st.sampled_from(["iou", "min"]))
def test_agrees_with_the_plain_reference(seed, method, threshold, overlap):
    boxes, scores, labels = clustered(120, 2, seed, dtype=np.float64)
    kept = multi_nms(boxes, scores, labels, method, threshold, overlap=overlap)
    indices, expected, new_scores = zip(
        *reference(boxes, scores, labels, method, threshold, overlap)
    )
    assert kept.indices.tolist() == list(indices)
    assert_allclose(kept.boxes, expected, atol=1e-8)
    assert_allclose(kept.scores, new_scores)
    assert_array_equal(kept.labels, labels[kept.indices])


@given(seeds, st.sampled_from([0, 0.1, 1 / 3, 0.5, 0.7, 1]), st.booleans())
def test_greedy_is_torchvision_label_by_label(seed, threshold, ties):
    boxes, scores, labels = map(torch.from_numpy, clustered(1500, 3, seed))
    if ties:
        boxes, scores = (boxes / 8).round(), (scores * 10).round() - 5
    kept = multi_nms(boxes, scores, labels, "greedy", threshold)
    groups = [torch.where(labels == label)[0] for label in range(3)]
    rows = torch.cat([g[nms(boxes[g], scores[g], threshold)] for g in groups]).sort().values
    assert torch.equal(kept.indices, rows[scores[rows].sort(stable=True, descending=True).indices])
    assert torch.equal(kept.boxes, boxes[kept.indices])


@given(seeds, methods, st.floats(-1e4, 1e4), st.floats(1e-3, 1e3))
def test_order_translation_and_scale_do_not_matter(seed, method, shift, scale):
    boxes, scores, labels = clustered(200, 2, seed, dtype=np.float64)
    order = np.random.default_rng(seed).permutation(200)
    kept = multi_nms(boxes, scores, labels, method)
    moved = multi_nms(boxes[order] * scale + shift, scores[order], labels[order], method)
    assert_array_equal(order[moved.indices], kept.indices)
    assert_allclose((moved.boxes - shift) / scale, kept.boxes, atol=1e-5)


@given(seeds, st.sampled_from(["average", "average_iou", "stable"]))
def test_the_mean_lies_within_its_cluster(seed, method):
    rng = np.random.default_rng(seed)
    boxes = np.array([0, 0, 100, 100]) + rng.uniform(-5, 5, (9, 4))
    (mean,) = multi_nms(boxes, rng.random(9), method=method).boxes
    assert (boxes.min(0) < mean).all() and (mean < boxes.max(0)).all()


@every_method
def test_extras_take_the_boxes_weights(method):
    boxes, scores, labels = clustered(200)
    kept = multi_nms(boxes, scores, labels, method, extras=boxes.reshape(-1, 2, 2))
    assert_allclose(kept.extras, kept.boxes.reshape(-1, 2, 2), atol=1e-3)


@every_method
def test_a_limit_gives_the_start_of_the_whole_result(method):
    inputs = clustered(400)
    for limit in (0, 7):
        kept = multi_nms(*inputs, method, max_output=limit)
        assert_array_equal(kept.boxes, multi_nms(*inputs, method).boxes[:limit])


@pytest.mark.parametrize(
    "labels", [[0, 1, 0], [-(2**62), 2**62, 0], [0.0, 0.5, 0.0], ["a", "b", "a"]]
)
def test_labels_keep_boxes_apart_unless_agnostic(labels):
    assert multi_nms(BOXES - 100, SCORES, np.array(labels)).indices.tolist() == [0, 2, 1]
    kept = multi_nms(BOXES, SCORES, np.array(labels), class_agnostic=True)
    assert kept.labels.tolist() == [labels[0], labels[2]]


@every_method
def test_degenerate_inputs(method):
    none = multi_nms(
        np.zeros((0, 4)), np.zeros(0), np.zeros(0, int), method, extras=np.zeros((0, 5, 2))
    )
    assert (none.boxes.shape, none.extras.shape) == ((0, 4), (0, 5, 2))
    assert_array_equal(multi_nms(BOXES[:1], SCORES[:1], method=method).boxes, BOXES[:1])
    flat = np.array([[5.0, 5, 5, 5], [5, 5, 5, 5], [9, 9, 1, 1], [0, 0, 10, 10]])
    assert_array_equal(multi_nms(flat, np.full(4, 0.5), method=method).boxes, flat)
    unscored = multi_nms(BOXES, np.zeros(3), method=method)
    assert_array_equal(unscored.boxes, BOXES[[0, 2]])
    assert_array_equal(unscored.scores, [0, 0])


@every_method
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_spoils_no_other_box(method, bad):
    boxes, scores, labels = clustered(300)
    clean = multi_nms(boxes[2:], scores[2:], labels[2:], method)
    boxes[0, 2] = scores[1] = bad
    assert_array_equal(multi_nms(boxes, scores, labels, method).boxes, clean.boxes)
    kept = multi_nms(BOXES, SCORES, method=method, extras=np.array([1, bad, 3]))
    assert_allclose(kept.extras[kept.indices == 0], 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [50, 500, 5000])
def test_the_order_is_exact_for_scores_of_any_sign_and_closeness(count, dtype):
    rng = np.random.default_rng(0)
    scores = rng.choice([-1e30, -1, -0.0, 0.0, 1e-30, 1, 1e30], count).astype(dtype)
    scores *= 1 + rng.integers(5, size=count).astype(dtype) * np.finfo(dtype).eps
    kept = multi_nms(np.zeros((count, 4), dtype), scores, method="greedy")
    assert kept.indices.tolist() == np.argsort(-scores, kind="stable").tolist()


def test_one_vast_box_spoils_no_other():
    boxes, scores, _ = clustered(300)
    clean = multi_nms(boxes[1:], scores[1:])
    boxes[0], scores[0] = [-3e38, -3e38, 3e38, 3e38], 2
    assert_allclose(multi_nms(boxes, scores).boxes[1:], clean.boxes, atol=1e-4)


@every_method
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_keep_their_type_and_are_summed_in_full_precision(method, dtype):
    boxes, scores, labels = map(torch.from_numpy, clustered(300))
    boxes, scores = (boxes * 20).to(dtype).T.contiguous().T, scores.to(dtype)  # areas overflow half
    before = boxes.clone(), scores.clone()
    kept = multi_nms(boxes, scores, labels.int(), method)
    wide = torch.promote_types(dtype, torch.float32)
    assert torch.equal(
        kept.boxes, multi_nms(boxes.to(wide), scores.to(wide), labels, method).boxes.to(dtype)
    )
    assert (kept.scores.dtype, kept.labels.dtype, kept.indices.dtype) == (
        dtype,
        torch.int32,
        torch.int64,
    )
    assert torch.equal(boxes, before[0]) and torch.equal(scores, before[1])


@every_method
@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_ids_follow_the_leader_and_integer_points_are_averaged(method, convert):
    boxes, scores = convert(BOXES.astype(np.float32)), convert(SCORES.astype(np.float32))
    ids = convert(np.array([2**60 + 1, 4, 9]))
    kept = multi_nms(boxes, scores, method=method, extras=ids)
    assert kept.extras.dtype == ids.dtype and kept.extras.tolist() == ids[kept.indices].tolist()
    kept = multi_nms(boxes, scores, method=method, extras=convert(BOXES.astype(int)))
    assert_allclose(kept.extras, kept.boxes, atol=1e-5)


def test_integer_and_read_only_arrays():
    boxes = BOXES.astype(np.int32)
    boxes.flags.writeable = False
    assert multi_nms(boxes, SCORES, method="average", score="max").boxes[0, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": BOXES[:, :3]}, r"boxes must be \(N, 4\)"),
        ({"scores": SCORES[:, None]}, r"scores must be \(3,\)"),
        ({"labels": np.zeros(2)}, "labels must be"),
        ({"extras": np.zeros((2, 3))}, "extras must have 3 rows"),
        ({"scores": SCORES - 0.5}, "pass their sigmoid"),
        ({"scores": SCORES - 0.5, "method": "soft"}, "pass their sigmoid"),
        ({"scores": torch.ones(3)}, "all tensors or all arrays"),
        ({"boxes": BOXES.tolist()}, "all tensors or all arrays"),
        ({"method": "mean"}, "method must be"),
        ({"iou_threshold": 50}, "from 0 to 1"),
        ({"iou_threshold": np.nan}, "from 0 to 1"),
        ({"max_output": -1}, "None for no limit"),
        ({"sigma": 0.3}, "can't take effect"),
        ({"method": "greedy", "score": "mean"}, "can't take effect"),
        ({"method": "average", "vote_rounds": 2}, "belong to stable"),
        ({"threshold": 0.5}, "unexpected keyword"),
    ],
)
def test_bad_input_says_what_to_do(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        multi_nms(**{"boxes": BOXES, "scores": SCORES} | change)
