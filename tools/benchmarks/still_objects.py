"""How much the boxes of still objects move, and what locking them does to labelled walkers.

Which objects are still is known, and is not taken from the stabiliser's own test. The photos
numbered from 6 on were left out when the constants were chosen.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from footage import LABELLED, Footage, boxes_only, filmed_photo, people, sample_video
from harness import print_table
from video_figures import score

from stable_nms_plugin import Detections, VideoStabilizer
from stable_nms_plugin.core.boxes import Array, centre, size_of
from stable_nms_plugin.core.overlap import assign, overlaps
from stable_nms_plugin.video.pixels.camera import move_boxes

THRESHOLD, DELAYS, FIRST_SECONDS = 0.3, (0, 4), 0.4
NAMES = "`greedy`", "no delay", "`delay=4`"
FIXED_PHOTOS, MOVING_PHOTOS = range(6, 12), range(4, 8)
CAR, TRUCK, BOTTLE, TABLE = 2, 7, 39, 60
#: For the left, middle and right third of the picture, the frames in which its bottle stands.
BOTTLES_STAND = (
    [*range(170), *range(420, 465), *range(890, 1189)],
    [*range(470), *range(750, 1189)],
    [*range(915), *range(1125, 1189)],
)

IsStill = Callable[[int, Detections], Array]


def everything(index: int, found: Detections) -> Array:
    return np.ones(len(found), bool)


def parked(index: int, found: Detections) -> Array:
    return np.isin(found.labels, [CAR, TRUCK])


def on_the_table(index: int, found: Detections) -> Array:
    stands = np.array([index in frames for frames in BOTTLES_STAND])
    thirds = (centre(found.boxes)[:, 0] * 3 // 640).astype(int)
    return (found.labels == TABLE) | ((found.labels == BOTTLE) & stands[thirds])


def settings(footage: Footage) -> Iterator[list[Detections]]:
    yield boxes_only(footage.detected("greedy"))
    for delay in DELAYS:
        yield footage.steadied(boxes_only(footage.detected()), delay)


def shown(footage: Footage, results: list[Detections]) -> list[tuple[int, Detections]]:
    first = round(FIRST_SECONDS * footage.rate)
    return [(n, found.at_least(THRESHOLD)) for n, found in enumerate(results) if n >= first]


def counts(footage: Footage, results: list[Detections], is_still: IsStill) -> Array:
    """The pairs of boxes in consecutive frames, those that differ by a pixel, and the blinks."""
    total = np.zeros(3, int)
    for (start, old), (end, new) in pairwise(shown(footage, results)):
        old, new = (one[is_still(start, one) & is_still(end, one)] for one in (old, new))
        rows, columns = assign(overlaps(old, new), 0.5)
        moves = (old.boxes[rows].round() != new.boxes[columns].round()).any(1)
        total += len(rows), moves.sum(), len(old) + len(new) - 2 * len(rows)
    return total


def jitters(footage: Footage, results: list[Detections]) -> Array:
    """How far each edge moves, in pixels, apart from the camera's true motion."""
    moves, frames = [], shown(footage, results)
    border = np.r_[0, 0, size_of(next(footage.images()))]
    for (start, old), (end, new) in pairwise(frames):
        motion = footage.homographies[end] @ np.linalg.inv(footage.homographies[start])
        old = old.with_values(boxes=move_boxes(motion, old.boxes))
        rows, columns = assign(overlaps(old, new), 0.5)
        inside = (np.abs(new.boxes[columns] - border) > 10).all(1)  # the border cuts the others
        moves.append(np.abs(new.boxes[columns] - old.boxes[rows])[inside].ravel())
    return np.concatenate(moves)


def fixed_cameras() -> Iterator[list[str]]:
    scenes = {
        "Photos with noise": ([filmed_photo(n, False) for n in FIXED_PHOTOS], everything),
        "PETS's parked cars": ([sample_video("PETS09-S2L1-whole")], parked),
        "Bottles and their table": ([sample_video("bottle-detection")], on_the_table),
    }
    for name, (clips, is_still) in scenes.items():
        totals = sum(np.array([counts(c, own, is_still) for own in settings(c)]) for c in clips)
        yield [name, *(f"{m / n:.1%} of {n:,}, {blinks} blinks" for n, m, blinks in totals)]


def moving_cameras() -> Iterator[list[str]]:
    clips = [filmed_photo(number, True) for number in MOVING_PHOTOS]
    edges = ([jitters(clip, own) for own in settings(clip)] for clip in clips)
    moves = np.array([[own.mean() for own in clip] for clip in edges if len(clip[0])])
    yield ["Mean", *(f"{mean:.2f} px" for mean in moves.mean(0))]
    yield ["Worst share of `greedy`", *(f"{share:.0%}" for share in (moves / moves[:, :1]).max(0))]


def walkers() -> Iterator[list[str]]:
    for footage in map(sample_video, LABELLED):
        found = boxes_only(footage.detected())
        for delay in DELAYS:
            blind = VideoStabilizer(delay=delay)
            size = size_of(next(footage.images()))
            without = [
                blind.update(f, size=size, time=n / footage.rate) for n, f in enumerate(found)
            ]
            sides = without[delay:] + blind.flush(), footage.steadied(found, delay)
            old, new = (score([footage.frames(people(own))], 0.4) for own in sides)
            formats = {"SE": ".3f", "N": ".0f", "AP": ".1f", "recall": ".1f", "precision": ".1f"}
            changes = (f"{old[key]:{form}} → {new[key]:{form}}" for key, form in formats.items())
            yield [footage.name, str(delay), *changes]


if __name__ == "__main__":
    print_table(["Boxes that move", *NAMES], fixed_cameras())
    print_table(["Jitter under a moving camera", *NAMES], moving_cameras())
    header = ["Without → with pixels", "Delay", "SE", "N", "AP", "Recall", "Precision"]
    print_table(header, walkers())
