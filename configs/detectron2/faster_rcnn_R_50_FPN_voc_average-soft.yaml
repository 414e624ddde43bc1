# The thesis's recommendation. Any other pair is these two NMS keys changed.
_BASE_: faster_rcnn_R_50_FPN_voc_stable.yaml
MODEL:
  RPN:
    NMS: average
  ROI_HEADS:
    NMS: soft
