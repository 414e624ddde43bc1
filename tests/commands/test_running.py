import signal
import subprocess
import sys
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from stable_nms_plugin import Detections, InputError, compare, run, steady
from stable_nms_plugin.io.media.video import VideoFile, write_video
from tests.commands.support import (
    CLASSES,
    Counted,
    find_square,
    mot_rows,
    save_frames,
    scene,
    shaky,
)
from tests.docs import follow
from tests.io.videos import cut_in_half, record, sound_of
from tests.support import command


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    return record(path, list(scene(40)), sound="aac", seconds=2)


def test_a_run_writes_steadier_detections_and_a_video_with_sound(clip, tmp_path):
    seen = []
    result = run(Counted(), clip, tmp_path, progress=lambda *counts: seen.append(counts))
    assert seen == [(n, 40) for n in range(1, 41)]
    assert result.after.jitter < 0.8 * result.before.jitter and abs(result.after.lag) < 1

    rows, coco = mot_rows(tmp_path / "detections.txt"), COCO(str(tmp_path / "detections.json"))
    squares = rows[rows[:, 7] == 0]
    assert squares[:, 0].tolist() == list(range(1, 41)) and len(set(squares[:, 1])) == 1
    assert squares[:, 2] == pytest.approx(11 + 2 * np.arange(40), abs=4)
    assert len(coco.imgs) == 40 and [c["name"] for c in coco.cats.values()] == CLASSES
    assert np.array([a["bbox"] for a in coco.anns.values()]) == pytest.approx(
        rows[:, 2:6] - [1, 1, 0, 0], abs=0.01
    )

    frames = np.array(list(VideoFile(tmp_path / "steady.mp4").frames()), int)
    coloured = np.ptp(frames, axis=-1) > 100
    assert frames.shape == (40, 96, 160, 3) and sound_of(result.videos[0])[1] > 1.9
    for n in 0, 20, 39:  # each frame has its own box, and the weak object is not drawn
        assert np.flatnonzero(coloured[n, 55])[0] == pytest.approx(9 + 2 * n, abs=4)
    assert not coloured[:, :15].any()


def test_greedy_gives_the_detector_s_own_boxes(clip, tmp_path):
    result = run(shaky, clip, tmp_path, nms="greedy", only=0, video=False)
    own = [shaky(frame)[0][0][:2] + 1 for frame in VideoFile(clip).frames()]
    rows = mot_rows(result.mot_files[0])
    assert rows[:, 2:4] == pytest.approx(np.array(own), abs=1e-3) and set(rows[:, 1]) == {-1}
    assert result.before == result.after and not result.videos
    assert not (tmp_path / "steady.mp4").exists()


def test_the_stabiliser_sees_detections_under_the_confidence():
    scores = iter([0.9] * 6 + [0.45] * 4 + [0.9] * 6)
    results = steady(
        lambda image: (find_square(image)[0], [next(scores)]),
        scene(16),
        nms="none+video:hold=0:delay=3",
        confidence=0.5,
    )
    found = Detections.concatenate(list(results))
    assert len(found) > 12 and found.scores.min() >= 0.5


@pytest.mark.parametrize(("batch_size", "batches"), [(1, [1] * 8), (3, [3, 3, 2])])
@pytest.mark.parametrize("delay", [0, 5])
def test_skipped_frames_are_filled_along_the_motion(batch_size, batches, delay):
    class Exact(Counted):
        def batch_candidates(self, images, plans):
            self.batches.append(len(images))
            boxes = [np.array(find_square(image)[0], float) for image in images]
            points = [[[box[0, :2], [0, 0]]] for box in boxes]
            return [[Detections(b, [0.9], keypoints=p)] for b, p in zip(boxes, points)]

    detector, nms = Exact(batch_size), f"none+video:strength=0:delay={delay}"
    found = Detections.concatenate(list(steady(detector, list(scene(24)), nms=nms, every=3)))
    assert detector.batches == batches
    assert found.boxes[:, 0] == pytest.approx(10 + 2 * np.arange(24), abs=0.5)
    assert found.keypoints[:, 0] == pytest.approx(found.boxes[:, :2], abs=0.5)
    assert not np.nan_to_num(found.keypoints[:, 1]).any()


def test_without_the_stabiliser_skipped_frames_are_filled_too():
    results = steady(find_square, scene(8), nms="greedy", every=3)
    assert [found.boxes[0, 0] for found in results] == pytest.approx(range(10, 26, 2), abs=0.5)


def test_a_camera_gets_each_result_before_the_next_frame_is_read():
    read = []
    camera = (read.append(n) or frame for n, frame in enumerate(scene(5)))
    assert [len(read) for _ in steady(Counted(batch_size=4), camera)] == [1, 2, 3, 4, 5]


