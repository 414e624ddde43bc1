"""A model split at its last NMS: the candidates that reach it, and the work that follows it."""

import copy
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
import torch
from mmdet.models import RPN, BaseDetector, FastRCNN, SemiBaseDetector
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...core.overlap import best_pairs, overlaps
from ...nms.operator import Kept, suppress
from ...pipeline.settings import DENSE_HEAD, NO_NMS, MethodSpec, Plan, Stage
from ..rerouting import as_detections
from .guard import check_settings
from .instances import to_detections
from .sites import Interceptor, Suppress
from .stages import class_names, heads_by_key, part_that_ignores_nms, read_stage

_HEADS_THAT_NEED_A_BOX = {"RTMDetInsHead", "RTMDetInsSepBNHead"}  # they fail if NMS keeps none
# These make masks after NMS, or (TridentNet) suppress a second time.
_HEADS_THAT_CONTINUE = {*_HEADS_THAT_NEED_A_BOX, "TridentRoIHead"}


@dataclass
class Batch:
    """Preprocessed images, with the results that all passes over them share."""

    inputs: Tensor
    data_samples: list[DetDataSample]
    shared: dict[str, object] = field(default_factory=dict)


class SplitModel:
    """Takes over the `nms` configs of a built model, which must not be used otherwise afterwards.

    A model whose last head ignores its `nms` config is not split. Its final boxes serve as
    candidates.
    """

    def __init__(self, model: BaseDetector) -> None:
        _refuse_if_no_boxes(model)
        check_settings(model)
        self.model, heads = model, heads_by_key(model)
        last = list(heads.values())[-1]
        self.name = part_that_ignores_nms(last) or type(model).__name__
        self.gives_final_boxes = not _runs_nms(last)
        heads = {key: head for key, head in heads.items() if _runs_nms(head) and _runs_nms(last)}
        #: Each stage's `nms` config as the user had it, by its key under `model.test_cfg`.
        self.nms_configs = {key: head.test_cfg["nms"] for key, head in heads.items()}
        self.stages = [read_stage(key, head) for key, head in heads.items()] or [
            Stage(DENSE_HEAD.name, own=NO_NMS)
        ]
        self._interceptors = [_intercept(head) for head in heads.values()]
        self._continues = bool(
            class_names(last) & _HEADS_THAT_CONTINUE or getattr(last, "with_score_voting", False)
        )
        self._fewest_boxes = 1 if class_names(last) & _HEADS_THAT_NEED_A_BOX else 0
        self._rescales_after_nms: bool | None = None

    @property
    def works_after_nms(self) -> bool:
        return self._continues or bool(self._rescales_after_nms)

    def preprocess(self, data: dict[str, object]) -> Batch:
        processed = self.model.data_preprocessor(data, False)
        return Batch(processed["inputs"], processed["data_samples"])

    def candidates(self, batch: Batch, plan: Plan) -> list[Detections]:
        """For each image, the boxes that reach the last NMS, in the original image's pixels."""
        if self.gives_final_boxes:
            return [self._output(sample) for sample in self._predict(batch)]
        found, count = self._record(batch, plan), len(batch.data_samples)
        if not found:
            return [Detections.none()] * count
        if len(found) > count:
            raise InputError(f"{self.name} runs its last NMS several times, which is not supported")
        if len(found) < count:  # heads skip NMS for an empty image, and we cannot tell for which
            singles = (Batch(x[None], [s]) for x, s in zip(batch.inputs, batch.data_samples))
            return [self.candidates(single, plan)[0] for single in singles]
        if self._rescales_after_nms is None:
            self._rescales_after_nms = self._ignores_scale(batch, plan, found)
        maps = map(self._nms_to_image, batch.data_samples)
        return [
            f.with_values(boxes=(f.boxes - pad) / scale) for f, (pad, scale) in zip(found, maps)
        ]

    def finish(self, batch: Batch, kept: Detections, plan: Plan) -> Detections:
        """Let the model go on from these boxes of one image, as if its own NMS had kept them."""
        if not len(kept):
            return kept
        pad, scale = self._nms_to_image(batch.data_samples[0])
        wanted = kept.with_values(boxes=kept.boxes * scale + pad)
        used: list[int] = []

        def replay(boxes: Tensor, scores: Tensor, labels: Tensor) -> Kept[Tensor]:
            rows, leaders = _leaders(wanted, as_detections(boxes, scores, labels))
            used.extend(rows)
            self._interceptors[-1].suppress = _suppressor(self.stages[-1], plan[-1])
            indices = torch.as_tensor(leaders, device=boxes.device)
            new = boxes.new_tensor(wanted.boxes[rows]), scores.new_tensor(wanted.scores[rows])
            return Kept(indices, *new, labels[indices], None)

        (sample,) = self._predict(batch, plan, replay)
        if len(used) == len(kept):
            return self._output(sample)
        only_in_other_views = kept[np.delete(np.arange(len(kept)), used)]
        return Detections.concatenate([self._output(sample), only_in_other_views]).by_score()

    def _record(self, batch: Batch, plan: Plan) -> list[Detections]:
        seen = []

        def record(boxes: Tensor, scores: Tensor, labels: Tensor) -> Kept[Tensor]:
            seen.append(as_detections(boxes, scores, labels))
            rows = torch.arange(self._fewest_boxes, device=boxes.device)
            return Kept(rows, boxes[rows], scores[rows], labels[rows], None)

        self._predict(batch, plan, record)
        return seen

    @torch.no_grad()
    def _predict(
        self, batch: Batch, plan: Plan = (), last: Suppress | None = None
    ) -> list[DetDataSample]:
        for interceptor, stage, spec in zip(self._interceptors, self.stages, plan):
            interceptor.suppress = _suppressor(stage, spec)
        if last:
            self._interceptors[-1].suppress = last
        owners = {"extract_feat": self.model, "forward": getattr(self.model, "rpn_head", None)}
        with ExitStack() as stack:
            for method, owner in owners.items():
                if owner is not None:
                    once = _remembered(getattr(owner, method), batch.shared, method)
                    stack.enter_context(patch.object(owner, method, once))
            return self.model(batch.inputs, batch.data_samples, mode="predict")

    def _ignores_scale(self, batch: Batch, plan: Plan, found: list[Detections]) -> bool:
        """Whether the candidates stay the same when the model is told another scale factor.

        Most heads map boxes back to the original image before NMS. Those that go on to cut masks
        or to refine the boxes do it afterwards, so their NMS sees the network's input pixels.
        """
        samples = copy.deepcopy(batch.data_samples)
        for sample in samples:
            scale = np.multiply(sample.get("scale_factor", (1, 1)), 0.5)
            sample.set_metainfo({"scale_factor": tuple(scale)})
        again = self._record(Batch(batch.inputs, samples, batch.shared), plan)
        return bool(np.abs(again[0].boxes).max() < 1.5 * np.abs(found[0].boxes).max())

    def _nms_to_image(self, sample: DetDataSample) -> tuple[Array, Array]:
        """What to subtract from the boxes at the last NMS, and what to divide them by then."""
        meta = sample.metainfo if self._rescales_after_nms else {}
        top, _, left, _ = meta.get("pad_param", (0, 0, 0, 0))
        scale = tuple(meta.get("scale_factor", (1, 1)))
        return np.array((left, top) * 2, np.float32), np.array(scale * 2, np.float32)

    def _output(self, sample: DetDataSample) -> Detections:
        if "pred_instances" not in sample:
            raise InputError(f"{type(self.model).__name__} returns no boxes with this config")
        found = to_detections(sample.pred_instances)
        return Detections(found.boxes, found.scores, found.labels, masks=found.get("masks"))


