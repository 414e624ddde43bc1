"""What `--every` costs in accuracy and saves in CPU time, with YOLOv8n-seg.

`people` times `run --no-video` on MOTChallenge's clips, and scores what it wrote. `idle` does the
same on footage in which nothing happens for three quarters of the time. `davis` scores the masks of
`steady`, and counts the detected frames.

Usage: python tools/benchmarks/skipping.py [people] [idle] [davis]
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from harness import DATA, print_table
from video_sets import CLIPS, load_set

from stable_nms_plugin import Detections, run, score, steady
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.core.overlap import assign, overlaps
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.io.media.video_writing import write_video
from stable_nms_plugin.measures.shapes import mask_accuracy
from stable_nms_plugin.pipeline.detector import Detector

THRESHOLD = 0.3  # from which `run` draws a box
CHOICES = {
    "`--nms greedy`": {"nms": "greedy"},
    "`--every 8`": {"every": 8},
    "`--every auto`": {"every": "auto"},
}
DAVIS_SETTING = "stable+video:delay=4"  # the default of `run`


def people(detector: Detector) -> None:
    def rows(clip: str) -> Iterator[list[str]]:
        truths = [frame.truth for frame in load_set("people-nano")[CLIPS.index(clip)]]
        base = None
        for name, options in CHOICES.items():
            found, detected, seconds = timed_run(
                detector, DATA / f"video/{clip}.mp4", only="person", **options
            )
            (own,) = score(found, truths[: len(found)], confidence=THRESHOLD).runs
            base_error, base_seconds = base = base or (own.SE, seconds)
            yield [
                clip,
                name,
                f"{detected} of {len(found)}",
                f"{own.SE:.3f} ({own.SE / base_error - 1:+.0%})",
                str(own.N),
                *(f"{100 * share:.1f}" for share in (own.AP, own.recall, own.precision)),
                f"{1e3 * seconds / len(found):.0f} ({base_seconds / seconds:.1f}×)",
            ]

    header = ["Clip", "Options", "Detected", "SE", "N", "AP", "Recall", "Precision", "CPU ms"]
    print_table(header, (row for clip in CLIPS for row in rows(clip)))


def idle(detector: Detector) -> None:
    """Two idle seconds of `bottle-detection.mp4` are played to and fro, before a hand comes."""
    frames = list(islice(VideoFile(DATA / "video/bottle-detection.mp4").frames(), 450))
    to_and_fro = [*range(250, 300), *range(300, 250, -1)]
    order = *to_and_fro * 4, *range(250, 450)
    with tempfile.TemporaryDirectory() as folder:
        write_video(clip := Path(folder, "idle.mp4"), (frames[n] for n in order), 30)
        usual, _, usual_seconds = timed_run(detector, clip, nms="greedy")
        found, detected, seconds = timed_run(detector, clip, every="auto")
    pairs = [(old.at_least(THRESHOLD), new.at_least(THRESHOLD)) for old, new in zip(usual, found)]
    kept = sum(len(assign(overlaps(old, new), 0.5)[0]) for old, new in pairs)
    share = kept / sum(len(old) for old, _ in pairs)
    print_table(
        ["Idle footage", "Detected", "Share of the boxes of `greedy`", "Speed"],
        [
            [
                "`--every auto`",
                f"{detected} of {len(found)}",
                f"{share:.1%}",
                f"{usual_seconds / seconds:.1f}×",
            ]
        ],
    )


def timed_run(
    detector: Detector, clip: Path, **options: object
) -> tuple[list[Detections], int, float]:
    """The boxes in each frame, the number of detected frames, and the CPU time of all threads."""
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        result = run(detector, clip, out, video=False, **options)
        seconds = time.process_time() - start
        rows = np.loadtxt(result.mot_files[0], delimiter=",")
    corners = rows[:, 2:4] - 1  # MOT's first pixel is (1, 1)
    found = Detections(np.hstack([corners, corners + rows[:, 4:6]]), rows[:, 6])
    return [found[rows[:, 0] == n + 1] for n in range(result.frames)], result.detected, seconds


def davis(detector: Detector) -> None:
    detect, known, asked = detector.detect_batch, {}, []

    def remembered(images: list[np.ndarray], settings: list) -> list[list[Detections]]:
        """Counts the frames, and spares the detector those that it has seen."""
        keys = [hash(image.tobytes()) for image in images]
        asked.extend(keys)
        for key, image in zip(keys, images):
            if key not in known:
                (known[key],) = detect([image], settings)
        return [known[key] for key in keys]

    detector.detect_batch = remembered
    table = {}
    for clip in read_dataset(DATA / "davis").clips:
        table[clip.name] = []
        for every in 1, "auto", 8:
            asked.clear()
            results = steady(detector, clip.files[0].parent, nms=DAVIS_SETTING, every=every)
            frames = [Frame(0, n, clip.pictures[n].truth, own) for n, own in enumerate(results)]
            table[clip.name] += [mask_accuracy(frames, THRESHOLD, True)["mask_iou"], len(asked)]
    del detector.detect_batch
    table["Mean"] = np.mean(list(table.values()), 0)
    print_table(
        ["Clip", "IoU, every frame", "`--every auto`", "Detected", "`--every 8`"],
        (
            [name, f"{whole:.3f}", f"{auto:.3f}", f"{count:.0f} of {frames:.0f}", f"{eighth:.3f}"]
            for name, (whole, frames, auto, count, eighth, _) in table.items()
        ),
    )


if __name__ == "__main__":
    parts = {"people": people, "idle": idle, "davis": davis}
    yolo = load_detector(DATA / "weights/yolov8n-seg.onnx")
    timed_run(yolo, DATA / "video/TUD-Campus.mp4", every=8)  # compiles the kernels
    for part in sys.argv[1:] or parts:
        parts[part](yolo)
