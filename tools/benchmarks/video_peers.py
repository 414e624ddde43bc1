"""The filters that the stabiliser is compared with, and the settings that each is tuned over.

One Euro and Kalman steady one object's box. Here they also get the plain parts of our design:
links by IoU and score, errors in box sizes, a running mean of the score, and a hold of two frames.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
import supervision as sv

from stable_nms_plugin.core.boxes import Array, centre, extent
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.overlap import best_pairs, overlaps

Filter = Callable[[Detections], Detections]
_POSITION, _VELOCITY = 0, 1


class LinkedFilter:
    """Keeps a state of shape `(objects, 5, 4)`. A subclass predicts and corrects it."""

    def __init__(self, score_rate: float) -> None:
        self.score_rate = score_rate
        self.last = Detections.none().with_values(state=np.zeros((0, 5, 4)), unseen=np.zeros(0))

    def predict(self, state: Array) -> Array:
        return state

    def correct(self, state: Array, measured: Array) -> Array:
        raise NotImplementedError

    def __call__(self, found: Detections) -> Detections:
        state = self.predict(self.last.state.copy())
        last = self.last.with_values(
            boxes=_corners(state), state=state, unseen=self.last.unseen + 1
        )
        overlap, weaker = overlaps(last, found), np.minimum(last.scores[:, None], found.scores)
        old, new = best_pairs(overlap * (overlap > 0.3) * np.sqrt(weaker))
        state, scores = np.zeros((len(found), 5, 4)), found.scores.astype(float)
        state[:, _POSITION] = np.hstack([centre(found.boxes), extent(found.boxes)])
        state[new] = self.correct(last.state[old], state[new, _POSITION])
        scores *= 0.75 if len(last) else 1  # a new box may be a false one
        scores[new] = last.scores[old] + self.score_rate * (found.scores[new] - last.scores[old])
        seen = Detections(_corners(state), scores, found.labels, state=state, unseen=0 * scores)
        held = (last.unseen <= 2) & (overlap.max(1, initial=0) < 0.7)
        held[old] = False
        faded = last[held].with_values(scores=0.9 * last.scores[held])
        self.last = Detections.concatenate([seen, faded])
        return Detections(self.last.boxes, self.last.scores, self.last.labels)


class OneEuro(LinkedFilter):
    """Casiez, Roussel and Vogel (CHI 2012), with cutoffs in cycles per frame."""

    def __init__(self, cutoff: float, beta: float, score_rate: float) -> None:
        super().__init__(score_rate)
        self.cutoff, self.beta = cutoff, beta

    def correct(self, state: Array, measured: Array) -> Array:
        position, velocity = state[:, _POSITION], state[:, _VELOCITY]
        velocity += _share(0.1) * ((measured - position) / measured[:, [2, 3, 2, 3]] - velocity)
        position += _share(self.cutoff + self.beta * np.abs(velocity)) * (measured - position)
        return state


class Kalman(LinkedFilter):
    """Constant velocity in the centre and the size. The noises are relative to a detection's."""

    def __init__(self, centre_noise: float, size_noise: float, score_rate: float) -> None:
        super().__init__(score_rate)
        self.noise = np.repeat([centre_noise, size_noise], 2)

    def predict(self, state: Array) -> Array:
        position, velocity, variance, covariance, velocity_variance = state.swapaxes(0, 1)
        velocity_variance += variance == 0  # a new object
        variance += variance == 0
        position += velocity
        variance += 2 * covariance + velocity_variance + self.noise / 3
        covariance += velocity_variance + self.noise / 2
        velocity_variance += self.noise
        return state

    def correct(self, state: Array, measured: Array) -> Array:
        position, velocity, variance, covariance, velocity_variance = state.swapaxes(0, 1)
        gain, velocity_gain = variance / (variance + 1), covariance / (variance + 1)
        velocity += velocity_gain * (measured - position)
        position += gain * (measured - position)
        velocity_variance -= velocity_gain * covariance
        covariance *= 1 - gain
        variance *= 1 - gain
        return state


class Supervision:
    """supervision's `ByteTrack`, followed by its `DetectionsSmoother`."""

    def __init__(self, matching: float = 0.8, length: int = 5) -> None:
        self.tracker = sv.ByteTrack(minimum_matching_threshold=matching)
        self.smoother = sv.DetectionsSmoother(length)

    def __call__(self, found: Detections) -> Detections:
        smooth = self.smoother.update_with_detections(track(self.tracker, found))
        if not len(smooth):
            return Detections.none()
        return Detections(smooth.xyxy, smooth.confidence, smooth.class_id)


def track(tracker: sv.ByteTrack, found: Detections) -> sv.Detections:
    found = found.at_least(0.1)  # the tracker reads nothing weaker
    given = sv.Detections(found.boxes, confidence=found.scores, class_id=found.labels)
    return tracker.update_with_detections(given)


def _share(cutoff: float | Array) -> float | Array:
    return 1 / (1 + 1 / (2 * np.pi * cutoff))


def _corners(state: Array) -> Array:
    middles, halves = state[:, _POSITION, :2], np.abs(state[:, _POSITION, 2:]) / 2
    return np.hstack([middles - halves, middles + halves])


def _grid(make: Callable[..., Filter], *axes: tuple[float, ...]) -> list[partial[Filter]]:
    return [partial(make, *values) for values in itertools.product(*axes)]


PEERS = {
    "one-euro": _grid(OneEuro, (0.01, 0.05, 0.25), (4, 16, 64), (0.2, 0.4)),
    "kalman": _grid(Kalman, (0.1, 1, 10), (0.03, 0.3, 3), (0.2, 0.4)),
    "supervision": _grid(Supervision, (0.8, 0.95), (2, 4)),
}
