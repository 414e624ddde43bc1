# The thesis's VOC recipe: the COCO model, with a new 21-class predictor, on VOC2007 trainval.
# The thesis gives no batch size. At 2, an epoch of 5,011 images is 2,506 steps.
_BASE_: faster_rcnn_R_50_FPN_voc.yaml
MODEL:
  WEIGHTS: detectron2://COCO-Detection/faster_rcnn_R_50_FPN_1x/137257794/model_final_b275ba.pkl
DATASETS:
  TRAIN: ("voc_2007_trainval",)
SOLVER:
  IMS_PER_BATCH: 2
  BASE_LR: 0.0001
  WEIGHT_DECAY: 0.000001
  WARMUP_ITERS: 0
  STEPS: (7518, 15036, 22554)
  MAX_ITER: 25060
OUTPUT_DIR: output/voc_finetune
