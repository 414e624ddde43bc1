# The small face detector of configs/mmdet/faster-rcnn_r18_faces.py, as a LazyConfig.
# tools/convert_faces.py writes its checkpoint.
from detectron2.config import LazyCall as L
from detectron2.layers import ShapeSpec
from detectron2.model_zoo import get_config
from detectron2.modeling.backbone.fpn import LastLevelMaxPool

_stock = get_config("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.py")
model, dataloader, train = _stock.model, _stock.dataloader, _stock.train
_width = 64


def _top_block():
    block = LastLevelMaxPool()
    block.in_feature = "p4"  # this backbone has three stages
    return block


model.update(
    pixel_mean=[123.675, 116.28, 103.53], pixel_std=[58.395, 57.12, 57.375], input_format="RGB"
)
model.backbone.update(out_channels=_width, top_block=L(_top_block)())
model.backbone.bottom_up.out_features = ["res2", "res3", "res4"]
model.backbone.bottom_up.stages.depth = 18
del model.backbone.bottom_up.stages.stride_in_1x1

model.proposal_generator.update(
    in_features=["p2", "p3", "p4", "p5"], pre_nms_topk=(300, 300), post_nms_topk=(200, 200)
)
model.proposal_generator.head.update(in_channels=_width, num_anchors=2)
model.proposal_generator.anchor_generator.update(
    strides=[4, 8, 16, 32],
    sizes=[[3 * stride, 4.25 * stride] for stride in (4, 8, 16, 32)],
    aspect_ratios=[1.25],
)

_heads = model.roi_heads
del _heads.mask_in_features, _heads.mask_pooler, _heads.mask_head
_heads.update(num_classes=1, box_in_features=["p2", "p3", "p4"])
_heads.box_pooler.update(
    scales=(1 / 4, 1 / 8, 1 / 16), sampling_ratio=2, canonical_box_size=24, canonical_level=2
)
_heads.box_head.update(input_shape=L(ShapeSpec)(channels=_width, height=7, width=7))
_heads.box_head.fc_dims = [256, 256]
_heads.box_predictor.input_shape = L(ShapeSpec)(channels=256)

dataloader.test.mapper.image_format = "RGB"
dataloader.test.mapper.augmentations[0].update(short_edge_length=512, max_size=768)
train.init_checkpoint = "work_dirs/faces/detectron2.pth"
