"""Users' own sinks and fields."""

import csv
import json

import numpy as np
import pytest

from stable_nms_plugin import Detections, InputError, compare, render, run, smooth, steady
from tests.commands.support import Counted, scene, shaky
from tests.docs import follow
from tests.io.videos import av, record

pytest.importorskip("cv2")


@pytest.fixture
def clip(tmp_path):
    return record(tmp_path / "clip.mp4", list(scene(30)))


def test_every_function_gives_its_sinks_the_same_frames_in_order(clip, tmp_path):
    seen, setting = ([], [], []), "stable+video:delay=4"
    run(Counted(), clip, tmp_path / "a", format="jsonl", sinks=[seen[0].append])
    list(steady(Counted(), clip, nms=setting, sinks=[seen[1].append]))
    render(clip, tmp_path / "a/detections.jsonl", tmp_path / "b", sinks=[seen[2].append])
    for frames in seen:
        assert [(f.video, f.number) for f in frames] == [("clip.mp4", n + 1) for n in range(30)]
        for frame, first in zip(frames, seen[0]):
            assert frame.time == (frame.number - 1) / 25 and (frame.image == first.image).all()
            assert frame.detections.boxes == pytest.approx(first.detections.boxes, abs=0.01)
            assert frame.detections.still.tolist() == first.detections.still.tolist()
        assert frames[-1].detections.still.tolist() == [False, True]


def test_a_sink_may_change_its_frame_and_gets_a_finished_video_again(clip, tmp_path):
    def spoil(frame):
        frame.image[:], frame.detections.boxes[:] = 0, 0
        numbers.append(frame.number)

    numbers, first = [], run(Counted(), clip, tmp_path / "out")
    before = [path.read_bytes() for path in (*first.files, *first.videos)]
    assert run(Counted(), clip, tmp_path / "out", sinks=[spoil]).detected == 0
    assert len(numbers) == 30
    assert [path.read_bytes() for path in (*first.files, *first.videos)] == before


def test_a_sink_s_error_reaches_the_caller_and_workers_are_refused(clip, tmp_path):
    with pytest.raises(ZeroDivisionError):
        run(Counted(), clip, tmp_path / "out", sinks=[lambda frame: 1 / 0])
    with pytest.raises(InputError, match="sinks can't take effect with workers"):
        run(Counted(), tmp_path, tmp_path / "out", sinks=[print], workers=2)


def with_depth(image):
    boxes, scores, labels = shaky(image)
    return Detections(boxes, scores, labels, depth=[2.5, 7.0], plate=np.array(["=A1", "B"]))


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl"])
def test_a_detector_s_own_fields_are_written_and_read_back(clip, tmp_path, suffix):
    run(with_depth, clip, tmp_path, nms="none+video", format="csv,coco,jsonl", video=False)
    given, frames = tmp_path / f"detections.{suffix}", []
    render(clip, given, tmp_path / "again", sinks=[frames.append])
    assert frames[9].detections.depth == pytest.approx([2.5, 7])
    assert frames[9].detections.plate.tolist() == ["=A1", "B"]
    smooth(given, tmp_path / "smooth.jsonl")
    last = json.loads((tmp_path / "smooth.jsonl").read_text().splitlines()[-1])["detections"]
    assert [float(one["depth"]) for one in last] == [2.5, 7]
    with (tmp_path / "detections.csv").open() as file:
        assert next(csv.DictReader(file))["plate"] == "'=A1"


def test_run_and_compare_give_the_same_figures_for_a_folder(tmp_path):
    def blinking(image):
        boxes, _, _ = shaky(image)
        return boxes[:1], [0.9 if boxes[0][0] % 9 > 1 else 0.1]

    (videos := tmp_path / "videos").mkdir()
    for name, count in ("a", 50), ("b", 14):
        record(videos / f"{name}.mp4", list(scene(count)))
    setting = "none+video:delay=4"
    result = run(blinking, videos, tmp_path / "out", nms=setting, video=False)
    before, after = compare(blinking, videos, nms=["none", setting]).runs
    assert before.flicker > 0.05
    for name in "flicker", "jitter", "jitter_pixels":
        assert getattr(result.before, name) == pytest.approx(getattr(before, name), abs=1e-6)
        assert getattr(result.after, name) == pytest.approx(getattr(after, name), abs=1e-6)
    assert (result.after.lag, result.after.stray) == pytest.approx((after.lag, after.stray))


@pytest.mark.slow
def test_the_recipes_count_people_and_follow_one(data, tmp_path, monkeypatch, capsys):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.mp4").symlink_to(data / "video/TUD-Campus.mp4")
    (tmp_path / "yolov8n-seg.onnx").symlink_to(data / "weights/yolov8n-seg.onnx")
    follow("recipes.md", monkeypatch)
    # The labels have four to the right. They start a fifth, who is half hidden, beyond the line.
    assert "5 to the right, 1 to the left" in capsys.readouterr().out
    with av.open("upright.mp4") as video:
        assert [(f.width, f.height) for f in video.decode(video=0)] == [(270, 480)] * 71
