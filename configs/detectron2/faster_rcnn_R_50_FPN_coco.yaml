# Faster R-CNN R50-FPN with its stock NMS on COCO val2017, measured by the four-frame test.
_BASE_: /model_zoo:/COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml
MODEL:
  WEIGHTS: detectron2://COCO-Detection/faster_rcnn_R_50_FPN_1x/137257794/model_final_b275ba.pkl
TEST:
  EVALUATOR: SequenceStabilityMetric
  SEQUENCE:
    LABELS: corners
