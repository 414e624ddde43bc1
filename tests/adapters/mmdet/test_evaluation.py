"""The host's metrics beside ours, concatenated datasets, and the stabiliser in the test loop."""

import json
import pickle
from pathlib import Path

import pytest

from tests.adapters.mmdet.support import STOCK_CONFIG, run_on_ranks, run_test

# isort: split
import numpy as np
import torch
from mmengine import Config
from mmengine.structures import InstanceData
from PIL import Image

from stable_nms_plugin.adapters.mmdet.instances import to_detections, to_instances
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.images import read_image
from tests.support import results_of

pytestmark = pytest.mark.filterwarnings("ignore")
OURS = {"type": "SequenceStabilityMetric"}
TWO_FRAMES = [{"right": 20}, {}]


def frames_config(wrap):
    config = Config.fromfile(STOCK_CONFIG)
    stills = config.test_dataloader.dataset
    config.test_dataloader.dataset = wrap(
        lambda frames=TWO_FRAMES, **changes: {
            "type": "FrameSequenceDataset",
            "dataset": {**stills, **changes},
            "frames": frames,
        }
    )
    config.test_evaluator = [config.test_evaluator, OURS]
    return config


def test_cocos_metric_beside_ours_gives_the_stock_figures(few, weights):
    stock = run_test(Config.fromfile(STOCK_CONFIG), weights)
    both = run_test(frames_config(lambda frames: frames()), weights)
    assert stock["bbox_mAP"] > 0.2 and both["N"] > 0
    assert {key: both[key] for key in stock} == stock
    config = frames_config(lambda frames: frames([{"right": 5}, {"down": 5}], indices=1))
    with pytest.raises(InputError, match="CocoMetric scores only the original images"):
        run_test(config, weights)


def test_concatenated_and_repeated_datasets_keep_their_sequences_apart(few, weights):
    def figures(wrap):
        config = frames_config(wrap)
        config.test_evaluator = OURS
        return run_test(config, weights)

    whole = figures(lambda frames: frames(indices=2))
    twice = figures(
        lambda frames: {
            "type": "RepeatDataset",
            "times": 2,
            "dataset": {
                "type": "ConcatDataset",
                "datasets": [frames(indices=[0]), frames(indices=[1])],
            },
        }
    )
    assert (twice["SE"], twice["N"]) == pytest.approx((whole["SE"], 2 * whole["N"]))


@pytest.fixture
def videos(data, tmp_path, monkeypatch):
    """A COCO file with two videos in which a real image pans, listed in no particular order."""
    monkeypatch.chdir(tmp_path)
    pictures = [clip.pictures[0] for clip in read_dataset(data / "coco").clips]
    pictures.sort(key=lambda p: -(p.truth.areas * (p.truth.labels == 0)).max(initial=0))
    images, annotations = [], []
    for video, (picture, length) in enumerate(zip(pictures, (5, 3))):
        pixels = read_image(picture.path)
        x, y, right, bottom = max(
            picture.truth.boxes[picture.truth.labels == 0], key=lambda b: b[2] - b[0]
        )
        for index in reversed(range(length)):
            number = 100 + 10 * video + index
            Image.fromarray(np.roll(pixels, 3 * index, 1)).save(f"{number}.jpg")
            size = dict(zip(("height", "width"), pixels.shape))
            position = {"video_id": video, "frame_id": index}
            images.append({"id": number, "file_name": f"{number}.jpg", **size, **position})
            box = [x + 3 * index, y, right - x, bottom - y]
            annotations.append(
                {"id": number, "image_id": number, "category_id": 1, "instance_id": video}
                | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            )
    coco = json.loads((data / "coco/annotations/instances_val2017.json").read_text())
    Path("videos.json").write_text(
        json.dumps(coco | {"images": images, "annotations": annotations})
    )
    return "videos.json"


def video_config(videos, options=""):
    Path("video.py").write_text(
        f"_base_ = {str(STOCK_CONFIG)!r}\n"
        "custom_imports = dict(imports=['stable_nms_plugin.adapters.mmdet'])\n"
        "test_dataloader = dict(batch_size=3, dataset=dict(_delete_=True,"
        f" type='LabelledVideoDataset', path={videos!r}, pipeline=_base_.test_pipeline))\n"
        f"test_evaluator = [dict(type='CocoMetric', ann_file={videos!r}), {OURS}]\n"
        f"test_cfg = dict(type='StabilizedTestLoop', {options})"
    )
    return Config.fromfile("video.py")


