# Faster R-CNN R50-FPN with its stock NMS on COCO val2017, measured by the four-frame test.
# Checkpoint: faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth, from MMDetection's model zoo.
_base_ = "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py"
custom_imports = dict(imports=["stable_nms_plugin.adapters.mmdet"])

test_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type="FrameSequenceDataset",
        dataset=_base_.test_dataloader.dataset,
        labels="corners",
    )
)
test_evaluator = dict(_delete_=True, type="SequenceStabilityMetric")
