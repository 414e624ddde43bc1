"""An MMDetection config, or a model that is already loaded, as a `Detector`."""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import mmcv
import mmdet
import mmengine
from mmdet.apis import DetInferencer
from mmdet.registry import DATASETS, MODELS
from mmdet.utils import get_test_pipeline_cfg
from mmengine import Config, DefaultScope, init_default_scope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.model import revert_sync_batchnorm
from torch.nn import Module

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.detector import BatchDetector, Detector
from ...pipeline.pipeline import Pipeline
from ...pipeline.settings import NO_NMS, Plan, Setting
from ..checkpoints import load_weights, model_fingerprint, read_checkpoint
from ..devices import choose_device, model_environment
from ..rerouting import copy_sharing_weights, share_earlier_stages
from .snippet import child_config
from .split import Batch, SplitModel

_GPU_BATCH = 8


class MMDetector(BatchDetector):
    """Takes over `model`. `recipe` is the text that, with the weights, decides its output."""

    def __init__(
        self, model: Module, config: Config, classes: Sequence[str] | None, recipe: str | None
    ) -> None:
        self.model, self._config, self._recipe = model.eval(), config, recipe
        self._split = SplitModel(model)
        self.stages, self.gives_final_boxes = self._split.stages, self._split.gives_final_boxes
        self.batch_size = _GPU_BATCH if next(model.parameters()).is_cuda else 1
        self._latest: tuple[Array, Batch] | None = None
        with DefaultScope.overwrite_default_scope(config.get("default_scope", "mmdet")):
            self.classes = tuple(classes or _classes_of_dataset(config))
            self._transforms = _transforms_for_arrays(config)

    def pipeline(self, setting: Setting) -> Pipeline:
        if self.gives_final_boxes and (plan := setting.plan(self.stages)) != (NO_NMS,):
            raise InputError(
                f"{self._split.name} has no NMS that {plan[0]} could replace. Use the setting none,"
                " to which you can add +views and +video"
            )
        return super().pipeline(setting)

    def batch_candidates(
        self, images: Sequence[Array], plans: Sequence[Plan]
    ) -> list[list[Detections]]:
        run = partial(self._split.candidates, self._prepare(images))
        return [list(of_image) for of_image in zip(*share_earlier_stages(plans, run))]

    def finish(self, image: Array, kept: Detections, plan: Plan) -> Detections:
        if not self._split.works_after_nms:
            return kept
        latest = self._latest
        batch = latest[1] if latest and latest[0] is image else self._prepare([image])
        return self._split.finish(batch, kept, plan)

    def fingerprint(self) -> str | None:
        return self._recipe and model_fingerprint(self.model, self._recipe)

    def environment(self) -> str:
        return model_environment(self.model, mmdet, mmcv, mmengine)

    def snippet(self, setting: Setting) -> str | None:
        return child_config(self._config, self._split, setting)

    def _prepare(self, images: Sequence[Array]) -> Batch:
        items = [self._transforms({"img": rgb[..., ::-1].copy(), "img_id": 0}) for rgb in images]
        batch = self._split.preprocess(pseudo_collate(items))
        self._latest = (images[0], batch) if len(images) == 1 else None  # for `finish` to reuse
        return batch


def load(name: str, weights: Path | None, device: str | None) -> Detector:
    config = Config.fromfile(name)
    init_default_scope(config.get("default_scope", "mmdet"))
    file = weights or config.get("load_from")
    if not file:
        raise InputError(f"{name}: an MMDetection config needs a checkpoint; give it as --weights")
    recipe, checkpoint = repr(config.to_dict()), read_checkpoint(Path(file))
    model = revert_sync_batchnorm(MODELS.build(copy.deepcopy(config.model)))
    load_weights(model, checkpoint, Path(file))
    meta = checkpoint.get("meta") or {}
    classes = (meta.get("dataset_meta") or {}).get("classes") or meta.get("CLASSES")
    return MMDetector(model.to(choose_device(device)), config, classes, recipe)


def wrap(model: Module | DetInferencer) -> Detector:
    """Use a model from `init_detector`, or that of a `DetInferencer`, without changing it."""
    model = model if isinstance(model, Module) else getattr(model, "model", model)
    if not hasattr(model, "cfg"):
        raise InputError(
            f"this {type(model).__name__} has no cfg attribute, which tells how to prepare its"
            " images. Load it with mmdet.apis.init_detector"
        )
    classes = getattr(model, "dataset_meta", {}).get("classes") or ()
    if all(getattr(part, "num_classes", None) != len(classes) for part in model.modules()):
        classes = None  # `init_detector` gives COCO's names to any checkpoint that has none
    return MMDetector(copy_sharing_weights(model), model.cfg, classes, recipe=None)


def _classes_of_dataset(config: Config) -> Sequence[str]:
    dataset = DATASETS.build({**config.test_dataloader.dataset, "lazy_init": True})
    return dataset.metainfo["classes"]


def _transforms_for_arrays(config: Config) -> Compose:
    """The test pipeline, starting from an array instead of a file, and without the labels."""
    loader, *rest = get_test_pipeline_cfg(config)
    rest = [step for step in rest if "Annotations" not in str(step["type"])]
    return Compose([{**loader, "type": "mmdet.LoadImageFromNDArray"}, *rest])
