"""Whole inference with `stable`, as a share of stock's time, in each host that is installed."""

import copy
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import torch
from harness import (
    DATA,
    FACES_CONFIG,
    FACES_WEIGHTS,
    ROOT,
    one_thread,
    print_table,
    race,
    sample_images,
)

Pair = tuple[str, list, Callable, Callable]  # name, inputs, stock, stable


def mtcnn() -> Iterator[Pair]:
    from facenet_pytorch import MTCNN

    from stable_nms_plugin.adapters.mtcnn import StableMTCNN

    yield "MTCNN", sample_images("widerface", 20), MTCNN().detect, StableMTCNN().detect


def torchvision() -> Iterator[Pair]:
    from torchvision.models.detection import fasterrcnn_resnet50_fpn

    from stable_nms_plugin.adapters.torchvision import stabilize

    model = fasterrcnn_resnet50_fpn(
        weights_backbone=None, min_size=480, box_score_thresh=0.012
    ).eval()
    inputs = [
        [torch.from_numpy(image).permute(2, 0, 1) / 255] for image in sample_images("coco", 1)
    ]
    yield (
        "torchvision, Faster R-CNN R50 (random weights)",
        inputs,
        model,
        stabilize(copy.deepcopy(model)),
    )


def mmdet() -> Iterator[Pair]:
    from mmdet.apis import inference_detector, init_detector

    def predictor(config, weights, keys):
        options = {f"model.test_cfg.{key}.type": "StableNMS" for key in keys}
        model = init_detector(str(config), str(weights), "coco", "cpu", options)
        return lambda image: inference_detector(model, image[..., ::-1].copy())

    yolox = ROOT / "configs/mmdet/yolox_nano_coco.py", DATA / "weights/yolox_nano_coco.pth"
    yield (
        "MMDetection, YOLOX-nano",
        sample_images("coco", 10),
        predictor(*yolox, []),
        predictor(*yolox, ["nms"]),
    )
    if not FACES_WEIGHTS.exists():
        return
    faces, keys = (FACES_CONFIG, FACES_WEIGHTS), ["rpn.nms", "rcnn.nms"]
    yield (
        "MMDetection, the small Faster R-CNN",
        sample_images("widerface", 5),
        predictor(*faces, []),
        predictor(*faces, keys),
    )


def detectron2() -> Iterator[Pair]:
    from detectron2.config import get_cfg
    from detectron2.engine import DefaultPredictor

    import stable_nms_plugin.adapters.detectron2  # noqa: F401

    def predictor(name):
        cfg = get_cfg()
        cfg.merge_from_file(str(ROOT / f"configs/detectron2/faster_rcnn_R_50_FPN_{name}.yaml"))
        cfg.merge_from_list(
            ["MODEL.DEVICE", "cpu", "MODEL.WEIGHTS", "", "INPUT.MIN_SIZE_TEST", 480]
        )
        cfg.MODEL.PIXEL_STD = [5000.0] * 3  # or random features overflow
        torch.manual_seed(0)
        return DefaultPredictor(cfg)

    yield (
        "Detectron2, Faster R-CNN R50 (random weights)",
        sample_images("coco", 1),
        predictor("coco"),
        predictor("coco_stable"),
    )


@torch.no_grad()
def measure(name: str, inputs: list, stock: Callable, stable: Callable) -> list[str]:
    rounds = 3 if name == "MTCNN" else 7
    times = [
        race({"stock": lambda x=x: stock(x), "stable": lambda x=x: stable(x)}, 0, rounds)
        for x in inputs
    ]
    before, after = (sum(one[key] for one in times) / len(times) for key in ("stock", "stable"))
    return [name, f"{before * 1e3:.0f}", f"{after / before:.2f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    one_thread()
    hosts = {
        "facenet_pytorch": mtcnn,
        "torchvision": torchvision,
        "mmdet": mmdet,
        "detectron2": detectron2,
    }
    rows = [
        measure(*pair) for module, host in hosts.items() if find_spec(module) for pair in host()
    ]
    print_table(["", "stock, ms", "`stable` ÷ stock"], rows)
