# YOLOX-nano with its stock NMS, measured by the four-frame test.
# Checkpoint: any for MMDetection's yolox_nano_8xb8-300e_coco.py.
_base_ = "mmdet::yolox/yolox_nano_8xb8-300e_coco.py"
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
