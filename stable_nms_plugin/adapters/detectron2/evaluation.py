"""The stability measures as a `DatasetEvaluator`."""

from collections import OrderedDict
from typing import Any

from detectron2.config import CfgNode, configurable
from detectron2.evaluation import DatasetEvaluator
from detectron2.structures import Instances
from detectron2.utils import comm
from detectron2.utils.registry import Registry

from ...core.errors import InputError
from ...core.frames import Frame
from ...measures.stability import Scoring, metric_values
from .inference import to_detections
from .loading import FRAME_KEY, classes_of

#: Evaluators that `TEST.EVALUATOR` can name. Each is called with `(cfg, dataset_name)`.
EVALUATOR_REGISTRY = Registry("EVALUATOR")


@EVALUATOR_REGISTRY.register()
class SequenceStabilityMetric(DatasetEvaluator):
    """Stability and accuracy, as fractions, over a loader from `build_sequence_loader`.

    `area` averages over COCO's IoU thresholds, and `classwise` adds each class's stability.
    """

    @configurable
    def __init__(
        self,
        dataset_name: str,
        iou_threshold: float = 0.5,
        score_threshold: float | None = None,
        matching: str = "coco",
        area: bool = False,
        classwise: bool = False,
    ) -> None:
        classes = classes_of(dataset_name)
        self._classes = classes if classwise else None
        self._scoring = Scoring(iou_threshold, score_threshold, matching, area)
        self._frames: list[Frame] = []

    @classmethod
    def from_config(cls, cfg: CfgNode, dataset_name: str) -> dict[str, Any]:
        keys = cfg.TEST.SEQUENCE
        return {
            "dataset_name": dataset_name,
            "iou_threshold": keys.IOU_THRESH,
            "score_threshold": keys.SCORE_THRESH or None,
            "matching": keys.MATCHING,
            "area": keys.AREA,
            "classwise": keys.CLASSWISE,
        }

    def reset(self) -> None:
        self._frames = []

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for record, output in zip(inputs, outputs):
            if FRAME_KEY not in record:
                raise InputError(
                    "SequenceStabilityMetric needs a loader from build_sequence_loader"
                )
            found = to_detections(instances_in(output))
            self._frames.append(record[FRAME_KEY].with_detections(found))

    def evaluate(self) -> dict[str, dict[str, float]]:
        ranks = comm.gather(self._frames)
        if not comm.is_main_process():
            return {}
        frames = [frame for rank in ranks for frame in rank]
        return OrderedDict(stability=metric_values(frames, self._scoring, self._classes))


def instances_in(output: dict[str, Any]) -> Instances:
    if "instances" not in output:
        raise InputError(f"the model gives {', '.join(output)}, and no instances to score")
    return output["instances"]
