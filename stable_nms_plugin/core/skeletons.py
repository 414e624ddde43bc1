"""The names and limbs of well-known sets of keypoints."""

from itertools import pairwise
from typing import NamedTuple


class Skeleton(NamedTuple):
    """The name of each point, and the pairs of points, counted from 0, that a limb joins."""

    names: tuple[str, ...]
    limbs: tuple[tuple[int, int], ...] = ()


def _skeleton(names: str, *chains: str) -> Skeleton:
    points = names.split()
    paths = [[points.index(name) for name in chain.split()] for chain in chains]
    return Skeleton(tuple(points), tuple(limb for path in paths for limb in pairwise(path)))


#: COCO's person.
BODY = _skeleton(
    "nose left_eye right_eye left_ear right_ear left_shoulder right_shoulder left_elbow right_elbow"
    " left_wrist right_wrist left_hip right_hip left_knee right_knee left_ankle right_ankle",
    "left_wrist left_elbow left_shoulder right_shoulder right_elbow right_wrist",
    "left_ankle left_knee left_hip right_hip right_knee right_ankle",
    "left_hip left_shoulder left_ear left_eye nose",
    "right_hip right_shoulder right_ear right_eye nose",
    "left_eye right_eye",
)
#: The face of MTCNN, RetinaFace and their kin. Here, left and right are those of the picture.
FACE = _skeleton(
    "left_eye right_eye nose mouth_left mouth_right",
    "left_eye nose mouth_left mouth_right nose right_eye",
)
_KNOWN = {len(skeleton.names): skeleton for skeleton in (BODY, FACE)}


def skeleton_of(count: int) -> Skeleton:
    """Models do not name their points, so a set is known by their number. Others have no limbs."""
    return _KNOWN.get(count) or Skeleton(tuple(f"point_{n}" for n in range(count)))
