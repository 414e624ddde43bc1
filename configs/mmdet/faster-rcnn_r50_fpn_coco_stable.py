_base_ = "faster-rcnn_r50_fpn_coco.py"

model = dict(
    test_cfg=dict(rpn=dict(nms=dict(type="StableNMS")), rcnn=dict(nms=dict(type="StableNMS")))
)
