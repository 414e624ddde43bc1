import csv
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from stable_nms_plugin.core.errors import InputError
from tests.io.test_coco import labels, saved
from tests.support import command, results_of

NASTY = '=HYPERLINK("x") <script>alert(1)</script> | $\\frac$ [red]'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_and_the_page_stands_alone(tmp_path):
    content = labels(track_id=1)
    content["categories"][1]["name"] = NASTY
    for frame, image in enumerate(content["images"]):
        image.update(video_id=1, frame_id=frame)
    found = saved(tmp_path / "@$\\x$ [b]<i>.json", [content["annotations"][0] | {"score": 1}])
    results_of(
        "score",
        "--truth",
        saved(tmp_path / "gt.json", content),
        "--detections",
        found,
        out=tmp_path / "out",
    )
    page = Page(tmp_path / "out/report.html")
    assert NASTY in page.text and not {"script", "i", "link"} & {tag for tag, _ in page.tags}
    links = [
        value
        for _, attributes in page.tags
        for key, value in attributes.items()
        if key in ("src", "href")
    ]
    assert links and all(link.startswith("data:") for link in links)
    with (tmp_path / "out/results-classes.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1][:2] == [f"'{NASTY}", f"'{found.name}"]
    assert not re.search(r"[^\\]<script", (tmp_path / "out/results.md").read_text(encoding="utf-8"))
    assert found.name in command("report", tmp_path / "out")


def test_format_1_still_opens(tmp_path):
    shutil.copy(Path(__file__).with_name("format_1.json"), tmp_path / "results.json")
    assert "stable lowers the stability error (SE) by" in command("report", tmp_path)
    text = Page(tmp_path / "report.html").text
    assert all(title in text for title in ("moved most", "Sweeps", "How sure", "Welch", "By class"))


@pytest.mark.parametrize(
    ("content", "message"),
    [({"format": 99}, "needs a newer"), ([], "not written by"), ({"format": 1}, "not whole")],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "results.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        command("report", tmp_path)
