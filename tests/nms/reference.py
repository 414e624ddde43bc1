"""The methods as they are defined, slowly."""

import math

import numpy as np

from tests.support import iou


def reference(boxes, scores, labels, method, threshold, overlap="iou", score=None):
    """Rows of (leader, box, score), by falling score."""
    by_smaller, everyone = overlap == "min", range(len(boxes))
    left, current, results = list(everyone), list(scores), []
    while left:
        leader = max(left, key=lambda i: (current[i], -i))
        left.remove(leader)
        near = {
            i: iou(boxes[leader], boxes[i], by_smaller) for i in left if labels[i] == labels[leader]
        }
        box, new_score = boxes[leader], current[leader]
        if method == "soft":
            for i in (i for i in near if near[i] > 0):
                current[i] *= math.exp(-(near[i] ** 2) / 0.5)
                if current[i] <= 1e-3:
                    left.remove(i)
            results.append((leader, box, new_score))
            continue
        cluster = {leader: 1.0} | {i: o for i, o in near.items() if o > threshold}
        left = [i for i in left if i not in cluster]
        if method.startswith("average"):
            weights = [
                scores[i] * (o if method == "average_iou" else 1) for i, o in cluster.items()
            ]
            box = np.average(boxes[list(cluster)], 0, weights)
            if score != "max":
                new_score = np.average(scores[list(cluster)], 0, weights)
        elif method == "stable":
            voters = [i for i in everyone if labels[i] == labels[leader]]
            for _ in range(2):
                closeness = [max(0, iou(box, boxes[i]) - max(threshold - 0.05, 0)) for i in voters]
                box = np.average(
                    boxes[voters], 0, np.sqrt(np.minimum(scores[voters], new_score)) * closeness
                )
        results.append((leader, box, new_score))
    return sorted(results, key=lambda row: (-row[2], row[0]))
