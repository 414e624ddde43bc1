"""A test loop that passes every frame through the video stabiliser before the evaluators."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import torch
from mmdet.structures import DetDataSample
from mmengine.dist import get_dist_info
from mmengine.evaluator import Evaluator
from mmengine.registry import LOOPS
from mmengine.runner import Runner, TestLoop
from mmengine.runner.amp import autocast
from torch.utils.data import Dataset, Sampler

from ...core.detections import Detections
from ...core.errors import InputError
from ...core.options import filled
from ...video.driver import Driver
from ...video.options import StabilizerOptions
from ..video_evaluation import RAW_KEY, frames_of_rank, pixels_of
from .datasets import video_frames
from .instances import to_detections, to_instances


class _WholeVideoSampler(Sampler[int]):
    """Gives each rank whole videos, with their frames in order."""

    def __init__(self, dataset: Dataset[object], seed: int | None = None) -> None:
        frames = video_frames(dataset)
        items = frames_of_rank([frame.sequence for frame in frames], *get_dist_info())
        self.items = sorted(items, key=lambda item: (frames[item].sequence, frames[item].index))
        self.frames = [frames[item] for item in self.items]

    def __iter__(self) -> Iterator[int]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)


@LOOPS.register_module()
class StabilizedTestLoop(TestLoop):
    """MMEngine's test loop for labelled video. `options` are those of `VideoStabilizer`."""

    def __init__(
        self,
        runner: Runner,
        dataloader: Mapping[str, object],
        evaluator: Evaluator | Mapping[str, object] | list[object],
        fp16: bool = False,
        **options: float | None,
    ) -> None:
        checked = filled(StabilizerOptions, options, "StabilizedTestLoop")
        self._driver: Driver[DetDataSample] = Driver(checked)
        if not isinstance(dataloader, dict) or not _keeps_order(dataloader):
            raise InputError(
                "StabilizedTestLoop needs the frames in order. Give test_dataloader"
                " sampler=dict(type='DefaultSampler', shuffle=False), and no batch_sampler"
            )
        dataloader = {**dataloader, "sampler": {"type": _WholeVideoSampler}}
        super().__init__(runner, dataloader, evaluator, fp16)

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Mapping[str, object]) -> None:
        self.runner.call_hook("before_test_iter", batch_idx=idx, data_batch=data_batch)
        with autocast(enabled=self.fp16):
            samples = self.runner.model.test_step(data_batch)
        start, ready = idx * self.dataloader.batch_size, []
        frames = self.dataloader.sampler.frames[start : start + len(samples)]
        for sample, frame in zip(samples, frames):
            found, size = to_detections(sample.pred_instances), sample.ori_shape[1::-1]
            sample.set_metainfo({RAW_KEY: Detections(found.boxes, found.scores, found.labels)})
            image = pixels_of(sample.get("img_path", ""), size)
            ready += self._driver.add(sample, replace(frame, detections=found, size=size), image)
        if idx == len(self.dataloader) - 1:
            ready += self._driver.flush()
        for sample, steady in ready:
            device = torch.as_tensor(sample.pred_instances.scores).device
            sample.pred_instances = to_instances(steady, sample.ori_shape[1::-1], device)
        # With a delay, these are earlier frames than the batch's, so no metric is given the batch.
        outputs = [sample for sample, _ in ready]
        self.evaluator.process(data_samples=outputs)
        self.runner.call_hook(
            "after_test_iter", batch_idx=idx, data_batch=data_batch, outputs=outputs
        )


def _keeps_order(dataloader: Mapping[str, object]) -> bool:
    sampler = dataloader.get("sampler")
    in_order = isinstance(sampler, dict) and sampler.get("shuffle") is False
    return in_order and not dataloader.get("batch_sampler")
