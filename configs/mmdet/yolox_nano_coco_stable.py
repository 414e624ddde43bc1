_base_ = "yolox_nano_coco.py"

model = dict(test_cfg=dict(nms=dict(type="StableNMS")))
