# Faster R-CNN R50-FPN with its stock NMS on VOC2007 test, measured by the four-frame test.
# Checkpoint: faster_rcnn_r50_fpn_1x_voc0712_20220320_192712-54bef0f3.pth,
# from MMDetection's model zoo.
_base_ = "mmdet::pascal_voc/faster-rcnn_r50_fpn_1x_voc0712.py"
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
