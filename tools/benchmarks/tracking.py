"""Ultralytics' `model.track` with its default tracker, with and without `stable+video`.

python tools/benchmarks/tracking.py [CLIP ...]
"""

import sys

from harness import DATA, one_thread, print_table
from ultralytics import YOLO
from ultralytics.utils import LOGGER
from video_sets import CLIPS, load_set

from stable_nms_plugin.adapters.ultralytics import stabilize
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.measures.stability import Scoring

WEIGHTS = DATA / "weights/yolov8n-seg.onnx"
SETTINGS = ("stock", "stable+video")


def tracks(clip: str, setting: str) -> list[Detections]:
    model = YOLO(WEIGHTS, "segment")
    model = model if setting == "stock" else stabilize(model, setting)
    options = {"imgsz": 416, "classes": [0], "stream": True, "verbose": False}
    found = (result.boxes.numpy() for result in model.track(DATA / f"video/{clip}.mp4", **options))
    return [
        Detections(boxes.xyxy, boxes.conf, ids=boxes.id) if boxes.is_track else Detections.none()
        for boxes in found
    ]


def row(clip: str, setting: str) -> list[str]:
    labelled = load_set("people-nano")[CLIPS.index(clip)]  # of which only the labels are used
    frames = [frame.with_detections(one) for frame, one in zip(labelled, tracks(clip, setting))]
    sightings = list(Scoring().sightings(frames))
    hits = sum((sighting.rows >= 0).sum() for sighting in sightings)
    recall = hits / sum(len(sighting.objects) for sighting in sightings)
    precision = hits / sum(len(sighting.detections) for sighting in sightings)
    ids = {id_ for frame in frames if len(frame.detections) for id_ in frame.detections.ids}
    return [clip, f"`{setting}`", f"{100 * recall:.1f}", f"{100 * precision:.1f}", str(len(ids))]


if __name__ == "__main__":
    one_thread()
    LOGGER.setLevel("WARNING")
    rows = (row(clip, setting) for clip in sys.argv[1:] or CLIPS for setting in SETTINGS)
    print_table(["Clip", "Setting", "Recall", "Precision", "Ids"], rows)
