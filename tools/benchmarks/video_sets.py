"""The labelled videos on which the stabiliser is scored, each with a detector's raw output."""

import os
import pickle
import tarfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.io.discover import read_dataset

DATA = Path(os.environ.get("STABLE_NMS_DATA", "data"))
CACHE = Path(__file__).resolve().parents[2] / "work_dirs/video"
THRESHOLDS = {
    "mot17-yolox": 0.5,
    "people-frcnn": 0.7,
    "people-nano": 0.5,
    "dance-yolox": 0.5,
    "kitti-pointrcnn": 0.5,
    "camera-smooth": 0.3,
    "camera-abrupt": 0.3,
}
REAL = [name for name in THRESHOLDS if not name.startswith("camera")]
# Images of the COCO sample. Those numbered 0, 6, 12 and so on, under a smooth camera, tuned us.
_IMAGES = {"smooth": range(3, 127, 6), "abrupt": range(0, 127, 9)}

Video = list[Frame]


class VideoSet(NamedTuple):
    videos: list[Video]
    threshold: float


def load_set(name: str) -> VideoSet:
    """The set with this name. It is read, or detected, only the first time."""
    file = CACHE / f"{name}.pickle"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        videos = _real(name) if name in REAL else _camera_paths(name.removeprefix("camera-"))
        file.write_bytes(pickle.dumps(videos))
    return VideoSet(pickle.loads(file.read_bytes()), THRESHOLDS[name])


def _real(name: str) -> list[Video]:
    if not (CACHE / "tracks").exists():
        with tarfile.open(DATA / "tracks.tar.xz") as archive:
            archive.extractall(CACHE, filter="data")
    videos = []
    for number, folder in enumerate(sorted((CACHE / "tracks" / name).iterdir())):
        rows = np.loadtxt(folder / "det/det.txt", delimiter=",")
        corners = rows[:, 2:4] - 1  # MOT's first pixel is (1, 1)
        found = Detections(np.hstack([corners, corners + rows[:, 4:6]]), rows[:, 6])
        pictures = enumerate(read_dataset(folder).clips[0].pictures)
        videos.append([Frame(number, n, p.truth, found[rows[:, 0] == n + 1]) for n, p in pictures])
    return videos


def _camera_paths(camera: str) -> list[Video]:
    """YOLOX-nano with the setting `stable`, on still images under a moving camera."""
    from harness import yolox

    from stable_nms_plugin.engine.footage import Footage, Motion
    from stable_nms_plugin.pipeline.settings import parse_settings

    detector, settings = yolox(), parse_settings("stable")
    dataset = read_dataset(DATA / "coco").labelled_as(detector.classes)
    footage = Footage(dataset, Motion(camera=camera), _IMAGES[camera])
    return [
        [
            Frame(number, index, frame.truth, detector.detect(pixels, settings)[0])
            for index, (pixels, frame) in footage.frames(number, skip=lambda index: False)
        ]
        for number in footage.numbers
    ]