def test_every_evaluator_sees_the_boxes_that_compare_measured(videos, weights, tmp_path):
    arguments = ["--detector", STOCK_CONFIG, "--weights", weights, "--data", videos]
    settings = "greedy,greedy+video,greedy+video:delay=4"
    runs = results_of("compare", *arguments, "--nms", settings, out=tmp_path / "out")["runs"]
    raw, prompt, late = ((run["stability"]["SE"], run["accuracy"]["AP"]) for run in runs)
    assert raw[0] not in (prompt[0], late[0])
    figures = run_test(video_config(videos), weights)
    assert (figures["SE"], figures["bbox_mAP"]) == pytest.approx(prompt, abs=6e-4)
    assert figures["SE"] == pytest.approx(prompt[0], abs=1e-5)
    assert "lag" in figures

    config = video_config(videos, "delay=4")
    figures = run_on_ranks(2, "video.py", weights)
    assert (figures["SE"], figures["bbox_mAP"]) == pytest.approx(late, abs=6e-4)
    assert figures["SE"] == pytest.approx(late[0], abs=1e-4)

    config.test_dataloader.dataset = Config.fromfile(STOCK_CONFIG).test_dataloader.dataset
    config.test_dataloader.dataset.update(data_root="", ann_file=videos, data_prefix={"img": ""})
    del config.test_evaluator[1]
    assert run_test(config, weights)["bbox_mAP"] == figures["bbox_mAP"]


def test_the_boxes_of_a_scene_that_does_not_move_are_locked(videos, weights):
    labels, rng = json.loads(Path(videos).read_text()), np.random.default_rng(0)
    model, pixels = labels["images"][0], read_image(Path("100.jpg"))
    labels["images"] = [
        model | {"id": 100 + n, "frame_id": n, "file_name": f"{n}.png"} for n in range(10)
    ]
    labels["annotations"] = labels["annotations"][:5]
    for n in range(10):
        noisy = (pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255)
        Image.fromarray(noisy.astype(np.uint8)).save(f"{n}.png")
    Path(videos).write_text(json.dumps(labels))
    config = video_config(videos)
    config.test_evaluator = [{"type": "DumpResults", "out_file_path": "seen.pkl"}]
    run_test(config, weights)
    old, new = (one["pred_instances"] for one in pickle.loads(Path("seen.pkl").read_bytes())[-2:])
    assert old["still"][0] and torch.equal(old["bboxes"][0], new["bboxes"][0])


def test_cocos_metric_needs_no_annotation_file_for_a_video(videos, weights):
    config = video_config(videos)
    config.test_evaluator[0].ann_file = None
    figures = run_test(config, weights)
    assert figures["bbox_mAP"] == pytest.approx(figures["AP"], abs=6e-4)


def test_masks_and_keypoints_move_with_their_boxes():
    masks, points = torch.zeros(1, 60, 80, dtype=torch.bool), torch.tensor([[[15.0, 25.0]]])
    masks[0, 20:40, 10:20] = True
    box = {"bboxes": torch.tensor([[10.0, 20, 30, 50]]), "scores": torch.ones(1)}
    given = InstanceData(**box, labels=torch.zeros(1), masks=masks, keypoints=points)
    given.keypoint_scores = torch.tensor([[0.75]])
    found = to_detections(given)
    assert found.keypoints.tolist() == [[[15, 25, 0.75]]]
    moved = to_instances(found.with_values(boxes=found.boxes + 5), (80, 60), "cpu")
    assert torch.equal(moved.masks, masks.roll((5, 5), (1, 2)))
    assert torch.equal(moved.keypoints, points) and moved.keypoint_scores.tolist() == [[0.75]]


def test_the_loop_refuses_what_cannot_work(videos, few):
    with pytest.raises(InputError, match="needs the frames in order"):
        run_test(video_config(videos), **{"test_dataloader.sampler.shuffle": True})
    with pytest.raises(InputError, match="an option of StabilizedTestLoop"):
        run_test(video_config(videos, "lag=3"))
    with pytest.raises(InputError, match="CocoDataset holds still images"):
        run_test(Config.fromfile(STOCK_CONFIG), **{"test_cfg.type": "StabilizedTestLoop"})
