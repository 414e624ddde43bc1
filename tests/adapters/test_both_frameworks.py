import pytest

pytest.importorskip("mmdet")
pytest.importorskip("detectron2")

import numpy as np
import torch
from detectron2.data import DatasetMapper
from detectron2.structures import Boxes, Instances
from mmengine import init_default_scope

from stable_nms_plugin.adapters import detectron2, mmdet
from tests.adapters.detectron2.support import register_sample


def test_the_same_detections_give_the_same_figures(data, tmp_path):
    """Each framework reads the labels and makes the frames in its own way."""
    init_default_scope("mmdet")
    name = register_sample(data, tmp_path / "coco", 12)
    pipeline = [{"type": "LoadImageFromFile"}, {"type": "PackDetInputs"}]
    stills = {
        "type": "CocoDataset",
        "data_root": name,
        "ann_file": "annotations/instances_val2017.json",
    }
    dataset = mmdet.FrameSequenceDataset(
        stills | {"data_prefix": {"img": "val2017"}, "pipeline": pipeline, "test_mode": True}
    )
    loader = detectron2.build_sequence_loader(
        name, DatasetMapper(False, augmentations=[], image_format="RGB")
    )
    records = {(r["file_name"], r["stable_nms_frame"].index): r for (r,) in loader}
    first, second, rng = (
        mmdet.SequenceStabilityMetric(),
        detectron2.SequenceStabilityMetric(name),
        np.random.default_rng(0),
    )
    for item in dataset:
        sample = item["data_samples"].to_dict()
        frame = sample["stable_nms_frame"]
        boxes = torch.tensor(frame.truth.boxes + rng.normal(0, 3, frame.truth.boxes.shape)).float()
        scores, labels = torch.tensor(rng.random(len(boxes))), torch.tensor(frame.truth.labels)
        first.process(
            None,
            [sample | {"pred_instances": {"bboxes": boxes, "scores": scores, "labels": labels}}],
        )
        found = Instances((0, 0), pred_boxes=Boxes(boxes), scores=scores, pred_classes=labels)
        second.process([records[sample["img_path"], frame.index]], [{"instances": found}])
    figures = first.compute_metrics(first.results)
    assert figures["N"] > 30
    assert second.evaluate()["stability"] == pytest.approx(figures, nan_ok=True)
