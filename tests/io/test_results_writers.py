import io
import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.io.results.writers import coco_writer, write_mot_frame
from tests.io.test_mot import saved

FOUND = Detections(np.float32([[10, 20, 40.1, 60], [0, 0, 8, 8]]), np.float32([0.9, 0.25]), [0, 2])


def test_mot_rows_count_frames_and_pixels_from_1():
    file = io.StringIO()
    for index, found in enumerate([FOUND, FOUND[:0], FOUND[:1].with_values(ids=[7])]):
        write_mot_frame(file, index, found)
    assert file.getvalue().splitlines() == [
        "1,-1,11.0,21.0,30.1,40.0,0.9,0,-1,-1",
        "1,-1,1.0,1.0,8.0,8.0,0.25,2,-1,-1",
        "3,7,11.0,21.0,30.1,40.0,0.9,0,-1,-1",
    ]


def test_pycocotools_opens_the_json_alone_and_as_results(tmp_path):
    points = [[[15, 25, 0.9], [16, 26, 0.1], [np.nan, np.nan, 0]]] * 2
    found = FOUND.with_values(ids=[7, 8], keypoints=points, masks=np.ones((2, 4, 4), np.float16))
    path = tmp_path / "detections.json"
    with path.open("w") as file, coco_writer(file, ["person", "bicycle"]) as writer:
        for video, index, detections in ("a", 0, found[:0]), ("a", 1, found), ("b", 0, found[:1]):
            writer.write(video, index, detections, (64, 80))
    coco = COCO(path)
    assert [(i["video_id"], i["frame_id"]) for i in coco.imgs.values()] == [(1, 1), (1, 2), (2, 1)]
    assert [c["name"] for c in coco.cats.values()] == ["person", "bicycle", "class 2"]
    first = coco.imgToAnns[2][0]
    assert (first["bbox"], first["score"], first["track_id"]) == ([10, 20, 30.1, 40], 0.9, 7)
    assert first["keypoints"] == [15, 25, 2, 16, 26, 1, 0, 0, 0]
    assert coco.annToMask(first)[20:60, 10:40].sum() == first["area"] == 30 * 40
    assert len(coco.loadRes(json.loads(path.read_text())["annotations"]).anns) == 3


def test_trackeval_reads_the_rows(tmp_path):
    trackeval = pytest.importorskip("trackeval")
    saved(tmp_path / "walk/gt/gt.txt", "".join(f"{n},1,11,21,30.1,40,1,1,1\n" for n in (1, 2)))
    with saved(tmp_path / "ours/data/walk.txt", "").open("w") as file:
        for index in range(2):
            write_mot_frame(file, index, FOUND[:1].with_values(ids=[0]))
    folders = dict.fromkeys(["GT_FOLDER", "TRACKERS_FOLDER"], str(tmp_path))
    dataset = trackeval.datasets.MotChallenge2DBox(
        folders | {"SKIP_SPLIT_FOL": True, "TRACKERS_TO_EVAL": ["ours"], "SEQ_INFO": {"walk": 2}}
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "walk"), "pedestrian")
    assert trackeval.metrics.HOTA().eval_sequence(data)["HOTA"] == pytest.approx(1)
