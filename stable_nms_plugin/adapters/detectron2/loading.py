"""A test loader whose items are frames, each carrying its `Frame` for the evaluator."""

import io
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from detectron2.data import DatasetCatalog, MetadataCatalog, build_detection_test_loader
from detectron2.data.detection_utils import check_image_size, read_image
from detectron2.structures import BoxMode
from detectron2.utils import comm
from detectron2.utils.file_io import PathHandler, PathManager
from PIL import Image
from torch.utils.data import DataLoader

from ...core.errors import InputError
from ...core.frames import Role, Truth
from ...io.discover import read_video_pictures
from ...io.labels.voc import read_annotation
from ...io.syntax.outlines import outline_and_area
from ...sequences import FOUR_FRAMES, FrameSequence, Warp
from ..video_evaluation import FRAME_KEY, Record, frames_of_rank
from .other_evaluators import UNMOVED_KEY, hide_moved_frames
from .views import ORIGINAL_KEY

Mapper = Callable[[Record], Record]
#: In a frame of a video, the index of the frame before it, or None in the first.
PREVIOUS_KEY = "stable_nms_previous"


class _FrameFiles(PathHandler):
    """Serves a warped frame as a file, for as long as a mapper takes to read it."""

    prefix = "stable-nms-frame://"
    files: dict[str, bytes] = {}  # noqa: RUF012

    def _get_supported_prefixes(self) -> list[str]:
        return [self.prefix]

    def _open(self, path: str, mode: str = "rb", **options: object) -> io.BytesIO:
        return io.BytesIO(self.files[path])


PathManager.register_handler(_FrameFiles(), allow_override=True)


def classes_of(dataset_name: str) -> list[str]:
    if dataset_name not in DatasetCatalog:
        raise InputError(f"the dataset {dataset_name!r} is not registered")
    metadata = MetadataCatalog.get(dataset_name)
    if not metadata.get("thing_classes"):
        DatasetCatalog.get(dataset_name)  # a COCO-style dataset learns its classes as it loads
    if not metadata.get("thing_classes"):
        raise InputError(f"the dataset {dataset_name!r} has no thing_classes, so no boxes to score")
    return metadata.thing_classes


def build_sequence_loader(
    dataset_name: str,
    mapper: Mapper,
    frames: Sequence[Mapping[str, float] | Warp] | None = None,
    labels: str = "tight",
    video: str | None = None,
    num_workers: int = 0,
    whole_videos: bool = True,
) -> DataLoader[Record]:
    """Build a test loader that serves each image of a registered dataset as several moved frames.

    Args:
        dataset_name: The dataset. With `video`, it need only give the model's classes.
        mapper: The usual test mapper.
        frames: A dict for each frame, such as `{"right": 20}`. The default is the four-frame test.
        labels: `tight` or `corners`, which says how a labelled box is moved.
        video: A MOTChallenge folder or a COCO-style file, whose frames are served instead.
        num_workers: The number of processes that load frames.
        whole_videos: Whether each video stays on one rank, which the stabiliser needs.
    """
    hide_moved_frames()
    classes, sampler = classes_of(dataset_name), None
    if video:
        if frames or labels != "tight":
            raise InputError("a video has its own frames and labels, so they can't be set as well")
        items = _video_records(Path(video), dataset_name, classes)
        if whole_videos:
            videos = [item[FRAME_KEY].sequence for item in items]
            sampler = frames_of_rank(videos, comm.get_rank(), comm.get_world_size())
    else:
        records = DatasetCatalog.get(dataset_name)
        if not any("annotations" in record for record in records):
            raise InputError(f"the dataset {dataset_name!r} has no annotations to score against")
        sequence = FrameSequence(frames or FOUR_FRAMES, labels)
        items = [
            {"record": record, "number": number, "index": index}
            for number, record in enumerate(records)
            for index in range(len(sequence))
        ]
        mapper = _FrameMapper(mapper, sequence, dataset_name)
    loader = build_detection_test_loader(
        items, mapper=mapper, sampler=sampler, num_workers=num_workers
    )
    loader.serves_frames = True  # so that a trainer which builds this loader itself keeps it
    return loader


def _video_records(video: Path, dataset_name: str, classes: Sequence[str]) -> list[Record]:
    """A frame that the dataset also lists gets its `image_id`, for Detectron2's own evaluators."""
    try:
        listed = DatasetCatalog.get(dataset_name)
    except FileNotFoundError:  # a built-in dataset knows its classes without its files
        listed = []
    ids = {
        Path(record["file_name"]).resolve(): {"image_id": record["image_id"]}
        for record in listed
        if "image_id" in record
    }
    records, latest = [], dict[int, int]()
    for picture, frame in read_video_pictures(video, classes):
        ours = {FRAME_KEY: frame, PREVIOUS_KEY: latest.get(frame.sequence)}
        records.append(
            {"file_name": str(picture.path), **ours, **ids.get(picture.path.resolve(), {})}
        )
        latest[frame.sequence] = frame.index
    return records


class _FrameMapper:
    def __init__(self, mapper: Mapper, sequence: FrameSequence, dataset_name: str) -> None:
        metadata = MetadataCatalog.get(dataset_name)
        self.mapper, self.sequence, self.classes = mapper, sequence, list(metadata.thing_classes)
        self.voc = metadata.get("dirname") if metadata.get("year") else None
        self.unmoved = sequence.steps.index(Warp()) if Warp() in sequence.steps else None

    def __call__(self, item: Record) -> Record:
        record, number, index = item["record"], item["number"], item["index"]
        still = read_image(record["file_name"], "RGB")
        check_image_size(dict(record), still)
        image, frame = self.sequence.frame(still, self._truth(record), number, index)
        name, file = _FrameFiles.prefix + uuid.uuid4().hex, io.BytesIO()
        Image.fromarray(image).save(file, "BMP")
        _FrameFiles.files[name] = file.getvalue()
        try:
            mapped = self.mapper({"file_name": name, "image_id": record.get("image_id")})
        finally:
            del _FrameFiles.files[name]
        ours = {FRAME_KEY: frame, UNMOVED_KEY: self.unmoved, ORIGINAL_KEY: image}
        return mapped | {"file_name": record["file_name"]} | ours

    def _truth(self, record: Record) -> Truth:
        if self.voc:  # Detectron2's records leave out which objects are difficult
            path = Path(self.voc, "Annotations", f"{record['image_id']}.xml")
            return read_annotation(path).truth(self.classes)
        objects = record.get("annotations", [])
        masks = [outline_and_area(entry.get("segmentation")) for entry in objects]
        return Truth.of(
            [BoxMode.convert(e["bbox"], e["bbox_mode"], BoxMode.XYXY_ABS) for e in objects],
            [entry["category_id"] for entry in objects],
            roles=[Role.CROWD if entry.get("iscrowd") else Role.OBJECT for entry in objects],
            areas=[area for _, area in masks],
            outlines=[outline for outline, _ in masks],
        )
