"""Check the adapter on each family of configs that MMDetection and MMYOLO ship.

python tools/mmdet_conformance.py [--resume] writes docs/mmdetection-models.md, and exits with
status 1 if any model gives a result that differs from the host's.
"""

import argparse
import copy
import importlib
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import mmcv
import mmdet
import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from mmcv.ops import MaskedConv2d
from mmdet.apis import inference_detector
from mmdet.models import RegNet, ResNet
from mmdet.registry import MODELS
from mmengine import Config, MMLogger, init_default_scope
from mmengine.model import revert_sync_batchnorm
from PIL import Image
from torch.nn.modules.batchnorm import _BatchNorm

from stable_nms_plugin.adapters.mmdet.detector import wrap
from stable_nms_plugin.adapters.mmdet.instances import to_detections
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.pipeline.detector import Detector
from stable_nms_plugin.pipeline.settings import Setting

ROOT = Path(__file__).parent.parent
PAGE, PROGRESS = ROOT / "docs/mmdetection-models.md", ROOT / "work_dirs/mmdet_conformance.json"
SIDE = 128
# These folders hold parts of configs, or models that are not detectors.
NOT_FAMILIES = {"_base_", "common", "deploy", "razor", "reid"}
# Each family is checked on one small config. These have other heads than that one.
FURTHER_CONFIGS = """
cascade-mask-rcnn_r50_fpn_1x_coco cascade-rpn_faster-rcnn_r50-caffe_fpn_1x_coco
centernet-update_r50_fpn_8xb8-amp-lsj-200e_coco centernet_r18_8xb16-crop512-140e_coco
faster-rcnn_r50_fpn_soft-nms_1x_coco ga-faster-rcnn_r50_fpn_1x_coco ga-retinanet_r50_fpn_1x_coco
mask2former_r50_8xb2-lsj-50e_coco rtmdet-ins_tiny_8xb32-300e_coco rtmdet_tiny_8xb32-300e_coco
sabl-faster-rcnn_r50_fpn_1x_coco sabl-retinanet_r50_fpn_1x_coco
rtmdet-ins_s_syncbn_fast_8xb32-300e_coco rtmdet-r_tiny_fast_1xb8-36e_dota
yolov5_ins_n-v61_syncbn_fast_8xb16-300e_coco_instance yolox-pose_tiny_8xb32-300e-rtmdet-hyp_coco
""".split()  # noqa: SIM905
SMALLER = {"nms_pre": 150, "max_per_img": 10, "num_classes": 2, "pad_size_divisor": SIDE}
SMALLER |= {
    "num_cp": 0,
    "num_queries": 100,
    "fc_out_channels": 64,
    "num_convs": 2,
    "stacked_convs": 1,
    "num_shared_convs": 1,
}
REGRESSION_LAYER = r"(conv_reg|atss_reg|reg_preds?|rtm_reg)(\.\d)?\.(?P<part>weight|bias)"
INTRODUCTION = """\
# Supported MMDetection models

This table shows what works for each family of configs in MMDetection {mmdet} and MMYOLO {mmyolo}.
`make conformance` generates it by running one config of each family, and more where a family has
several kinds of head. The models have random weights, fewer layers and small images.

- **Supported** means two things. With the config's own method run by this package, both the
  deployed model and `compare` return the same detections as the unchanged model. With `stable`,
  the boxes change, and the deployed model and `compare` still agree.
- **Final boxes only** means that the model has no NMS that we can replace, and refuses our NMS
  types. `compare` and `run` work with the setting `none`, to which you can add `+video`.
- **Refused** means that `compare` and `run` stop with the message shown.
- **Not checked** means that the unchanged model does not run in our environment, or gives no
  boxes there. The note gives the reason, which is usually a missing package or a GPU-only layer.

| Family | Config | Result | Notes |
|---|---|---|---|
"""


def import_mmyolo() -> Any:
    """MMYOLO 0.6 works with mmcv 2.1, but refuses its version number."""
    with patch.object(mmcv, "__version__", "2.0.1"):
        return importlib.import_module("mmyolo")


def families() -> Iterator[tuple[str, Path]]:
    for package, prefix in (mmdet, ""), (import_mmyolo(), "MMYOLO "):
        for folder in sorted(Path(package.__path__[0], ".mim/configs").iterdir()):
            paths = sorted(folder.rglob("*.py"), key=_preference)
            if folder.name not in NOT_FAMILIES:
                chosen = {*paths[:1], *(path for path in paths if path.stem in FURTHER_CONFIGS)}
                yield from ((prefix + folder.name, path) for path in sorted(chosen))


