"""`VideoStabilizer` beside supervision's tracker and smoother: YOLOX-nano on camera paths.

Our constants were chosen on the even images, so theirs are too: the lowest SE at which recall is
no lower than stock's, or else the best recall. The odd images are reported.
"""

import itertools
import warnings
from collections.abc import Callable

import numpy as np
from harness import DATA, clustered, one_thread, print_table, race, read_dataset, yolox

# isort: split
import supervision

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.measures import Detections, Frame, accuracy, stability
from stable_nms_plugin.settings import parse_settings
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
        rows = (
            [name, *(f"{r[key]:.4f}" for key in ("SE", "FE", "CPE", "SRE")), str(r["N"])]
            + [f"{100 * r[key]:.1f}" for key in ("recall", "AP")]
            for name, r in results.items()
        )
        print_table([camera, "SE", "FE", "CPE", "SRE", "N", "recall", "AP"], rows)

    boxes, scores, labels = (tensor[::10].numpy() for tensor in clustered(10_000, 1, 0.5, 2000)[:3])
    rng, steps = np.random.default_rng(0), {"VideoStabilizer": ours(), "supervision": theirs()}
    noisy = itertools.cycle(
        [
            Detections(boxes[:100] + rng.normal(size=(100, 4)), scores[:100], labels[:100])
            for _ in range(50)
        ]
    )
    times = race({name: lambda step=step: step(next(noisy)) for name, step in steps.items()})
    print_table(
        ["100 objects", "ms a frame"], ([name, f"{t * 1e3:.2f}"] for name, t in times.items())
    )
