import inspect
import os

import numpy as np
import pytest
import typer.main
from PIL import Image

import stable_nms_plugin
from stable_nms_plugin import InputError, compare, score
from stable_nms_plugin.cli import app
from stable_nms_plugin.io.media.video import write_video
from tests.io.layouts import cvat
from tests.support import find_square, scene

IMAGES = [scene(step) for step in range(3)]


def test_nothing_is_printed_or_written_unless_asked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    results = compare(find_square, IMAGES, nms=["greedy", "stable"], require="N>=3,SE<0")
    assert (capsys.readouterr().out, list(tmp_path.iterdir())) == ("", [])
    assert results["stable"].SE < results["greedy"].SE and results["stable"].N == 3
    assert not results.passed and repr(results).startswith("Not enough data")


def test_a_notebook_shows_a_table_in_which_names_stay_text():
    frames = compare(find_square, [IMAGES], nms="greedy").frames("greedy")
    results = score({"<b>mine": [f.detections for f in frames]}, [f.truth for f in frames])
    assert results.runs[0].recall == 1
    assert "<td>&lt;b&gt;mine</td>" in results._repr_html_()


@pytest.mark.parametrize("name", ["run", "compare", "tune", "score", "smooth", "render"])
def test_every_option_of_a_command_is_a_keyword_of_its_function(name):
    options = {option.name for option in typer.main.get_command(app).commands[name].params}
    options.discard("verbose")  # a function prints nothing
    assert options <= inspect.signature(getattr(stable_nms_plugin, name)).parameters.keys()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "a list of images"),
        ("rtsp://viewer:hunter2@127.0.0.1/door", {}, "^--data is a stream(?!.*hunter2)"),
        ([np.zeros((9, 9, 3))], {}, "uint8 array.*got float64"),
        ([IMAGES[0], IMAGES[1][0]], {}, "labels for only 1 of its 2"),
        (IMAGES, {"split": "val"}, "--split can't take effect"),
        (IMAGES, {"images": ""}, "takes a slice"),
        (IMAGES, {"render": True}, "without out"),
        (IMAGES, {"device": "cpu"}, "--device can't take effect"),
        (IMAGES, {"confidence": np.inf}, "finite"),
        (IMAGES, {"nms": "stable:max_output=inf"}, "finite"),
        (IMAGES, {"nms": "none:sigma=1"}, "no options"),
    ],
)
def test_bad_arguments(data, options, message):
    with pytest.raises(InputError, match=message):
        compare(find_square, data, **options)


def test_a_video_file_is_paired_with_the_frames_that_cvat_labelled(tmp_path):
    pytest.importorskip("av")
    write_video(tmp_path / "clip.mp4", [scene(step, speed=20)[0] for step in range(7)], 25)
    boxes = "".join(
        f'<box frame="{n}" outside="0" xtl="{20 + 20 * n}" ytl="30" xbr="{60 + 20 * n}" ybr="80"/>'
        for n in (2, 3, 4)
    )
    task = "<task><start_frame>2</start_frame><stop_frame>4</stop_frame></task>"
    cvat(tmp_path / "clip.xml", f'<track id="0" label="square">{boxes}</track>', task)
    results = compare(find_square, tmp_path, nms="greedy")
    assert (results.record["frames"], results["greedy"].recall) == (3, 1)


def test_a_name_that_is_not_utf_8_reaches_the_report(tmp_path):
    name = os.fsdecode(b"caf\xe9.png")
    Image.fromarray(IMAGES[0][0]).save(tmp_path / name)
    compare(find_square, tmp_path / name, out=tmp_path / "out")
    assert r"caf\xe9.png" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_smooth_takes_its_paths_as_text(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"{n},-1,10,10,20,20,0.9\n" for n in range(1, 5)))
    done = stable_nms_plugin.smooth(str(tmp_path / "a.txt"), str(tmp_path / "b.txt"))
    assert (done.boxes_written, len(done.path.read_text().splitlines())) == (4, 4)
