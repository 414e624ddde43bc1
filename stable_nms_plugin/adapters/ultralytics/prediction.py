"""Our `postprocess` for `predict` and `track`, which also steadies videos."""

import numpy as np
import torch
from torch import Tensor
from ultralytics.engine.predictor import BasePredictor
from ultralytics.engine.results import Results
from ultralytics.utils import LOGGER

from ...core.boxes import Array, size_of
from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.settings import Setting
from ..whole_masks import whole_masks
from ..yolo.detector import on_image
from ..yolo.letterbox import Letterbox
from .network import Returned, canvas_of
from .postprocessing import Postprocess, as_end_to_end
from .video import Video


class PredictorPostprocess(Postprocess):
    def __init__(self, runner: BasePredictor, setting: Setting, is_detr: bool) -> None:
        super().__init__(runner, setting, is_detr)
        self._videos: dict[int, Video] = {}  # for each stream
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
        if self._setting.video is not None and not self._is_video() and not self._has_warned:
            self._has_warned = True
            LOGGER.warning(
                "+video does not link separate images. To steady frames that you pass one at a"
                " time, call model.track(frame, persist=True)."
            )

    def __call__(
        self,
        returned: Returned,
        images: Tensor,
        originals: list[Array] | Tensor,
        **keywords: object,
    ) -> list[Results]:
        if "iou" in keywords:  # a tracker's second look at the frame, for the suppressed boxes
            return self._stock(returned, images, originals, **keywords)
        merged = self._suppress(returned, images)
        detections = [found for found, _ in merged]
        steadies = self._setting.video is not None and self._is_video()
        # Steadied masks have no coefficients, so a video's `Results` start empty and we fill them.
        given = [(found[:0], maps) for found, maps in merged] if steadies else merged
        with as_end_to_end(self._runner.model):
            results = self._stock(self._network.write(given, images), images, originals, **keywords)
        for number, result in enumerate(results if steadies else []):
            letterbox = self._network.letterbox(size_of(result.orig_img), canvas_of(images))
            found = on_image(*merged[number], letterbox)
            detections[number] = self._steady(number, result, found)
            self._fill(result, detections[number], letterbox)
        if getattr(self._runner, "_feats", None) is not None:
            self._attach_features(results, detections)
        return results

    def _is_video(self) -> bool:
        return self._persists or self._runner.dataset.mode != "image"

    def _steady(self, number: int, result: Results, found: Detections) -> Detections:
        """A batch holds one frame of each stream, or else consecutive frames of the video files."""
        args, stream = self._runner.args, number if self._runner.dataset.mode == "stream" else 0
        video = self._videos.get(stream)
        if video is None or (video.path != result.path and not self._persists):
            options = self._setting.stabilizer_options
            video = self._videos[stream] = Video(self._runner, result.path, stream, options)
        steady = video.steady(found, result)
        if args.mode == "track":
            # A tracker starts a track at a peak of the score, which smoothing would flatten.
            own = np.append(found.scores, 0)[steady.indices]  # a held box has the index -1
            steady = steady.with_values(scores=np.maximum(steady.scores, own))
        return steady[steady.scores > args.conf].by_score()[: args.max_det]

    def _fill(self, result: Results, found: Detections, letterbox: Letterbox) -> None:
        if not len(found):
            return
        as_tensor = result.boxes.data.new_tensor
        result.update(boxes=as_tensor(np.column_stack([found.boxes, found.scores, found.labels])))
        if self._network.head.keypoint_shape:
            result.update(keypoints=as_tensor(found.keypoints))
        if self._network.head.has_masks:
            boxes, size = found.boxes, letterbox.size
            if not self._runner.args.retina_masks:
                boxes, size = letterbox.to_canvas(boxes), letterbox.canvas
            masks = whole_masks(found.masks, boxes, size)
            result.update(masks=as_tensor(masks, dtype=torch.uint8))

    def _attach_features(self, results: list[Results], detections: list[Detections]) -> None:
        """A tracker that matches by appearance reads the features at each box's own anchor."""
        if self._setting.views > 1:
            raise InputError("+views can't be used with a tracker that reads the model's features")
        anchors = [torch.from_numpy(d.anchors[: len(r)]) for d, r in zip(detections, results)]
        features = self._runner.get_obj_feats(self._runner._feats, anchors)
        for result, of_boxes in zip(results, features):
            result.feats = of_boxes
