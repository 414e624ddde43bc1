"""The stability measures as an MMEngine metric."""

from collections.abc import Sequence
from typing import Any

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from ...core.errors import InputError
from ...core.frames import Frame
from ...measures.stability import Scoring, metric_values
from ..rerouting import as_detections


@METRICS.register_module()
class SequenceStabilityMetric(BaseMetric):
    """Stability and accuracy over a `FrameSequenceDataset` or a `LabelledVideoDataset`.

    `area` averages over COCO's IoU thresholds, and `classwise` adds each class's stability.
    """

    default_prefix = "stability"

    def __init__(
        self,
        iou_threshold: float = 0.5,
        score_threshold: float | None = None,
        matching: str = "coco",
        area: bool = False,
        classwise: bool = False,
        collect_device: str = "cpu",
        prefix: str | None = None,
    ) -> None:
        super().__init__(collect_device, prefix)
        self.scoring = Scoring(iou_threshold, score_threshold, matching, area)
        self.classwise = classwise

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        # Exactly one record for each frame: collection across ranks trims its padding by count.
        for sample in data_samples:
            if "stable_nms_frame" not in sample:
                raise InputError(
                    "SequenceStabilityMetric needs frames: wrap test_dataloader.dataset in"
                    " FrameSequenceDataset, or use LabelledVideoDataset"
                )
            found = sample["pred_instances"]
            detections = as_detections(found["bboxes"], found["scores"], found["labels"])
            self.results.append(sample["stable_nms_frame"].with_detections(detections))

    def compute_metrics(self, results: list[Frame]) -> dict[str, float]:
        classes = self.dataset_meta["classes"] if self.classwise else None
        return metric_values(results, self.scoring, classes)
