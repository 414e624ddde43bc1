"""Ways to steer a host's own routines without pasting them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import FunctionType
from typing import Any

from torch import Tensor

from ..core.detections import Detections
from ..pipeline.settings import Plan


def with_globals(function: Any, **names: Any) -> Any:
    """A copy of a host's function in which these global names mean something else.

    The hosts call NMS by its global name from the middle of long routines, and offer no hook. The
    copy runs the host's own code with our NMS in that place, and changes nothing for anyone else.
    """
    scope = function.__globals__ | names
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    copy.__annotations__ = function.__annotations__
    return copy


def write_back(
    boxes: Tensor, scores: Tensor, rows: Tensor, new: Tensor, new_scores: Tensor
) -> None:
    """Put each result in its leader's row, for a host that only reads `boxes[keep]`.

    Every site that this serves passes tensors that it has just made for itself.
    """
    boxes[rows] = new
    scores[rows] = new_scores


@contextmanager
def computed_once(owner: Any, method: str) -> Iterator[None]:
    """Within one image, let every call of this method return the first call's result."""
    original = getattr(owner, method)
    results: list[Any] = []

    def once(*arguments: Any, **keywords: Any) -> Any:
        if not results:
            results.append(original(*arguments, **keywords))
        return results[0]

    setattr(owner, method, once)
    try:
        yield
    finally:
        delattr(owner, method)


def share_earlier_stages(
    plans: Sequence[Plan], run: Callable[[Plan], Detections]
) -> list[Detections]:
    """Run once for each distinct choice of the stages before the last."""
    shared = cache(run)
    return [shared(plan[:-1]) for plan in plans]


def as_detections(boxes: Tensor, scores: Tensor, labels: Tensor) -> Detections:
    return Detections(
        *(t.numpy(force=True) for t in (boxes.float(), scores.float(), labels.long()))
    )
