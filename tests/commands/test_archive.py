"""`run` on a folder of videos that changes, in one process and on workers."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from stable_nms_plugin import InputError, run
from stable_nms_plugin.cli import app
from stable_nms_plugin.io.media.video import VideoFile
from tests.commands.support import Counted, contents, find_square, mot_rows, scene
from tests.docs import follow
from tests.io.videos import cut_in_half, record

# It logs each time that it is loaded, and kills its process as often as `kills` has bytes.
MORTAL = """
import os, signal
from pathlib import Path

import numpy as np

here = Path(__file__).parent
(here / "loaded").open("a").write(f"{os.getpid()}\\n")


def detect(image):
    rows, columns = np.nonzero(image[..., 0] > 200)
    left, kills = columns.min(), here / "kills"
    if left == 70 and kills.exists() and kills.stat().st_size:
        os.truncate(kills, kills.stat().st_size - 1)
        os.kill(os.getpid(), signal.SIGKILL)
    box = np.array([left, rows.min(), columns.max() + 1, rows.max() + 1])
    return [box + np.random.default_rng(left).normal(0, 1.5, 4)], [0.9]
"""


def add(folder, name, length):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return record(folder / name, list(scene(length)))


def lengths_in(coco_file):
    content = json.loads(coco_file.read_text())
    ids = [image["video_id"] for image in content["images"]]
    return {video["name"]: ids.count(video["id"]) for video in content["videos"]}


def results_in(folder):
    return {
        p.name: p.read_bytes()
        for p in folder.iterdir()
        if p.suffix == ".txt" or "detections." in p.name
    }


@pytest.fixture
def videos(tmp_path):
    for name, length in ("a.mp4", 8), ("b.mp4", 36), ("day 2/c.mp4", 12):
        add(tmp_path / "videos", name, length)
    return tmp_path / "videos"


@pytest.fixture
def mortal(tmp_path):
    (tmp_path / "mortal.py").write_text(MORTAL)
    return f"{tmp_path}/mortal.py:detect"


def test_only_new_and_changed_videos_are_run_and_those_that_left_are_kept(videos, tmp_path):
    out = tmp_path / "out"
    first = run(find_square, videos, out)
    assert [path.name for path in first.mot_files] == ["a.txt", "b.txt", "day 2-c.txt"]
    before = contents(out)
    again = run(find_square, videos, out)
    assert (again.frames, again.detected, again.after) == (56, 0, first.after)
    assert contents(out) == before

    (videos / "a.mp4").unlink()
    (videos / "b.mp4").touch()
    add(videos, "day 2/c.mp4", 5), add(videos, "d.mp4", 7)
    result = run(find_square, videos, out)
    assert result.detected == 12 and {v.name for v in result.by_video if v.is_new} == {
        "d.mp4",
        "day 2/c.mp4",
    }
    assert lengths_in(result.coco_file) == {"a.mp4": 8, "b.mp4": 36, "d.mp4": 7, "day 2/c.mp4": 5}
    assert len(mot_rows(out / "a.txt")) == VideoFile(out / "a.steady.mp4").length == 8

    (out / "d.txt").unlink()
    assert run(find_square, videos, out).detected == 7


def test_a_folder_may_move_but_other_videos_do_not_replace_its_results(videos, tmp_path):
    run(find_square, videos, tmp_path / "out", video=False)
    moved = shutil.copytree(videos, tmp_path / "moved")
    assert run(find_square, moved, tmp_path / "out", video=False).detected == 0
    add(tmp_path / "others", "a.mp4", 3)
    with pytest.raises(InputError, match="with other data"):
        run(find_square, tmp_path / "others", tmp_path / "out", video=False)


def test_each_video_has_a_name_of_its_own_that_never_changes(tmp_path):
    videos, out = tmp_path / "videos", tmp_path / "out"
    lengths = {"a.mp4": 3, "a.avi": 4, "a.2.mp4": 5, "x/b.mp4": 6, "detections.mp4": 7}
    stems = ["a.mp4", "a.avi", "a.2", "x-b", "detections.mp4"]
    for name, length in lengths.items():
        add(videos, name, length)
    run(find_square, videos, out, video=False)
    (videos / "a.avi").unlink()
    add(videos, "x-b.mp4", 8), add(videos, "a.2.mkv", 9)
    run(find_square, videos, out, video=False)
    found = {path.stem: len(mot_rows(path)) for path in out.glob("*.txt")}
    assert found == dict(zip([*stems, "x-b.mp4", "a.2.mkv"], range(3, 10)))


def test_a_folder_of_one_video_can_grow(tmp_path):
    add(tmp_path / "videos", "a.mp4", 3)
    run(find_square, tmp_path / "videos", tmp_path / "out")
    add(tmp_path / "videos", "b.mp4", 4)
    result = run(find_square, tmp_path / "videos", tmp_path / "out")
    assert result.detected == 4 and lengths_in(result.coco_file) == {"a.mp4": 3, "b.mp4": 4}
    assert [path.name for path in result.mot_files] == ["detections.txt", "b.txt"]


def test_a_broken_video_is_named_fails_the_command_and_is_tried_again(videos, mortal):
    noise = np.random.default_rng(0).integers(0, 99, (20, 96, 160, 3), np.uint8)
    cut_in_half(record(videos / "b.mp4", list(noise | list(scene(20)))))
    (videos / "d.mp4").write_bytes(b"not a video")
    out = videos / "out"  # whose own videos are no input
    words = ["run", "--detector", mortal, "--data", str(videos), "--out", str(out)]
    for _ in range(2):
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 4 and "d.mp4: can't be read" in done.output
        assert "truncated" in done.output and "b.mp4: " in done.output
    records = json.loads((out / "run.json").read_text())["videos"]
    assert [name for name, video in records.items() if video["problems"]] == ["b.mp4", "d.mp4"]
    assert 3 < len(mot_rows(out / "b.txt")) < 17 and not (out / "d.txt").exists()

    add(videos, "b.mp4", 20), add(videos, "d.mp4", 6)
    result = run(mortal, videos, out)
    assert (result.detected, result.frames, result.broken) == (26, 46, [])
    jitters = [video.after.jitter for video in result.by_video]
    assert jitters == sorted(jitters, reverse=True)


def test_one_progress_count_covers_the_job_and_an_interruption_keeps_finished_videos(
    videos, tmp_path
):
    seen = []
    with pytest.raises(KeyboardInterrupt):
        run(Counted(fail_after=20), videos, tmp_path / "out", progress=lambda *n: seen.append(n))
    assert seen == [(n, 56) for n in range(1, 21)] and (tmp_path / "out/a.txt").exists()
    result = run(Counted(), videos, tmp_path / "out")
    assert result.detected == 36 and sum(lengths_in(result.coco_file).values()) == 56


def test_overwriting_keeps_the_last_results_if_no_video_can_be_done(videos, tmp_path):
    run(find_square, videos, tmp_path / "out")
    before = contents(tmp_path / "out")
    with pytest.raises(InputError, match="frame 1"):
        run(lambda image: "nonsense", videos, tmp_path / "out", overwrite=True)
    assert contents(tmp_path / "out") == before


def test_a_detector_that_cannot_reach_a_worker_is_refused(videos, tmp_path):
    with pytest.raises(InputError, match="can't be sent to workers"):
        run(lambda image: None, videos, tmp_path / "out", workers=2)


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


@pytest.mark.slow
def test_workers_and_a_cluster_give_the_same_rows_even_if_one_is_killed(
    videos, mortal, cluster, tmp_path
):
    run(mortal, videos, tmp_path / "one")
    for name, options in {"pool": {"workers": 2}, "dask": {"scheduler": cluster}}.items():
        (tmp_path / "kills").write_text("x")
        (tmp_path / "loaded").unlink()
        seen = []
        result = run(
            mortal, videos, tmp_path / name, progress=lambda *n, to=seen: to.append(n), **options
        )
        assert results_in(tmp_path / name) == results_in(tmp_path / "one")
        assert not (tmp_path / "kills").read_text() and result.reused == 25 and not result.broken
        loaded = (tmp_path / "loaded").read_text().split()
        assert len(set(loaded)) == len(loaded) >= 2 and seen[-1] == (56, 56)


@pytest.mark.slow
def test_a_video_that_kills_every_worker_does_not_stop_the_others(videos, mortal, tmp_path):
    (tmp_path / "kills").write_text("x" * 9)
    result = run(mortal, videos, tmp_path / "out", workers=2, video=False)
    assert result.broken == ["b.mp4"] and "worker died" in result.problems[0]
    assert lengths_in(result.coco_file) == {"a.mp4": 8, "day 2/c.mp4": 12}


@pytest.mark.slow
def test_the_page_s_command_works_with_a_real_model(data, videos, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(videos.parent)
    add(videos, "b.mp4", 4)
    Path("yolov8n-seg.onnx").symlink_to(data / "weights/yolov8n-seg.onnx")
    follow("run.md", monkeypatch, start="## A folder of videos")
    assert lengths_in(Path("results/detections.json")) == {
        "a.mp4": 8,
        "b.mp4": 4,
        "day 2/c.mp4": 12,
    }


@pytest.mark.slow
def test_dask_blames_only_the_video_that_kills_its_one_worker(videos, mortal, tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "kills").write_text("x" * 9)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options["scheduler_kwargs"] = {"allowed_failures": 0}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        result = run(mortal, videos, tmp_path / "out", scheduler=cluster.scheduler_address)
    assert result.broken == ["b.mp4"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["interrupt", "lost scheduler"])
def test_a_run_on_dask_can_be_continued(videos, mortal, cluster, tmp_path, ending):
    distributed = pytest.importorskip("distributed")
    Path(mortal.rpartition(":")[0]).write_text(
        MORTAL.replace("    rows, c", "    __import__('time').sleep(0.1)\n    rows, c")
    )
    out, options = tmp_path / "out", {"format": "jsonl", "video": False}

    def end(done, total):
        if ending == "interrupt":
            raise KeyboardInterrupt
        for scheduler in distributed.Scheduler._instances:
            if scheduler.status.name == "running":
                scheduler.loop.add_callback(scheduler.close)

    with pytest.raises((KeyboardInterrupt, InputError)) as caught:
        run(mortal, videos, out, scheduler=cluster, progress=end, **options)
    assert ending == "interrupt" or "the connection was lost" in str(caught.value)
    files = run(mortal, videos, out, **options).files
    assert [len(path.read_text().splitlines()) for path in files] == [8, 36, 12]


def test_a_worker_that_outlives_its_run_leaves_the_next_run_s_files_alone(videos, tmp_path):
    out = tmp_path / "out"

    def overtaken(image):
        for staging in out.glob(".*staging"):
            shutil.rmtree(staging)
        (out / "detections.jsonl").write_text("of the next run")
        return [[1, 1, 9, 9]], [0.9]

    with pytest.raises(InputError):
        run(overtaken, videos / "a.mp4", out, format="jsonl", video=False)
    assert (out / "detections.jsonl").read_text() == "of the next run"
