import copy

import pytest

from tests.adapters.detectron2.support import CONFIGS, FASTER, config, model_of, predict, seeded

# isort: split
import numpy as np
import torch
from detectron2 import model_zoo
from detectron2.config import LazyConfig, instantiate
from detectron2.engine import DefaultPredictor
from detectron2.modeling.meta_arch.fcos import FCOS
from torch.testing import assert_close

from stable_nms_plugin.adapters.detectron2 import PooledViews, StableROIHeads, StableRPN
from stable_nms_plugin.adapters.detectron2.detector import Detectron2Detector
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.pipeline.settings import parse_settings

pytestmark = pytest.mark.filterwarnings("ignore")
RETINANET = "COCO-Detection/retinanet_R_50_FPN_1x.yaml"
MASK = "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml"
ROI = "MODEL.ROI_HEADS.NAME", "MODEL.ROI_HEADS.NMS"


def assert_both_site_tests(stock, greedy, averaged):
    boxes, scores = ("pred_boxes", "scores") if "scores" in stock else stock
    assert len(stock[boxes]) > 2
    assert_close(greedy, stock)
    assert_close(averaged[scores], stock[scores])
    assert (averaged[boxes] - stock[boxes]).abs().max() > 0.1


@pytest.mark.parametrize(
    ("file", "keys", "name"),
    [
        (
            "COCO-Detection/rpn_R_50_FPN_1x.yaml",
            ("MODEL.PROPOSAL_GENERATOR.NAME", "MODEL.RPN.NMS"),
            "StableRPN",
        ),
        (FASTER, ROI, "StableROIHeads"),
        (MASK, ROI, "StableROIHeads"),
        ("COCO-Keypoints/keypoint_rcnn_R_50_FPN_1x.yaml", ROI, "StableROIHeads"),
        ("Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml", ROI, "StableCascadeROIHeads"),
        ("COCO-Detection/faster_rcnn_R_50_C4_1x.yaml", ROI, "StableRes5ROIHeads"),
        (RETINANET, ("MODEL.META_ARCHITECTURE", "MODEL.RETINANET.NMS"), "StableRetinaNet"),
    ],
)
def test_each_site(file, keys, name, photo):
    stock = model_of(config(file))
    ours = [
        model_of(config(file, dict(zip(keys, (name, nms)))))
        for nms in ("GreedyNMS", "average:score=max")
    ]
    for model in ours:
        model.load_state_dict(stock.state_dict())  # strictly: a stock checkpoint fits unchanged
    assert_both_site_tests(*(predict(copy.deepcopy(model), photo) for model in (stock, *ours)))


def test_fcos_in_a_lazy_config(photo):
    def run(**change):
        model = LazyConfig.load(str(CONFIGS / "fcos_R_50_FPN_coco_stable.py")).model
        if not change:
            model._target_ = FCOS
            del model.nms
        model.update(test_score_thresh=0.0, pixel_std=[57.0] * 3, **change)
        built = seeded(instantiate, model)
        torch.nn.init.constant_(built.head.bbox_pred.bias, 3)  # its boxes start out with no size
        return predict(built, photo)

    assert_both_site_tests(run(), run(nms="greedy"), run(nms="average:score=max"))


def test_a_two_stage_lazy_config():
    model = model_zoo.get_config("common/models/mask_rcnn_fpn.py").model
    model.proposal_generator.update(_target_=StableRPN, nms="average")
    model.roi_heads.update(_target_=StableROIHeads)
    built = instantiate(model)
    assert (repr(built.proposal_generator.nms), repr(built.roi_heads.nms)) == ("average", "stable")


@pytest.mark.parametrize("nms", ["average", "soft", "stable"])
def test_the_rpn_weighs_by_probability_and_hands_back_logits(nms):
    rpn = model_of(
        config(FASTER, {"MODEL.PROPOSAL_GENERATOR.NAME": "StableRPN", "MODEL.RPN.NMS": nms})
    ).proposal_generator
    boxes = torch.tensor([[0.0, 0, 100, 100], [4, 0, 104, 100], [200, 0, 210, 10]])
    logits = torch.tensor([0.6, 0.2, 0.5]).logit() + torch.tensor([0, 0, 30])
    assert rpn.batched_nms(boxes, logits, torch.zeros(3).long(), 0.7)[:2].tolist() == [2, 0]
    assert logits[2] == 30 and logits[0].sigmoid() == pytest.approx(
        0.5 if nms == "average" else 0.6, abs=1e-6
    )
    assert nms != "average" or boxes[0, 0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        (FASTER, {"MODEL.ROI_HEADS.NMS": "average"}, "set MODEL.ROI_HEADS.NAME to StableROIHeads"),
        (FASTER, {"MODEL.RPN.NMS": "average"}, "to StableRPN"),
        (FASTER, {"MODEL.RETINANET.NMS": "average"}, "has no RETINANET"),
        (RETINANET, {"MODEL.ROI_HEADS.NAME": "StableROIHeads"}, "has no ROI_HEADS"),
        (FASTER, dict(zip(ROI, ("StableROIHeads", "averge"))), "one of greedy"),
        (FASTER, {"TEST.SEQUENCE.LABELS": "corners"}, "needs TEST.EVALUATOR"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(file, changes, message):
    with pytest.raises(InputError, match=message):
        model_of(config(file, changes))


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        (
            MASK,
            {
                "MODEL.ROI_HEADS.NAME": "StableROIHeads",
                "MODEL.PROPOSAL_GENERATOR.NAME": "StableRPN",
            },
        ),
        (RETINANET, {"MODEL.META_ARCHITECTURE": "StableRetinaNet"}),
    ],
)
def test_the_default_predictor_and_compare_agree(file, changes, photo, tmp_path):
    weights, path = tmp_path / "model.pth", tmp_path / "stock.yaml"
    torch.save({"model": model_of(config(file)).state_dict()}, weights)
    path.write_text(config(file).dump())
    found = Detectron2Detector(path, weights, "cpu").detect(photo, parse_settings("greedy,stable"))
    for ours, change in zip(found, ({}, changes)):
        theirs = DefaultPredictor(config(file, change | {"MODEL.WEIGHTS": str(weights)}))(
            photo[..., ::-1]
        )
        assert len(ours) and np.allclose(
            ours.boxes, theirs["instances"].pred_boxes.tensor, atol=0.01
        )
    pooled = DefaultPredictor(
        config(file, changes | {"MODEL.WEIGHTS": str(weights), "TEST.VIEWS": 3})
    )
    instances = pooled(photo[..., ::-1])["instances"]
    assert instances.image_size == photo.shape[:2] and instances.has("pred_masks") == (file == MASK)
    assert not torch.equal(instances.scores, theirs["instances"].scores)


def test_one_pooled_view_is_the_model_itself(photo):
    model = model_of(config(MASK, {"MODEL.ROI_HEADS.NAME": "StableROIHeads"}))
    assert_close(predict(PooledViews(model, 1), photo), predict(model, photo))
