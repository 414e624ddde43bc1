"""Our config keys, and the refusal of those that a model would ignore."""

from functools import reduce
from pathlib import Path
from typing import IO

from detectron2 import model_zoo
from detectron2.config import CfgNode, defaults
from detectron2.modeling import (
    META_ARCH_REGISTRY,
    PROPOSAL_GENERATOR_REGISTRY,
    ROI_HEADS_REGISTRY,
    GeneralizedRCNN,
    ProposalNetwork,
    RetinaNet,
)
from detectron2.utils.file_io import PathHandler, PathManager

from ...core.errors import InputError
from ...core.options import declared
from ...video.options import StabilizerOptions
from .suppression import StableComponent


class _ZooConfigs(PathHandler):
    """Lets a YAML inherit from the installed zoo. `_BASE_` takes only paths, hence the slash."""

    prefix = "/model_zoo:/"

    def _get_supported_prefixes(self) -> list[str]:
        return [self.prefix]

    def _open(self, path: str, mode: str = "r", **options: object) -> IO[str]:
        return Path(model_zoo.get_config_file(path.removeprefix(self.prefix))).open(mode)


PathManager.register_handler(_ZooConfigs(), allow_override=True)


def add_config_keys() -> None:
    """Add to the defaults themselves: the stock scripts call `get_cfg()` and no hook of ours."""
    cfg = defaults._C
    # Empty means `stable` in a component of ours, and is the only value that a stock one allows.
    cfg.MODEL.RPN.NMS = ""
    cfg.MODEL.ROI_HEADS.NMS = ""
    cfg.MODEL.RETINANET.NMS = ""
    cfg.TEST.VIEWS = 1
    cfg.TEST.STABILIZER = CfgNode({"ENABLED": False})
    for name, option in declared(StabilizerOptions).items():
        cfg.TEST.STABILIZER[name.upper()] = option.default
    cfg.TEST.EVALUATOR = ""  # a name in EVALUATOR_REGISTRY; empty leaves the choice to the script
    cfg.TEST.SEQUENCE = CfgNode()
    cfg.TEST.SEQUENCE.FRAMES = []  # a dict for each frame; empty for the four-frame test
    cfg.TEST.SEQUENCE.LABELS = "tight"
    cfg.TEST.SEQUENCE.VIDEO = ""  # labelled video, scored with the classes of DATASETS.TEST
    cfg.TEST.SEQUENCE.IOU_THRESH = 0.5
    cfg.TEST.SEQUENCE.SCORE_THRESH = 0.0
    cfg.TEST.SEQUENCE.MATCHING = "coco"
    cfg.TEST.SEQUENCE.AREA = False
    cfg.TEST.SEQUENCE.CLASSWISE = False


def check_settings(cfg: CfgNode) -> None:
    model = cfg.MODEL
    architecture = META_ARCH_REGISTRY.get(model.META_ARCHITECTURE)
    # Node: the key that names its component, that name's registry, and the models that build it.
    components = {
        "RPN": (
            "PROPOSAL_GENERATOR.NAME",
            PROPOSAL_GENERATOR_REGISTRY,
            (GeneralizedRCNN, ProposalNetwork),
        ),
        "ROI_HEADS": ("ROI_HEADS.NAME", ROI_HEADS_REGISTRY, GeneralizedRCNN),
        "RETINANET": ("META_ARCHITECTURE", META_ARCH_REGISTRY, RetinaNet),
    }
    for node, (key, registry, builders) in components.items():
        name = reduce(getattr, key.split("."), model)
        kind = registry.get(name) if name in registry else None
        ours, chosen = (
            isinstance(kind, type) and issubclass(kind, StableComponent),
            model[node].get("NMS"),
        )
        if (ours or chosen) and not issubclass(architecture, builders):
            raise InputError(f"{model.META_ARCHITECTURE} has no {node}, so its NMS can't be set")
        if chosen and not ours:
            ours_name = "Stable" + name.removeprefix("Standard")
            raise InputError(
                f"{name} does not read MODEL.{node}.NMS, so set MODEL.{key} to {ours_name}"
            )
    check_test_keys(cfg)


def check_test_keys(cfg: CfgNode) -> None:
    test, unset = keys_under_test(cfg), defaults._C.TEST
    if not test.STABILIZER.ENABLED and test.STABILIZER != unset.STABILIZER:
        raise InputError("the keys under TEST.STABILIZER need TEST.STABILIZER.ENABLED: True")
    if not (test.EVALUATOR or test.STABILIZER.ENABLED) and test.SEQUENCE != unset.SEQUENCE:
        raise InputError("TEST.SEQUENCE needs TEST.EVALUATOR: SequenceStabilityMetric")


def stabilizer_options(cfg: CfgNode) -> dict[str, float | None]:
    keys = keys_under_test(cfg).STABILIZER
    return {name: keys[name.upper()] for name in declared(StabilizerOptions)}


def keys_under_test(cfg: CfgNode) -> CfgNode:
    """`cfg.TEST`, with our defaults if the config was made before this package was imported."""
    return CfgNode({**defaults._C.TEST, **cfg.TEST})
