import copy
import pickle
import sys
from importlib import import_module
from types import ModuleType

import pytest

from tests.adapters.detectron2.support import CONFIGS, FASTER, config, model_of, predict, seeded

# isort: split
import torch
from detectron2 import model_zoo
from detectron2.config import LazyConfig, instantiate
from detectron2.modeling.meta_arch.fcos import FCOS
from detectron2.modeling.roi_heads import FastRCNNOutputLayers
from detectron2.structures import Boxes
from torch.testing import assert_close

from stable_nms_plugin.adapters.detectron2 import StableROIHeads, StableRPN, stabilize
from stable_nms_plugin.core.errors import InputError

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
    ((boxes, logits),) = rpn.suppress_logits([(boxes, logits, torch.zeros(3).long())])
    assert logits[0] == 30 and logits[1].sigmoid() == pytest.approx(
        0.5 if nms == "average" else 0.6, abs=1e-6
    )
    assert nms != "average" or boxes[1, 0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        (FASTER, {"MODEL.ROI_HEADS.NMS": "average"}, "set MODEL.ROI_HEADS.NAME to StableROIHeads"),
        (FASTER, {"MODEL.RPN.NMS": "average"}, "to StableRPN"),
        (FASTER, {"MODEL.RETINANET.NMS": "average"}, "has no RETINANET"),
        (RETINANET, {"MODEL.ROI_HEADS.NAME": "StableROIHeads"}, "has no ROI_HEADS"),
        (FASTER, dict(zip(ROI, ("StableROIHeads", "averge"))), "one of greedy"),
        (FASTER, dict(zip(ROI, ("StableROIHeads", "stable+video"))), "TEST.STABILIZER.ENABLED"),
        (FASTER, {"TEST.STABILIZER.DELAY": 3}, "need TEST.STABILIZER.ENABLED"),
        (FASTER, {"TEST.SEQUENCE.LABELS": "corners"}, "needs TEST.EVALUATOR"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(file, changes, message):
    with pytest.raises(InputError, match=message):
        model_of(config(file, changes))


@pytest.mark.parametrize("nms", ["stock", "none"])
def test_the_settings_that_change_nothing(nms, photo):
    stock = predict(model_of(config(FASTER)), photo)
    model = model_of(config(FASTER, dict(zip(ROI, ("StableROIHeads", nms)))))
    assert_close(predict(model, photo), stock)
    assert_close(predict(stabilize(stabilize(model, "stable+views"), nms), photo), stock)


class OwnLoss(FastRCNNOutputLayers):
    def losses(self, *arguments):
        return "mine"


def test_a_predictor_of_the_users_keeps_its_methods_and_pickles(photo):
    model = model_of(config(FASTER))
    model.roi_heads.box_predictor.__class__ = OwnLoss
    twin = pickle.loads(pickle.dumps(stabilize(model)))
    assert twin.roi_heads.box_predictor.losses() == "mine"
    assert_close(predict(twin, photo), predict(stabilize(model_of(config(FASTER))), photo))


@pytest.fixture
def export(monkeypatch):
    """Version 0.6 of this package also imports its exporter for Caffe2, which torch has dropped."""
    monkeypatch.setitem(sys.modules, "detectron2.export.api", ModuleType("api"))
    return import_module("detectron2.export")


@pytest.mark.parametrize("file", [FASTER, MASK.replace("FPN", "C4"), RETINANET])
@torch.no_grad()
def test_scripting(file, photo, export):
    model = stabilize(model_of(config(file)))
    inputs = [{"image": torch.from_numpy(photo[::2, ::2].copy()).permute(2, 0, 1)}]
    (eager,) = model(inputs)
    tensors = ["objectness_logits", "scores", "pred_classes", "pred_masks"]
    fields = dict.fromkeys(tensors, torch.Tensor) | {"proposal_boxes": Boxes, "pred_boxes": Boxes}
    scripted = export.scripting_with_instances(model, fields)
    (found,) = scripted(inputs) if file == RETINANET else scripted.inference(inputs, None, False)
    found.pred_boxes.clip(found.image_size)
    assert_close(found.pred_boxes.tensor, eager["instances"].pred_boxes.tensor, atol=0.01, rtol=0)


@torch.no_grad()
def test_a_trace_serves_another_image(photo, export):
    image = torch.from_numpy(photo[::2, ::2].copy()).permute(2, 0, 1)
    adapter = export.TracingAdapter(
        stabilize(model_of(config(FASTER))),
        image,
        lambda model, image: model.inference([{"image": image}], do_postprocess=False),
    )
    traced = torch.jit.trace(adapter, image, check_trace=False)
    assert_close(traced(image.flip(2))[0], adapter(image.flip(2))[0], atol=0.01, rtol=0)
