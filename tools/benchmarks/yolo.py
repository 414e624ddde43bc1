"""Ultralytics' whole prediction with `stable`, as a share of stock's CPU time."""

import time
from functools import partial

import numpy as np
from harness import DATA, one_thread, print_table, race, sample_images
from ultralytics import YOLO

from stable_nms_plugin.adapters.ultralytics import stabilize

if __name__ == "__main__":
    one_thread()
    path = DATA / "weights/yolov8n-seg.onnx"
    models = {"stock": YOLO(path, "segment"), "stable": stabilize(YOLO(path, "segment"))}
    times = []
    for image in sample_images("coco", 8):
        arguments = {"source": image[..., ::-1].copy(), "imgsz": 416, "verbose": False}
        runners = {name: partial(model.predict, **arguments) for name, model in models.items()}
        # onnxruntime works in threads of its own, so the clock counts the whole process.
        times.append(list(race(runners, 0, 4, time.process_time).values()))
    stock, stable = np.mean(times, 0)
    row = ["YOLOv8n-seg", f"{stock * 1e3:.0f}", f"{stable / stock:.2f}"]
    print_table(["", "stock, ms", "`stable` ÷ stock"], [row])