def _preference(path: Path) -> tuple[bool, bool, bool, int, str]:
    small = re.search(r"r18|r50|s50|nano|tiny|mobilenet|[_-][nst][_-]|w18", path.stem)
    partial = re.search(
        r"fast-rcnn|^d2_|rpn_|^ssd|-ins|^rtmdet-r|pose|^kd_|^yolox_x|^dino.*v3det|dpool|_base$|mot17train",
        path.stem,
    )
    return not small, bool(partial), "coco" not in path.stem, len(path.stem), path.stem


def shrunk(path: Path) -> Config:
    """The config, made cheap, with nothing to download, and so that random weights give boxes."""
    config = Config.fromfile(path)
    side = 4 * SIDE if path.parent.name == "ddod" else SIDE  # it deforms its smallest feature map
    for part in _dicts_in([config.model, config.test_dataloader.dataset]):
        for key, limit in SMALLER.items():
            if isinstance(part.get(key), int):
                part[key] = min(part[key], limit)
        for key in part.keys() & {"init_cfg", "pretrained", "teacher_ckpt"}:
            part[key] = None
        for key in part.keys() & {"scale", "size"}:
            part[key] = (side, side)
        for key in part.keys() & {"score_thr", "conf_thr"}:
            part[key] = 0.0
        for key in part.keys() & {"loss_pose", "oks_calculator"}:  # the stock ones need MMPose
            part[key] = {"type": "mmdet.L1Loss"}
        if "num_proposals" in part:  # QueryInst returns a box for each
            part["num_proposals"] = SMALLER["max_per_img"]
        if "with_keypoints" in part:  # `inference_detector` has no labels to load
            part["with_keypoints"] = False
        if "meta_keys" in part:
            part["meta_keys"] = [k for k in part["meta_keys"] if k not in ("id", "flip_indices")]
        if part.get("type") == "MMSyncBN":
            part["type"] = "BN"
        if part.get("type") == "FeatureRelayHead":
            part["in_channels"] = SMALLER["fc_out_channels"]
        if "stage_blocks" in part:
            part["stage_blocks"] = [1] * len(part["stage_blocks"])
        if "distance_threshold" in part:  # or no two random corners make a box
            part.update(distance_threshold=np.inf, corner_topk=200)
        if isinstance(part.get("teacher_config"), str):
            part["teacher_config"] = str(path.parents[2] / part["teacher_config"])
        if isinstance(part.get("nms"), dict):
            # Random boxes hardly overlap. And unless mmcv takes the classes one by one, boxes with
            # negative coordinates suppress those of other classes.
            part["nms"].update(iou_threshold=0.05, split_thr=0)
    return config


def _dicts_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _dicts_in(item)


def short_resnets() -> ExitStack:
    """A context in which every ResNet is built with one block in each stage."""
    stack = ExitStack()
    for kind in {ResNet, *ResNet.__subclasses__()} - {RegNet}:
        short = {depth: (block, (1, 1, 1, 1)) for depth, (block, _) in kind.arch_settings.items()}
        stack.enter_context(patch.dict(kind.arch_settings, short))
    return stack


def build(config: Config, weights_of: Any = None) -> Any:
    """A model as `init_detector` returns it."""
    init_default_scope(config.get("default_scope", "mmdet"))
    torch.manual_seed(0)
    with short_resnets() as stack:
        if weights_of:
            stack.enter_context(patch("torch.nn.init.kaiming_uniform_"))
        model = revert_sync_batchnorm(MODELS.build(copy.deepcopy(config.model)))
    if weights_of:
        model.load_state_dict(weights_of.state_dict())
    count = max(getattr(part, "num_classes", 0) for part in model.modules())
    model.cfg, model.dataset_meta = config, {"classes": list(map(str, range(count)))}
    model.eval()
    return model


def calibrated(config: Config, image: np.ndarray) -> Any:
    """Untrained batch norm lets the features fade, and then all scores are equal."""
    model = build(config)
    norms = [part for part in model.modules() if isinstance(part, _BatchNorm)]
    for norm in norms:
        norm.momentum = 1
        norm.register_forward_pre_hook(_train_once)
    for name, values in model.state_dict().items():
        # Otherwise boxes are inverted, or so large that mmcv's offsets between classes cost digits.
        if layer := re.search(REGRESSION_LAYER, name):
            values.copy_(torch.tensor(1) if layer["part"] == "bias" else values * 0.2)
        elif "init_proposal_bboxes" in name:
            values.abs_()
        elif re.search(r"rtm_cls|(tl|br)_(heat|off)\.\d\.1\.", name):
            values.mul_(0.05)  # or many scores round to 1
    inference_detector(model, image[..., ::-1])
    for norm in norms:
        norm._forward_pre_hooks.clear()
    model.eval()
    return model


