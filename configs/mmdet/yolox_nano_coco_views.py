# Four pooled views, at four forward passes an image. Run with --tta.
_base_ = "yolox_nano_coco.py"

tta_model = dict(_delete_=True, type="PooledViews")
tta_pipeline = [
    _base_.test_pipeline[0],
    dict(type="MakeViews", transforms=_base_.test_pipeline[1:]),
]
