import pytest

pytest.importorskip("detectron2")

import torch
from detectron2 import model_zoo
from detectron2.config import get_cfg
from detectron2.data.datasets import register_coco_instances
from detectron2.evaluation import DatasetEvaluator
from detectron2.modeling import build_model

import stable_nms_plugin.adapters.detectron2  # noqa: F401
from tests.support import ROOT, coco_subset

CONFIGS = ROOT / "configs/detectron2"
FASTER = "COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml"
# The zoo's checkpoints need a download, so these models have random weights, and can be small.
SMALL = {
    "SEED": 1,
    "MODEL.DEVICE": "cpu",
    "MODEL.WEIGHTS": "",
    "MODEL.PIXEL_STD": [57.0] * 3,
    "MODEL.RESNETS.RES2_OUT_CHANNELS": 16,
    "MODEL.RESNETS.WIDTH_PER_GROUP": 4,
    "MODEL.FPN.OUT_CHANNELS": 32,
    "MODEL.ROI_BOX_HEAD.FC_DIM": 32,
    "MODEL.ROI_MASK_HEAD.CONV_DIM": 16,
    "MODEL.ROI_KEYPOINT_HEAD.CONV_DIMS": (16,),
    "MODEL.RPN.POST_NMS_TOPK_TEST": 50,
    "MODEL.ROI_HEADS.SCORE_THRESH_TEST": 0.0,
    "MODEL.RETINANET.SCORE_THRESH_TEST": 0.0,
    "INPUT.MIN_SIZE_TEST": 128,
    "TEST.DETECTIONS_PER_IMAGE": 10,
    "DATALOADER.NUM_WORKERS": 0,
}

# The calls of the stock train_net.py, which is not in the package, and which knows nothing of us.
TRAIN_NET = """
import os, torch
from detectron2.config import get_cfg
from detectron2.engine import DefaultTrainer, default_argument_parser
from detectron2.utils import comm

class Trainer(DefaultTrainer):
    @classmethod
    def build_evaluator(cls, cfg, name):
        raise NotImplementedError

if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
args, cfg = default_argument_parser().parse_args(), get_cfg()
cfg.merge_from_file(args.config_file)
cfg.merge_from_list(args.opts)
cfg.freeze()
torch.manual_seed(0)
results = Trainer.test(cfg, Trainer.build_model(cfg))
if comm.is_main_process():
    print("RESULTS", results)
"""


def config(file, changes=None):
    cfg = get_cfg()
    cfg.merge_from_file(
        str(file) if (CONFIGS / file).is_file() else model_zoo.get_config_file(file)
    )
    cfg.merge_from_list([word for pair in (SMALL | (changes or {})).items() for word in pair])
    return cfg


def seeded(build, cfg):
    torch.manual_seed(0)
    model = build(cfg)
    for name, weight in model.named_parameters():  # or deep random features blow up
        if name.endswith("conv3.weight"):
            weight.data *= 0.2
    return model.eval()


def model_of(cfg):
    return seeded(build_model, cfg)


@torch.no_grad()
def predict(model, photo):
    image = torch.from_numpy(photo[::2, ::2].copy()).permute(2, 0, 1)
    (output,) = model([{"image": image, "height": 300, "width": 256}])
    fields = (output["instances"] if "instances" in output else output["proposals"]).get_fields()
    return {name: getattr(value, "tensor", value) for name, value in fields.items()}


def register_sample(data, folder, count):
    coco_subset(data, folder, count)
    register_coco_instances(
        str(folder), {}, str(folder / "annotations/instances_val2017.json"), str(folder / "val2017")
    )
    return str(folder)


class Recorder(DatasetEvaluator):
    """An evaluator of the user's own."""

    def reset(self):
        self.inputs, self.found = [], []

    def process(self, inputs, outputs):
        self.inputs += inputs
        self.found += [output["instances"] for output in outputs]
