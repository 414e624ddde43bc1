import json

import pytest

from tests.adapters.detectron2.support import FASTER, Recorder, config, model_of

# isort: split
import numpy as np
from detectron2.data import DatasetMapper
from detectron2.data.datasets import register_coco_instances
from detectron2.engine import DefaultPredictor, DefaultTrainer
from detectron2.evaluation import COCOEvaluator, inference_on_dataset
from detectron2.utils import comm
from PIL import Image

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.adapters.detectron2 import StabilizedEvaluators, build_sequence_loader
from stable_nms_plugin.adapters.detectron2.inference import keypoints_of, to_detections
from stable_nms_plugin.adapters.whole_masks import masks_on_grid, whole_masks
from stable_nms_plugin.core.errors import InputError

pytest.importorskip("cv2")
pytestmark = pytest.mark.filterwarnings("ignore")
LENGTHS = 4, 3
PLAIN_MAPPER = DatasetMapper(False, augmentations=[], image_format="BGR")


@pytest.fixture
def videos(photo, tmp_path):
    """The name of a registered COCO-style dataset of two panning videos, listed in reverse."""
    images, objects = [], []
    for video, length in enumerate(LENGTHS):
        for index in range(length):
            number, name = len(images) + 1, f"{video}-{index}.png"
            Image.fromarray(np.roll(photo[::2, ::2], index + video, 1)).save(tmp_path / name)
            place = {"video_id": video, "frame_id": index, "width": 128, "height": 150}
            images.append({"id": number, "file_name": name, **place})
            box = {"bbox": [40 + index, 25, 50, 60], "area": 3000, "iscrowd": 0, "category_id": 1}
            objects.append({"id": number, "image_id": number, "instance_id": video, **box})
    labels = {"info": {}, "videos": [{"id": n, "name": str(n)} for n in range(len(LENGTHS))]}
    labels |= {"images": images[::-1], "annotations": objects}
    labels |= {"categories": [{"id": 1, "name": "person"}]}
    (tmp_path / "videos.json").write_text(json.dumps(labels))
    register_coco_instances(str(tmp_path), {}, str(tmp_path / "videos.json"), str(tmp_path))
    return str(tmp_path)


def as_run_has_it(instances):
    found = to_detections(instances)
    if instances.has("pred_masks"):
        return found.with_values(masks=masks_on_grid(instances.pred_masks.numpy(), found.boxes))
    return found.with_values(keypoints=keypoints_of(instances))


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml", {}),
        ("COCO-Keypoints/keypoint_rcnn_R_50_FPN_1x.yaml", {"delay": 2, "hold": 1}),
    ],
)
def test_every_evaluator_sees_the_steadied_boxes_of_each_video(file, options, videos, tmp_path):
    changes = {"DATASETS.TEST": (videos,), "MODEL.ROI_HEADS.NUM_CLASSES": 1}
    stock, steady = Recorder(), Recorder()
    model = model_of(config(file, changes))
    DefaultTrainer.test(config(file, changes), model, stock)
    coco = COCOEvaluator(videos, ["bbox"], output_dir=str(tmp_path))
    changes |= {f"TEST.STABILIZER.{name.upper()}": value for name, value in options.items()}
    cfg = config(file, changes | {"TEST.STABILIZER.ENABLED": True})
    assert "bbox" in DefaultTrainer.test(cfg, model, [[steady, coco]])

    raw = {record["image_id"]: found for record, found in zip(stock.inputs, stock.found)}
    expected = {}
    for video, numbers in enumerate([range(1, 5), range(5, 8)]):
        stabilizer = VideoStabilizer(**options)
        results = [
            stabilizer.update(
                as_run_has_it(raw[number]),
                size=(128, 150),
                time=index / 25,
                image=np.array(Image.open(tmp_path / f"{video}-{index}.png")),
            )
            for index, number in enumerate(numbers)
        ]
        expected |= dict(zip(numbers, results[stabilizer.delay :] + stabilizer.flush()))
    assert len(steady.found) == len(coco._predictions) == sum(LENGTHS)
    for record, found, theirs in zip(steady.inputs, steady.found, coco._predictions):
        boxes = expected[record["image_id"]].boxes
        assert np.allclose(found.pred_boxes.tensor, boxes, atol=1e-3)
        assert np.allclose([entry["bbox"][:2] for entry in theirs["instances"]], boxes[:, :2])
        assert found.get_fields().keys() == {*raw[1].get_fields(), "still"}
        if found.has("pred_masks"):
            masks = whole_masks(expected[record["image_id"]].masks, boxes, (128, 150))
            assert masks.any() and np.mean(found.pred_masks.numpy() != masks) < 1e-4
        else:
            # COCOEvaluator takes half a pixel off the points, in place.
            points = expected[record["image_id"]].keypoints[..., :2] - 0.5
            np.testing.assert_allclose(found.pred_keypoints[..., :2], points, atol=1e-3)
    assert not np.array_equal(expected[3].boxes[:3], raw[3].pred_boxes.tensor[:3])


