# A LazyConfig: FCOS with stable NMS, measured by the four-frame test.
# The model zoo has no checkpoint for it: pass your own as train.init_checkpoint.
from detectron2.config import LazyCall as L
from detectron2.model_zoo import get_config
from torch.nn import GroupNorm

from stable_nms_plugin.adapters import detectron2 as stable

_stock = get_config("COCO-Detection/fcos_R_50_FPN_1x.py")
model, dataloader, train = _stock.model, _stock.dataloader, _stock.train

model.update(_target_=stable.StableFCOS, nms="stable")
# The stock GroupNorm. Detectron2 0.6 first tries it on one channel, which torch no longer allows.
model.head.norm = lambda channels: GroupNorm(min(32, channels), channels)

_name = dataloader.test.dataset.names
dataloader.test = L(stable.build_sequence_loader)(dataset_name=_name, mapper=dataloader.test.mapper)
dataloader.evaluator = L(stable.SequenceStabilityMetric)(dataset_name="${..test.dataset_name}")
