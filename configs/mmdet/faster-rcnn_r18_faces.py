# A small Faster R-CNN for faces that trains on a CPU. `make faces` prepares its data and trains it.
_base_ = [
    "mmdet::_base_/models/faster-rcnn_r50_fpn.py",
    "mmdet::_base_/default_runtime.py",
]

prepared = "work_dirs/faces"  # written by tools/prepare_faces.py
width = 64
steps = 5000

model = dict(
    backbone=dict(
        depth=18,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(0, 1, 2),
        init_cfg=dict(checkpoint=f"{prepared}/resnet18.pth"),
    ),
    neck=dict(in_channels=[64, 128, 256], out_channels=width, num_outs=4),
    rpn_head=dict(
        in_channels=width,
        feat_channels=width,
        anchor_generator=dict(scales=[3, 4.25], ratios=[1.25], strides=[4, 8, 16, 32]),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(
            out_channels=width,
            featmap_strides=[4, 8, 16],
            finest_scale=24,
            roi_layer=dict(sampling_ratio=2),
        ),
        bbox_head=dict(in_channels=width, fc_out_channels=256, num_classes=1),
    ),
    train_cfg=dict(
        rpn=dict(assigner=dict(pos_iou_thr=0.5)),
        rpn_proposal=dict(nms_pre=300, max_per_img=200),
        rcnn=dict(sampler=dict(num=64)),
    ),
    test_cfg=dict(rpn=dict(nms_pre=300, max_per_img=200)),
)

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomResize", scale=(768, 384), ratio_range=(0.6, 1.5), keep_ratio=True),
    dict(type="RandomCrop", crop_size=(320, 320)),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PhotoMetricDistortion"),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(768, 512), keep_ratio=True),
    dict(type="LoadAnnotations"),
    dict(type="PackDetInputs"),
]
faces = dict(type="CocoDataset", metainfo=dict(classes=("face",)), data_prefix=dict(img=""))

train_dataloader = dict(
    batch_size=2,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(**faces, ann_file=f"{prepared}/train.json", pipeline=train_pipeline),
)
test_dataloader = dict(
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**faces, ann_file=f"{prepared}/val.json", pipeline=test_pipeline, test_mode=True),
)
test_evaluator = dict(type="CocoMetric", ann_file=f"{prepared}/val.json")
test_cfg = dict(type="TestLoop")

train_cfg = dict(type="IterBasedTrainLoop", max_iters=steps)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=6e-4, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.4))),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=150),
    dict(type="CosineAnnealingLR", by_epoch=False, begin=150, end=steps, eta_min_ratio=0.02),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=250, max_keep_ckpts=2))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
