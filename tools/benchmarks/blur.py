"""How well `--blur` hides faces.

`crowds` compares the videos that we and deface write, against the labels of WIDER FACE. `street`
gives the share of the picture that we change. `misses` removes the detections of every other run of
12 frames, and checks that their boxes stay hidden. These are MTCNN's faces, and on DAVIS the head
of the labelled person, from the keypoints of YOLO11n-pose.

Usage: python tools/benchmarks/blur.py [crowds] [street] [misses]
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from harness import DATA, ROOT, print_table

from stable_nms_plugin import Detections, SteadyFrame, run, steady
from stable_nms_plugin.core.boxes import Array, extent, size_of
from stable_nms_plugin.drawing.blur import hide
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.io.media.video_writing import write_video

OUT = ROOT / "work_dirs/blur"  # where the videos stay, to be looked at
(YUNET,) = DATA.glob("weights/*yunet*.onnx")
#: The size of the video for each split. The constants were chosen on `val`. The sample has the
#: photos of `train` at half their size.
CANVASES = {"val": (1024, 768), "train": (512, 384)}
CROWD, SMALLEST_FACE, FRAMES = 5, 12, 3
MOST_DETAIL = 0.25  # the share of its fine detail that a hidden face may keep
RUN = 12
HEAD = 0.15  # of the longer side of a person's box
Scene = tuple[Path, list[Detections]]


def crowded_photos(split: str) -> Iterator[tuple[Array, Array]]:
    """Each is fitted into the canvas, and comes with the boxes of its faces."""
    for clip in read_dataset(DATA / "widerface", split=split).clips:
        boxes = clip.pictures[0].truth.objects.boxes
        if len(boxes) >= CROWD:
            photo = read_image(clip.files[0])
            scale = np.divide(CANVASES[split], size_of(photo)).min()
            fitted = cv2.warpAffine(
                photo, np.eye(2, 3) * scale, CANVASES[split], flags=cv2.INTER_AREA
            )
            boxes = scale * boxes
            yield fitted, boxes[extent(boxes).min(1) >= SMALLEST_FACE].round().astype(int)


def crowds() -> None:
    for split in CANVASES:
        (OUT / split).mkdir()
        compare_with_deface(split, OUT / split)


def compare_with_deface(split: str, folder: Path) -> None:
    """Each photo is shown for a few frames, of which the middle one is measured."""
    photos, faces = zip(*crowded_photos(split))
    clip, ours, theirs = folder / "photos.mp4", folder / "ours/steady.mp4", folder / "deface.mp4"
    write_video(clip, (photo for photo in photos for _ in range(FRAMES)), 25)
    hiding = ["run", "--detector", YUNET, "--blur", "--out", ours.parent, "--data"]
    commands = {
        "Nothing": (["ffmpeg", "-y", "-i", clip, folder / "copy.mp4"], folder / "copy.mp4"),
        "deface": ([sys.executable, "-m", "deface.deface", clip, "--output", theirs], theirs),
        "`--blur`": ([sys.executable, "-m", "stable_nms_plugin", *hiding, clip], ours),
    }
    before, rows = list(VideoFile(clip).frames())[FRAMES // 2 :: FRAMES], []
    for name, (command, video) in commands.items():
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        after = list(VideoFile(video).frames())[FRAMES // 2 :: FRAMES]
        hidden = np.concatenate(list(map(detail_kept, before, after, faces))) < MOST_DETAIL
        share = np.mean(list(map(changed_share, before, after)))
        rows.append([name, f"{hidden.sum()} of {len(hidden)}", f"{share:.1%}", f"{seconds:.1f}"])
    print_table([f"{len(photos)} of {split}", "Faces hidden", "Visibly changed", "Seconds"], rows)


def detail_kept(before: Array, after: Array, boxes: Array) -> list[float]:
    """For each box, how much of the fine detail of the first picture is in the second."""
    greys = (cv2.cvtColor(one, cv2.COLOR_RGB2GRAY).astype(float) for one in (before, after))
    old, new = (grey - cv2.GaussianBlur(grey, (0, 0), 2) for grey in greys)
    windows = (np.s_[top:bottom, left:right] for left, top, right, bottom in boxes.clip(0))
    return [(old[part] * new[part]).sum() / (old[part] ** 2).sum() for part in windows]


def changed_share(before: Array, after: Array) -> float:
    return float((cv2.blur(cv2.absdiff(before, after).max(2), (9, 9)) > 15).mean())


def street() -> None:
    clip = DATA / "video/MOT16-11.mp4"
    (video,) = run(YUNET, clip, OUT / "street", blur=True).by_video
    print(f"\nOn {clip.name}, {video.hidden_share:.1%} of the picture is changed on average.")


def faces() -> Iterator[Scene]:
    for clip in DATA / "video/again.mkv", DATA / "video/book.mkv":
        yield clip, [found.by_score()[:1] for found in detected("mtcnn", clip)]


def heads() -> Iterator[Scene]:
    for name in ("bmx-trees", "dance-twirl", "horsejump-high", "kite-surf", "parkour"):
        clip = DATA / "davis/JPEGImages/480p" / name
        masks = map(read_image, sorted((DATA / "davis/Annotations/480p" / name).iterdir()))
        people = detected(DATA / "weights/yolo11n-pose.onnx", clip)
        yield clip, list(map(labelled_head, people, masks))


def detected(detector: object, clip: Path) -> list[Detections]:
    return list(steady(detector, clip, nms="greedy", confidence=0.4))


def labelled_head(people: Detections, mask: Array) -> Detections:
    if not len(people):
        return people
    centres, half = people.points[:, :5, :2].mean(1), HEAD / 2 * extent(people.boxes).max(1)
    x, y = centres.clip(0, np.subtract(size_of(mask), 1)).astype(int).T
    found = Detections(np.tile(centres, 2) + half[:, None] * [-1, -1, 1, 1], people.scores)
    return found[mask[y, x, 0] > 0].by_score()[:1]


def with_misses(clip: Path, reference: list[Detections]) -> list[str]:
    hidden, shares = [], []

    def is_missed(index: int) -> bool:
        return index // RUN % 2 == 1

    def check(frame: SteadyFrame) -> None:
        pixels, share = hide(frame.image, frame.detections.at_least(0.1))
        touched, index = (pixels != frame.image).any(-1), frame.number - 1
        shares.append(share)
        for left, top, right, bottom in reference[index].boxes.clip(0).round().astype(int):
            if is_missed(index):
                hidden.append(touched[top:bottom, left:right].mean() >= 0.95)

    given = (None if is_missed(index) else found for index, found in enumerate(reference))
    run(lambda image: next(given), clip, OUT / clip.stem, blur=True, sinks=[check])
    return [clip.stem, f"{sum(hidden)} of {len(hidden)}", f"{np.mean(shares):.1%}"]


def misses() -> None:
    print_table(
        ["Clip", "Missed frames that stay hidden", "Picture changed"],
        (with_misses(*scene) for scenes in (faces(), heads()) for scene in scenes),
    )


if __name__ == "__main__":
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir(parents=True)
    parts = {"crowds": crowds, "street": street, "misses": misses}
    for part in sys.argv[1:] or parts:
        parts[part]()
