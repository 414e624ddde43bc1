"""Steadiness with no labels: detections are linked to each other instead.

These figures have names of their own. They can't see a box that is steadily wrong, or late.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.boxes import Array, area, centre, clip_to, extent
from ..core.detections import Detections
from ..core.frames import Frame, Truth, by_sequence
from ..core.overlap import assign, overlaps
from ..sequences.labels import MIN_VISIBLE, move_boxes, move_detections, visible
from .regions import overlap_errors, repeatability, seen_in
from .trajectories import Sighting, Trajectories, mean

_LINK_IOU = 0.5
_VIDEO_LINK_IOU = 0.3  # lower, because the motion between video frames is not known
_VIDEO_GAP = 10  # frames for which a lost box may come back as the same track


class ViewPair(NamedTuple):
    """Overlap errors between a sequence's first frame and a later one, and the first's scores."""

    errors: Array
    scores: Array


def link_warped(frames: Sequence[Frame], score_threshold: float) -> Iterator[Sighting]:
    """Link detections after undoing the known warps. A track's mean box stands in for its label."""
    for sequence in by_sequence(frames):
        found = [_confident(frame, score_threshold) for frame in sequence]
        tracks, counts, links = Detections.none(), np.zeros(0), []
        for frame, detections in zip(sequence, found):
            back = move_detections(detections, np.linalg.inv(_geometry(frame)[0]))
            ids, new = _continue(tracks, back, _LINK_IOU)
            tracks = Detections.concatenate([tracks, back[new]])
            counts = np.append(counts, np.zeros(new.sum()))
            counts[ids] += 1
            tracks.boxes[ids] += (back.boxes - tracks.boxes[ids]) / counts[ids, None]
            links.append(ids)
        for frame, detections, ids in zip(sequence, found, links):
            homography, size = _geometry(frame)
            boxes, rows = move_boxes(tracks.boxes, homography), np.full(len(tracks), -1)
            rows[ids] = np.arange(len(ids))
            stands = visible(boxes, size) >= MIN_VISIBLE
            # A box that the border cuts changes shape for good reason: judge what is on the canvas.
            on_canvas = replace(detections, boxes=clip_to(detections.boxes, size))
            objects = Truth.of(clip_to(boxes, size), tracks.labels)[stands]
            yield Sighting(frame, objects, on_canvas, rows[stands])


def view_pairs(frames: Sequence[Frame], score_threshold: float) -> list[ViewPair]:
    pairs = []
    for first, *others in by_sequence(frames):
        start, start_size = _geometry(first)
        reference = _confident(first, score_threshold)
        for other in others:
            end, end_size = _geometry(other)
            between = end @ np.linalg.inv(start)
            a, b = reference, _confident(other, score_threshold)
            a = a[seen_in(a.boxes, between, end_size)]
            b = b[seen_in(b.boxes, np.linalg.inv(between), start_size)]
            errors = overlap_errors(a.boxes, b.boxes, between)
            pairs.append(ViewPair(np.where(a.labels[:, None] == b.labels, errors, 1), a.scores))
    return pairs


def pooled_repeatability(pairs: list[ViewPair], thresholds: Array) -> tuple[Array, Array]:
    """The correspondence count and the repeatability of all pairs of views together."""
    results = [repeatability(pair.errors, thresholds) for pair in pairs]
    counts = sum((result.correspondences for result in results), np.zeros(len(thresholds), int))
    return counts, counts / (sum(result.possible for result in results) or np.nan)


def summarise_tracks(tracks: Trajectories) -> dict[str, Any]:
    tracks = tracks.found
    return {
        "unsteadiness": mean(tracks.error),
        "flicker": mean(tracks.fragment),
        "jitter": mean(tracks.position + tracks.shape),
        "landmark_jitter": mean(tracks.landmarks),
        "tracks": len(tracks.ids),
    }


