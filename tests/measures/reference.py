"""The stability error as it is defined, slowly."""

from itertools import pairwise
from statistics import mean, stdev

from tests.support import iou


def plain_stability(frames):
    """`frames` is a list of ({id: label box}, detected boxes by falling score), of one class."""
    trajectories = {}
    for objects, detections in frames:
        found = {}
        for box in detections:
            free = [(iou(box, label), key) for key, label in objects.items() if key not in found]
            if free and max(free)[0] >= 0.5:
                found[max(free)[1]] = box
        for key, label in objects.items():
            trajectories.setdefault(key, []).append((label, found.get(key)))
    errors = []
    for steps in trajectories.values():
        residuals = [_residuals(label, box) for label, box in steps if box is not None]
        if residuals:
            changes = sum((a is None) != (b is None) for (_, a), (_, b) in pairwise(steps))
            x, y, scale, ratio = (stdev(v) if len(v) > 1 else 0 for v in zip(*residuals))
            errors.append((changes / max(len(steps) - 1, 1), x + y, scale + ratio))
    figures = dict(zip(["FE", "CPE", "SRE"], map(mean, zip(*errors))))
    matched = [box is not None for steps in trajectories.values() for _, box in steps]
    return figures | {"SE": sum(figures.values()), "N": len(errors), "recall": mean(matched)}


def _residuals(label, box):
    (xg, yg, wg, hg), (xp, yp, wp, hp) = (
        ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1) for x1, y1, x2, y2 in (label, box)
    )
    return (xp - xg) / wg, (yp - yg) / hg, (wp * hp / (wg * hg)) ** 0.5, (wp / hp) / (wg / hg)
