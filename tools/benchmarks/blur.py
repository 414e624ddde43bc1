"""How well `--blur` hides heads and faces when the detector misses half of the frames.

Every other run of 12 frames has its detections removed. Those boxes are the reference: MTCNN's
faces, and on DAVIS the head of the labelled person, from the keypoints of YOLO11n-pose.
"""

import time
from collections.abc import Iterator

import av
import numpy as np
from harness import DATA, one_thread, print_table

from stable_nms_plugin import Detections, steady
from stable_nms_plugin.core.boxes import Array, extent, size_of
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.drawing.blur import Blurring
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.video.pixels.image import FrameImage

RUN = 12
HEAD = 0.15  # of the longer side of a person's box
Scene = tuple[str, list[Array], list[Detections]]


def faces() -> Iterator[Scene]:
    for name in ("again", "book"):
        with av.open(DATA / f"video/{name}.mkv") as video:
            images = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        yield name, images, [found.by_score()[:1] for found in detected("mtcnn", images)]


def heads() -> Iterator[Scene]:
    for name in ("bmx-trees", "dance-twirl", "horsejump-high", "kite-surf", "parkour"):
        images, masks = (
            list(map(read_image, sorted((DATA / "davis" / kind / "480p" / name).iterdir())))
            for kind in ("JPEGImages", "Annotations")
        )
        people = detected(DATA / "weights/yolo11n-pose.onnx", images)
        yield name, images, list(map(labelled_head, people, masks))


def detected(detector: object, images: list[Array]) -> list[Detections]:
    return list(steady(detector, images, nms="greedy", confidence=0.4))


def labelled_head(people: Detections, mask: Array) -> Detections:
    if not len(people):
        return people
    centres, half = people.points[:, :5, :2].mean(1), HEAD / 2 * extent(people.boxes).max(1)
    x, y = centres.clip(0, np.subtract(size_of(mask), 1)).astype(int).T
    found = Detections(np.tile(centres, 2) + half[:, None] * [-1, -1, 1, 1], people.scores)
    return found[mask[y, x, 0] > 0].by_score()[:1]


def measure(name: str, images: list[Array], reference: list[Detections]) -> list[str]:
    blurring, ready, start = Blurring[int](), [], time.process_time()
    for n, (pixels, found) in enumerate(zip(images, reference)):
        kept = found[: 1 - n // RUN % 2]
        ready += blurring.add(n, Frame(0, n, None, kept), kept, FrameImage(pixels))
    ready += blurring.flush()
    milliseconds = 1000 * (time.process_time() - start) / len(images)
    hidden, shares = [], []
    for n, pixels in ready:
        touched = (pixels != images[n]).any(-1)
        shares.append(touched.mean())
        for left, top, right, bottom in reference[n].boxes.clip(0).round().astype(int):
            hidden += [touched[top:bottom, left:right].mean() >= 0.95] * (n // RUN % 2)
    touched = f"{np.mean(shares):.0%} ({max(shares):.0%})"
    return [name, f"{sum(hidden)} of {len(hidden)}", touched, f"{milliseconds:.1f}"]


if __name__ == "__main__":
    one_thread()
    print_table(
        ["Clip", "Missed frames that stay hidden", "Picture changed, mean (most)", "ms a frame"],
        [measure(*scene) for scenes in (faces(), heads()) for scene in scenes],
    )
