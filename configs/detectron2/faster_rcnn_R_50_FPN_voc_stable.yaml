_BASE_: faster_rcnn_R_50_FPN_voc.yaml
MODEL:
  PROPOSAL_GENERATOR:
    NAME: StableRPN
  ROI_HEADS:
    NAME: StableROIHeads
