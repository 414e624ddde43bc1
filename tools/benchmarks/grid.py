"""A grid's time as a share of its settings' run one by one, and whether their results are equal."""

import time

import numpy as np
from harness import FACES_WEIGHTS, faces_rcnn, one_thread, print_table, sample_images

from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.pipeline.detector import Detector
from stable_nms_plugin.pipeline.settings import grid


def measure(name: str, detector: Detector) -> list[str]:
    settings, images, spent, equal = (
        grid(detector.stages),
        sample_images("widerface", 2),
        np.zeros(2),
        True,
    )
    detector.detect(images[0], settings)
    for image in images:
        start = time.thread_time()
        together = detector.detect(image, settings)
        middle = time.thread_time()
        alone = [detector.detect(image, [setting])[0] for setting in settings]
        spent += middle - start, time.thread_time() - middle
        equal &= all(np.array_equal(a.boxes, b.boxes) for a, b in zip(together, alone))
    return [name, str(len(settings)), f"{spent[0] / spent[1]:.2f}", "yes" if equal else "no"]


if __name__ == "__main__":
    one_thread()
    detectors = {"MTCNN": load_detector("mtcnn", None, "cpu")}
    if FACES_WEIGHTS.exists():
        detectors["the small Faster R-CNN"] = faces_rcnn()
    print_table(
        ["", "settings", "grid ÷ one by one", "same boxes"],
        [measure(*pair) for pair in detectors.items()],
    )
