import numpy as np
import pytest

from stable_nms_plugin import Detections, score
from stable_nms_plugin.core.frames import Frame, Truth
from stable_nms_plugin.core.overlap import overlaps
from stable_nms_plugin.measures.identity import identity_figures


def crowd(sequence):
    """Tracks with misses, false boxes and changes of id, on objects that overlap."""
    rng, frames = np.random.default_rng(sequence), []
    corners, ids = rng.uniform(0, 100, (8, 2)), np.arange(8) * 3
    for index in range(60):
        corners += rng.normal(0, 3, corners.shape)
        boxes, there = np.hstack([corners, corners + 40]), rng.random(8) < 0.9
        ids = ids + 100 * (rng.random(8) < 0.03)
        if index % 17 == 0:
            ids[:2] = ids[1::-1]
        found = Detections(boxes + rng.normal(0, 4, boxes.shape), np.ones(8), ids=ids)
        truth = Truth.of(boxes[there], ids=np.flatnonzero(there))
        frames.append(Frame(sequence, index, truth, found[rng.random(8) < 0.8 * (index != 9)]))
    return frames


def for_trackeval(frames):
    sides = {"gt": [f.truth.ids for f in frames], "tracker": [f.detections.ids for f in frames]}
    data = {"similarity_scores": [overlaps(f.truth.objects, f.detections) for f in frames]}
    for side, ids in sides.items():
        known = np.unique(np.concatenate(ids))
        data[f"{side}_ids"] = [np.searchsorted(known, own) for own in ids]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(known), sum(map(len, ids))
    return data | {"num_timesteps": len(frames)}


def test_hota_and_idf1_equal_trackeval_s():
    metrics = pytest.importorskip("trackeval.metrics")
    videos = [crowd(0), crowd(1), crowd(2)]
    hota, identity = (
        metric.combine_sequences(
            {n: metric.eval_sequence(for_trackeval(video)) for n, video in enumerate(videos)}
        )
        for metric in (metrics.HOTA(), metrics.Identity({"PRINT_CONFIG": False}))
    )
    ours = identity_figures([frame for video in videos for frame in video], None)
    assert (ours["HOTA"], ours["IDF1"]) == pytest.approx((hota["HOTA"].mean(), identity["IDF1"]))
    assert 0.2 < ours["HOTA"] < 0.8


def test_score_gives_them_only_for_detections_with_ids():
    frames = crowd(0)
    found, truths = [f.detections for f in frames], [f.truth for f in frames]
    (tracked,) = score(found, truths, require="HOTA>0.2,IDF1>0.2").runs
    assert identity_figures(frames, None)["IDF1"] == tracked.IDF1
    assert score([one.with_values(ids=None) for one in found], truths).runs[0].HOTA is None
