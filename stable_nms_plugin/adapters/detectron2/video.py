"""The video stabiliser between a model and its evaluators."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from detectron2.evaluation import DatasetEvaluator, DatasetEvaluators
from detectron2.structures import Instances

from ...core.detections import Detections
from ...core.errors import InputError
from ...core.frames import Frame
from ...core.options import filled
from ...video.driver import Driver
from ...video.options import StabilizerOptions
from ..video_evaluation import FRAME_KEY, RAW_KEY, Record, pixels_of
from ..whole_masks import masks_on_grid, whole_masks
from .evaluation import instances_in
from .inference import keypoints_of, to_detections, to_instances
from .loading import PREVIOUS_KEY


class StabilizedEvaluators(DatasetEvaluators):
    """Evaluators that see each video's detections after the stabiliser.

    Args:
        evaluators: One evaluator or several, for a loader from `build_sequence_loader(video=...)`.
        **options: Those of `VideoStabilizer`.
    """

    def __init__(
        self, evaluators: DatasetEvaluator | Sequence[DatasetEvaluator], **options: float | None
    ) -> None:
        super().__init__(list(evaluators) if isinstance(evaluators, Sequence) else [evaluators])
        checked = filled(StabilizerOptions, options, "StabilizedEvaluators")
        self._driver: Driver[tuple[Record, Record]] = Driver(checked)
        self._latest: tuple[int, int] | None = None

    def reset(self) -> None:
        self._driver.flush()
        self._latest = None
        super().reset()

    def process(self, inputs: list[Record], outputs: list[Record]) -> None:
        for record, output in zip(inputs, outputs):
            frame, instances = self._next_frame(record), instances_in(output)
            size = instances.image_size[::-1]
            frame = replace(frame, detections=_with_fields(instances), size=size)
            image = pixels_of(record.get("file_name", ""), size)
            self._pass_on(self._driver.add((record, output), frame, image))

    def evaluate(self) -> dict[str, object]:
        self._pass_on(self._driver.flush())
        return super().evaluate()

    def _next_frame(self, record: Record) -> Frame:
        """The user's own loader decides the order, and the driver takes a lost frame for a gap."""
        if PREVIOUS_KEY not in record:
            raise InputError("the stabiliser needs a loader from build_sequence_loader(video=...)")
        frame, previous = record[FRAME_KEY], record[PREVIOUS_KEY]
        if previous is not None and self._latest != (frame.sequence, previous):
            raise InputError(
                f"frame {frame.index} of video {frame.sequence} arrived out of order. The"
                " stabiliser needs all the frames of one video in a row, so do not shuffle them or"
                " split a video among ranks"
            )
        self._latest = frame.sequence, frame.index
        return frame

    def _pass_on(self, ready: list[tuple[tuple[Record, Record], Detections]]) -> None:
        for (record, output), steady in ready:
            own = output["instances"]
            changes = {"instances": _steadied(own, steady), RAW_KEY: to_detections(own)}
            super().process([record], [output | changes])


def _with_fields(instances: Instances) -> Detections:
    """Each box carries the rest of its instance, so that one that is held keeps every field."""
    instances, found = instances.to("cpu"), to_detections(instances)
    if instances.has("pred_masks"):
        found = found.with_values(masks=masks_on_grid(instances.pred_masks.numpy(), found.boxes))
        instances.remove("pred_masks")
    if instances.has("pred_keypoints"):
        found = found.with_values(keypoints=keypoints_of(instances))
    rows = np.fromiter((instances[n] for n in range(len(instances))), object, len(instances))
    return found.with_values(instance=rows)


def _steadied(original: Instances, steady: Detections) -> Instances:
    if not len(steady):
        return original[:0]
    carried, size = Instances.cat(list(steady.instance)), original.image_size[::-1]
    fields = carried.get_fields() | to_instances(steady, size).get_fields()
    instances = Instances(original.image_size, **fields)
    if steady.has_masks:
        instances.pred_masks = torch.from_numpy(whole_masks(steady.masks, steady.boxes, size))
    if "still" in steady.fields:
        instances.still = torch.from_numpy(steady.still)
    if "keypoints" in steady.fields:
        points = instances.pred_keypoints.clone()
        points[..., :2] = points.new_tensor(steady.keypoints[..., :2])
        instances.pred_keypoints = points
    return instances
