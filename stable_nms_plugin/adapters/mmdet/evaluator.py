"""MMDetection's own metrics beside ours: they score the original images, not the warped frames."""

from collections.abc import Sequence
from typing import Any

from mmengine.evaluator import BaseMetric, DumpResults, Evaluator

from ...core.errors import InputError
from .datasets import WARPED_KEY
from .metric import SequenceStabilityMetric

_SKIPPED = "a warped frame"


def hide_warped_frames() -> None:
    """Make every evaluator keep a `FrameSequenceDataset`'s warped frames from other metrics.

    All frames of an image carry its id, so that `CocoMetric`, for example, would score the boxes
    of all of them against the labels of the original.
    """
    stock_process = Evaluator.process

    def process(self: Evaluator, data_samples: Sequence[Any], data_batch: Any = None) -> None:
        if any(hasattr(sample, WARPED_KEY) for sample in data_samples):
            for metric in self.metrics:
                takes_frames = isinstance(metric, SequenceStabilityMetric | DumpResults)
                if not takes_frames and "process" not in vars(metric):
                    _skip_warped_frames(metric)
        stock_process(self, data_samples, data_batch)

    Evaluator.process = process


def _skip_warped_frames(metric: BaseMetric) -> None:
    stock_process, stock_compute = metric.process, metric.compute_metrics

    def process(data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if sample.get(WARPED_KEY):
                # Collection across ranks trims its padding by count, so each frame needs a record.
                metric.results.append(_SKIPPED)
            else:
                stock_process(data_batch, [sample])

    def compute_metrics(results: list[Any]) -> dict[str, Any]:
        originals = [r for r in results if not (isinstance(r, str) and r == _SKIPPED)]
        if not originals:
            raise InputError(
                f"{type(metric).__name__} scores only the original images, and every frame is"
                " warped. Add dict() to the frames of FrameSequenceDataset, or remove this metric"
            )
        return stock_compute(originals)

    metric.process, metric.compute_metrics = process, compute_metrics
