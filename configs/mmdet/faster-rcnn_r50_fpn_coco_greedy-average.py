_base_ = "faster-rcnn_r50_fpn_coco.py"

model = dict(test_cfg=dict(rcnn=dict(nms=dict(type="AverageNMS"))))
