import json
from pathlib import Path

import pytest
from PIL import Image

from tests.docs import follow
from tests.io.layouts import write
from tests.support import FACE


@pytest.mark.slow
def test_the_page_on_formats(tmp_path, monkeypatch, photo):
    pytest.importorskip("facenet_pytorch")
    monkeypatch.chdir(tmp_path)
    (x1, y1, x2, y2), (height, width) = FACE, photo[:200].shape[:2]
    box = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
    row = " ".join(map(str, [0, *box]))
    write(Path("my-export/data.yaml"), "train: ../train\nval: ../valid\nnames: [face]")
    for name in ("valid/a", "train/b", "train/c"):
        label_file = write(Path(f"my-export/{name}.txt"), row)
        Image.fromarray(photo[:200]).save(label_file.with_suffix(".png"))
    follow("files.md", monkeypatch)
    validation, train, unlabelled = (
        json.loads(Path(name, "results.json").read_text())["runs"][0]["stability"]
        for name in ("report", "report-train", "report-unlabelled")
    )
    assert (validation["N"], train["N"], unlabelled) == (1, 2, None)
