"""Pooled views through MMEngine's test-time augmentation."""

import copy
import re
from collections.abc import Sequence

from mmcv.transforms import BaseTransform, Compose
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from mmengine.model import BaseTTAModel
from mmengine.registry import MODELS, TRANSFORMS
from torch import Tensor
from torch.nn import Module

from ...core.errors import InputError
from ...pipeline.pipeline import Pipeline
from ...pipeline.settings import GREEDY, MethodSpec, Setting
from ..video_evaluation import Record
from .datasets import Transform
from .instances import to_instances
from .sites import is_ours
from .split import SplitModel
from .stages import class_names

View = tuple[Tensor, DetDataSample]


@TRANSFORMS.register_module()
class MakeViews(BaseTransform):
    """Runs `transforms`, the rest of the test pipeline, on `count` views of the loaded image."""

    def __init__(self, transforms: Sequence[Transform], count: int = 4) -> None:
        self.transforms, self.count = Compose(transforms), count
        self._pipeline = Pipeline(Setting("views", (GREEDY,), count))

    def transform(self, results: Record) -> Record:
        images = self._pipeline.make_views(results["img"])
        views = [self.transforms(copy.deepcopy(results | {"img": image})) for image in images]
        views[0]["data_samples"].set_metainfo({"stable_nms_views": self.count})
        return {key: [view[key] for view in views] for key in views[0]}


@MODELS.register_module()
class PooledViews(BaseTTAModel):
    """Suppresses the candidates of all views together.

    The method is the model's NMS type if that is one of ours, and otherwise `stable`.
    """

    def __init__(self, module: ConfigDict | Module) -> None:
        super().__init__(copy.deepcopy(module))
        if any(re.search("Mask.*Head|Ins(SepBN)?Head", name) for name in class_names(self.module)):
            raise InputError("PooledViews pools boxes, so it cannot be used on a model with masks")
        self._split = split = SplitModel(self.module)
        plan = [stage.own for stage in split.stages]
        if split.nms_configs and not is_ours(list(split.nms_configs.values())[-1]):
            plan[-1] = MethodSpec("stable")
        self._pipeline = Pipeline(Setting("views", tuple(plan)), split.stages)

    def test_step(self, data: Record) -> list[DetDataSample]:
        first = data["data_samples"][0]
        if isinstance(first, DetDataSample) or "stable_nms_views" not in first[0].metainfo:
            raise InputError("PooledViews needs MakeViews in tta_pipeline")
        # MMEngine collates by view and then by image, and we need all the views of one image.
        images = zip(zip(*data["inputs"]), zip(*data["data_samples"]))
        return self.merge_preds([list(zip(inputs, samples)) for inputs, samples in images])

    def merge_preds(self, data_samples_list: list[list[View]]) -> list[DetDataSample]:
        return [self._detect(views) for views in data_samples_list]

    def _detect(self, views: list[View]) -> DetDataSample:
        split, plan = self._split, self._pipeline.plan
        batches = [split.preprocess({"inputs": [x], "data_samples": [s]}) for x, s in views]
        (sample,) = batches[0].data_samples
        candidates = [split.candidates(batch, plan)[0] for batch in batches]
        size = sample.ori_shape[1::-1]
        kept = self._pipeline.merge(candidates, size)
        if split.works_after_nms:
            kept = split.finish(batches[0], kept, plan)
        sample.pred_instances = to_instances(kept, size, batches[0].inputs.device)
        return sample