def _train_once(norm: Any, inputs: tuple[torch.Tensor]) -> None:
    norm.training = not norm.num_batches_tracked and inputs[0][:, 0].numel() > 4


def predict(model: Any, image: np.ndarray) -> Detections:
    return to_detections(inference_detector(model, image[..., ::-1]).pred_instances)


def deployed(model: Any, detector: Detector, setting: str) -> Any:
    """The same weights, in the model that the report's snippet describes."""
    (line,) = re.findall("^model = (.*)", detector.snippet(Setting.parse(setting)) or "", re.M)
    config = copy.deepcopy(model.cfg)
    config.merge_from_dict({"model": eval(line)})
    return build(config, model)


def same(first: Detections, second: Detections) -> bool:
    """Whether each detection has a twin in the other set, so that the order of ties is ignored."""
    a, b = (np.column_stack([d.boxes, d.scores * 1000, d.labels]) for d in (first, second))
    close = np.isclose(a[:, None], b, rtol=1e-4, atol=0.01).all(2)
    return len(a) == len(b) and close.any(0).all() and close.any(1).all()


def check(path: Path) -> tuple[str, str]:
    """The result for one config, and a note on it."""
    image = np.array(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).reduce(3))
    image = image[20:130]  # wide, so that it is letterboxed
    try:
        config = shrunk(path)
        try:
            model = calibrated(config, image)
        except Exception:
            wrap(build(config))  # raises our own message if the model is one that we refuse
            raise
    except InputError as error:
        return "Refused", str(error)
    except Exception as error:
        return "Not checked", f"{type(error).__name__}: {_first_sentence(error)}"
    try:
        detector = wrap(model)
        (measured,) = detector.detect(image, [Setting.parse("stock")])
    except InputError as error:
        return "Refused", str(error)
    stock = predict(model, image)
    if not len(stock):
        return "Not checked", "With random weights, the model finds nothing to compare."
    if not same(measured, stock):
        return "FAILED", "compare differs from the unchanged model"
    if detector.gives_final_boxes:
        return _check_refusal(model, image)
    if not same(predict(deployed(model, detector, "stock"), image), stock):
        return "FAILED", "the deployed model differs from the unchanged one"
    (measured,) = detector.detect(image, [Setting.parse("stable")])
    if not same(predict(deployed(model, detector, "stable"), image), measured):
        return "FAILED", "with stable, the deployed model differs from compare"
    if same(measured, stock):
        return "FAILED", "stable changes nothing"
    keys = [{"head": "nms", "rpn": "rpn.nms"}.get(s.name, "rcnn.nms") for s in detector.stages]
    return "Supported", "Set " + " and ".join(f"`{key}`" for key in keys) + "."


def _check_refusal(model: Any, image: np.ndarray) -> tuple[str, str]:
    config, nms = copy.deepcopy(model.cfg), {"nms": {"type": "StableNMS"}}
    tests = config.model.get("test_cfg") or {}
    config.model.test_cfg = {
        **tests,
        **({"rcnn": {**tests["rcnn"], **nms}} if "rcnn" in tests else nms),
    }
    try:
        predict(build(config, model), image)
    except InputError:
        return "Final boxes only", ""
    return "FAILED", "StableNMS is ignored"


def _first_sentence(error: Exception) -> str:
    text = re.split(r"\n|(?<=[.,])\s", str(error).rpartition(".py: ")[2].strip())[0]
    return re.sub(r"(?<!\w)/\S+/", "", text).rstrip(",")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resume", action="store_true", help="keep the results that passed before")
    resume = parser.parse_args().resume and PROGRESS.exists()
    results = json.loads(PROGRESS.read_text()) if resume else {}
    PROGRESS.parent.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    MMLogger.get_current_instance().setLevel("ERROR")
    # Guided anchoring skips some positions to save time, with an op that exists only for GPUs.
    MaskedConv2d.forward = lambda self, x, mask=None: torch.nn.Conv2d.forward(self, x)
    rows = []
    for family, path in families():
        if results.get(path.stem, ["FAILED"])[0] == "FAILED":
            try:
                results[path.stem] = check(path)
            except Exception as error:
                results[path.stem] = "FAILED", repr(error)
            PROGRESS.write_text(json.dumps(results))
            print(family, path.stem, *results[path.stem], flush=True)
        rows.append((family, f"`{path.stem}`", *results[path.stem]))
    versions = {"mmdet": mmdet.__version__, "mmyolo": import_mmyolo().__version__}
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    PAGE.write_text(INTRODUCTION.format(**versions) + table, encoding="utf-8")
    sys.exit(any(row[2] == "FAILED" for row in rows))


if __name__ == "__main__":
    main()