def test_steady_and_run_agree_on_a_video_file(clip, tmp_path):
    options = {"nms": "stable+video:delay=2", "only": "Square", "every": 2}
    found = Detections.concatenate(list(steady(Counted(), str(clip), **options)))
    rows = mot_rows(run(Counted(), clip, tmp_path, video=False, **options).mot_files[0])
    assert len(rows) == 40 and rows[:, 2:4] - 1 == pytest.approx(found.boxes[:, :2], abs=1e-3)


def test_masks_and_keypoints_are_written_and_measured(clip, tmp_path):
    def detect(image):
        box = shaky(image)[0][0]
        return Detections([box], [0.9], keypoints=[[box[:2]]], masks=np.ones((1, 8, 8), np.float16))

    result = run(detect, clip, tmp_path)
    coco = COCO(str(result.coco_file))
    entry = coco.anns[20]
    assert int(coco.annToMask(entry).sum()) == pytest.approx(30 * 30, rel=0.15)
    assert entry["keypoints"] == pytest.approx([*entry["bbox"][:2], 2], abs=2)
    assert result.after.keypoint_jitter < result.before.keypoint_jitter
    assert result.after.mask_jitter < result.before.mask_jitter


@pytest.mark.parametrize("every", [1, 3])
def test_an_interrupted_run_continues_to_the_same_result(clip, tmp_path, every):
    whole = run(Counted(), clip, tmp_path / "whole", every=every)
    with pytest.raises(KeyboardInterrupt):
        run(Counted(fail_after=9), clip, tmp_path / "out", every=every)
    assert not (tmp_path / "out/detections.txt").exists()
    result = run(detector := Counted(), clip, tmp_path / "out", every=every)
    assert result.reused == 9 and sum(detector.batches) == whole.detected - 9
    assert result.coco_file.read_text() == whole.coco_file.read_text()
    assert result.after == whole.after and VideoFile(result.videos[0]).length == 40


def test_another_confidence_needs_overwrite_but_no_detector(clip, tmp_path):
    run(Counted(), clip, tmp_path, video=False)
    with pytest.raises(InputError, match="--overwrite"):
        run(Counted(), clip, tmp_path, confidence=0.5, video=False)
    result = run(Counted(), clip, tmp_path, confidence=0.5, video=False, overwrite=True)
    assert result.detected == 0 and set(mot_rows(result.mot_files[0])[:, 7]) == {0}


KILLED = """
import os, signal, sys

calls = []

def detect(image):
    calls.append(image)
    if len(calls) == int(os.environ.get("KILL_AT", 0)):
        assert "torch" not in sys.modules
        os.kill(os.getpid(), signal.SIGKILL)
    return [[10, 10, 50, 50]], [0.9]
"""


@pytest.mark.slow
def test_a_killed_run_of_a_function_continues(clip, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(KILLED)
    detector, out = f"{tmp_path}/mine.py:detect", tmp_path / "out"
    words = ["run", "--detector", detector, "--data", clip, "--out", out]
    with monkeypatch.context() as patch:
        patch.setenv("KILL_AT", "33")
        killed = subprocess.run([sys.executable, "-m", "stable_nms_plugin", *words], timeout=400)
    assert killed.returncode == -signal.SIGKILL
    continued = run(detector, clip, out)
    assert continued.reused >= 25 and continued.reused + continued.detected == 40


class Weighted:
    """A function whose weights can change without its file changing."""

    def __init__(self, folder):
        self.weights, self.name = folder / "weights.txt", f"{folder}/mine.py:detect"
        (folder / "mine.py").write_text(
            "from pathlib import Path\n"
            "left, stop = map(int, Path(__file__).with_name('weights.txt').read_text().split())\n"
            "calls = []\n"
            "def detect(image):\n"
            "    calls.append(1)\n"
            "    if len(calls) == stop:\n"
            "        raise KeyboardInterrupt\n"
            "    return [[left, 10, left + 40, 50]], [0.9]\n"
        )

    def lefts(self, clip, left, stop=0, **options):
        self.weights.write_text(f"{left} {stop}")
        result = run(self.name, clip, self.weights.with_name("out"), video=False, **options)
        return set(mot_rows(result.mot_files[0])[:, 2].round() - 1)


def test_a_function_s_finished_results_are_kept_until_overwrite(clip, tmp_path):
    function = Weighted(tmp_path)
    assert function.lefts(clip, 10) == function.lefts(clip, 60) == {10}
    assert function.lefts(clip, 60, overwrite=True) == {60}


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_interrupted_function_s_frames_are_not_mixed_with_a_new_one_s(clip, tmp_path, overwrite):
    function = Weighted(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        function.lefts(clip, 10, stop=30)
    assert function.lefts(clip, 60, overwrite=overwrite) == {60}


def test_a_damaged_part_of_the_cache_is_computed_again(clip, tmp_path):
    whole = run(Counted(), clip, tmp_path, video=False).coco_file.read_text()
    first, _ = sorted(tmp_path.glob("detections/*.npz"))
    first.write_bytes(first.read_bytes()[:200])
    again = run(Counted(), clip, tmp_path, video=False, overwrite=True)
    assert (again.detected, again.reused) == (25, 15) and again.coco_file.read_text() == whole


@pytest.mark.parametrize("nms", ["stable+video:delay=4", "average+video", "greedy"])
def test_run_steady_and_compare_agree_on_a_file_and_on_a_folder_of_its_frames(clip, tmp_path, nms):
    frames, video = tmp_path / "frames", VideoFile(clip)
    frames.mkdir()
    for n, frame in enumerate(video.frames(), 1):
        Image.fromarray(frame).save(frames / f"{n:03}.png")
    expected = Detections.concatenate(list(steady(Counted(), clip, nms=nms))).boxes
    for data, rate in (clip, {}), (frames, {"fps": video.rate}):
        ran = run(Counted(3), data, tmp_path / f"{data.name}.out", nms=nms, video=False, **rate)
        rows = mot_rows(ran.mot_files[0])
        assert np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]] - 1 == pytest.approx(
            expected, abs=2e-3
        )
        compared = compare(detector := Counted(4), data, nms=["none", nms], **rate).frames(nms)
        assert detector.batches[:10] == [4] * 10
        for found in (
            [f.detections for f in compared],
            list(steady(Counted(), data, nms=nms, **rate)),
        ):
            assert Detections.concatenate(found).boxes == pytest.approx(expected)


