"""Which way tensors go: through the CPU kernels, or through the tensor path."""

from typing import Any

import torch
from torch import Tensor

from .arrays import suppress_arrays
from .options import Options
from .tensor_path import suppress_on_device

if not hasattr(torch, "compiler"):
    raise ImportError(
        f"stable_nms_plugin supports torch>=2.1, but {torch.__version__} is installed"
    )

# Public from torch 2.3 on; it also covers torch.export.
_is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling
_is_exporting = getattr(torch.compiler, "is_exporting", lambda: False)


def suppress_tensors(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, extras: Tensor | None, options: Options
) -> tuple[Any, ...]:
    """The fields of `Kept`, from tensors whose shapes have been checked."""
    # A tracer would take the kernels' result for a constant.
    if _is_compiling() or torch._C._is_tracing():
        return _in_graph(boxes, scores, labels, extras, options)
    if boxes.is_cpu and not boxes.requires_grad and not scores.requires_grad:
        if boxes.dtype is scores.dtype is torch.float32 and labels is not None and extras is None:
            # The hosts' usual call. On a few boxes, the general conversions cost as much as NMS.
            kept = suppress_arrays(boxes.numpy(), scores.numpy(), labels.numpy(), None, options)
            return *map(torch.from_numpy, kept[:4]), None
        return _through_kernels(boxes, scores, labels, extras, options)
    # Soft-NMS is sequential, so it is quicker on the CPU even with the copies, as in mmcv.
    if options.method == "soft":
        return _through_kernels(boxes, scores, labels, extras, options)
    return suppress_on_device(boxes, scores, labels, extras, options)


def _in_graph(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, extras: Tensor | None, options: Options
) -> tuple[Any, ...]:
    exporting = torch._C._is_tracing() or _is_exporting()
    if (options.method == "soft" or options.overlap == "min") and not exporting:
        # torch.compile can leave its graph for these; for an export, the tensor path refuses them.
        return torch.compiler.disable(_through_kernels)(boxes, scores, labels, extras, options)
    return suppress_on_device(boxes, scores, labels, extras, options, graph=True)


def _through_kernels(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, extras: Tensor | None, options: Options
) -> tuple[Any, ...]:
    indices, new_boxes, new_scores, new_labels, new_extras = suppress_arrays(
        _array(boxes),
        _array(scores),
        None if labels is None else _array(labels),
        None if extras is None else _array(extras),
        options,
    )
    return (
        _tensor(indices, boxes),
        _tensor(new_boxes, boxes),
        _tensor(new_scores, scores),
        None if labels is None else _tensor(new_labels, labels),
        None if extras is None else _tensor(new_extras, extras),
    )


def _array(tensor: Tensor) -> Any:
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)


def _tensor(array: Any, original: Tensor) -> Tensor:
    tensor = torch.from_numpy(array)
    if original.dtype is torch.bfloat16 and tensor.is_floating_point():
        tensor = tensor.bfloat16()
    return tensor if original.is_cpu else tensor.to(original.device)
