"""What a stabilised module's routine finds under the name `box_ops`.

The routine passes its `nms_thresh` on unread, so that is where a module keeps its `Options`. It is
a module, with nothing held in closures, so that TorchScript can compile it.
"""

import torch
from torch import Tensor
from torchvision.ops.boxes import clip_boxes_to_image, remove_small_boxes

from ...nms.operator import suppress
from ...nms.options import Options
from ...nms.tensor_path import suppress_on_device
from ..rerouting import write_back

__all__ = ["batched_nms", "clip_boxes_to_image", "remove_small_boxes"]


def batched_nms(boxes: Tensor, scores: Tensor, labels: Tensor, options: Options) -> Tensor:
    if torch.jit.is_scripting():
        rows, new_boxes, new_scores, _, _ = suppress_on_device(boxes, scores, labels, None, options)
    else:
        rows, new_boxes, new_scores, _, _ = suppress(boxes, scores, labels, None, options)
    write_back(boxes, scores, rows, new_boxes, new_scores)
    return rows
