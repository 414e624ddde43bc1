"""What is meant to be passed on names none of the user's folders, and can be without pixels."""

import base64
import re

import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin import compare, score
from stable_nms_plugin.report.names import without_folders
from tests.support import command, find_square, scene

SECRET = "Ann's secret clients"


def shared_text(folder):
    """All that is passed on, with the plots that the page embeds."""
    paths = [folder / "report.html", folder / "results.md", *folder.glob("*.csv")]
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    plots = [base64.b64decode(one).decode() for one in re.findall(r'svg\+xml;base64,([^"]+)', text)]
    return re.sub(r'base64,[^"]+', "", text) + "".join(plots)


def flashing(image):
    """The square, and in some frames a false box."""
    boxes, scores = find_square(image)
    false = [[150, 85, 180, 115]] * int(image[0, 0, 0] < 3)
    return np.vstack([boxes, *false]), np.append(scores, [0.35] * len(false))


@pytest.mark.parametrize("relative", [False, True])
def test_compare_names_no_folder(tmp_path, monkeypatch, relative):
    frames = tmp_path / SECRET / "photos"
    (frames / "secret day 1").mkdir(parents=True)
    for step, name in enumerate("abcdefghijk"):
        Image.fromarray(scene(step)[0]).save(frames / f"secret day 1/{name}.png")
    (frames / "secret day 1/torn.png").write_bytes(b"\x89PNG")
    monkeypatch.chdir(tmp_path)
    compare(find_square, frames.relative_to(tmp_path) if relative else frames, out="out")
    text = shared_text(tmp_path / "out")
    assert "torn.png" in text and "images of photos" in text
    assert "secret" not in text and tmp_path.name not in text
    assert SECRET in command("report", "out")


def test_score_tells_files_of_one_name_apart_without_their_folders(tmp_path):
    paths = [tmp_path / SECRET / name / "boxes.txt" for name in ("secret old", "secret new")]
    for path, shake in zip(paths, (3, 0)):
        path.parent.mkdir(parents=True)
        path.write_text(
            "".join(f"{n},-1,{9 + shake * (n % 2)},9,50,50,0.9\n" for n in range(1, 40))
        )
    assert score(paths, out=tmp_path / "out").best == str(paths[1])
    text = shared_text(tmp_path / "out")
    assert "Switch to boxes.txt (2)." in text and "secret" not in text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/a b/c.jpg: cannot be read", "c.jpg: cannot be read"),
        (r"C:\Users\a b\c.jpg is not D:\d\e.jpg", "c.jpg is not e.jpg"),
        (r"frames = 'C:\\my clips\\day 1\\a.mp4'", "frames = 'a.mp4'"),
        ("steady('models/b.onnx', nms='average/stable')", "steady('b.onnx', nms='average/stable')"),
        ("steady('/a/b', '/c d/e', nms='greedy/soft')", "steady('b', 'e', nms='greedy/soft')"),
        ("see ~/a/b.py and ../c/d.py", "see b.py and d.py"),
        ("hf:facebook/detr-resnet-50 gives 1 / 2", "hf:facebook/detr-resnet-50 gives 1 / 2"),
    ],
)
def test_paths_in_text_lose_their_folders_and_nothing_else(text, expected):
    record = {"data": {"path": "data in memory"}, "runs": [], "notes": [text]}
    assert without_folders(record)["notes"] == [expected]


@pytest.mark.parametrize(
    ("options", "shown"), [({}, True), ({"pictures": False}, False), ({"require": "lag<9"}, False)]
)
def test_pictures_can_be_left_out_of_every_file(tmp_path, options, shown):
    pytest.importorskip("av")
    video = [scene(step)[0] for step in range(40)]
    record = compare(flashing, [video], out=tmp_path, **options).record
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert bool(record.get("clip")) == bool(record.get("dropped")) == shown
    assert ("image/jpeg" in page) == ("video/mp4" in page) == ("Brief boxes that" in page) == shown
    assert not list(tmp_path.glob("*.png")) + list(tmp_path.glob("*.mp4"))
