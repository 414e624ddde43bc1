"""What the stabiliser does to masks, against DAVIS's labels, and to the keypoints of its people.

The detector runs once on each frame. Its detections are then replayed through `steady`.
"""

from collections.abc import Sequence

import numpy as np
from harness import DATA, print_table

from stable_nms_plugin import Detections, steady
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.core.boxes import Array
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.io.dataset import Clip
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.measures.lag import KeypointLag
from stable_nms_plugin.measures.shapes import mask_accuracy
from stable_nms_plugin.measures.video import video_steadiness
from stable_nms_plugin.pipeline.detector import Detector
from stable_nms_plugin.pipeline.settings import Setting

THRESHOLD = 0.3
DELAYS = 0, 4
PEOPLE = "bmx-trees", "dance-twirl", "horsejump-high", "kite-surf", "parkour"
NAMES = "`greedy`", "`stable+video`", "`stable+video:delay=4`"


def results(detector: Detector, clip: Clip) -> list[Sequence[Detections]]:
    """The detections of each frame under `stable`, and then under each of `NAMES`."""
    images = [read_image(picture.path) for picture in clip.pictures]
    settings = [Setting.parse("stable"), Setting.parse("greedy")]
    stable, greedy = zip(*(detector.detect(image, settings) for image in images))
    return [stable, greedy, *(replayed(stable, images, delay) for delay in DELAYS)]


def replayed(found: Sequence[Detections], images: list[Array], delay: int) -> list[Detections]:
    stored = {image.tobytes(): own for image, own in zip(images, found)}
    setting = f"none+video:delay={delay}"
    return list(steady(lambda image: stored[image.tobytes()], images, nms=setting))


def as_frames(clip: Clip, found: Sequence[Detections]) -> list[Frame]:
    pairs = enumerate(zip(clip.pictures, found))
    return [Frame(0, index, picture.truth, own) for index, (picture, own) in pairs]


def mask_figures(detector: Detector, clip: Clip) -> list[list[object]]:
    frames = (as_frames(clip, found) for found in results(detector, clip)[1:])
    return [list(mask_accuracy(own, THRESHOLD, any_class=True).values()) for own in frames]


def point_figures(detector: Detector, clip: Clip) -> list[list[object]]:
    stable, *settings = results(detector, clip)
    rows = []
    for found in settings:
        lag = KeypointLag(THRESHOLD)
        for raw, shown in zip(found if found is settings[0] else stable, found):
            lag.add(raw, shown)
        jitter = video_steadiness(as_frames(clip, found), THRESHOLD)["keypoint_jitter"]
        rows.append([jitter, *lag.figures().values()])
    return rows


if __name__ == "__main__":
    clips = sorted(read_dataset(DATA / "davis").clips, key=lambda clip: clip.name)
    detector = load_detector(DATA / "weights/yolov8n-seg.onnx")
    masks = np.array([mask_figures(detector, clip) for clip in clips], float)
    gains = masks[..., 0] - masks[:, :1, 0]
    print_table(
        ["Masks", "IoU", "Change of IoU", "Gain on the clips left out of tuning", "Least gain"],
        (
            [
                name,
                *(f"{value:.3f}" for value in masks[:, column].mean(0)),
                f"{gains[1::2, column].mean():+.3f}",
                f"{gains[:, column].min():+.3f} ({clips[gains[:, column].argmin()].name})",
            ]
            for column, name in enumerate(NAMES)
        ),
    )
    detector = load_detector(DATA / "weights/yolo11n-pose.onnx")
    points = np.array([point_figures(detector, c) for c in clips if c.name in PEOPLE], float)
    print_table(
        ["Keypoints: mean (worst clip)", "Jitter", "Lag in frames", "Distance", "Furthest"],
        (
            [name, *(f"{own.mean():.3f} ({own.max():.3f})" for own in points[:, column].T)]
            for column, name in enumerate(NAMES)
        ),
    )
