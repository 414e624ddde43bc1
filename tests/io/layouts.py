"""One set of labels, written as each tool exports it."""

import json
from xml.sax.saxutils import escape, quoteattr

from PIL import Image

CLASSES = ["face", "hat & tie"]
SIZE = WIDTH, HEIGHT = 256, 128
#: For each image, its objects as class, x1, y1, x2, y2. These labels are made up.
LABELS = {
    "a 1": [(0, 80, 16, 176, 112), (1, 8, 4, 40, 36)],
    "b.rf.2": [(0, 84, 20, 180, 120)],
    "ü": [],
}
OTHER = {"other": [(1, 2, 2, 30, 30)]}


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def image(path, size=SIZE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "grey").save(path, **options)
    return path


def images(folder, labels=LABELS):
    for name in labels:
        image(folder / f"{name}.jpg")


def coco(file, folder, labels=LABELS, prefix="", classes=CLASSES, first=0):
    images(folder, labels)
    content = {
        "images": [
            {"id": n, "file_name": f"{prefix}{name}.jpg", "width": WIDTH, "height": HEIGHT}
            for n, name in enumerate(labels)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(classes)],
        "annotations": [
            {"image_id": n, "category_id": label + first, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for n, objects in enumerate(labels.values())
            for label, x1, y1, x2, y2 in objects
        ],
    }
    return write(file, json.dumps(content))


def yolo(label_folder, folder, labels=LABELS, more=""):
    images(folder, labels)
    for name, objects in labels.items():
        rows = (
            f"{label} {(x1 + x2) / 2 / WIDTH} {(y1 + y2) / 2 / HEIGHT}"
            f" {(x2 - x1) / WIDTH} {(y2 - y1) / HEIGHT}{more}\n"
            for label, x1, y1, x2, y2 in objects
        )
        write(label_folder / f"{name}.txt", "".join(rows))


def voc(label_folder, folder, labels=LABELS):
    images(folder, labels)
    for name, objects in labels.items():
        boxes = (
            f"<object><name>{escape(CLASSES[label])}</name><bndbox><xmin>{x1 + 1}</xmin>"
            f"<ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            for label, x1, y1, x2, y2 in objects
        )
        text = f"<annotation><filename>old name.png</filename>{''.join(boxes)}</annotation>"
        write(label_folder / f"{name}.xml", text)


def cvat_images(folder, labels=LABELS, subset=""):
    images(folder, labels)
    return "".join(
        f'<image name="{name}.jpg" subset="{subset}" width="{WIDTH}" height="{HEIGHT}">'
        + "".join(
            f'<box label={quoteattr(CLASSES[label])} xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>'
            for label, x1, y1, x2, y2 in objects
        )
        + "</image>"
        for name, objects in labels.items()
    )


def cvat(file, body, meta=""):
    return write(
        file, f"<annotations><version>1.1</version><meta>{meta}</meta>{body}</annotations>"
    )


def coco_download(root):
    coco(root / "annotations/instances_val2017.json", root / "val2017")
    coco(root / "annotations/instances_trainval.json", root / "trainval", OTHER)
    coco(root / "annotations/person_keypoints_val2017.json", root / "trainval", OTHER)


def roboflow_coco(root):
    for split, labels in [("train", OTHER), ("valid", LABELS), ("test", OTHER)]:
        file = root / split / "_annotations.coco.json"
        coco(file, root / split, labels, classes=["face", *CLASSES], first=1)


def label_studio(root):
    coco(root / "result.json", root / "images", prefix="..\\..\\label-studio\\media\\upload\\4\\")


def label_studio_local_storage(root):
    coco(root / "result.json", root / "images", prefix="/data/local-files/?d=my%20set/")


def label_studio_yolo(root):
    yolo(root / "labels", root / "images")
    write(root / "classes.txt", "\n".join(CLASSES))
    write(root / "notes.json", json.dumps({"categories": [{"id": 0, "name": "face"}], "info": {}}))


def ultralytics(root):
    yolo(root / "labels/val", root / "images/val")
    yolo(root / "labels/train", root / "images/train", OTHER)
    text = "path: /content/gone\ntrain: images/train\nval: images/val\ntest: # none\n"
    write(root / "faces.yaml", f"{text}names:\n  1: hat & tie\n  0: face\n")
    write(root / "model.yaml", "nc: 2\nbackbone: []\n")


def ultralytics_pose(root):
    yolo(root / "labels/val", root / "images/val", more=" 0.1 0.2 0.3 0.4")
    write(root / "val.txt", "".join(f"./images/val/{name}.jpg\n" for name in LABELS))
    write(root / "data.yaml", f"val: [val.txt]\nkpt_shape: [2, 2]\nnames: {CLASSES}")


def roboflow_yolo(root):
    yolo(root / "valid/labels", root / "valid/images")
    yolo(root / "train/labels", root / "train/images", OTHER)
    yolo(root / "../valid/labels", root / "../valid/images", OTHER)
    splits = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    write(root / "data.yaml", f"{splits}nc: 2\nnames: {CLASSES}")


def darknet(root):
    for split, labels in [("train", OTHER), ("valid", LABELS)]:
        yolo(root / "obj", root / "obj", labels)
        write(root / f"{split}.txt", "".join(f"data/obj/{name}.jpg\n" for name in labels))
    write(root / "obj.names", "\r\n".join(CLASSES) + "\r\n\r\n")
    lists = "train = data/train.txt\nvalid = data/valid.txt\n"
    write(root / "obj.data", f"classes = 2\n{lists}names = data/obj.names\nbackup = backup/")


def darknet_without_obj_data(root):
    darknet(root)
    (root / "obj.data").unlink()


def roboflow_darknet(root):
    for split, labels in [("train", OTHER), ("valid", LABELS)]:
        yolo(root / split, root / split, labels)
        write(root / split / "_darknet.labels", "\n".join(CLASSES))


def voc_beside(root):
    voc(root, root)


def voc_lower_case(root):
    voc(root / "annotations", root / "images")


def roboflow_voc(root):
    voc(root / "valid", root / "valid")
    voc(root / "train", root / "train", {"a 1": OTHER["other"]})


def cvat_task(root):
    cvat(root / "annotations.xml", cvat_images(root / "images"))


def cvat_project(root):
    train = cvat_images(root / "images/Train", OTHER, "Train")
    cvat(
        root / "annotations.xml",
        train + cvat_images(root / "images/Validation", LABELS, "Validation"),
    )


def unzipped_into_a_subfolder(root):
    roboflow_yolo(root / "export/v1")


LAYOUTS = [
    *(coco_download, roboflow_coco, label_studio, label_studio_local_storage, label_studio_yolo),
    *(ultralytics, ultralytics_pose, roboflow_yolo, unzipped_into_a_subfolder),
    *(darknet, darknet_without_obj_data, roboflow_darknet),
    *(voc_beside, voc_lower_case, roboflow_voc, cvat_task, cvat_project),
]
