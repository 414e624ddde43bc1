"""The error of keypoints on Penn Action's real motion, with simulated noise, spikes and swaps.

The clips with even numbers served to choose our constants and One Euro's. The others are scored.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from footage import POSES, davis
from harness import DATA, print_table
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import savgol_filter

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.boxes import Array, area

#: The deviation of the noise in box sizes, the share of spikes, and that of swaps of two frames.
ERRORS = (0, 0, 0), (0.008, 0.005, 0), (0.02, 0.03, 0), (0.008, 0, 0.01)
SPIKE, RATE = 0.2, 25
MIRROR = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11]
HIP, KNEE, ANKLE = 11, 13, 15  # of COCO's person, on the left

Clip = tuple[Array, Array]  # points and boxes
Filter = Callable[[Array, Array], Array]


def clips(parity: int) -> list[Clip]:
    """Those in which every joint has a place in every frame."""
    with np.load(DATA / "penn_action.npz") as file:
        names = sorted(name[:4] for name in file.files if name.endswith("points"))[parity::2]
        found = [(file[f"{n}_points"][..., :2], file[f"{n}_boxes"]) for n in names]
    return [(p.astype(float), b.astype(float)) for p, b in found if p.min() > 1 and area(b).all()]


def error(method: Filter, data: list[Clip], noise: float, spikes: float, swaps: float) -> float:
    """The root mean square distance from the labels, in box sizes."""
    rng, squares = np.random.default_rng(0), []
    for points, boxes in data:
        sizes = np.sqrt(area(boxes))[:, None, None]
        deviations = np.where(rng.random((*points.shape[:2], 1)) < spikes, SPIKE, noise)
        given = points + rng.normal(size=points.shape) * deviations * sizes
        for frame in np.flatnonzero(rng.random(len(points)) < swaps):
            given[frame : frame + 2] = given[frame : frame + 2, MIRROR]
        squares.append((((method(given, boxes) - points) / sizes) ** 2).sum(2).ravel())
    return float(np.sqrt(np.concatenate(squares).mean()))


def ours(points: Array, boxes: Array, delay: int) -> Array:
    stabilizer, ids = VideoStabilizer(delay=delay), [0]
    results = [
        stabilizer.update(box[None], [0.9], landmarks=own[None], ids=ids)
        for own, box in zip(points, boxes)
    ]
    return np.array([one.landmarks[0] for one in results[delay:] + stabilizer.flush()])


def savitzky_golay(points: Array, boxes: Array | None = None) -> Array:
    return savgol_filter(points, 7, 2, axis=0)


def hampel_and_savitzky_golay(points: Array, boxes: Array) -> Array:
    windows = sliding_window_view(np.pad(points, [(3, 3), (0, 0), (0, 0)], "edge"), 7, 0)
    medians = np.median(windows, -1)
    deviations = 1.4826 * np.median(np.abs(windows - medians[..., None]), -1)
    return savitzky_golay(np.where(np.abs(points - medians) > 3 * deviations, medians, points))


def one_euro(points: Array, boxes: Array, cutoff: float, beta: float) -> Array:
    def share(frequency: Array | float) -> Array:
        return 1 / (1 + RATE / (2 * np.pi * frequency))

    results, speed = [points[0]], 0.0
    for now, size in zip(points[1:], np.sqrt(area(boxes[1:]))):
        speed += share(1.0) * (RATE * (now - results[-1]) / size - speed)
        results.append(results[-1] + share(cutoff + beta * np.abs(speed)) * (now - results[-1]))
    return np.array(results)


def best_one_euro(errors: tuple[float, float, float]) -> Filter:
    """The best setting for this very kind of error."""
    settings = product([1, 2, 4, 8, 16], [0, 1, 4, 16])
    methods, data = [partial(one_euro, cutoff=c, beta=b) for c, b in settings], clips(0)
    return min(methods, key=lambda method: error(method, data, *errors))


def knee_roughness(points: Array) -> float:
    """The mean size of the second difference of a knee's angle, in degrees."""
    thigh, shin = (points[:, joint, :2] - points[:, KNEE, :2] for joint in (HIP, ANKLE))
    angles = np.unwrap(np.angle((thigh @ [1, 1j]) / (shin @ [1, 1j])))
    return float(np.degrees(np.abs(np.diff(angles, 2))).mean())


def real_clip() -> list[str]:
    (footage,) = (clip for clip in davis("davis") if clip.name == "parkour")
    found = [one.by_score()[:1] for one in footage.detected(model=POSES)]
    raw, live, delayed = (
        np.array([one.points[0] for one in results])
        for results in (found, footage.steadied(found, 0), footage.steadied(found, 4))
    )
    return [f"{knee_roughness(own):.1f}°" for own in (raw, live, savitzky_golay(raw), delayed)]


if __name__ == "__main__":
    scored, rows = clips(1), []
    for errors in ERRORS:
        live = best_one_euro(errors), partial(ours, delay=0)
        delayed = savitzky_golay, hampel_and_savitzky_golay, partial(ours, delay=4)
        methods = lambda points, boxes: points, *live, *delayed
        title = "{:g}, {:.1%}, {:.0%}".format(*errors)
        rows.append([title, *(f"{error(method, scored, *errors):.4f}" for method in methods)])
    names = ["Raw", "One Euro", "No delay", "Savitzky-Golay", "After Hampel", "`delay=4`"]
    print_table([f"Noise, spikes, swaps ({len(scored)} clips)", *names], rows)
    print_table(["Knee, raw", "No delay", "Savitzky-Golay", "`delay=4`"], [real_clip()])
