from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin import Detections, Field, Kind, compare, load_results
from stable_nms_plugin.pipeline.pipeline import Pipeline
from stable_nms_plugin.pipeline.settings import DENSE_HEAD, NO_NMS, RPN, MethodSpec
from stable_nms_plugin.pipeline.views import view_warps
from stable_nms_plugin.sequences.labels import move_detections
from tests.support import find_square, scene

SIZE, BOX = (400, 300), [100.0, 100, 200, 200]
FINAL = [replace(DENSE_HEAD, own=NO_NMS)]


def in_views(found, count=4):
    return [move_detections(found, warp.homography(SIZE)) for warp in view_warps(SIZE, count)]


def test_new_fields_come_through_pooling_nms_the_stabiliser_and_the_store(tmp_path):
    def detect(image):
        boxes, scores = find_square(image)
        middles = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
        return Detections(
            boxes,
            scores,
            depth=np.resize([4.0, 6.0], 12),
            anchor=np.arange(100, 112),
            plate=np.array(["AB 12"] * 12),
            middle=Field(middles, Kind.POINTS, mirror=(0,)),
        )

    setting = "stable+views+video:delay=2"
    compare(detect, [[scene(step)[0] for step in range(8)]], nms=["none", setting], out=tmp_path)
    for step, frame in enumerate(load_results(tmp_path).frames(setting)):
        best = frame.detections.by_score()[0]
        assert 4.3 < best.depth[0] < 5.7 and best.anchor.dtype.kind == "i"
        assert 100 <= best.anchor[0] < 112 and best.plate[0] == "AB 12"
        assert_allclose(best.middle, [[[40 + step, 55]]], atol=2)
    assert step == 7


@pytest.mark.parametrize("hidden", [[0, 0, 0], [np.nan] * 3, [190, 190, 0.1]])
def test_a_hidden_keypoint_never_drags_a_visible_one(hidden):
    points = np.array([[hidden, hidden], [[120, 130, 0.9], hidden]], float)
    kept = Pipeline("average").merge([Detections([BOX] * 2, [0.9, 0.8], keypoints=points)], SIZE)
    assert_allclose(kept.keypoints[0, :, :2], [[120, 130], hidden[:2]])


def test_points_without_a_mirror_map_come_from_the_unmirrored_views():
    eyes = np.array([[[120.0, 130], [180, 130]]])
    views = in_views(Detections([BOX], [0.9], landmarks=eyes))
    for mirrored in (1, 3):
        views[mirrored] = views[mirrored].with_values(landmarks=views[mirrored].landmarks[:, ::-1])
    assert_allclose(Pipeline("stable+views").merge(views, SIZE).landmarks, eyes)


def test_pooled_views_return_nothing_under_the_hosts_threshold():
    views = in_views(Detections([BOX], [0.4]))[:1] + [Detections.none()] * 3
    assert_allclose(Pipeline("stable+views").merge(views, SIZE).scores, [0.1])
    assert not Pipeline("stable+views", [replace(DENSE_HEAD, score_floor=0.3)]).merge(views, SIZE)


def test_none_leaves_boxes_and_their_order_alone():
    found = Detections([BOX, BOX, [-5, 0, 900, 10]], [0.1, 0.9, 0.5])
    kept = Pipeline("none", FINAL).merge([found], SIZE)
    assert_array_equal(kept.boxes, found.boxes)
    assert_array_equal(kept.scores, found.scores)


def test_views_of_final_boxes_never_merge_two_boxes_of_one_view():
    found = Detections([BOX, np.add(BOX, 10)], [0.9, 0.8], [3, 3])
    views = in_views(found)
    views[0] = views[0][:1]
    kept = Pipeline("none+views", FINAL).merge(views, SIZE)
    assert_allclose(kept.boxes, found.boxes)
    assert_allclose([*kept.scores, *kept.labels], [0.9, 0.6, 3, 3])


def test_stock_is_each_stages_own_method():
    stages = [RPN, replace(DENSE_HEAD, own=MethodSpec("soft"))]
    assert [spec.method for spec in Pipeline("stock", stages).plan] == ["greedy", "soft"]
