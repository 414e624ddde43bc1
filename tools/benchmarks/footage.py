"""Videos with their pixels and labels, and a detector's output on them, which is computed once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from video_sets import CACHE, CLIPS, DATA, Video, load_set

from stable_nms_plugin import Detections, VideoStabilizer
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.core.boxes import Array, size_of
from stable_nms_plugin.core.frames import Frame, Truth
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.io.media.video_writing import write_video
from stable_nms_plugin.pipeline.settings import parse_settings
from stable_nms_plugin.sequences import Warp
from stable_nms_plugin.storage import format as stored

MASKS, POSES = "yolov8n-seg", "yolo11n-pose"
LABELLED = "MOT16-11", "PETS09-S2L1-whole", "TUD-Campus"
_RATE, _PHOTO_FRAMES, _SENSOR_NOISE = 25, 100, 3


@dataclass(frozen=True)
class Footage:
    """`homographies` map a photo to each frame of the video that was made from it."""

    name: str
    images: Callable[[], Iterator[Array]]
    rate: float = _RATE
    truths: list[Truth] | None = None
    homographies: list[Array] | None = None

    def detected(self, setting: str = "stable", model: str = MASKS) -> list[Detections]:
        """Each frame's detections under `greedy` or `stable`."""
        file, names = CACHE / f"{self.name}.{model}.npz", ["greedy", "stable"]
        if not file.exists():
            detector = load_detector(DATA / f"weights/{model}.onnx")
            settings, arrays = parse_settings(",".join(names)), {}
            found = (detector.detect(image, settings) for image in self.images())
            for name, column in zip(names, zip(*([*map(stored.compacted, f)] for f in found))):
                arrays |= stored.pack(column, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(stored.encode_arrays(arrays))
        arrays = stored.decode_arrays(file.read_bytes(), file, setting)
        return list(map(stored.expanded, stored.unpack(arrays, setting)))

    def steadied(self, found: list[Detections], delay: int) -> list[Detections]:
        stabilizer = VideoStabilizer(delay=delay)
        results = [
            stabilizer.update(own, size=size_of(image), time=index / self.rate, image=image)
            for index, (own, image) in enumerate(zip(found, self.images()))
        ]
        return results[delay:] + stabilizer.flush()

    def frames(self, found: list[Detections], sequence: int = 0) -> Video:
        truths = self.truths or [None] * len(found)
        return [
            Frame(sequence, index, truth, own, time=index / self.rate)
            for index, (truth, own) in enumerate(zip(truths, found))
        ]


def boxes_only(found: list[Detections]) -> list[Detections]:
    return [one.with_fields({}) for one in found]


def people(found: list[Detections]) -> list[Detections]:
    return [one[one.labels == 0] for one in found]


def sample_video(name: str) -> Footage:
    (path,) = DATA.glob(f"video/{name}.*")
    video, sequence, truths = VideoFile(path), name.removesuffix("-whole"), None
    if sequence in CLIPS:
        truths = [frame.truth for frame in load_set("people-nano")[CLIPS.index(sequence)]]
    return Footage(name, video.frames, video.rate, truths)


def davis(*folders: str) -> list[Footage]:
    clips = [clip for folder in folders for clip in read_dataset(DATA / folder).clips]
    return [
        Footage(c.name, partial(map, read_image, c.files), truths=[p.truth for p in c.pictures])
        for c in clips
    ]


def filmed_photo(number: int, camera_moves: bool) -> Footage:
    """One of COCO's photos with sensor noise and a slow change of light, as H.264."""
    photo = read_image(sorted((DATA / "coco/val2017").iterdir())[number])
    photo = photo[: len(photo) // 2 * 2, : photo.shape[1] // 2 * 2]
    size, rng = size_of(photo), np.random.default_rng(number)
    warps = [_swaying(n, rng) if camera_moves else Warp() for n in range(_PHOTO_FRAMES)]
    homographies = [warp.homography(size) for warp in warps]

    def film() -> Iterator[Array]:
        for index, warp in enumerate(warps):
            light = 1 + 0.08 * np.sin(index / 30)
            noise = cv2.randn(np.empty(photo.shape, np.float32), (0,) * 3, (_SENSOR_NOISE,) * 3)
            yield (light * warp.apply(photo) + noise).clip(0, 255).astype(np.uint8)

    path = CACHE / f"photo-{number}-{'moving' if camera_moves else 'fixed'}.mp4"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.setRNGSeed(number)
        write_video(path, film(), _RATE)
    return Footage(path.stem, VideoFile(path).frames, homographies=homographies)


def _swaying(index: int, rng: np.random.Generator) -> Warp:
    """A camera that pans, zooms and shakes."""
    right, down, turn = rng.normal(0, [1.5, 1.5, 0.15])
    right, down = right + 25 * np.sin(index / 20), down + 10 * np.sin(index / 31)
    return Warp(right, down, turn, zoom=1.15 + 0.05 * np.sin(index / 25), grow=False)
