"""Ways to steer a host's own routines without pasting them."""

import copy
from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType
from typing import TypeVar, cast

from torch import Tensor, nn

from ..core.detections import Detections
from ..pipeline.settings import Plan

Module = TypeVar("Module", bound=nn.Module)
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., object])


def with_globals(function: Function, **names: object) -> Function:
    """A copy of a host's function in which these global names mean something else.

    The hosts call NMS by its global name from the middle of long routines, and offer no hook. The
    copy runs the host's own code with our NMS in that place, and changes nothing for anyone else.
    """
    assert isinstance(function, FunctionType)
    scope = function.__globals__ | names
    twin = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    twin.__annotations__, twin.__kwdefaults__ = function.__annotations__, function.__kwdefaults__
    return cast(Function, twin)


def renamed(method: Function, name: str) -> Function:
    """A parent's method under another name, for TorchScript, which does not know `super()`."""
    twin = with_globals(method)
    twin.__name__ = name
    return twin


def copy_sharing_weights(model: Module) -> Module:
    """A copy that can be changed freely, and that takes no memory for weights of its own."""
    return copy.deepcopy(model, {id(t): t for t in (*model.parameters(), *model.buffers())})


def with_attributes(module: Module, **attributes: object) -> Module:
    """A shallow copy of a module with these attributes replaced, cheap enough for one call."""
    twin = copy.copy(module)
    twin._modules = module._modules.copy()
    for name, value in attributes.items():
        setattr(twin, name, value)
    return twin


def stabilize_snippet(adapter: str | None, setting: str) -> str:
    return f"from {adapter} import stabilize\n\nmodel = stabilize(model, nms={setting!r})"


def write_back(
    boxes: Tensor, scores: Tensor, rows: Tensor, new_boxes: Tensor, new_scores: Tensor
) -> None:
    """Put each result in its leader's row, for a host that only reads `boxes[keep]`.

    Every site that this serves passes tensors that it has just made for itself.
    """
    boxes[rows] = new_boxes
    scores[rows] = new_scores


def share_earlier_stages(plans: Sequence[Plan], run: Callable[[Plan], Result]) -> list[Result]:
    """Run once for each distinct choice of the stages before the last."""
    shared = cache(run)
    return [shared(plan[:-1]) for plan in plans]


def as_detections(boxes: Tensor, scores: Tensor, labels: Tensor) -> Detections:
    return Detections(
        *(t.numpy(force=True) for t in (boxes.float(), scores.float(), labels.long()))
    )
