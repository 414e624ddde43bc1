"""MMDetection's own metrics beside ours: they score the original images, not the warped frames."""

from collections.abc import Sequence
from functools import cache

from mmengine.evaluator import BaseMetric, DumpResults, Evaluator

from ...core.errors import InputError
from ..video_evaluation import Record
from .metric import SequenceStabilityMetric

#: In a sample, whether it is a warped copy of its image.
WARPED_KEY = "stable_nms_warped"
_SKIPPED = "a warped frame"


@cache
def hide_warped_frames() -> None:
    """Make every evaluator keep a `FrameSequenceDataset`'s warped frames from other metrics.

    All frames of an image carry its id, so that `CocoMetric`, for example, would score the boxes
    of all of them against the labels of the original. The first such dataset calls this.
    """
    stock_process = Evaluator.process

    def process(self: Evaluator, data_samples: Sequence[object], data_batch: object = None) -> None:
        if any(hasattr(sample, WARPED_KEY) for sample in data_samples):
            for metric in self.metrics:
                takes_frames = isinstance(metric, SequenceStabilityMetric | DumpResults)
                if not takes_frames and "process" not in vars(metric):
                    _skip_warped_frames(metric)
        stock_process(self, data_samples, data_batch)

    Evaluator.process = process


def _skip_warped_frames(metric: BaseMetric) -> None:
    stock_process, stock_compute = metric.process, metric.compute_metrics

    def process(data_batch: object, data_samples: Sequence[Record]) -> None:
        for sample in data_samples:
            if sample.get(WARPED_KEY):
                # Collection across ranks trims its padding by count, so each frame needs a record.
                metric.results.append(_SKIPPED)
            else:
                stock_process(data_batch, [sample])

    def compute_metrics(results: list[object]) -> dict[str, float]:
        originals = [r for r in results if not (isinstance(r, str) and r == _SKIPPED)]
        if not originals:
            raise InputError(
                f"{type(metric).__name__} scores only the original images, and every frame is"
                " warped. Add dict() to the frames of FrameSequenceDataset, or remove this metric"
            )
        return stock_compute(originals)

    metric.process, metric.compute_metrics = process, compute_metrics
