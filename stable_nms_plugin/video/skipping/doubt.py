"""How far detections can still be trusted while they are carried along the flow."""

import numpy as np

from ...core.boxes import Array, area
from ...core.detections import Detections
from ...core.overlap import overlaps
from ..pixels.image import FrameImage
from ..pixels.propagation import follow, median_move, points_in, shifted

_WATCHED, _MOST_WATCHED = 0.2, 12  # the least score of a box that is watched, and their number

# Each frame adds two squares to the doubt, and squares keep the noise of calm video small. They are
# of the share of points that disagree with their box, and of how wrong the boxes were last time.
_MOST_DOUBT = 0.8
_APART = 0.03  # box sizes by which a point's move may differ from that of its box
_WRONG = 0.5  # the error in IoU or score that counts as much as all points disagreeing


class Doubt:
    """Follows the last detections through a shot, and notices when they are out of date."""

    def __init__(self) -> None:
        self._image: FrameImage | None = None
        self._found = Detections.none()
        self._doubt = self._error = 0.0

    def restart(self, found: Detections) -> None:
        """Take new detections. The more they differ from the carried ones, the less they last."""
        found = Detections(found.boxes, found.scores)[area(found.boxes) > 0]
        found = found.at_least(_WATCHED).by_score()[:_MOST_WATCHED]
        old, new = self._found.scores[:, None], found.scores
        likeness = overlaps(self._found, found) * np.minimum(old, new) / np.maximum(old, new)
        best = np.concatenate([likeness.max(1, initial=0), likeness.max(0, initial=0)])
        self._error = _mean_over(Detections.concatenate([self._found, found]), 1 - best)
        self._found, self._doubt = found, 0.0

    def is_too_high(self, image: FrameImage | None) -> bool:
        """Go on to the next frame, and say whether it needs the detector."""
        last, self._image = self._image, image
        if last is None or image is None or last.size != image.size:
            return True
        moves = follow(points_in(self._found.boxes), last, image)
        shifts, sizes = median_move(moves), np.sqrt(area(self._found.boxes))
        agree = np.linalg.norm(moves - shifts[:, None], axis=2) < _APART * sizes[:, None]
        self._doubt += _mean_over(self._found, 1 - agree.mean(1)) ** 2 + (self._error / _WRONG) ** 2
        self._found = shifted(self._found, shifts)
        return self._doubt > _MOST_DOUBT


def _mean_over(found: Detections, values: Array) -> float:
    """The mean of a value for each box, in which large and confident boxes count most."""
    weights = found.scores**2 * area(found.boxes)
    return float(weights @ values / weights.sum()) if weights.any() else 0.0
