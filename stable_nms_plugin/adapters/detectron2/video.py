"""The video stabiliser between a model and its evaluators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from detectron2.evaluation import DatasetEvaluator, DatasetEvaluators
from detectron2.structures import Instances

from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.pipeline import Pipeline
from ..video_order import VideoQueue
from .evaluation import instances_in
from .inference import keypoints_of, to_detections, to_instances
from .loading import FRAME_KEY, UNMOVED_KEY, Record


class StabilizedEvaluators(DatasetEvaluators):
    """Evaluators that see each video's detections after the stabiliser.

    Args:
        evaluators: One evaluator or several, for a loader from `build_sequence_loader(video=...)`.
        **options: The `hold`, `delay` and `strength` of `VideoStabilizer`.
    """

    def __init__(
        self, evaluators: DatasetEvaluator | Sequence[DatasetEvaluator], **options: float
    ) -> None:
        super().__init__(list(evaluators) if isinstance(evaluators, Sequence) else [evaluators])
        setting = ":".join(["none+video", *(f"{name}={value}" for name, value in options.items())])
        self._queue: VideoQueue[tuple[Record, Record]] = VideoQueue(Pipeline(setting))

    def reset(self) -> None:
        self._queue.flush()
        super().reset()

    def process(self, inputs: list[Record], outputs: list[Record]) -> None:
        for record, output in zip(inputs, outputs):
            if FRAME_KEY not in record or UNMOVED_KEY in record:
                raise InputError(
                    "the stabiliser needs a loader from build_sequence_loader(video=...)"
                )
            frame, instances = record[FRAME_KEY], instances_in(output)
            found, size = _with_fields(instances), instances.image_size[::-1]
            self._pass_on(
                self._queue.update((record, output), frame.sequence, frame.index, found, size)
            )

    def evaluate(self) -> dict[str, Any]:
        self._pass_on(self._queue.flush())
        return super().evaluate()

    def _pass_on(self, ready: list[tuple[tuple[Record, Record], Detections]]) -> None:
        for (record, output), steady in ready:
            instances = _steadied(output["instances"], steady)
            super().process([record], [output | {"instances": instances}])


def _with_fields(instances: Instances) -> Detections:
    """Each box carries its own instance, so that one that is held still has a mask."""
    instances = instances.to("cpu")
    rows = np.fromiter((instances[n] for n in range(len(instances))), object, len(instances))
    keypoints = keypoints_of(instances) if instances.has("pred_keypoints") else None
    return to_detections(instances).with_values(instance=rows, keypoints=keypoints)


def _steadied(original: Instances, steady: Detections) -> Instances:
    if not len(steady):
        return original[:0]
    instances = Instances.cat(list(steady.instance))
    for name, values in to_instances(steady, original.image_size[::-1]).get_fields().items():
        instances.set(name, values)
    if instances.has("pred_keypoints"):
        points = instances.pred_keypoints.clone()
        points[..., :2] = points.new_tensor(steady.keypoints[..., :2])
        instances.pred_keypoints = points
    return instances
