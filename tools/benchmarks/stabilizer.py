"""`VideoStabilizer`'s time for 100 objects, beside supervision's tracker and smoother."""

import itertools

import numpy as np
from harness import clustered, one_thread, print_table, race
from video import ours, theirs

from stable_nms_plugin.measures import Detections

if __name__ == "__main__":
    one_thread()
    boxes, scores, labels = (
        tensor[:1000:10].numpy() for tensor in clustered(10_000, 1, 0.5, 2000)[:3]
    )
    noises = np.random.default_rng(0).normal(size=(50, *boxes.shape))
    frames = itertools.cycle([Detections(boxes + noise, scores, labels) for noise in noises])
    steps = {"`VideoStabilizer`": ours(), "supervision": theirs()}
    times = race({name: lambda step=step: step(next(frames)) for name, step in steps.items()}, 10)
    print_table(["", "ms a frame"], ([name, f"{t * 1e3:.2f}"] for name, t in times.items()))