def video_steadiness(frames: Sequence[Frame], score_threshold: float) -> dict[str, Any]:
    """Flicker, and jitter as what is left after smooth motion, in video whose motion is unknown.

    Flicker is appearances and disappearances for each frame of the tracks' lives. Jitter comes from
    second differences, which steady motion does not reach; noise of deviation σ gives σ.
    """
    changes = steps = 0
    jitters, landmark_jitters, weights = [], [], []
    tracks = [track for video in by_sequence(frames) for track in _follow(video, score_threshold)]
    for positions, length, detections in tracks:
        ends = int(positions[0] > 0) + int(positions[-1] < length - 1)
        changes += 2 * int((np.diff(positions) > 1).sum()) + ends
        steps += positions[-1] - positions[0] + ends
        smooth = positions[2:] - positions[:-2] == 2
        if smooth.any():
            boxes, points = detections.boxes.astype(float), detections.landmarks
            width, height = np.log(extent(boxes)).T
            shape = np.column_stack([(width + height) / 2, width - height])
            jitters.append(
                _noise(centre(boxes), extent(boxes), smooth).sum()
                + _noise(shape, np.ones_like(shape), smooth).sum()
            )
            weights.append(smooth.sum())
            if points is not None:
                spread = _noise(points, np.sqrt(area(boxes))[:, None, None], smooth)
                landmark_jitters.append(np.hypot(*spread.T).mean())
    flicker = changes / float(steps) if steps else None
    jitter, landmark_jitter = (
        float(np.average(values, weights=weights)) if values else None
        for values in (jitters, landmark_jitters)
    )
    return {
        "unsteadiness": None if flicker is None or jitter is None else flicker + jitter,
        "flicker": flicker,
        "jitter": jitter,
        "landmark_jitter": landmark_jitter,
        "tracks": len(tracks),
        "boxes": sum(len(positions) for positions, _, _ in tracks),
    }


def _confident(frame: Frame, score_threshold: float) -> Detections:
    detections = frame.detections.at_least(score_threshold)
    boxes = detections.boxes if frame.size is None else clip_to(detections.boxes, frame.size)
    return detections[area(boxes) > 0]


def _geometry(frame: Frame) -> tuple[Array, tuple[int, int]]:
    if frame.homography is None or frame.size is None:
        raise ValueError(f"frame {frame.index} of sequence {frame.sequence} has no known warp")
    return frame.homography, frame.size


def _continue(tracks: Detections, detections: Detections, threshold: float) -> tuple[Array, Array]:
    """Each detection's track, numbered on from the last for those that start one; and which do."""
    ids = np.full(len(detections), -1)
    rows, columns = assign(overlaps(detections, tracks), threshold)
    ids[rows] = columns
    new = ids < 0
    ids[new] = len(tracks) + np.arange(new.sum())
    return ids, new


def _follow(video: list[Frame], score_threshold: float) -> list[tuple[Array, int, Detections]]:
    """For each track: its frames' positions, the length of the video, and its detections."""
    tracks: list[list[tuple[int, Detections]]] = []
    live: list[list[tuple[int, Detections]]] = []
    for position, frame in enumerate(video):
        live = [track for track in live if position - track[-1][0] <= _VIDEO_GAP]
        latest = Detections.concatenate([Detections.none(), *(track[-1][1] for track in live)])
        detections = _confident(frame, score_threshold)
        ids, new = _continue(latest, detections, _VIDEO_LINK_IOU)
        for row, track in enumerate(ids):
            if new[row]:
                tracks.append([])
                live.append(tracks[-1])
            live[track].append((position, detections[row : row + 1]))
    return [
        (np.array(positions), len(video), Detections.concatenate(rows))
        for positions, rows in (zip(*track) for track in tracks)
    ]


def _noise(values: Array, scale: Array, smooth: Array) -> Array:
    bends = (np.diff(values, 2, axis=0) / scale[1:-1])[smooth]
    return np.sqrt((bends**2).mean(0) / 6)
