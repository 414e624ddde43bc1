# The thesis's recommendation. Any other pair is these two types changed, here or by --cfg-options.
_base_ = "faster-rcnn_r50_fpn_coco.py"

model = dict(
    test_cfg=dict(rpn=dict(nms=dict(type="AverageNMS")), rcnn=dict(nms=dict(type="SoftNMS")))
)
