import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from typer.testing import CliRunner

from stable_nms_plugin.cli import app
from stable_nms_plugin.measures import Truth

ROOT = Path(__file__).parent.parent
TORCHRUN = ["-m", "torch.distributed.run", "--local-addr=127.0.0.1"]
FACE = [85, 50, 180, 165]  # model-labelled, for the `photo` fixture


def clustered(count, labels=3, seed=0, side=400, dtype=np.float32):
    """Boxes, scores and labels in clusters, some at negative coordinates."""
    rng = np.random.default_rng(seed)
    owner = rng.integers(count // 6 + 1, size=count)
    centres = rng.uniform(-50, side, (count + 1, 2))[owner]
    sizes = np.exp(rng.uniform(2, 5, (count + 1, 2)))[owner]
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    boxes += rng.normal(0, 0.08, (count, 4)) * np.tile(sizes, 2)
    return boxes.astype(dtype), rng.uniform(0.01, 1, count).astype(dtype), owner % labels


def iou(a, b, by_smaller=False):
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0
    areas, shared = [(box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)], width * height
    return shared / (min(areas) if by_smaller else sum(areas) - shared)


def command(*words):
    """Run `stable-nms` in this process, and return what it printed."""
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def results_of(*words, out):
    command(*words, "--out", out)
    return json.loads((out / "results.json").read_text())


def python(*words, **options):
    """Run Python in a new process, and return all that it printed."""
    done = subprocess.run(
        [sys.executable, *map(str, words)], capture_output=True, text=True, timeout=400, **options
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout + done.stderr


def on_ranks(count):
    return [*TORCHRUN, "--standalone", f"--nproc-per-node={count}"]


def widerface_of(photo, folder, count):
    """A WIDER FACE folder of different crops of one portrait."""
    images, lines = folder / "WIDER_val/images/0--A", []
    images.mkdir(parents=True)
    (folder / "wider_face_split").mkdir()
    for n in range(count):
        Image.fromarray(photo[n:200, 3 * n : 230]).save(images / f"{n}.jpg")
        lines += [f"0--A/{n}.jpg", "1", f"{FACE[0] - 3 * n} {FACE[1] - n} 95 115"]
    (folder / "wider_face_split/wider_face_val_bbx_gt.txt").write_text("\n".join(lines))
    return folder


def coco_subset(data, folder, count):
    """A COCO folder with the sample's first images."""
    labels = json.loads((data / "coco/annotations/instances_val2017.json").read_text())
    labels["images"] = labels["images"][:count]
    ids = {image["id"] for image in labels["images"]}
    labels["annotations"] = [a for a in labels["annotations"] if a["image_id"] in ids]
    (folder / "annotations").mkdir(parents=True)
    (folder / "annotations/instances_val2017.json").write_text(json.dumps(labels))
    (folder / "val2017").symlink_to(data / "coco/val2017")
    return folder


def voc2007(data, folder, count):
    """A VOCdevkit whose 2007 splits are the sample's first images."""
    source, year = data / "VOCdevkit/VOC2012", folder / "VOC2007"
    (year / "ImageSets/Main").mkdir(parents=True)
    names = (source / "ImageSets/Main/val.txt").read_text().split()[:count]
    for split in ("trainval", "test"):
        (year / f"ImageSets/Main/{split}.txt").write_text("\n".join(names) + "\n")
    for part in ("Annotations", "JPEGImages"):
        (year / part).symlink_to(source / part)
    return folder


def mot_sequence(folder, image, box, length=6):
    """A MOTChallenge sequence of a real image panning 2 px a frame, with one labelled object."""
    (folder / "img1").mkdir(parents=True)
    (folder / "gt").mkdir()
    x, y, right, bottom = box
    rows = []
    for index in range(length):
        Image.fromarray(np.roll(image, 2 * index, 1)).save(folder / f"img1/{index + 1:06}.jpg")
        rows.append(f"{index + 1},1,{x + 2 * index + 1},{y + 1},{right - x},{bottom - y},1,1,1\n")
    (folder / "gt/gt.txt").write_text("".join(rows))
    return folder


def scene(step, speed=1):
    """A white square on dark noise, which moves to the right, and its label."""
    image = np.random.default_rng(step).integers(0, 60, (120, 240, 3), np.uint8)
    left = 20 + speed * step
    image[30:80, left : left + 40] = 255
    return image, Truth.of([[left, 30, left + 40, 80]])


def find_square(image):
    """A small detector for `scene`: a cluster of noisy candidates that depend on the pixels."""
    rows, columns = np.nonzero(image[..., 0] > 200)
    if not len(rows):
        return None
    rng = np.random.default_rng(int(image.sum()))
    box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return box + rng.normal(0, 1.5, (12, 4)), rng.uniform(0.5, 1, 12)
