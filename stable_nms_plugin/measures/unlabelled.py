"""Steadiness of warped stills that have no labels: detections are linked to each other instead.

These figures have names of their own. They can't see a box that is steadily wrong.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np

from ..core.boxes import Array, clip_to
from ..core.detections import Detections
from ..core.frames import Frame, Truth, by_sequence
from ..sequences.labels import MIN_VISIBLE, move_boxes, move_detections, visible
from .linking import confident, link
from .regions import overlap_errors, repeatability, seen_in
from .trajectories import Sighting, Trajectories, mean

_LINK_IOU = 0.5


class TrackFigures(TypedDict):
    unsteadiness: float | None
    flicker: float | None
    jitter: float | None
    jitter_pixels: float | None
    keypoint_jitter: float | None
    tracks: int


class ViewPair(NamedTuple):
    """Overlap errors between a sequence's first frame and a later one, and the first's scores."""

    errors: Array
    scores: Array


def link_warped(frames: Sequence[Frame], score_threshold: float | None) -> Iterator[Sighting]:
    """Link detections after undoing the known warps. A track's mean box stands in for its label."""
    for sequence in by_sequence(frames):
        found = [_confident(frame, score_threshold) for frame in sequence]
        tracks, counts, links = Detections.none(), np.zeros(0), []
        for frame, detections in zip(sequence, found):
            back = detections.with_values(fields={})
            back = move_detections(back, np.linalg.inv(_geometry(frame)[0]))
            ids, new = link(tracks, back, _LINK_IOU)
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


def view_pairs(frames: Sequence[Frame], score_threshold: float | None) -> list[ViewPair]:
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


def summarise_tracks(tracks: Trajectories) -> TrackFigures:
    tracks = tracks.found
    return {
        "unsteadiness": mean(tracks.error),
        "flicker": mean(tracks.fragment),
        "jitter": mean(tracks.position + tracks.shape),
        "jitter_pixels": mean(tracks.pixels),
        "keypoint_jitter": mean(tracks.keypoints),
        "tracks": len(tracks.ids),
    }


def _confident(frame: Frame, score_threshold: float | None) -> Detections:
    return confident(frame.detections, score_threshold, frame.size)


def _geometry(frame: Frame) -> tuple[Array, tuple[int, int]]:
    if frame.homography is None or frame.size is None:
        raise ValueError(f"frame {frame.index} of sequence {frame.sequence} has no known warp")
    return frame.homography, frame.size
