# Faster R-CNN R50-FPN with its stock NMS on VOC2007 test, measured by the four-frame test.
# The model zoo has no checkpoint for it: faster_rcnn_R_50_FPN_voc_finetune.yaml trains this one.
_BASE_: /model_zoo:/PascalVOC-Detection/faster_rcnn_R_50_FPN.yaml
MODEL:
  WEIGHTS: output/voc_finetune/model_final.pth
TEST:
  EVALUATOR: SequenceStabilityMetric
  SEQUENCE:
    LABELS: corners
