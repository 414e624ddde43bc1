"""Move several tensors between a device and the CPU in one copy.

Every copy from a device makes the CPU wait for it, and on a detector's loads that wait takes longer
than the copy. The tensors travel bit for bit, so their dtypes may differ and nothing is rounded.
Gradients do not follow them, and `None` stays `None`.
"""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from typing import TypeVar

import torch
from torch import Tensor

MaybeTensor = TypeVar("MaybeTensor", bound=Tensor | None)

_WORD = torch.int64  # indices, which every result has, then need no conversion


@torch.no_grad()
def to_cpu(tensors: Sequence[MaybeTensor]) -> list[MaybeTensor]:
    """Copies of the tensors on the CPU, made with one transfer and one wait."""
    moving = [tensor for tensor in tensors if tensor is not None and not tensor.is_cpu]
    if not moving:
        return list(tensors)
    # In the narrowest of their dtypes, most need no new view. But joining must not change a bit,
    # which is certain for neither booleans nor the floats of Apple's GPUs.
    narrowest = min(moving, key=Tensor.element_size)
    unit = torch.uint8 if narrowest.dtype is torch.bool or narrowest.is_mps else narrowest.dtype
    parts = [_flat_view(tensor, unit) for tensor in moving]
    pieces = torch.cat(parts).cpu().split([len(part) for part in parts])
    # A piece may start anywhere, and its clone is aligned for its dtype.
    moved = (piece.clone().view(t.dtype).view(t.shape) for piece, t in zip(pieces, moving))
    return [tensor if tensor is None or tensor.is_cpu else next(moved) for tensor in tensors]


def to_device(tensors: Sequence[MaybeTensor], device: torch.device) -> list[MaybeTensor]:
    """Copies of CPU tensors on the device, made with one transfer and no wait."""
    moving = [tensor for tensor in tensors if tensor is not None]
    if not moving or device.type == "cpu":
        return list(tensors)
    pieces, starts, end = [], [], 0
    for tensor in moving:
        piece = _flat_view(tensor, torch.uint8)
        gap = -len(piece) % 8  # so that the next piece is aligned for any dtype
        pieces += [piece, piece.new_zeros(gap)] if gap else [piece]
        starts.append(end // tensor.element_size())
        end += len(piece) + gap
    # Apple's GPUs would read the source after it has been freed.
    packed = torch.cat(pieces).view(_WORD).to(device, non_blocking=device.type != "mps")
    # Each dtype gets memory of its own, because `torch.save` refuses memory with two dtypes.
    typed = {d: torch.view_copy(packed, d) for d in {t.dtype for t in moving} - {_WORD}}
    moved = (
        typed.get(tensor.dtype, packed).as_strided(tensor.shape, _strides(tensor.shape), start)
        for tensor, start in zip(moving, starts)
    )
    return [tensor if tensor is None else next(moved) for tensor in tensors]


def _flat_view(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if tensor.stride() != (1,):  # `flatten` would keep the odd stride of a single element
        tensor = tensor.contiguous().as_strided((tensor.numel(),), (1,))
    return tensor if tensor.dtype is dtype else tensor.view(dtype)


def _strides(shape: Sequence[int]) -> list[int]:
    """The strides of a contiguous tensor."""
    return list(accumulate(reversed(shape), mul, initial=1))[-2::-1]
