"""The operator's result."""

from typing import TYPE_CHECKING, Generic, TypeVar

from typing_extensions import NamedTuple  # the standard one can be generic only from Python 3.11

from ..core.boxes import Array

if TYPE_CHECKING:
    from torch import Tensor

#: NumPy arrays give arrays, and tensors give tensors.
ArrayOrTensor = TypeVar("ArrayOrTensor", Array, "Tensor")


class Kept(NamedTuple, Generic[ArrayOrTensor]):
    """The detections that NMS keeps, one row for each cluster, in order of decreasing score.

    `indices` are the rows of the clusters' leaders in the input. `labels` and `extras` are None if
    they were not given.
    """

    indices: ArrayOrTensor
    boxes: ArrayOrTensor
    scores: ArrayOrTensor
    labels: ArrayOrTensor | None
    extras: ArrayOrTensor | None