def _refuse_if_no_boxes(model: BaseDetector) -> None:
    name = type(model).__name__
    if not isinstance(model, BaseDetector) or isinstance(model, SemiBaseDetector):
        raise InputError(f"{name} wraps a detector; give the config of that detector instead")
    if isinstance(model, RPN):
        raise InputError(f"{name} returns proposals, and no detections that could be scored")
    if isinstance(model, FastRCNN):
        raise InputError(f"{name} needs proposals from a file, so it cannot run on an image alone")
    if "SOLOHead" in class_names(model):
        raise InputError(f"{name} returns masks, and no boxes")


def _runs_nms(head: nn.Module) -> bool:
    has_config = (getattr(head, "test_cfg", None) or {}).get("nms")
    return bool(has_config) and not part_that_ignores_nms(head)


def _intercept(head: nn.Module) -> Interceptor:
    interceptor = Interceptor()
    for part in head.modules():  # the stages of a cascade each hold the config
        if "nms" in (getattr(part, "test_cfg", None) or {}):
            part.test_cfg = copy.copy(part.test_cfg)
            part.test_cfg["nms"] = {"type": interceptor}
    return interceptor


def _suppressor(stage: Stage, spec: MethodSpec) -> Suppress:
    return lambda boxes, scores, labels: suppress(boxes, scores, labels, None, stage.options(spec))


def _remembered(
    function: Callable[..., object], results: dict[str, object], key: str
) -> Callable[..., object]:
    def call(*arguments: object, **keywords: object) -> object:
        if key not in results:
            results[key] = function(*arguments, **keywords)
        return results[key]

    return call


def _leaders(kept: Detections, candidates: Detections) -> Sequence[Array]:
    """Pair each kept box with a candidate of its label, whose mask kernel it takes."""
    same_score = kept.scores[:, None] == candidates.scores
    same_label = kept.labels[:, None] == candidates.labels
    return best_pairs(same_label * (1 + overlaps(kept, candidates) + same_score))
