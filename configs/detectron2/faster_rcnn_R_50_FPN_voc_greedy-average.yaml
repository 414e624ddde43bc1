_BASE_: faster_rcnn_R_50_FPN_voc.yaml
MODEL:
  ROI_HEADS:
    NAME: StableROIHeads
    NMS: average
