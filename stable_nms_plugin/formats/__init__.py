"""COCO, VOC, WIDER FACE, MOT, image folders and video, read into one shape: `dataset.Dataset`."""
