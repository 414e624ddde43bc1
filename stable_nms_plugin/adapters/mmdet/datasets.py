"""Datasets whose items are frames, each carrying its `Frame` for the metric."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

from mmdet.datasets import CocoDataset, XMLDataset
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.registry import DATASETS as MMDET_DATASETS
from mmengine import ConfigDict, load
from mmengine.dataset import BaseDataset, Compose
from mmengine.registry import DATASETS

from ...core.errors import MAX_FRAMES, InputError
from ...core.frames import Frame, Role, Truth
from ...io.dataset import Picture
from ...io.discover import read_video_pictures
from ...io.syntax.outlines import outline_and_area
from ...sequences import FOUR_FRAMES, FrameSequence
from ...sequences.warps import Warp
from ..video_evaluation import FRAME_KEY, Record
from .evaluator import WARPED_KEY, hide_warped_frames
from .metric import DATASET_KEY

Transform: TypeAlias = ConfigDict | Callable[[Record], Record]
# Tells concatenated datasets apart. Every rank builds its datasets in the same order.
_dataset_numbers = itertools.count()


@DATASETS.register_module()
class FrameSequenceDataset:
    """Each image of `dataset` as a sequence of warped frames.

    `frames` and `labels` are those of `FrameSequence`. `pipeline` replaces the dataset's own, as
    `tools/test.py --tta` does. Its first transform must load the image.
    """

    def __init__(
        self,
        dataset: ConfigDict | BaseDataset,
        frames: Sequence[Mapping[str, float] | Warp] = FOUR_FRAMES,
        labels: str = "tight",
        pipeline: Sequence[Transform] | None = None,
        lazy_init: bool = False,
    ) -> None:
        hide_warped_frames()
        self.sequence = FrameSequence(frames, labels)
        self._number, steps = next(_dataset_numbers), self.sequence.steps
        self._original = steps.index(Warp()) if Warp() in steps else None
        if isinstance(dataset, dict):
            dataset = MMDET_DATASETS.build({**dataset, "lazy_init": True})
        self.dataset = dataset
        self.pipeline = None if pipeline is None else Compose(pipeline)
        if not lazy_init:
            self.full_init()

    @property
    def metainfo(self) -> Record:
        return self.dataset.metainfo

    def full_init(self) -> None:
        self.dataset.full_init()

    def __len__(self) -> int:
        return len(self.dataset) * len(self.sequence)

    def __getitem__(self, item: int) -> Record:
        number, index = divmod(range(len(self))[item], len(self.sequence))
        source, position = _source(self.dataset, number)
        loader, *rest = (self.pipeline or source.pipeline).transforms
        data = loader(source.get_data_info(position))
        if "img" not in data:
            raise InputError(f"the pipeline must start by loading the image, not with {loader}")
        # COCO-style datasets flag crowds, and XML ones flag difficult objects.
        truth = _truth(data, Role.IGNORED if isinstance(source, XMLDataset) else Role.CROWD)
        image, frame = self.sequence.frame(data["img"], truth, number, index)
        height, width = shape = image.shape[:2]
        data.update(img=image, img_shape=shape, ori_shape=shape, height=height, width=width)
        warped = index != self._original
        if warped:
            data["instances"], rest = _instances(frame.labelled), _without_masks(rest)
        meta = {FRAME_KEY: frame, DATASET_KEY: self._number, WARPED_KEY: warped}
        return _pack(data, rest, meta)


@DATASETS.register_module()
class LabelledVideoDataset:
    """A MOTChallenge folder, or a COCO-style file with video, frame and track ids.

    `metainfo["classes"]` are the model's, COCO's by default; labels are matched to them by name.
    """

    def __init__(
        self,
        path: str,
        pipeline: Sequence[Transform],
        metainfo: Record | None = None,
        lazy_init: bool = False,
    ) -> None:
        self.path, self.pipeline = Path(path), Compose(pipeline)
        self.metainfo = metainfo or CocoDataset.METAINFO
        self._number = next(_dataset_numbers)
        self.frames: list[tuple[Picture, Frame]] = []
        if not lazy_init:
            self.full_init()

    def full_init(self) -> None:
        self.frames = self.frames or read_video_pictures(self.path, self.metainfo["classes"])

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, item: int) -> Record:
        picture, frame = self.frames[item]
        # `CocoMetric` finds an image's labels by the id that the annotation file gives it.
        name = picture.id or str(self._number * MAX_FRAMES + item)
        image_id, instances = int(name) if name.isdecimal() else name, _instances(frame.labelled)
        data = {"img_path": str(picture.path), "img_id": image_id, "instances": instances}
        # `CocoMetric` reads `instances` when it has no annotation file.
        meta = {FRAME_KEY: frame, DATASET_KEY: self._number, "instances": instances}
        return _pack(data, _without_masks(self.pipeline.transforms), meta)


def video_frames(dataset: BaseDataset) -> list[Frame]:
    """For each item of a dataset, which frame of which video it is."""
    if hasattr(dataset, "datasets"):
        frames: list[Frame] = []
        for part in map(video_frames, dataset.datasets):
            first = 1 + max((frame.sequence for frame in frames), default=-1)
            frames += [replace(frame, sequence=first + frame.sequence) for frame in part]
        return frames
    if isinstance(dataset, LabelledVideoDataset):
        return [frame for _, frame in dataset.frames]
    images = load(dataset.ann_file)["images"] if isinstance(dataset, CocoDataset) else [{}]
    if not all("video_id" in image and "frame_id" in image for image in images):
        raise InputError(
            f"the stabiliser needs video, and this {type(dataset).__name__} holds still images."
            " Use LabelledVideoDataset, or a CocoDataset whose images have video_id and frame_id"
        )
    by_id = {image["id"]: (str(image["video_id"]), image["frame_id"]) for image in images}
    places = [by_id[dataset.get_data_info(item)["img_id"]] for item in range(len(dataset))]
    # A frame id that occurs twice gets one index, and is then refused as out of order.
    numbered = {
        place: Frame(sequence, index, None)
        for sequence, (_, video) in enumerate(itertools.groupby(sorted(set(places)), itemgetter(0)))
        for index, place in enumerate(video)
    }
    return [numbered[place] for place in places]


def _source(dataset: BaseDataset, index: int) -> tuple[BaseDataset, int]:
    """The dataset and position that an index reaches through concatenations and repeats."""
    while hasattr(dataset, "_get_ori_dataset_idx"):
        inner = dataset._get_ori_dataset_idx(index)
        if isinstance(inner, tuple):
            dataset, index = dataset.datasets[inner[0]], inner[1]
        else:
            dataset, index = dataset.dataset, inner
    return dataset, index


def _truth(data: Record, flagged: Role) -> Truth:
    instances = data.get("instances", [])
    masks = [outline_and_area(instance.get("mask")) for instance in instances]
    return Truth.of(
        [instance["bbox"] for instance in instances],
        [instance["bbox_label"] for instance in instances],
        roles=[flagged if instance.get("ignore_flag") else Role.OBJECT for instance in instances],
        areas=[area for _, area in masks],
        outlines=[outline for outline, _ in masks],
    )


def _instances(truth: Truth) -> list[Record]:
    return [
        {"bbox": box.tolist(), "bbox_label": int(label), "ignore_flag": int(role != Role.OBJECT)}
        for box, label, role in zip(truth.boxes, truth.labels, truth.roles)
    ]


def _without_masks(transforms: Sequence[Transform]) -> list[Transform]:
    """Our frames are labelled with boxes alone, so the pipeline must not ask for masks."""
    return [LoadAnnotations() if isinstance(t, LoadAnnotations) else t for t in transforms]


def _pack(data: Record, transforms: Sequence[Transform], meta: Record) -> Record:
    packed = Compose(transforms)(data)
    samples = packed["data_samples"]
    for sample in samples if isinstance(samples, list) else [samples]:
        sample.set_metainfo(meta)
    return packed