def test_the_ids_of_the_kept_objects_count_from_1_without_gaps():
    def crowd(image):
        left = find_square(image)[0][0][0]
        weak = [[5 + 12 * n, 5 + left % 3 * 25, 15 + 12 * n, 15 + left % 3 * 25] for n in range(9)]
        strong = [[20, 60, 50, 90], [90, 60, 120, 90]][: 1 + (left > 40)]
        return weak + strong, [0.1] * 9 + [0.9] * len(strong)

    found = Detections.concatenate(list(steady(crowd, scene(30), nms="none+video", confidence=0.5)))
    assert set(found.ids.tolist()) == {1, 2}


@pytest.mark.slow
def test_run_and_compare_give_the_same_figures_on_a_real_clip(data, tmp_path):
    pytest.importorskip("onnxruntime")
    model, setting = data / "weights/yolov8n-seg.onnx", "stable+video:delay=4"
    frames = VideoFile(data / "video/TUD-Campus.mp4").frames()
    write_video(clip := tmp_path / "clip.mp4", islice(frames, 24), 25)
    ran = run(model, clip, tmp_path / "out", video=False).after
    compared = compare(model, clip, nms=["greedy", setting])[setting]
    for name in "flicker", "jitter", "jitter_pixels", "mask_jitter", "stray":
        assert getattr(ran, name) == pytest.approx(getattr(compared, name), rel=0.01), name
    assert 0 < ran.stray <= 0.1


def test_duration_ends_a_run_and_its_sound(clip, tmp_path):
    result = run(Counted(), clip, tmp_path, duration=0.5)
    frames = round(VideoFile(clip).rate / 2 + 0.49)
    assert result.frames == VideoFile(result.videos[0]).length == frames
    assert sound_of(result.videos[0])[1] < 0.8


def test_each_format_is_written_and_json_lines_can_be_followed(clip, tmp_path):
    lines = []

    def follow_lines(done, total):
        if done == 30:
            lines.extend((tmp_path / "detections.jsonl").read_text().splitlines())

    result = run(Counted(), clip, tmp_path, format="csv,cvat,jsonl", progress=follow_lines)
    assert [path.name for path in result.files] == [
        f"detections.{s}" for s in ("csv", "xml", "jsonl")
    ]
    assert result.coco_file is None and not (tmp_path / "detections.txt").exists()
    assert 10 < len(lines) <= 30 and len(result.files[2].read_text().splitlines()) == 40