def test_the_boxes_of_a_scene_that_does_not_move_are_locked(photo, tmp_path):
    rng, images = np.random.default_rng(0), []
    for index in range(12):
        noisy = (photo[::2, ::2] + rng.normal(0, 2, (150, 128, 3))).clip(0, 255)
        Image.fromarray(noisy.astype(np.uint8)).save(tmp_path / f"{index}.png")
        place = {"video_id": 0, "frame_id": index, "width": 128, "height": 150}
        images.append({"id": index, "file_name": f"{index}.png", **place})
    box = {"id": 1, "image_id": 0, "instance_id": 0, "category_id": 1, "bbox": [40, 25, 50, 60]}
    labels = {"images": images, "annotations": [box], "categories": [{"id": 1, "name": "person"}]}
    (tmp_path / "still.json").write_text(json.dumps(labels))
    register_coco_instances(str(tmp_path), {}, str(tmp_path / "still.json"), str(tmp_path))
    changes = {"DATASETS.TEST": (str(tmp_path),), "MODEL.ROI_HEADS.NUM_CLASSES": 1}
    model, seen = model_of(config(FASTER, changes)), Recorder()
    DefaultTrainer.test(config(FASTER, changes | {"TEST.STABILIZER.ENABLED": True}), model, seen)
    old, new = ({*map(tuple, f.pred_boxes.tensor[f.still].tolist())} for f in seen.found[-2:])
    assert len(old & new) > 0.8 * len(old) > 0


def test_a_video_stays_on_one_rank(videos, monkeypatch):
    monkeypatch.setattr(comm, "get_world_size", lambda: 3)
    for rank, length in enumerate([*LENGTHS, 0]):
        monkeypatch.setattr(comm, "get_rank", lambda rank=rank: rank)
        loader = build_sequence_loader(videos, PLAIN_MAPPER, video=f"{videos}/videos.json")
        assert [record["stable_nms_frame"].index for (record,) in loader] == [*range(length)]


def test_what_the_stabiliser_cannot_serve_is_refused(videos):
    model, evaluator = model_of(config(FASTER)), StabilizedEvaluators(Recorder())
    frames = list(build_sequence_loader(videos, PLAIN_MAPPER, video=f"{videos}/videos.json"))
    for shuffled_or_split in frames[::-1], frames[::2], frames[2:], frames[:1] * 2:
        with pytest.raises(InputError, match="out of order"):
            inference_on_dataset(model, shuffled_or_split, evaluator)
    with pytest.raises(InputError, match=r"build_sequence_loader\(video="):
        inference_on_dataset(model, build_sequence_loader(videos, PLAIN_MAPPER), evaluator)
    with pytest.raises(InputError, match=r"VideoStabilizer\.update"):
        DefaultPredictor(config(FASTER, {"TEST.STABILIZER.ENABLED": True}))
