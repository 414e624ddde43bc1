"""Dense optical flow between neighbouring frames, which OpenCV computes."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...core.boxes import Array, size_of
from .image import FrameImage
from .opencv import opencv

# The flow is computed from patches this far apart, in this many rounds. OpenCV's own 4 and 12 take
# nearly twice as long, and add 0.003 to the masks' IoU on DAVIS.
_STRIDE, _ROUNDS = 6, 6
# How well a place matches for each change of its grey level along the flow.
_MATCH = np.exp(-((np.arange(256, dtype=np.float32) / 15) ** 2))


class Flow(NamedTuple):
    """Where each place of one frame is in another."""

    moves: Array  # `(rows, columns, 2)`: a grid over the picture, in the unit of the boxes
    match: Array  # `(rows, columns)`: how alike the two frames are along it, from 0 to 1
    picture: Array  # the box that the grid spans

    def follow(self, places: Array) -> Array:
        """Where `(P, 2)` places go."""
        return places + sample(self.moves, self.picture, places[None], "edge")[0]


# The keys are weak, so a flow is forgotten with either of its frames.
_known: WeakKeyDictionary[FrameImage, WeakKeyDictionary[FrameImage, Flow]] = WeakKeyDictionary()


def dense_flow(start: FrameImage, end: FrameImage) -> Flow:
    """The flow to a neighbouring frame of the same size. It is computed only once."""
    flows = _known.setdefault(start, WeakKeyDictionary())
    if end not in flows:
        flows[end] = _compute(start, end)
    return flows[end]


def _compute(start: FrameImage, end: FrameImage) -> Flow:
    cv2, here = opencv(), start.small
    method = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    method.setFinestScale(0)
    method.setPatchStride(_STRIDE)
    method.setGradientDescentIterations(_ROUNDS)
    moves = method.calc(here, end.small, None)
    whole = np.array([0, 0, *size_of(here)])
    there = sample(end.small, whole, places_in(whole, here.shape) + moves, "edge")
    match = cv2.LUT(cv2.blur(cv2.absdiff(here, there), (5, 5)), _MATCH)
    moves = cv2.transform(moves, np.diag(np.divide(start.size, size_of(here))))
    return Flow(moves, match, np.array([0.0, 0, *start.size]))


def sample(grid: Array, box: Array, places: Array, outside: str = "zero") -> Array:
    """The values of a grid that spans `box`, at a `(rows, columns, 2)` array of places."""
    cv2 = opencv()
    scale = np.divide(grid.shape[1::-1], box[2:] - box[:2])
    cells = cv2.transform(places, np.column_stack([np.diag(scale), -box[:2] * scale - 0.5]))
    border = cv2.BORDER_REPLICATE if outside == "edge" else cv2.BORDER_CONSTANT
    return cv2.remap(grid, cells, None, cv2.INTER_LINEAR, borderMode=border)


def places_in(box: Array, shape: tuple[int, ...]) -> Array:
    """The centres of the cells of a grid that spans `box`, as `(rows, columns, 2)`."""
    places = np.empty((*shape, 2), np.float32)
    places[..., 0] = box[0] + (np.arange(shape[1]) + 0.5) * ((box[2] - box[0]) / shape[1])
    places[..., 1].T[:] = box[1] + (np.arange(shape[0]) + 0.5) * ((box[3] - box[1]) / shape[0])
    return places
