_base_ = "faster-rcnn_r50_fpn_voc.py"

model = dict(
    test_cfg=dict(rpn=dict(nms=dict(type="StableNMS")), rcnn=dict(nms=dict(type="StableNMS")))
)
