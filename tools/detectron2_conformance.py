"""Check every family of Detectron2's configs against stock, and write docs/detectron2-models.md.

The models have random weights, and they and the image are made small to save time.
"""

import argparse
import copy
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2 import model_zoo
from detectron2.config import LazyConfig, get_cfg, instantiate
from detectron2.data import DatasetMapper
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from matplotlib.cbook import get_sample_data
from PIL import Image

from stable_nms_plugin.adapters.detectron2 import stabilize
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.pipeline.settings import parse_settings

ZOO = Path(model_zoo.__file__).parent / "configs"
PAGE = Path(__file__).parents[1] / "docs/detectron2-models.md"
SAME, DIFFERS = "same as stock", "**differs**"
HEADER = """# Supported Detectron2 models

This page is written by `tools/detectron2_conformance.py`, which checks one config from each family
that Detectron2 {version} ships. A *family* is a set of configs that differ only in the depth of
the backbone or the length of training. The check uses small models with random weights.

"{same}" in the column *Deployed* means that the model gives the same boxes, scores, masks and
keypoints with our greedy NMS as with its own, and that averaging then moves its boxes. In the
column *`compare`*, it means that `stable-nms compare` measures those same boxes under `greedy`.

| Config | Deployed | `compare` |
|---|---|---|
"""
SMALL_YAML = {
    "MODEL.DEVICE": "cpu",
    "MODEL.RESNETS.DEPTH": 50,
    "MODEL.ROI_BOX_HEAD.FC_DIM": 32,
    "MODEL.RPN.POST_NMS_TOPK_TEST": 20,
    "MODEL.ROI_HEADS.SCORE_THRESH_TEST": 0.0,
    "MODEL.RETINANET.SCORE_THRESH_TEST": 0.0,
    "INPUT.MIN_SIZE_TEST": 96,
    "TEST.DETECTIONS_PER_IMAGE": 5,
}
NARROW_YAML = {"MODEL.RESNETS.RES2_OUT_CHANNELS": 32, "MODEL.RESNETS.WIDTH_PER_GROUP": 8}
SMALL_LAZY = """
from detectron2.config import LazyConfig
from torch.nn import GroupNorm

globals().update(LazyConfig.load({base!r}))
dataloader.test.mapper.augmentations[0].short_edge_length = 96
if "roi_heads" in model:
    model.proposal_generator.post_nms_topk = (20, 20)
    model.roi_heads.box_predictor.update(test_score_thresh=0.0, test_topk_per_image=5)
elif "head" in model:
    model.update(test_score_thresh=0.0, max_detections_per_image=5)
    if model.head.get("norm") == "GN":  # which Detectron2 tries on one channel, and torch refuses
        model.head.norm = lambda channels: GroupNorm(min(32, channels), channels)
"""


def families() -> list[str]:
    """One config of each family, with a ResNet-50 if there is one."""
    found: dict[str, str] = {}
    paths = [*ZOO.glob("*/*.yaml"), *ZOO.glob("*/*.py")]
    for path in sorted(paths, key=lambda path: ("_R_50" not in path.name, path)):
        name = path.relative_to(ZOO).as_posix()
        if not re.search(r"^(common|quick_schedules)/|/Base|imagenet", name):
            found.setdefault(re.sub(r"_(50|101|\d+x|\d+ep)(?=[_.])", "", name), name)
    return sorted(found.values())


def build_small(name: str, folder: Path) -> tuple[Path, Any, Any]:
    """A config file for the smaller model, the stock model that it builds, and its test mapper."""
    path = folder / Path(name).name
    torch.manual_seed(0)
    if path.suffix == ".py":
        path.write_text(SMALL_LAZY.format(base=str(ZOO / name)))
        cfg = LazyConfig.load(str(path))
        return path, instantiate(cfg.model).eval(), instantiate(cfg.dataloader.test.mapper)
    cfg = get_cfg()
    cfg.merge_from_file(str(ZOO / name))
    changes = SMALL_YAML | ({} if cfg.MODEL.RESNETS.NORM == "GN" else NARROW_YAML)
    cfg.merge_from_list([word for pair in changes.items() for word in pair])
    path.write_text(cfg.dump())
    return path, build_model(cfg).eval(), DatasetMapper(cfg, is_train=False)


def calibrate(model: Any, record: dict[str, Any]) -> None:
    """Scale random weights so that no layer's output explodes, and give FCOS's boxes a size."""

    def rescale(layer: Any, _: Any, output: torch.Tensor) -> torch.Tensor:
        spread = output.std(correction=0).clamp(min=1)
        layer.weight /= spread
        return output / spread

    layers = [layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)]
    hooks = [layer.register_forward_hook(rescale) for layer in layers]
    if type(model).__name__ == "FCOS":
        model.head.bbox_pred.bias.fill_(3)
    model([record])
    for hook in hooks:
        hook.remove()


def fields_of(model: Any, record: dict[str, Any]) -> dict[str, np.ndarray]:
    """The boxes come first."""
    (output,) = model([record])
    found = output.get("instances", output.get("proposals"))
    fields = {} if found is None else found.get_fields()
    return {name: getattr(value, "tensor", value).numpy() for name, value in fields.items()}


def close(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=0.01)


@torch.no_grad()
def check(name: str, folder: Path) -> tuple[str, str]:
    """The verdicts on the deployed model and on `compare`."""
    photo = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).reduce(4)
    photo.save(folder / "photo.png")
    try:
        path, model, mapper = build_small(name, folder)
        record = mapper({"file_name": str(folder / "photo.png")})
        given = Boxes(torch.tensor([10.0, 10, 60, 70]) + 15 * torch.rand(20, 4))  # for Fast R-CNN
        record["proposals"] = Instances(record["image"].shape[1:], proposal_boxes=given)
        calibrate(model, record)
    except Exception as error:
        return f"not checked: the stock model raises {type(error).__name__}", ""
    stock = fields_of(model, record)
    torch.save(model.state_dict(), folder / "model.pth")

    def deployed() -> bool:
        ours = stabilize(copy.deepcopy(model), "greedy")
        greedy = fields_of(ours, record)
        averaged = fields_of(stabilize(ours, "stable"), record)
        moved = not close(*(next(iter(fields.values())) for fields in (stock, averaged)))
        return moved and all(close(greedy[field], stock[field]) for field in stock)

    def measured() -> bool:
        detector = load_detector(path, folder / "model.pth", "cpu")
        (found,) = detector.detect(np.array(photo), parse_settings("greedy"))
        return len(found) > 0 and close(found.boxes, stock["pred_boxes"])

    return verdict(deployed), verdict(measured)


def verdict(agrees: Callable[[], bool]) -> str:
    try:
        return SAME if agrees() else DIFFERS
    except InputError as error:
        return f"refused: {error}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", help="check only these, and write no page")
    chosen, rows = parser.parse_args().configs, []
    warnings.simplefilter("ignore")
    for name in chosen or families():
        with tempfile.TemporaryDirectory() as folder:
            rows.append("| `{}` | {} | {} |\n".format(name, *check(name, Path(folder))))
        print(rows[-1], end="", flush=True)
    if not chosen:
        header = HEADER.format(
            version=sys.modules["detectron2"].__version__, same=SAME.capitalize()
        )
        PAGE.write_text(header + "".join(rows), encoding="utf-8")
    sys.exit(any(DIFFERS in row for row in rows))
