"""Datasets whose items are frames, each carrying its `Frame` for the metric."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdet.datasets import CocoDataset, XMLDataset
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.registry import DATASETS
from mmengine.dataset import Compose

from ...core.errors import InputError
from ...core.frames import Frame, Role, Truth
from ...formats.discover import read_video_frames
from ...formats.masks import outline_and_area
from ...sequences import FOUR_FRAMES, FrameSequence


@DATASETS.register_module()
class FrameSequenceDataset:
    """Each image of `dataset` as a sequence of warped frames.

    `frames` and `labels` are those of `FrameSequence`. `pipeline` replaces the dataset's own, as
    `tools/test.py --tta` does. Its first transform must load the image.
    """

    def __init__(
        self,
        dataset: Any,
        frames: Sequence[Any] = FOUR_FRAMES,
        labels: str = "tight",
        pipeline: Sequence[Any] | None = None,
        lazy_init: bool = False,
    ) -> None:
        self.sequence = FrameSequence(frames, labels)
        if isinstance(dataset, dict):
            dataset = DATASETS.build({**dataset, "lazy_init": True})
        self.dataset = dataset
        self.pipeline = None if pipeline is None else Compose(pipeline)
        if not lazy_init:
            self.full_init()

    @property
    def metainfo(self) -> dict[str, Any]:
        return self.dataset.metainfo

    def full_init(self) -> None:
        self.dataset.full_init()

    def __len__(self) -> int:
        return len(self.dataset) * len(self.sequence)

    def __getitem__(self, item: int) -> dict[str, Any]:
        number, index = divmod(range(len(self))[item], len(self.sequence))
        source, position = _source(self.dataset, number)
        load, *rest = (self.pipeline or source.pipeline).transforms
        data = load(source.get_data_info(position))
        if "img" not in data:
            raise InputError(f"the pipeline must start by loading the image, not with {load}")
        # COCO-style datasets flag crowds, and XML ones flag difficult objects.
        truth = _truth(data, Role.IGNORED if isinstance(source, XMLDataset) else Role.CROWD)
        image, frame = self.sequence.frame(data["img"], truth, number, index)
        height, width = shape = image.shape[:2]
        data.update(img=image, img_shape=shape, ori_shape=shape, height=height, width=width)
        return _finish(data, rest, frame)


@DATASETS.register_module()
class LabelledVideoDataset:
    """A MOTChallenge folder, or a COCO-style file with video, frame and track ids.

    `metainfo["classes"]` are the model's, COCO's by default; labels are matched to them by name.
    """

    def __init__(
        self,
        path: str,
        pipeline: Sequence[Any],
        metainfo: dict[str, Any] | None = None,
        lazy_init: bool = False,
    ) -> None:
        self.path, self.pipeline = Path(path), Compose(pipeline)
        self.metainfo = metainfo or CocoDataset.METAINFO
        self.frames: list[tuple[Path, Frame]] = []
        if not lazy_init:
            self.full_init()

    def full_init(self) -> None:
        self.frames = self.frames or read_video_frames(self.path, self.metainfo["classes"])

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, item: int) -> dict[str, Any]:
        path, frame = self.frames[item]
        return _finish({"img_path": str(path), "img_id": item}, self.pipeline.transforms, frame)


def _source(dataset: Any, index: int) -> tuple[Any, int]:
    """The dataset and position that an index reaches through concatenations and repeats."""
    while hasattr(dataset, "_get_ori_dataset_idx"):
        inner = dataset._get_ori_dataset_idx(index)
        if isinstance(inner, tuple):
            dataset, index = dataset.datasets[inner[0]], inner[1]
        else:
            dataset, index = dataset.dataset, inner
    return dataset, index


def _truth(data: dict[str, Any], flagged: Role) -> Truth:
    instances = data.get("instances", [])
    masks = [outline_and_area(instance.get("mask")) for instance in instances]
    return Truth.of(
        [instance["bbox"] for instance in instances],
        [instance["bbox_label"] for instance in instances],
        roles=[flagged if instance.get("ignore_flag") else Role.OBJECT for instance in instances],
        areas=[area for _, area in masks],
        outlines=[outline for outline, _ in masks],
    )


def _finish(data: dict[str, Any], transforms: Sequence[Any], frame: Frame) -> dict[str, Any]:
    truth = frame.labelled
    data["instances"] = [
        {"bbox": box.tolist(), "bbox_label": int(label), "ignore_flag": int(role != Role.OBJECT)}
        for box, label, role in zip(truth.boxes, truth.labels, truth.roles)
    ]
    # Only the boxes have moved with the pixels, so masks are not loaded.
    steps = [LoadAnnotations() if isinstance(t, LoadAnnotations) else t for t in transforms]
    packed = Compose(steps)(data)
    samples = packed["data_samples"]
    for sample in samples if isinstance(samples, list) else [samples]:
        sample.set_metainfo({"stable_nms_frame": frame})
    return packed
