"""The route that tensors take: through the CPU kernels, or through tensor operations."""

from collections.abc import Iterable, Sequence
from enum import Enum

import torch
from torch import Tensor

from ..core.boxes import Array
from .arrays import suppress_arrays
from .kept import Kept
from .options import Options, check_shapes
from .tensor_path import suppress_on_device
from .transfer import to_cpu, to_device

if not hasattr(torch, "compiler"):
    raise ImportError(
        f"stable_nms_plugin supports torch>=2.1, but {torch.__version__} is installed"
    )

# Public from torch 2.3 on; it also covers torch.export.
_is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling
_is_exporting = getattr(torch.compiler, "is_exporting", lambda: False)
_is_tracing = torch._C._is_tracing

#: One image's boxes, scores, labels and extras.
Candidates = tuple[Tensor, Tensor, Tensor | None, Tensor | None]


class Route(Enum):
    KERNELS = "the CPU kernels, which read the tensors where they are"
    COPY = "one copy to the CPU kernels, and one copy back"
    GRADIENTS = "tensor operations, which autograd can follow"
    GRAPH = "tensor operations that do not depend on the data, which a tracer can record"


def choose_route(*, on_cpu: bool, needs_gradients: bool, in_graph: bool) -> Route:
    if in_graph:  # a tracer would record the kernels' result as a constant
        return Route.GRAPH
    if needs_gradients:
        return Route.GRADIENTS
    # The tensor operations take hundreds of launches and several waits, and the copies take one.
    return Route.KERNELS if on_cpu else Route.COPY


def route_of(tensors: Iterable[Tensor | None]) -> Route:
    """The route that these tensors would take now."""
    on_cpu, requires_grad = True, False
    for tensor in tensors:
        if tensor is not None:
            on_cpu, requires_grad = on_cpu and tensor.is_cpu, requires_grad or tensor.requires_grad
    return choose_route(
        on_cpu=on_cpu,
        needs_gradients=requires_grad and torch.is_grad_enabled(),
        in_graph=_is_compiling() or _is_tracing(),
    )


def suppress_tensors(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, extras: Tensor | None, options: Options
) -> Kept[Tensor]:
    """Suppress candidates whose shapes have been checked."""
    candidates = boxes, scores, labels, extras
    route = route_of(candidates)
    if route is Route.KERNELS:
        return _through_kernels(candidates, options)
    if route is Route.COPY:
        return _through_copies([candidates], options)[0]
    graph = route is Route.GRAPH
    needs_kernels = options.method == "soft" or (graph and options.overlap == "min")
    if needs_kernels and not (_is_tracing() or _is_exporting()):
        # torch.compile can leave its graph for these. For an export, the tensor path refuses them.
        run = torch.compiler.disable(_without_tensor_path) if graph else _without_tensor_path
        return run(candidates, options)
    return Kept(*suppress_on_device(*candidates, options, graph))


def suppress_batch(batch: Sequence[Candidates], options: Options) -> list[Kept[Tensor]]:
    """Suppress each image's candidates. The whole batch shares one copy in each direction."""
    for boxes, scores, *others in batch:
        check_shapes(boxes.shape, *((scores if t is None else t).shape for t in (scores, *others)))
    if route_of(tensor for candidates in batch for tensor in candidates) is Route.COPY:
        return _through_copies(batch, options)
    return [suppress_tensors(*candidates, options) for candidates in batch]


def _without_tensor_path(candidates: Candidates, options: Options) -> Kept[Tensor]:
    boxes, _, _, extras = candidates
    (kept,) = _through_copies([candidates], options)
    if options.method != "soft":
        return kept
    # Soft-NMS only selects boxes and extras, so selecting them again gives them their gradients.
    if boxes.requires_grad:
        kept = kept._replace(boxes=boxes[kept.indices])
    if extras is not None and extras.requires_grad:
        kept = kept._replace(extras=extras[kept.indices])
    return kept


def _through_copies(batch: Sequence[Candidates], options: Options) -> list[Kept[Tensor]]:
    inputs = iter(to_cpu([tensor for candidates in batch for tensor in candidates]))
    results = [_through_kernels(image, options) for image in zip(inputs, inputs, inputs, inputs)]
    fields = iter(to_device([field for kept in results for field in kept], batch[0][0].device))
    return [Kept(*(next(fields) for _ in kept)) for kept in results]


def _through_kernels(candidates: Candidates, options: Options) -> Kept[Tensor]:
    boxes, scores, labels, extras = candidates
    usual = boxes.dtype is scores.dtype is torch.float32 and extras is None
    plain = not (boxes.requires_grad or scores.requires_grad)
    if usual and plain and labels is not None and labels.dtype is torch.int64:
        # The hosts' usual call. On a few boxes, the general conversions cost as much as NMS.
        kept = suppress_arrays(boxes.numpy(), scores.numpy(), labels.numpy(), None, options)
        indices, boxes, scores, labels = map(torch.from_numpy, kept[:4])
        return Kept(indices, boxes, scores, labels, None)
    indices, *fields = suppress_arrays(
        _as_array(boxes),
        _as_array(scores),
        None if labels is None else _as_array(labels),
        None if extras is None else _as_array(extras),
        options,
    )
    return Kept(torch.from_numpy(indices), *map(_as_tensor, fields, candidates))


def _as_array(tensor: Tensor) -> Array:
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)


def _as_tensor(array: Array | None, original: Tensor | None) -> Tensor | None:
    if array is None or original is None:
        return None
    tensor = torch.from_numpy(array)
    return tensor.bfloat16() if original.dtype is torch.bfloat16 else tensor
