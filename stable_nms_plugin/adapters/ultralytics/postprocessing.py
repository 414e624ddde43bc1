"""What takes the place of `postprocess` in a predictor and in a validator.

Ultralytics has no hook for its NMS, but it skips NMS for an end-to-end model. So we suppress the
candidates first, and hand the result to its own `postprocess` as the output of such a model. That
still applies the confidence threshold, and makes the masks and the `Results`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from ultralytics.engine.predictor import BasePredictor
from ultralytics.engine.validator import BaseValidator
from ultralytics.nn.autobackend import AutoBackend

from ...core.boxes import Array
from ...core.detections import Detections
from ...pipeline.detector import refuse_other_nms
from ...pipeline.pipeline import Pipeline
from ...pipeline.settings import Setting
from ..yolo.detector import merge
from ..yolo.head import Output, candidate_floor
from .network import Network, Returned, canvas_of

_MAX_CANDIDATES = 30_000  # as in Ultralytics' NMS


class Postprocess:
    def __init__(
        self, runner: BasePredictor | BaseValidator, setting: Setting, is_detr: bool
    ) -> None:
        self._runner, self._stock = runner, runner.postprocess
        self._setting, self._is_detr = setting, is_detr

    def _attach(self, backend: AutoBackend) -> None:
        args = self._runner.args
        self._network = Network(backend, args.task, self._is_detr)
        self._pipeline = Pipeline(self._setting.for_one_frame(), [self._network.stage(args)])
        if self._network.head.final:
            refuse_other_nms(self._pipeline)

    def _suppress(
        self, returned: Returned, images: Tensor
    ) -> list[tuple[Detections, Array | None]]:
        """Each image's detections in the coordinates of the input, and its mask prototypes."""
        canvas, augment = canvas_of(images), self._runner.args.augment
        by_view = [self._network.read(returned, canvas)]
        for view in self._further_views(images):
            by_view.append(self._network.read(self._network.backend(view, augment=augment), canvas))
        return [
            merge(self._pipeline, [self._candidates(one) for one in outputs], outputs, canvas)
            for outputs in zip(*by_view)
        ]

    def _further_views(self, images: Tensor) -> Iterator[Tensor]:
        if self._setting.views > 1:
            pixels = images.permute(0, 2, 3, 1).numpy(force=True)
            for view in zip(*(self._pipeline.make_views(image)[1:] for image in pixels)):
                yield torch.from_numpy(np.stack(view)).to(images).permute(0, 3, 1, 2).contiguous()

    def _candidates(self, output: Output) -> Detections:
        args, floor = self._runner.args, candidate_floor(self._pipeline)
        # In `val`, a box is a candidate for every class, and `classes` filters only the labels.
        found = self._network.head.read(output, floor, every_class=args.mode == "val")
        if args.classes is not None and args.mode != "val":
            found = found[np.isin(found.labels, args.classes)]
        return found.by_score()[:_MAX_CANDIDATES] if len(found) > _MAX_CANDIDATES else found


class ValidatorPostprocess(Postprocess):
    def __init__(self, runner: BaseValidator, setting: Setting, is_detr: bool) -> None:
        super().__init__(runner, setting, is_detr)
        # A validator's `postprocess` is given neither the model nor the images, but these two are.
        self._stock_init_metrics, runner.init_metrics = runner.init_metrics, self._init_metrics
        self._stock_preprocess, runner.preprocess = runner.preprocess, self._preprocess

    def _init_metrics(self, backend: AutoBackend) -> None:
        self._stock_init_metrics(backend)
        self._attach(backend)

    def _preprocess(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        batch = self._stock_preprocess(batch)
        self._images = batch["img"]
        return batch

    def __call__(self, returned: Returned) -> list[dict[str, Tensor]]:
        results = self._suppress(returned, self._images)
        with as_end_to_end(self._runner):
            return self._stock(self._network.write(results, self._images))


@contextmanager
def as_end_to_end(owner: AutoBackend | BaseValidator) -> Iterator[None]:
    before, owner.end2end = getattr(owner, "end2end", False), True
    try:
        yield
    finally:
        owner.end2end = before
