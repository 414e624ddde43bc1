"""Score `VideoStabilizer` and its peers on five sets of real video and on camera paths.

    python tools/benchmarks/video.py                           # everything
    python tools/benchmarks/video.py delay=3,strength=2 --sets dance-yolox --no-tracker

A method is `default`, options of the stabiliser separated by commas, or a peer: `one-euro`,
`kalman` or `supervision`. A peer is tuned on the real sets other than the one that is scored.
"""

import argparse
import ast
import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import supervision as sv
from trackeval.metrics import CLEAR, HOTA
from video_peers import PEERS, Filter, track
from video_sets import REAL, THRESHOLDS, Video, load_set

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.overlap import overlaps
from stable_nms_plugin.measures import stability
from stable_nms_plugin.measures.accuracy import MatchedDetections
from stable_nms_plugin.measures.matching import contenders
from stable_nms_plugin.measures.video import lag

METHODS = [*PEERS, "default", "delay=5"]
COLUMNS = {
    **dict.fromkeys(["SE", "FE", "CPE", "SRE"], ".3f"),
    **{"N": "d", "recall": ".1f", "precision": ".1f", "AP": ".1f", "ΔSE": "+.1%", "ΔAP": "+.1f"},
    **{"lag": ".2f", "HOTA": ".1f", "switches": "d"},
}
Figures = dict[str, float]


def run(method: str, name: str) -> list[Video]:
    """The videos of a set, with the detections that a method makes of their raw ones."""
    videos = load_set(name)
    if method == "raw":
        return videos
    if method in PEERS:
        return filtered(videos, tuned(method, left_out=name))
    pairs = (option.split("=") for option in method.split(",") if option != "default")
    options, results = {key: ast.literal_eval(value) for key, value in pairs}, []
    for video in videos:
        stabilizer = VideoStabilizer(**options)
        steady = [stabilizer.update(frame.detections) for frame in video] + stabilizer.flush()
        results.append([f.with_detections(d) for f, d in zip(video, steady[-len(video) :])])
    return results


def filtered(videos: list[Video], make: Callable[[], Filter]) -> list[Video]:
    steps = [make() for _ in videos]
    return [[f.with_detections(step(f.detections)) for f in v] for step, v in zip(steps, videos)]


def tuned(peer: str, left_out: str) -> partial[Filter]:
    costs = sum(tuning_costs(peer, name) for name in REAL if name != left_out)
    return PEERS[peer][int(np.argmin(costs))]


@cache
def tuning_costs(peer: str, name: str) -> np.ndarray:
    """Each setting's change in SE, plus 10% for each point of AP that it loses beyond a half."""
    videos, threshold = load_set(name), THRESHOLDS[name]
    videos = [video[:80] for video in videos[:4]]
    raw = score(videos, threshold)
    trials = [score(filtered(videos, make), threshold) for make in PEERS[peer]]
    return np.array([t["SE"] / raw["SE"] + max(raw["AP"] - t["AP"] - 0.5, 0) / 10 for t in trials])


def score(videos: list[Video], threshold: float) -> Figures:
    """AP is of all boxes, with no limit on their number. The rest is of those over `threshold`."""
    frames = [frame for video in videos for frame in video]
    steady, matched = stability(frames, score_threshold=threshold), MatchedDetections(frames)
    scores, _, correct, _ = matched.at_half_overlap()
    precisions, _ = matched.groups[0].table(np.ones(matched.sequences), 0, limit=255)
    return steady | {
        "recall": 100 * steady["recall"],
        "precision": 100 * correct[scores >= threshold].mean(),
        "AP": 100 * np.nanmean(precisions),
    }


def score_tracks(videos: list[Video]) -> Figures:
    """TrackEval's HOTA and identity switches, after supervision's ByteTrack with its defaults."""
    sequences = dict(enumerate(map(tracked, videos)))
    hota, clear = (
        metric.combine_sequences({n: metric.eval_sequence(s) for n, s in sequences.items()})
        for metric in (HOTA(), CLEAR({"PRINT_CONFIG": False}))
    )
    return {"HOTA": 100 * hota["HOTA"].mean(), "switches": int(clear["IDSW"])}


def tracked(video: Video) -> dict[str, object]:
    """A video's tracks and labels, in the form that TrackEval's metrics take."""
    tracker, ids, similarities = sv.ByteTrack(), {"gt": [], "tracker": []}, []
    for frame in video:
        tracks = track(tracker, frame.detections)
        found = Detections(tracks.xyxy, np.ones(len(tracks)), ids=tracks.tracker_id)
        found, objects = contenders(frame.with_detections(found), None), frame.labelled.objects
        ids["gt"].append(objects.ids)
        ids["tracker"].append(found.ids)
        similarities.append(overlaps(objects, found))
    sequence = {"num_timesteps": len(video), "similarity_scores": similarities}
    for side, frames in ids.items():
        distinct = np.unique(np.concatenate(frames))
        sequence[f"{side}_ids"] = [np.searchsorted(distinct, frame) for frame in frames]
        sequence[f"num_{side}_ids"] = len(distinct)
        sequence[f"num_{side}_dets"] = sum(map(len, frames))
    return sequence


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def report(name: str, methods: list[str], with_tracker: bool) -> dict[str, Figures]:
    raw, threshold = load_set(name), THRESHOLDS[name]
    print()
    print_row(f"`{name}`", *COLUMNS)
    print_row(*["---"] * (len(COLUMNS) + 1))
    results: dict[str, Figures] = {}
    for method in ["raw", *methods]:
        videos = run(method, name)
        own = results[method] = score(videos, threshold)
        own["ΔSE"], own["ΔAP"] = (
            own["SE"] / results["raw"]["SE"] - 1,
            own["AP"] - results["raw"]["AP"],
        )
        if method != "raw":
            own["lag"] = lag(*([f for v in side for f in v] for side in (raw, videos)), threshold)
        if with_tracker and name in REAL and method not in PEERS:
            own |= score_tracks(videos)
        title = f"{method} {tuned(method, name).args}" if method in PEERS else method
        print_row(title, *(format(own[k], f) if k in own else "" for k, f in COLUMNS.items()))
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--sets", nargs="+", choices=THRESHOLDS, default=list(THRESHOLDS))
    parser.add_argument("--no-tracker", action="store_true", help="leave out HOTA, which is slow")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    reports = {
        name: report(name, arguments.methods, not arguments.no_tracker) for name in arguments.sets
    }
    if real := [reports[name] for name in reports if name in REAL]:
        print(f"\n| Mean of {len(real)} real sets | ΔSE | ΔAP |\n|---|---|---|")
        for method in arguments.methods:
            means = {key: np.mean([one[method][key] for one in real]) for key in ("ΔSE", "ΔAP")}
            print_row(method, *(format(mean, COLUMNS[key]) for key, mean in means.items()))
