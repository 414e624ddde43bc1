"""The stability measures as a `DatasetEvaluator`."""

from collections import OrderedDict

from detectron2.config import CfgNode, configurable
from detectron2.evaluation import DatasetEvaluator
from detectron2.structures import Instances
from detectron2.utils import comm
from detectron2.utils.registry import Registry

from ...core.detections import Detections
from ...core.errors import InputError
from ...core.frames import Frame
from ...measures.stability import Scoring
from ..video_evaluation import FRAME_KEY, RAW_KEY, Record, metric_figures
from .inference import to_detections
from .loading import classes_of

#: Evaluators that `TEST.EVALUATOR` can name. Each is called with `(cfg, dataset_name)`.
EVALUATOR_REGISTRY = Registry("EVALUATOR")


@EVALUATOR_REGISTRY.register()
class SequenceStabilityMetric(DatasetEvaluator):
    """Stability and accuracy, as fractions, over a loader from `build_sequence_loader`.

    `area` averages over COCO's IoU thresholds, and `classwise` adds each class's stability.
    """

    takes_moved_frames = True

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
        self._records: list[tuple[Frame, Detections | None]] = []

    @classmethod
    def from_config(cls, cfg: CfgNode, dataset_name: str) -> dict[str, object]:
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
        self._records = []

    def process(self, inputs: list[Record], outputs: list[Record]) -> None:
        for record, output in zip(inputs, outputs):
            if FRAME_KEY not in record:
                raise InputError(
                    "SequenceStabilityMetric needs a loader from build_sequence_loader"
                )
            found = to_detections(instances_in(output))
            self._records.append((record[FRAME_KEY].with_detections(found), output.get(RAW_KEY)))

    def evaluate(self) -> dict[str, dict[str, float]]:
        ranks = comm.gather(self._records)
        comm.synchronize()  # a rank that exits straight after a gather can abort in gloo
        if not comm.is_main_process():
            return {}
        records = [record for rank in ranks for record in rank]
        return OrderedDict(stability=metric_figures(records, self._scoring, self._classes))


def instances_in(output: Record) -> Instances:
    if "instances" not in output:
        raise InputError(f"the model gives {', '.join(output)}, and no instances to score")
    return output["instances"]
