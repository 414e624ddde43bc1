"""What takes the place of `postprocess` in a predictor and in a validator.

Ultralytics has no hook for its NMS, but it skips NMS for an end-to-end model. So we suppress the
candidates first, and hand the result to its own `postprocess` as the output of such a model. That
still applies the confidence threshold, and makes the masks and the `Results`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from ultralytics.utils import LOGGER

from ...core.boxes import Array, area, size_of
from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.pipeline import Pipeline
from ...pipeline.settings import NO_NMS, Setting
from ..yolo.detector import merge
from ..yolo.head import Output, candidate_floor
from ..yolo.letterbox import Letterbox
from .network import Network, canvas_of

_MAX_CANDIDATES = 30_000  # as in Ultralytics' NMS


class _Postprocess:
    def __init__(self, runner: Any, setting: Setting, is_detr: bool) -> None:
        self._runner, self._stock = runner, runner.postprocess
        self._setting, self._is_detr = setting, is_detr

    def _attach(self, backend: Any) -> None:
        args = self._runner.args
        self._network = Network(backend, args.task, self._is_detr)
        self._pipeline = Pipeline(self._setting.for_one_frame(), [self._network.stage(args)])
        if (
            self._network.head.final
            and self._pipeline.plan != (NO_NMS,)
            and self._setting.views < 2
        ):
            raise InputError(
                f"{self._setting.name} can't take effect, because this model gives final boxes and"
                " has no NMS to replace. Use none+video or none+views"
            )

    def _suppress(self, returned: Any, images: Tensor) -> list[tuple[Detections, Array | None]]:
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


class PredictorPostprocess(_Postprocess):
    def __init__(self, runner: Any, setting: Setting, is_detr: bool) -> None:
        super().__init__(runner, setting, is_detr)
        self._videos: dict[int, tuple[str, Pipeline]] = {}  # for each stream, its path and state
        self._persists = self._has_warned = False

    def start(self) -> None:
        """Prepare for one call of `predict` or `track`, whose arguments may have changed."""
        self._attach(self._runner.model)
        # `track` passes its argument `persist` only to the tracker's callbacks.
        keywords = [getattr(c, "keywords", {}) for c in self._runner.callbacks["on_predict_start"]]
        persists = self._runner.args.mode == "track" and any(k.get("persist") for k in keywords)
        if not (persists and self._persists):
            self._videos.clear()
        self._persists = persists

    def __call__(self, returned: Any, images: Tensor, originals: Any, **keywords: Any) -> Any:
        if "iou" in keywords:  # a tracker's second look at the frame, for the suppressed boxes
            return self._stock(returned, images, originals, **keywords)
        results = self._suppress(returned, images)
        if self._setting.video is not None:
            canvas = canvas_of(images)
            for number, (original, (found, prototypes)) in enumerate(zip(originals, results)):
                size = canvas if isinstance(original, Tensor) else size_of(original)
                letterbox = self._network.letterbox(size, canvas)
                results[number] = self._steady(number, found, letterbox), prototypes
        with _as_end_to_end(self._runner.model):
            final = self._stock(self._network.write(results, images), images, originals, **keywords)
        if getattr(self._runner, "_feats", None) is not None:
            self._attach_features(final, [found for found, _ in results])
        return final

    def _steady(self, number: int, found: Detections, letterbox: Letterbox) -> Detections:
        mode = self._runner.dataset.mode
        if mode == "image" and not self._persists:
            if not self._has_warned:
                LOGGER.warning(
                    "+video does not link separate images. To steady frames that you pass one at"
                    " a time, call model.track(frame, persist=True)."
                )
            self._has_warned = True
            return found
        stream, path = number if mode == "stream" else 0, self._runner.batch[0][number]
        if stream not in self._videos or (self._videos[stream][0] != path and not self._persists):
            self._videos[stream] = path, Pipeline(self._setting)
        in_image = letterbox.undo(found)
        steady = self._videos[stream][1].update(in_image[area(in_image.boxes) > 0], letterbox.size)
        assert steady is not None, "a delay has been refused"
        return letterbox.redo(steady.by_score())

    def _attach_features(self, results: Any, detections: list[Detections]) -> None:
        """A tracker that matches by appearance reads the features at each box's own anchor."""
        if self._setting.views > 1:
            raise InputError("+views can't be used with a tracker that reads the model's features")
        anchors = [torch.from_numpy(d.anchors[: len(r)]) for d, r in zip(detections, results)]
        features = self._runner.get_obj_feats(self._runner._feats, anchors)
        for result, of_boxes in zip(results, features):
            result.feats = of_boxes


class ValidatorPostprocess(_Postprocess):
    def __init__(self, runner: Any, setting: Setting, is_detr: bool) -> None:
        super().__init__(runner, setting, is_detr)
        # A validator's `postprocess` is given neither the model nor the images, but these two are.
        self._stock_init_metrics, runner.init_metrics = runner.init_metrics, self._init_metrics
        self._stock_preprocess, runner.preprocess = runner.preprocess, self._preprocess

    def _init_metrics(self, backend: Any) -> None:
        self._stock_init_metrics(backend)
        self._attach(backend)

    def _preprocess(self, batch: Any) -> Any:
        batch = self._stock_preprocess(batch)
        self._images = batch["img"]
        return batch

    def __call__(self, returned: Any) -> Any:
        results = self._suppress(returned, self._images)
        with _as_end_to_end(self._runner):
            return self._stock(self._network.write(results, self._images))


@contextmanager
def _as_end_to_end(owner: Any) -> Iterator[None]:
    before, owner.end2end = getattr(owner, "end2end", False), True
    try:
        yield
    finally:
        owner.end2end = before
