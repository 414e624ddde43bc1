"""`VideoStabilizer` beside supervision's tracker and smoother: YOLOX-nano on camera paths.

Our constants were chosen on the even images, so theirs are too: the lowest SE at which recall is
no lower than stock's, or else the best recall. The odd images are reported.
"""

import itertools
import warnings
from collections.abc import Callable

import numpy as np
from harness import DATA, one_thread, print_table, read_dataset, yolox

# isort: split
import supervision

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.formats.mot import MotFile
from stable_nms_plugin.measures import Detections, Frame, accuracy, stability
from stable_nms_plugin.pipeline.settings import parse_settings
from stable_nms_plugin.studies.footage import Footage, Motion

CONFIDENCE = 0.3
Video = list[Frame]
Filter = Callable[[Detections], Detections]


def ours() -> Filter:
    stabilizer = VideoStabilizer()
    return lambda found: Detections(*stabilizer.update(found.boxes, found.scores, found.labels)[:3])


def theirs(activation: float = 0.25, matching: float = 0.8, length: int = 5) -> Filter:
    tracker = supervision.ByteTrack(activation, minimum_matching_threshold=matching)
    smoother = supervision.DetectionsSmoother(length)

    def update(found: Detections) -> Detections:
        found = found.at_least(0.1)  # the tracker reads nothing weaker
        given = supervision.Detections(found.boxes, confidence=found.scores, class_id=found.labels)
        smooth = smoother.update_with_detections(tracker.update_with_detections(given))
        return (
            Detections(smooth.xyxy, smooth.confidence, smooth.class_id)
            if len(smooth)
            else found[:0]
        )

    return update


def figures(videos: list[Video], make: Callable[[], Filter] = lambda: lambda found: found) -> dict:
    frames = [
        f.with_detections(step(f.detections))
        for video in videos
        for step in [make()]
        for f in video
    ]
    return stability(frames, score_threshold=CONFIDENCE) | accuracy(frames, CONFIDENCE)


def detect(camera: str, numbers: range) -> tuple[list[Video], list[Video]]:
    footage, stock, stable = Footage(dataset, Motion(camera=camera), numbers), [], []
    for number in numbers:
        frames = [
            (frame, detector.detect(pixels, settings))
            for _, (pixels, frame) in footage.frames(number)
        ]
        for side, videos in enumerate((stock, stable)):
            videos.append([frame.with_detections(found[side]) for frame, found in frames])
    return stock, stable


def tuned(stock: list[Video], stable: list[Video]) -> tuple[float, float, int]:
    floor = figures(stock)["recall"]
    space = itertools.product((0.1, 0.2, 0.25), (0.8, 0.95), (2, 3, 5, 9))
    trials = {options: figures(stable, lambda o=options: theirs(*o)) for options in space}
    return min(trials, key=lambda o: (max(floor - trials[o]["recall"], 0), trials[o]["SE"]))


def show(title: str, results: dict[str, dict]) -> None:
    rows = (
        [name, *(f"{r[key]:.4f}" for key in ("SE", "FE", "CPE", "SRE")), str(r["N"])]
        + [f"{100 * r[key]:.1f}" for key in ("recall", "AP")]
        for name, r in results.items()
    )
    print_table([title, "SE", "FE", "CPE", "SRE", "N", "recall", "AP"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    one_thread()
    detector, settings = yolox(), parse_settings("greedy,stable")
    dataset = read_dataset(DATA / "coco").labelled_as(detector.classes)
    numbers = range(len(dataset.clips))
    options = tuned(*detect("smooth", numbers[0::2]))
    for camera in ("smooth", "abrupt"):
        stock, stable = detect(camera, numbers[1::2])
        results = {
            "stock": figures(stock),
            "stock, supervision's defaults": figures(stock, theirs),
            "`stable`": figures(stable),
            f"`stable`, supervision tuned {options}": figures(stable, lambda: theirs(*options)),
            "`stable+video`": figures(stable, ours),
        }
        show(camera, results)

    walkers = MotFile(DATA / "mot/MOT16-11/gt/gt.txt")
    tracked = walkers.read_results(DATA / "mot/MOT16-11/results.txt")
    video = [  # the tracker gives no scores
        Frame(0, index, picture.truth, Detections(found.boxes, np.ones(len(found)), found.labels))
        for index, (picture, found) in enumerate(zip(walkers.clip.pictures, tracked))
    ]
    show("MOT16-11", {"a tracker": figures([video]), "`+video`": figures([video], ours)})
