"""A small video, and detectors for it."""

import tarfile
from pathlib import Path

import numpy as np
from PIL import Image

from stable_nms_plugin import Detections
from stable_nms_plugin.pipeline.detector import Detector

CLASSES = ["square", "lamp"]


def scene(count, width=160):
    """A bright square with a pattern, which moves 2 px a frame over a noisy ground."""
    ground = np.random.default_rng(0).integers(0, 60, (96, width, 3), np.uint8)
    for n in range(count):
        frame = ground.copy()
        frame[40:70, 10 + 2 * n % 120 :][:, :30] = 255 - ground[:30, :30] // 3
        yield frame


def find_square(image):
    rows, columns = np.nonzero(image[..., 0] > 200)
    if not len(rows):
        return None
    return [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], [0.9]


def shaky(image):
    """The square with noise that depends only on the image, and a weak second object."""
    (box,), _ = find_square(image)
    noise = np.random.default_rng(box[0]).normal(0, 1.5, 4)
    return [box + noise, [120, 5, 150, 25]], [0.9, 0.2], [0, 1]


class Counted(Detector):
    classes = CLASSES

    def __init__(self, batch_size=1, fail_after=None):
        self.batch_size, self.batches, self.fail_after = batch_size, [], fail_after

    def batch_candidates(self, images, plans):
        if sum(self.batches) == self.fail_after:
            raise KeyboardInterrupt
        self.batches.append(len(images))
        return [[Detections(*shaky(image))] * len(plans) for image in images]

    def fingerprint(self):
        return "counted"


def mot_rows(path):
    return np.loadtxt(path, delimiter=",", ndmin=2)


def save_frames(folder, count):
    folder.mkdir(parents=True)
    for n, frame in enumerate(scene(count), 1):
        Image.fromarray(frame).save(folder / f"{n}.png")


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def released_files(number, folder):
    """What the release of this format wrote."""
    with tarfile.open(Path(__file__).with_name(f"format_{number}.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder
