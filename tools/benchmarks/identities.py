"""How well our ids follow the labelled objects, beside the trackers of the package `trackers`.

The trackers have their default settings, apart from the frame rate, and get the weak boxes too.
"""

from collections.abc import Iterator

import numpy as np
import supervision as sv
import trackers
from footage import LABELLED, boxes_only, people, sample_video
from harness import print_table
from video import run
from video_sets import THRESHOLDS, Video, load_set

from stable_nms_plugin import Detections
from stable_nms_plugin.measures.identity import identity_figures

PEERS = {
    "ByteTrack": trackers.ByteTrackTracker,
    "OC-SORT": trackers.OCSORTTracker,
    "C-BIoU": trackers.CBIoUTracker,
}
CLIP_THRESHOLD = 0.4


def tracked(video: Video, peer: type) -> Video:
    tracker, results = peer(frame_rate=1 / video[1].time), []
    for frame in video:
        found = frame.detections
        given = sv.Detections(found.boxes, confidence=found.scores, class_id=found.labels)
        tracks = tracker.update(given)
        ids = tracks.tracker_id if len(tracks) else None
        own = Detections(tracks.xyxy, np.ones(len(tracks)), ids=ids)
        results.append(frame.with_detections(own))
    return results


def cell(videos: list[Video], threshold: float) -> str:
    figures = identity_figures([frame for video in videos for frame in video], threshold)
    return f"{100 * figures['HOTA']:.1f}, {100 * figures['IDF1']:.1f}, {figures['ids']}"


def clips() -> Iterator[list[str]]:
    for footage in map(sample_video, LABELLED):
        raw = footage.frames(people(boxes_only(footage.detected("greedy"))))
        ours = (footage.steadied(boxes_only(footage.detected()), delay) for delay in (0, 4))
        results = [tracked(raw, peer) for peer in PEERS.values()]
        results += [footage.frames(people(found)) for found in ours]
        yield [footage.name, *(cell([video], CLIP_THRESHOLD) for video in results)]


def sets() -> Iterator[list[str]]:
    for name, threshold in THRESHOLDS.items():
        results = [[tracked(video, peer) for video in load_set(name)] for peer in PEERS.values()]
        results += [run(method, name, timed=True) for method in ("default", "delay=4")]
        yield [f"`{name}`", *(cell(videos, threshold) for videos in results)]


if __name__ == "__main__":
    print_table(["HOTA, IDF1, ids", *PEERS, "No delay", "`delay=4`"], [*clips(), *sets()])
