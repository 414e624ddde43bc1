"""A test loop that passes every frame through the video stabiliser before the evaluators."""

from collections.abc import Iterator
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.dist import get_dist_info
from mmengine.registry import LOOPS
from mmengine.runner import Runner, TestLoop
from mmengine.runner.amp import autocast
from torch.utils.data import Sampler

from ...core.errors import InputError, check_choice
from ...pipeline.pipeline import Pipeline
from ...pipeline.settings import NO_NMS, Setting
from ..video_order import VideoQueue, frames_of_rank
from .datasets import video_positions
from .instances import to_detections, to_instances


class _WholeVideoSampler(Sampler[int]):
    """Gives each rank whole videos, with their frames in order."""

    def __init__(self, dataset: Any, seed: int | None = None) -> None:
        positions = video_positions(dataset)
        items = frames_of_rank([video for video, _ in positions], *get_dist_info())
        self.items = sorted(items, key=positions.__getitem__)
        self.positions = [positions[item] for item in self.items]

    def __iter__(self) -> Iterator[int]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)


@LOOPS.register_module()
class StabilizedTestLoop(TestLoop):
    """MMEngine's test loop for labelled video. `options` are those of `VideoStabilizer`."""

    def __init__(
        self, runner: Runner, dataloader: Any, evaluator: Any, fp16: bool = False, **options: Any
    ) -> None:
        for name in options:
            check_choice("an option of StabilizedTestLoop", name, ("hold", "delay", "strength"))
        setting = Setting("none+video", (NO_NMS,), video=tuple(options.items()))
        self._queue: VideoQueue[DetDataSample] = VideoQueue(Pipeline(setting))
        if not isinstance(dataloader, dict) or not _keeps_order(dataloader):
            raise InputError(
                "StabilizedTestLoop needs the frames in order. Give test_dataloader"
                " sampler=dict(type='DefaultSampler', shuffle=False), and no batch_sampler"
            )
        dataloader = {**dataloader, "sampler": {"type": _WholeVideoSampler}}
        super().__init__(runner, dataloader, evaluator, fp16)

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.runner.call_hook("before_test_iter", batch_idx=idx, data_batch=data_batch)
        with autocast(enabled=self.fp16):
            samples = self.runner.model.test_step(data_batch)
        start, ready = idx * self.dataloader.batch_size, []
        positions = self.dataloader.sampler.positions[start : start + len(samples)]
        for sample, (video, index) in zip(samples, positions):
            found = to_detections(sample.pred_instances)
            ready += self._queue.update(sample, video, index, found, sample.ori_shape[1::-1])
        if idx == len(self.dataloader) - 1:
            ready += self._queue.flush()
        for sample, steady in ready:
            device = torch.as_tensor(sample.pred_instances.scores).device
            sample.pred_instances = to_instances(steady, device)
        # With a delay, these are earlier frames than the batch's, so no metric is given the batch.
        outputs = [sample for sample, _ in ready]
        self.evaluator.process(data_samples=outputs)
        self.runner.call_hook(
            "after_test_iter", batch_idx=idx, data_batch=data_batch, outputs=outputs
        )


def _keeps_order(dataloader: dict[str, Any]) -> bool:
    sampler = dataloader.get("sampler")
    in_order = isinstance(sampler, dict) and sampler.get("shuffle") is False
    return in_order and not dataloader.get("batch_sampler")
