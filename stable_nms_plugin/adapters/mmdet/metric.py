"""The stability measures as an MMEngine metric."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mmengine.evaluator import BaseMetric
from mmengine.registry import METRICS

from ...core.detections import Detections
from ...core.errors import InputError
from ...core.frames import Frame
from ...measures.stability import Scoring
from ..rerouting import as_detections
from ..video_evaluation import FRAME_KEY, RAW_KEY, Record, metric_figures

#: In a sample, the number of its dataset, which tells concatenated ones apart.
DATASET_KEY = "stable_nms_dataset"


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

    def process(self, data_batch: object, data_samples: Sequence[Record]) -> None:
        # Exactly one record for each frame: collection across ranks trims its padding by count.
        for sample in data_samples:
            if FRAME_KEY not in sample:
                raise InputError(
                    "SequenceStabilityMetric needs frames: wrap test_dataloader.dataset in"
                    " FrameSequenceDataset, or use LabelledVideoDataset"
                )
            found = sample["pred_instances"]
            detections = as_detections(found["bboxes"], found["scores"], found["labels"])
            frame = sample[FRAME_KEY].with_detections(detections)
            self.results.append((sample.get(DATASET_KEY, 0), frame, sample.get(RAW_KEY)))

    def compute_metrics(
        self, results: list[tuple[int, Frame, Detections | None]]
    ) -> dict[str, float]:
        classes = self.dataset_meta["classes"] if self.classwise else None
        frames = _renumbered([(dataset, frame) for dataset, frame, _ in results])
        records = [(frame, raw) for frame, (_, _, raw) in zip(frames, results)]
        return metric_figures(records, self.scoring, classes)


def _renumbered(results: list[tuple[int, Frame]]) -> list[Frame]:
    """Keep apart the sequences of concatenated or repeated datasets, which all count from 0."""
    repeats: Counter[tuple[int, int, int]] = Counter()
    keys = []
    for dataset, frame in results:
        repeats[dataset, frame.sequence, frame.index] += 1
        keys.append((dataset, repeats[dataset, frame.sequence, frame.index], frame.sequence))
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    return [replace(frame, sequence=numbers[key]) for key, (_, frame) in zip(keys, results)]
