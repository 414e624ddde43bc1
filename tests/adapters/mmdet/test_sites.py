import copy
import sys
from importlib import import_module

import pytest

from tests.adapters.mmdet.support import conformance, predict, stock_model

# isort: split
import torch
from mmcv.ops import soft_nms
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch.testing import assert_close

from stable_nms_plugin import multi_nms
from stable_nms_plugin.adapters.mmdet import sites
from stable_nms_plugin.core.errors import InputError
from tests.support import clustered

pytestmark = pytest.mark.filterwarnings("ignore")


def with_nms(config, key, **nms):
    config = copy.deepcopy(config)
    (config.test_cfg[key] if key else config.test_cfg).nms.update(nms)
    return config


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("rpn_r50_fpn_1x_coco", "rpn"),
        ("faster-rcnn_r50_fpn_1x_coco", "rpn"),
        ("faster-rcnn_r50_fpn_1x_coco", "rcnn"),
        ("cascade-rcnn_r50_fpn_1x_coco", "rcnn"),
        ("mask-rcnn_r50_fpn_1x_coco", "rcnn"),
        ("retinanet_r50_fpn_1x_coco", ""),
        ("fcos_r50-caffe_fpn_gn-head_1x_coco", ""),
        ("yolov3_mobilenetv2_8xb24-320-300e_coco", ""),
        ("yolox_nano_8xb8-300e_coco", ""),
        ("rtmdet_tiny_8xb32-300e_coco", ""),
        ("rtmdet-ins_tiny_8xb32-300e_coco", ""),
    ],
)
def test_each_head(name, key, photo):
    config = stock_model(name)
    last = config.test_cfg.get("rcnn") or config.test_cfg.get("rpn") or config.test_cfg
    last.update(score_thr=0.0, conf_thr=0.0, max_per_img=20)
    config.test_cfg.get("rpn", {}).update(max_per_img=60)
    # Random heads give boxes that hardly overlap. And mmcv, which offsets the coordinates, lets
    # negative ones leak between classes, unless it takes the classes one by one.
    config = with_nms(config, key, iou_threshold=0.05, split_thr=0)
    if name.startswith(("yolox", "rtmdet", "fcos")):
        config.bbox_head.num_classes = 1
    if "fcos" in name:
        config.bbox_head.norm_on_bbox = True  # or its boxes start out a pixel wide
    stock = predict(config, photo)
    greedy = predict(with_nms(config, key, type="GreedyNMS"), photo)
    assert len(stock) > 1
    assert_close(dict(greedy.items()), dict(stock.items()))
    averaged = predict(with_nms(config, key, type="AverageNMS", score="max"), photo)
    if key != "rpn" or "rcnn" not in name:
        assert_close(averaged.scores, stock.scores)
    assert (averaged.bboxes - stock.bboxes).abs().max() > 0.01


def merge_by_tta(found, nms):
    model = MODELS.get("DetTTAModel")(
        module=torch.nn.Module.__new__(MODELS.get("YOLOX")),
        tta_cfg=ConfigDict(nms=nms, max_per_img=999),
    )
    sample = DetDataSample(
        pred_instances=found, metainfo={"ori_shape": (9, 9), "flip": False, "flip_direction": None}
    )
    merged = model.merge_preds([[sample]])[0].pred_instances
    return merged.bboxes, merged.scores


def merge_by_trident(found, nms):
    head = ConfigDict(test_cfg={"nms": nms, "max_per_img": -1})
    merged = MODELS.get("TridentRoIHead").merge_trident_bboxes(head, [found])
    return merged.bboxes, merged.scores


def by_corner_head(name):
    def merge(found, nms):
        rows, config = (
            torch.cat([found.bboxes, found.scores[:, None]], 1),
            ConfigDict(nms=nms, max_per_img=999),
        )
        merged, _ = MODELS.get(name)._bboxes_nms(None, rows, found.labels, config)
        return merged[:, :4], merged[:, 4]

    return merge


def merge_patches(found, nms):
    pytest.importorskip("sahi")
    from mmdet.utils.large_image import merge_results_by_nms

    merged = merge_results_by_nms(
        [DetDataSample(pred_instances=found)], [(0, 0)], (999, 999), nms
    ).pred_instances
    return merged.bboxes, merged.scores


