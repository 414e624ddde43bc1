# The thesis's VOC recipe: the COCO model, with a new 21-class predictor, on VOC2007 trainval.
# The thesis gives no batch size; this keeps the stock 2.
_base_ = "faster-rcnn_r50_fpn_voc.py"

load_from = (
    "https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/faster_rcnn_r50_fpn_1x_coco/"
    "faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth"
)
model = dict(backbone=dict(init_cfg=None))

train_dataloader = dict(
    dataset=dict(_delete_=True, **_base_.train_dataloader.dataset.dataset.datasets[0])
)
train_cfg = dict(max_epochs=10)
optim_wrapper = dict(optimizer=dict(lr=1e-4, weight_decay=1e-6))
param_scheduler = [dict(type="StepLR", step_size=3, gamma=0.1)]
