"""A few families from `make conformance`, and the related packages MMYOLO and MMDeploy."""

import pytest

from tests.adapters.mmdet.support import conformance, run_test

# isort: split
import torch
from mmdet.models.dense_heads import base_dense_head
from mmengine import Config

from stable_nms_plugin.adapters.mmdet import sites
from stable_nms_plugin.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def configs():
    return {path.stem: path for _, path in conformance.families()}


@pytest.mark.parametrize(
    "name",
    [
        "paa_r50_fpn_1x_coco",  # votes on its boxes after NMS
        "yolov8_n_syncbn_fast_8xb16-500e_coco",  # letterboxes, and clips after NMS
        "yolov5_ins_n-v61_syncbn_fast_8xb16-300e_coco_instance",  # removes the padding after NMS
        "rtmdet-ins_s_syncbn_fast_8xb32-300e_coco",  # imports mmcv's batched_nms itself
    ],
)
def test_a_family_agrees_with_its_host(configs, name):
    assert conformance.check(configs[name]) == ("Supported", "Set `nms`.")


@torch.no_grad()
def test_the_pose_head_runs_our_types_and_leaves_them_working_for_others(configs):
    """It rebinds `batched_nms` for all dense heads. In MMYOLO 0.6 it must be given its config."""
    model = conformance.build(
        conformance.shrunk(configs["yolox-pose_tiny_8xb32-300e-rtmdet-hyp_coco"])
    )
    outputs = model.bbox_head(model.extract_feat(torch.rand(1, 3, 64, 64)))
    meta = {"ori_shape": (64, 64), "scale_factor": (1, 1)}
    boxes = []
    for kind in "nms", "AverageNMS":
        model.test_cfg.update(max_per_img=999, nms={"type": kind})
        (found,) = model.bbox_head.predict_by_feat(*outputs, [meta], model.test_cfg)
        boxes.append(found.bboxes.tolist())
    assert boxes[0] != boxes[1]
    assert base_dense_head.batched_nms.__module__ == sites.__name__


def test_the_table_lists_every_family_and_no_failure(configs):
    page = conformance.PAGE.read_text(encoding="utf-8")
    assert [name for name in configs if f"`{name}`" not in page] == []
    assert "FAILED" not in page


def test_our_types_are_found_in_mmyolos_scope(configs, few):
    config = conformance.shrunk(configs["yolov8_n_syncbn_fast_8xb16-500e_coco"])
    config.model.test_cfg.nms.type = "StableNMS"
    stills = config.test_dataloader.dataset
    config.test_dataloader.dataset = {"type": "FrameSequenceDataset", "dataset": stills}
    config.test_evaluator = {"type": "SequenceStabilityMetric"}
    assert 0 <= run_test(config, custom_hooks=[])["frame4_AP"] <= 1


def test_mmdeploy_is_refused_instead_of_exporting_greedy_nms(configs, photo, tmp_path):
    from mmdeploy.apis import torch2onnx

    config = conformance.shrunk(configs["rtmdet-ins_tiny_8xb32-300e_coco"])
    config.model.test_cfg.nms.type = "StableNMS"
    limits = ["max_output_boxes_per_class", "pre_top_k", "keep_top_k"]
    post = dict.fromkeys(limits, 20) | {"score_threshold": 0.05, "iou_threshold": 0.5}
    deploy = Config(
        {
            "onnx_config": {"input_names": ["input"], "output_names": ["dets", "labels", "masks"]},
            "codebase_config": {
                "type": "mmdet",
                "task": "ObjectDetection",
                "post_processing": post,
            },
            "backend_config": {"type": "onnxruntime"},
        }
    )
    with pytest.raises(InputError, match="MMDeploy exports its own greedy NMS"):
        torch2onnx(photo, str(tmp_path), "model.onnx", deploy, config, device="cpu")