def test_an_error_of_the_detector_names_its_frame(clip, tmp_path):
    answers = iter([([[1, 1, 9, 9]], [0.9])] * 6 + ["nonsense"])
    with pytest.raises(InputError, match=r"clip\.mp4, frame 7: "):
        run(lambda image: next(answers), clip, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_steady_gives_what_can_be_read_and_then_an_error(tmp_path):
    noise = np.random.default_rng(0).integers(0, 99, (20, 96, 160, 3), np.uint8)
    cut_in_half(record(tmp_path / "b.mp4", list(noise | list(scene(20)))))
    results = []
    with pytest.raises(InputError, match="truncated"):
        results.extend(steady(find_square, tmp_path / "b.mp4", nms="none+video:delay=2"))
    assert 3 < len(results) < 17


def test_a_mot_sequence_keeps_its_rate_and_its_numbering(tmp_path):
    save_frames(tmp_path / "seq/img1", 12)
    (tmp_path / "seq/seqinfo.ini").write_text("[Sequence]\nframeRate=7\n")
    (tmp_path / "seq/img1/3.png").write_bytes(b"damaged")
    (tmp_path / "seq/img1/6.png").unlink()
    result = run(find_square, tmp_path / "seq", tmp_path / "out", nms="greedy")
    rows, video = mot_rows(result.mot_files[0]), VideoFile(result.videos[0])
    assert [f.time * 7 + 1 for f in video.timed_frames()] == rows[:, 0].tolist()
    assert "3.png" in result.problems[-1] and result.broken == ["seq"]
    assert rows[:, 2].tolist() == (9 + 2 * rows[:, 0]).tolist()
    assert set(range(1, 13)) - set(rows[:, 0]) == {3, 6}

    Image.new("RGB", (9, 9)).save(tmp_path / "seq/img1/3.png")
    with pytest.raises(InputError, match=r"3\.png: .* one size"):
        run(find_square, tmp_path / "seq", tmp_path / "out", overwrite=True)
    assert mot_rows(result.mot_files[0]).tolist() == rows.tolist()


@pytest.mark.slow
def test_memory_does_not_grow_with_the_video(tmp_path):
    def peak(count):
        write_video(tmp_path / f"{count}.mp4", scene(count, width=640), 25)
        tracemalloc.start()
        try:
            run(find_square, tmp_path / f"{count}.mp4", tmp_path / str(count), every=4)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(300) - peak(50) < 25 * 96 * 640 * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": 0}, "--every, unless it is auto, must be"),
        ({"confidence": float("inf")}, "--confidence must be"),
        ({"nms": "greedy,stable"}, "one setting"),
        ({"nms": "stable+video:delay=-1", "every": 2}, "delay must be"),
        ({"only": "sqare"}, r"Did you mean square\?"),
        ({"only": "7"}, "no class '7'"),
        ({"only": []}, "at least one class"),
        ({"fps": 10}, "has its own frame rate"),
        ({"format": "mot,yaml"}, "--format must be one of"),
        ({"sinks": print}, "sinks must be a list of functions"),
        ({"blur": True, "video": False}, "--blur can't take effect"),
        ({"blur": True, "draw": "boxes"}, "--draw can't take effect"),
        ({"workers": 2}, "is one video"),
        ({"speed": 2}, "an option of run must be one of"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(clip, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run(Counted(), clip, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_file_of_the_user_s_is_never_replaced(clip, tmp_path):
    (tmp_path / "steady.mp4").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"steady\.mp4"):
        run(detector := Counted(), clip, tmp_path, overwrite=True)
    assert (tmp_path / "steady.mp4").read_bytes() == b"mine" and not detector.batches


def test_frames_that_are_not_rgb_bytes_are_refused():
    with pytest.raises(InputError, match=r"RGB image.* shape \(96, 160\)"):
        next(steady(find_square, [np.zeros((96, 160), np.uint8)]))


def test_the_command_prints_the_figures_the_notes_and_the_files(clip, tmp_path):
    (tmp_path / "mine.py").write_text("def detect(image):\n    return [[9, 9, 50, 50]], [0.9]")
    words = ["--detector", f"{tmp_path}/mine.py:detect", "--data", clip, "--out", tmp_path]
    printed = command("run", *words, "--nms", "stable", "--classes", "cat", "--only", "cat")
    for text in "40 frames", "blinks", "Shake of a box", "through NMS", f"{tmp_path}/steady.mp4":
        assert text in printed
    assert len(printed.splitlines()) <= 12 and "trails" not in printed
    assert "trails" in command("run", *words, "--overwrite", "--verbose")


@pytest.mark.slow
def test_the_page_s_examples_work_with_a_real_model(data, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    frames = VideoFile(data / "video/TUD-Campus.mp4").frames()
    write_video(tmp_path / "clip.mp4", islice(frames, 6), 25)
    (tmp_path / "yolov8n-seg.onnx").symlink_to(data / "weights/yolov8n-seg.onnx")
    follow("run.md", monkeypatch, end="## A folder of videos")
    rows = mot_rows("people/detections.txt")
    assert len(rows) >= 18 and set(rows[:, 7]) == {0} and rows[:, 6].min() >= 0.5
    assert (tmp_path / "people/detections.csv").exists()
    coco = COCO("steady/detections.json")
    best = max(coco.anns.values(), key=lambda entry: entry["score"])
    assert 0.3 < coco.annToMask(best).sum() / np.prod(best["bbox"][2:]) < 0.8
