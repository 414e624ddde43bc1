"""Write what configs/mmdet/faster-rcnn_r18_faces.py trains from: labels and a backbone."""

import argparse
import json
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file

from stable_nms_plugin.core.boxes import area, extent
from stable_nms_plugin.core.frames import Role
from stable_nms_plugin.io.labels.widerface import read_widerface


def as_coco(widerface: Path, split: str) -> dict[str, object]:
    images, annotations = [], []
    for number, clip in enumerate(read_widerface(widerface, split, None).clips, 1):
        (picture,) = clip.pictures
        with Image.open(picture.path) as image:
            size = {"width": image.width, "height": image.height}
        images.append({"id": number, "file_name": str(picture.path.resolve()), **size})
        truth = picture.truth[picture.truth.areas > 0]
        for box, role in zip(truth.boxes, truth.roles):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "bbox": [*box[:2], *extent(box)],
                    "area": area(box),
                    "iscrowd": int(role != Role.OBJECT),
                }
            )
    categories = [{"id": 1, "name": "face"}]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("widerface", type=Path)
    parser.add_argument("--out", type=Path, default=Path("work_dirs/faces"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for split in ("train", "val"):
        (args.out / f"{split}.json").write_text(json.dumps(as_coco(args.widerface, split)))
    backbone = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    torch.save(load_file(backbone), args.out / "resnet18.pth")
