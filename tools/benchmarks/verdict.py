"""How often the verdict without labels agrees with the one with them, on six-second clips.

Each clip's raw detections are compared with the stabiliser's two defaults, and with five settings
that are bad on purpose. The verdict's limits were chosen on the first three sets, and two were
tightened after a look at the others.
"""

import argparse
from collections import Counter
from collections.abc import Iterator

import numpy as np
from video_sets import SMALL_DETECTOR, THRESHOLDS, Video, load_set

from stable_nms_plugin import Detections, Results, VideoStabilizer, score
from stable_nms_plugin.core.boxes import extent

CHOSEN_ON = ["mot17-yolox", "people-frcnn", "dance-yolox"]
HELD_OUT = ["people-nano", "kitti-pointrcnn", SMALL_DETECTOR]
SECONDS = 6
THRESHOLD = 0.3  # the verdict's own; each set's scores are scaled so that its threshold is there
GOOD = ("default", "delay=4")
Run = list[Detections]


def steadied(clip: Video, **options: int) -> Run:
    stabilizer = VideoStabilizer(**options)
    shown = [stabilizer.update(frame.detections, time=frame.time) for frame in clip]
    return (shown + stabilizer.flush())[-len(clip) :]


def frozen(run: Run) -> Iterator[Detections]:
    """A box stays where it is until an edge is off by a quarter of its size."""
    held: dict[int, np.ndarray] = {}
    for found in run:
        for track, box in zip(found.ids, found.boxes):
            off = np.abs(box - held.setdefault(track, box)) / np.tile(extent(box), 2)
            held[track] = box if off.max() > 0.25 else held[track]
        yield found.with_values(boxes=np.array([held[track] for track in found.ids]))


def trailing(run: Run) -> Iterator[Detections]:
    """An exponential average, which is two frames behind."""
    means: dict[int, np.ndarray] = {}
    for found in run:
        means = {i: (box + 2 * means.get(i, box)) / 3 for i, box in zip(found.ids, found.boxes)}
        yield found.with_values(boxes=np.array(list(means.values())))


def late(run: Run) -> Iterator[Detections]:
    """An object is shown from its sixth frame on."""
    ages: Counter[int] = Counter()
    for found in run:
        ages.update(found.ids[found.scores >= THRESHOLD].tolist())
        yield found[np.array([ages[track] > 5 for track in found.ids], bool)]


def hiding(run: Run) -> Iterator[Detections]:
    """The objects with the lowest mean scores, which have a tenth of the boxes, are left out."""
    every = Detections.concatenate(run).at_least(THRESHOLD)
    means = np.bincount(every.ids, every.scores)[every.ids] / np.bincount(every.ids)[every.ids]
    hidden = every.ids[means <= np.quantile(means, 0.1)] if len(every) else []
    return (found[~np.isin(found.ids, hidden)] for found in run)


def lingering(run: Run) -> Iterator[Detections]:
    """An object's last box stays for ever."""
    shown = run[0].at_least(THRESHOLD)
    for found in run:
        found = found.at_least(THRESHOLD)
        shown = Detections.concatenate([found, shown[~np.isin(shown.ids, found.ids)]])
        yield shown


BAD = {spoil.__name__: spoil for spoil in (frozen, trailing, late, hiding, lingering)}


def clips(name: str, most: int) -> Iterator[Video]:
    for video in load_set(name):
        length = round(SECONDS / (video[1].time - video[0].time))
        starts = range(0, max(len(video) - length, 0) + 1, length)
        parts = (video[start : start + length] for start in starts[:most])
        yield from (part for part in parts if any(len(frame.truth.objects) for frame in part))


def verdicts(clip: Video, threshold: float) -> tuple[Results, Results]:
    """With and without labels."""
    runs = {"raw": [frame.detections for frame in clip]}
    runs |= {"default": steadied(clip), "delay=4": steadied(clip, delay=4)}
    runs = {
        name: [
            Detections(one.boxes, one.scores * THRESHOLD / threshold, ids=one.ids) for one in run
        ]
        for name, run in runs.items()
    }
    runs |= {name: list(spoil(runs["delay=4"])) for name, spoil in BAD.items()}
    shown = {name: sum(len(one.at_least(THRESHOLD)) for one in run) for name, run in runs.items()}
    if shown["lingering"] < 1.1 * shown["delay=4"]:  # hardly anyone leaves, so it is not bad here
        del runs["lingering"]
    return score(runs, [frame.truth for frame in clip]), score(runs)


def tally(labelled: Results, unlabelled: Results) -> dict[str, int]:
    counts = {"Clips": 1, "Same decision": labelled.verdict.decision == unlabelled.verdict.decision}
    for side, results in ("with labels", labelled), ("without", unlabelled):
        counts[f"Stabiliser advised {side}"] = results.best in GOOD
        counts[f"Undecided {side}"] = results.verdict.decision == "not enough data"
        counts[f"Bad setting advised {side}"] = results.best in BAD
    # By the labels, the advice is right if the setting is steadier and within every limit.
    advice = unlabelled.best
    counts["Advice right by the labels"] = advice in GOOD and (
        advice not in labelled.record["verdict"]["excluded"]
        and (labelled[advice].SE or 0) < (labelled["raw"].SE or 0)
    )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=1, help="the most from each sequence")
    parser.add_argument("--sets", nargs="+", default=CHOSEN_ON + HELD_OUT)
    options = parser.parse_args()
    for name in options.sets:
        counts = Counter[str]()
        for clip in clips(name, options.clips):
            counts.update(tally(*verdicts(clip, THRESHOLDS.get(name, THRESHOLD))))
        if name == options.sets[0]:
            print(f"| Set | {' | '.join(counts)} |\n{'|---' * (len(counts) + 1)}|")
        print(f"| {name} | {' | '.join(str(int(n)) for n in counts.values())} |", flush=True)


if __name__ == "__main__":
    main()
