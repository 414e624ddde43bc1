"""`stable` on shifted and rotated still images, on the half of each sample that was held out."""

import warnings
from collections.abc import Iterator
from runpy import run_path

from harness import DATA, FACES_WEIGHTS, ROOT, faces_rcnn, print_table, yolox

from stable_nms_plugin import compare


def rows(
    title: str, detector: object, data: str, nms: str, **options: object
) -> Iterator[list[str]]:
    results = compare(detector, DATA / data, images="1::2", nms=nms, pictures=False, **options)
    stock = results.runs[0]
    for run in results.runs:
        jitter, before = run.CPE + run.SRE, stock.CPE + stock.SRE
        yield [
            title if run is stock else "",
            "stock" if run is stock else f"`{run.name}`",
            f"{run.SE:.3f}" + f" ({run.SE / stock.SE - 1:+.0%})" * (run is not stock),
            f"{jitter:.3f}" + f" ({jitter / before - 1:+.0%})" * (run is not stock),
            str(run.N),
            f"{100 * run.recall:.1f}",
            f"{100 * run.AP:.1f}",
        ]


def all_rows() -> Iterator[list[str]]:
    yield from rows("MTCNN", "mtcnn", "widerface", "greedy,average,stable")
    (yunet,) = DATA.glob("weights/*yunet*.onnx")
    yield from rows("YuNet", yunet, "widerface", "greedy,stable")
    yield from rows("YOLOX-nano", yolox(), "coco", "greedy,stable,stable+views", labels="corners")
    yolo = DATA / "weights/yolov8n-seg.onnx"
    yield from rows("YOLOv8n-seg", yolo, "coco", "greedy,stable")
    if not FACES_WEIGHTS.exists():
        return
    yield from rows("Faster R-CNN, MMDetection", faces_rcnn(), "widerface", "greedy,stable")
    config = ROOT / "configs/detectron2/faster_rcnn_R_18_faces.py"
    yield from rows(
        "Faster R-CNN, Detectron2", config, "widerface", "greedy,stable", classes="face"
    )
    build = run_path(str(ROOT / "tools/convert_faces.py"))["torchvision_model"]
    model, classes = build(FACES_WEIGHTS.with_name("torchvision.pth")), ["__background__", "face"]
    yield from rows(
        "Faster R-CNN, torchvision", model, "widerface", "greedy,stable", classes=classes
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(["Detector", "Setting", "SE", "CPE + SRE", "N", "Recall", "AP"], all_rows())
