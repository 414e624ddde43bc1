"""The labelled videos on which the stabiliser is scored, each with a detector's raw output."""

import configparser
import os
import pickle
import tarfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.pipeline.settings import parse_settings

DATA = Path(os.environ.get("STABLE_NMS_DATA", "data"))
CACHE = Path(__file__).resolve().parents[2] / "work_dirs/video"
#: The sets on which constants are chosen, each with the score threshold that suits its detector.
THRESHOLDS = {
    "mot17-yolox": 0.5,
    "people-frcnn": 0.7,
    "people-nano": 0.5,
    "dance-yolox": 0.5,
    "kitti-pointrcnn": 0.5,
}
#: YOLOv8n's detections on the clips that have both pixels and labels.
SMALL_DETECTOR, CLIPS = "people-yolov8n", ["MOT16-11", "PETS09-S2L1", "TUD-Campus"]
SMALL_THRESHOLDS = 0.25, 0.4, 0.6

Video = list[Frame]


@cache
def load_set(name: str) -> list[Video]:
    """The set with this name. It is read, or detected, only the first time."""
    file = CACHE / f"{name}-timed.pickle"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(_small_detector() if name == SMALL_DETECTOR else _real(name)))
    return pickle.loads(file.read_bytes())


def _real(name: str) -> list[Video]:
    if not (CACHE / "tracks").exists():
        with tarfile.open(DATA / "tracks.tar.xz") as archive:
            archive.extractall(CACHE, filter="data")
    videos = []
    for number, folder in enumerate(sorted((CACHE / "tracks" / name).iterdir())):
        rows = np.loadtxt(folder / "det/det.txt", delimiter=",")
        corners = rows[:, 2:4] - 1  # MOT's first pixel is (1, 1)
        found = Detections(np.hstack([corners, corners + rows[:, 4:6]]), rows[:, 6])
        facts = configparser.ConfigParser()
        facts.read(folder / "seqinfo.ini")
        rate = facts.getfloat("Sequence", "frameRate")
        videos.append(
            [
                Frame(number, n, picture.truth, found[rows[:, 0] == n + 1], time=n / rate)
                for n, picture in enumerate(read_dataset(folder).clips[0].pictures)
            ]
        )
    return videos


def _small_detector() -> list[Video]:
    """YOLOv8n with the setting `stable`, on the frames and labels of `people-nano`."""
    detector, settings = load_detector(DATA / "weights/yolov8n-seg.onnx"), parse_settings("stable")

    def people(pixels: np.ndarray) -> Detections:
        (found,) = detector.detect(pixels, settings)
        return Detections(found.boxes, found.scores)[found.labels == 0]

    return [
        [
            replace(frame, detections=people(pixels))
            for frame, pixels in zip(video, VideoFile(DATA / f"video/{clip}.mp4").frames())
        ]
        for clip, video in zip(CLIPS, load_set("people-nano"))
    ]
