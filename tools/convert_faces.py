"""Convert the small face detector from MMDetection to Detectron2 and to torchvision.

For Detectron2, this writes the checkpoint of configs/detectron2/faster_rcnn_R_18_faces.py. For
torchvision, which has no config files, `torchvision_model` builds the network.
"""

import argparse
import re
from functools import partial
from pathlib import Path

import torch
from torchvision import ops
from torchvision.models import resnet18
from torchvision.models.detection import FasterRCNN, anchor_utils, backbone_utils, faster_rcnn

from stable_nms_plugin.adapters.checkpoints import State, read_checkpoint
from stable_nms_plugin.adapters.rerouting import with_globals

DETECTRON2_NAMES = {
    r"^backbone\.(conv1|bn1)": r"backbone.bottom_up.stem.\1",
    r"^backbone\.layer(\d)": lambda found: f"backbone.bottom_up.res{int(found[1]) + 1}",
    r"\.bn(\d)": r".conv\1.norm",
    r"downsample\.0": "shortcut",
    r"downsample\.1": "shortcut.norm",
    r"neck\.lateral_convs\.(\d)\.conv": lambda found: f"backbone.fpn_lateral{int(found[1]) + 2}",
    r"neck\.fpn_convs\.(\d)\.conv": lambda found: f"backbone.fpn_output{int(found[1]) + 2}",
    r"rpn_head\.rpn_conv": "proposal_generator.rpn_head.conv",
    r"rpn_head\.rpn_cls": "proposal_generator.rpn_head.objectness_logits",
    r"rpn_head\.rpn_reg": "proposal_generator.rpn_head.anchor_deltas",
    r".*shared_fcs\.(\d)": lambda found: f"roi_heads.box_head.fc{int(found[1]) + 1}",
    r".*fc_cls": "roi_heads.box_predictor.cls_score",
    r".*fc_reg": "roi_heads.box_predictor.bbox_pred",
}
TORCHVISION_NAMES = {
    r"^backbone": "backbone.body",
    r"neck\.lateral_convs\.(\d)\.conv": r"backbone.fpn.inner_blocks.\1.0",
    r"neck\.fpn_convs\.(\d)\.conv": r"backbone.fpn.layer_blocks.\1.0",
    r"rpn_head\.rpn_conv": "rpn.head.conv.0.0",
    r"rpn_head\.rpn_cls": "rpn.head.cls_logits",
    r"rpn_head\.rpn_reg": "rpn.head.bbox_pred",
    r".*shared_fcs\.(\d)": lambda found: f"roi_heads.box_head.fc{int(found[1]) + 6}",
    r".*fc_cls": "roi_heads.box_predictor.cls_score",
    r".*fc_reg": "roi_heads.box_predictor.bbox_pred",
}


def renamed(state: State, names: dict) -> State:
    converted = {}
    for name, tensor in state.items():
        for pattern, replacement in names.items():
            name = re.sub(pattern, replacement, name)
        converted[name] = tensor
    return converted


def for_torchvision(state: State) -> State:
    """torchvision puts the background class first, and predicts a box for it too."""
    state = renamed(state, TORCHVISION_NAMES)
    for name, tensor in state.items():
        if "box_predictor.cls_score" in name:
            state[name] = tensor.roll(1, 0)
        if "box_predictor.bbox_pred" in name:
            state[name] = torch.cat([torch.zeros_like(tensor), tensor])
    return state


class AlignedRoIAlign(ops.MultiScaleRoIAlign):
    """The weights were trained with aligned pooling, for which this class has no argument."""

    forward = with_globals(
        ops.MultiScaleRoIAlign.forward,
        _multiscale_roi_align=with_globals(
            ops.poolers._multiscale_roi_align, roi_align=partial(ops.roi_align, aligned=True)
        ),
    )


def torchvision_model(weights: str | Path) -> FasterRCNN:
    layers = {"layer1": "0", "layer2": "1", "layer3": "2"}
    body = resnet18(norm_layer=ops.FrozenBatchNorm2d)
    sizes = [(3 * stride, 4.25 * stride) for stride in (4, 8, 16, 32)]
    anchors = anchor_utils.AnchorGenerator(sizes, [(1.25,)] * len(sizes))
    corners = torch.tensor([-1 / 1.25, -1, 1 / 1.25, 1]) * 1.25**0.5 / 2
    anchors.cell_anchors = [torch.tensor(size)[:, None] * corners for size in sizes]  # not rounded
    model = FasterRCNN(
        backbone_utils.BackboneWithFPN(body, layers, [64, 128, 256], 64),
        min_size=512,
        max_size=768,
        rpn_anchor_generator=anchors,
        rpn_pre_nms_top_n_test=300,
        rpn_post_nms_top_n_test=200,
        box_roi_pool=AlignedRoIAlign([*"012"], 7, 2, canonical_scale=24, canonical_level=2),
        box_head=faster_rcnn.TwoMLPHead(64 * 7 * 7, 256),
        box_predictor=faster_rcnn.FastRCNNPredictor(256, 2),
    )
    model.load_state_dict(read_checkpoint(Path(weights)))
    return model.eval()


def convert(checkpoint: Path, out: Path) -> None:
    state = read_checkpoint(checkpoint)["state_dict"]
    state = {name: tensor for name, tensor in state.items() if "num_batches_tracked" not in name}
    torch.save({"model": renamed(state, DETECTRON2_NAMES)}, out / "detectron2.pth")
    torch.save(for_torchvision(state), out / "torchvision.pth")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="the results are written beside this file")
    checkpoint = parser.parse_args().checkpoint
    convert(checkpoint, checkpoint.parent)