@pytest.mark.parametrize(
    "merge", [merge_by_tta, merge_by_trident, by_corner_head("CornerHead"), merge_patches]
)
def test_each_merge(merge):
    boxes, scores, labels = map(torch.from_numpy, clustered(200))

    def run(kind):
        found = InstanceData(bboxes=boxes + 200, scores=scores.clone(), labels=labels)
        return merge(found, {"type": kind, "iou_threshold": 0.5})

    assert_close(run("GreedyNMS"), run("nms"))
    assert_close(run("AverageNMS"), multi_nms(boxes + 200, scores, labels, "average")[1:3])


def test_no_module_keeps_mmcvs_batched_nms_whenever_it_was_imported():
    conformance.import_mmyolo()
    import_module("mmyolo.models")
    sites.wrap_batched_nms()  # a second call does no harm
    bound = {
        name: vars(module)["batched_nms"].__module__
        for name, module in list(sys.modules.items())
        if name.startswith("mm") and "batched_nms" in vars(module)
    }
    assert "mmyolo.models.dense_heads.rtmdet_ins_head" in bound
    assert set(bound.values()) == {sites.__name__}


def test_rotated_boxes_are_refused():
    from mmcv.ops import batched_nms

    with pytest.raises(InputError, match="rotated boxes"):
        batched_nms(torch.ones(2, 5), torch.ones(2), torch.zeros(2), {"type": "StableNMS"})


def test_a_rotated_head_that_suppresses_upright_copies_is_refused():
    config = with_nms(stock_model("rpn_r50_fpn_1x_coco"), "rpn", type="StableNMS")
    config.rpn_head.type = type("OrientedRPNHead", (MODELS.get("RPNHead"),), {})
    with pytest.raises(InputError, match="OrientedRPNHead works on rotated boxes"):
        MODELS.build(config)(None, None, mode="predict")


@pytest.mark.parametrize("decay", ["gaussian", "linear"])
def test_soft_is_mmcvs(decay):
    boxes, scores, _ = map(torch.from_numpy, clustered(600))
    expected, indices = soft_nms(boxes, scores, 0.3, method=decay)
    kept = multi_nms(boxes, scores, None, "soft", 0.3, decay=decay)
    assert_close(
        (kept.indices, kept.boxes, kept.scores), (indices, expected[:, :4], expected[:, 4])
    )


def test_mmcvs_option_names_are_understood():
    config = {
        "type": "SoftNMS",
        "method": "linear",
        "min_score": 0.05,
        "max_num": -1,
        "split_thr": 9,
    }
    assert repr(sites.build_nms(config)) == "soft:decay=linear:score_threshold=0.05"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            "yolox_nano_8xb8-300e_coco",
            {"rcnn": {"nms": {"type": "StableNMS"}}},
            "set model.test_cfg.nms",
        ),
        (
            "faster-rcnn_r50_fpn_1x_coco",
            {"nms": {"type": "StableNMS"}},
            "or model.test_cfg.rcnn.nms",
        ),
        ("yolox_nano_8xb8-300e_coco", {"nms": {"type": "StableNMS", "iou_thr": 0.5}}, "iou_thr"),
        ("yolact_r50_1xb8-55e_coco", {"nms": {"type": "StableNMS"}}, "YOLACTHead"),
        ("solo_r50_fpn_1x_coco", {"nms": {"type": "StableNMS"}}, "SOLOHead"),
        ("detr_r18_8xb2-500e_coco", {"nms": {"type": "StableNMS"}}, "DETRHead"),
        ("centernet_r18_8xb16-crop512-140e_coco", {"nms": {"type": "StableNMS"}}, "CenterNetHead"),
        ("ga-rpn_r50_fpn_1x_coco", {"rpn": {"nms": {"type": "StableNMS"}}}, "GARPNHead"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(name, change, message):
    config = stock_model(name)
    config.test_cfg.update(change)
    with pytest.raises(InputError, match=message):
        MODELS.build(config)(None, None, mode="predict")
