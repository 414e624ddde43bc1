import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("facenet_pytorch")

from stable_nms_plugin.adapters.mtcnn.detector import MTCNNDetector
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.media.video import VideoFile, write_video
from tests.support import FACE, command, mot_sequence, on_ranks, python, results_of, widerface_of


@pytest.fixture
def portraits(photo, tmp_path):
    return widerface_of(photo, tmp_path / "my faces", 12)


@pytest.fixture
def frames_seen(monkeypatch):
    """Counts the frames that a study measures. Timing a setting is no such frame."""
    seen, detect = [], MTCNNDetector.detect_batch
    monkeypatch.setattr(
        MTCNNDetector, "detect_batch", lambda *given: seen.extend(given[1]) or detect(*given)
    )
    monkeypatch.setattr(MTCNNDetector, "seconds_per_frame", lambda *given: 0.0)
    return seen


def compare(data, out, *more, verb="compare"):
    return results_of(verb, "--detector", "mtcnn", "--data", data, *more, out=out)


def test_the_results_and_a_report_made_again_from_them_alone(portraits, tmp_path):
    results = compare(portraits, tmp_path / "out")
    stock, stable = results["runs"]
    assert (results["format"], results["best"], results["frames"], stock["stability"]["N"]) == (
        4,
        stable["name"],
        48,
        12,
    )
    assert stable["change"]["SE"]["interval"][1] < 0 and stable["paired_p"] < 0.05
    assert results["welch"][0]["against"]["greedy"] < 0.01 and "torch" in results["versions"]
    assert [len(boxes) for boxes in results["examples"][0]["boxes"]] == [4, 4]
    (tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "out/results.json", tmp_path / "copy")
    assert "Switch to stable." in command("report", tmp_path / "copy")
    for name in ("report.html", "results.md", "results-stability.csv"):
        assert (tmp_path / "copy" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()


def test_without_labels_nothing_is_called_se(portraits, tmp_path):
    stock, stable = compare(portraits / "WIDER_val", tmp_path / "out")["runs"]
    assert stock["stability"] is stock["accuracy"] is None
    assert stable["unlabelled"]["jitter"] < stock["unlabelled"]["jitter"]
    assert "SE" not in (tmp_path / "out/results.md").read_text(encoding="utf-8").split()


def test_nothing_found_is_said_so(tmp_path):
    Image.new("L", (40, 40)).save(tmp_path / "blank.png")
    assert "undefined" in command(
        "compare",
        "--detector",
        "mtcnn",
        "--data",
        tmp_path / "blank.png",
        "--out",
        tmp_path / "out",
    )


@pytest.mark.slow
def test_a_killed_run_goes_on_and_two_ranks_give_the_same(portraits, tmp_path, frames_seen):
    whole = compare(portraits, tmp_path / "whole")["runs"]
    words = [
        "-m",
        "stable_nms_plugin",
        "compare",
        "--detector",
        "mtcnn",
        "--data",
        portraits,
        "--out",
    ]
    parts = tmp_path / "killed/detections"
    with subprocess.Popen([sys.executable, *words, parts.parent]) as process:
        while len(list(parts.glob("*.npz"))) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    torn, *finished = parts.glob("*.npz")
    torn.write_bytes(torn.read_bytes()[:300])
    torn.with_suffix(".npz.partial").write_bytes(b"PK")
    frames_seen.clear()
    assert compare(portraits, parts.parent)["runs"] == whole
    assert len(frames_seen) == 4 * (12 - len(finished))
    launch = on_ranks(2)
    python(*launch, *words, tmp_path / "ranks")
    assert json.loads((tmp_path / "ranks/results.json").read_text())["runs"] == whole


def test_another_run_is_not_overwritten_and_changed_data_is_not_reused(
    portraits, tmp_path, frames_seen
):
    out, image = tmp_path / "out", portraits / "WIDER_val/images/0--A/1.jpg"
    good = image.read_bytes()
    image.write_bytes(good[:900])
    results = compare(portraits, out, "--images", ":3")
    assert results["sequences"] == 2 and "1.jpg: cannot be read" in results["unreadable"][0]
    assert "1 file could not be read" in (out / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="with other settings"):
        compare(portraits, out, "--images", ":3", "--nms", "greedy,average")
    image.write_bytes(good)
    with pytest.raises(InputError, match="with other data"):
        compare(portraits, out, "--images", ":3")
    assert json.loads((out / "results.json").read_text()) == results
    frames_seen.clear()
    assert compare(portraits, out, "--images", ":3", "--overwrite")["unreadable"] == []
    assert len(frames_seen) == 4


def test_work_is_not_reused_after_an_upgrade(portraits, tmp_path, frames_seen, monkeypatch):
    for code in ("old", "old", "new"):
        monkeypatch.setattr("stable_nms_plugin.engine.detect.source_digest", lambda *_, c=code: c)
        compare(portraits, tmp_path / "out", "--images", ":1", "--overwrite")
    assert len(frames_seen) == 8


def test_a_sweeps_point_is_a_two_frame_run(portraits, tmp_path):
    sweeps = compare(
        portraits, tmp_path / "a", "--images", ":2", "--sweep", "right,rotation", "--amounts", "1-2"
    )["runs"][0]["sweeps"]
    pair = compare(
        portraits, tmp_path / "b", "--images", ":2", "--sweep", "rotation", "--amounts", "2"
    )["runs"][0]
    assert [point["amount"] for point in sweeps["right"]] == [1, 2]
    assert sweeps["rotation"][1]["SE"] == pair["stability"]["SE"] > 0


def test_tune_chooses_on_one_half_and_reports_the_other(portraits, tmp_path, frames_seen):
    results = compare(portraits, tmp_path / "out", "--images", ":6", verb="tune")
    stock, *trials = results["tuning"]["trials"]
    allowed = [t for t in trials if t["AP"] >= stock["AP"] and t["recall"] >= stock["recall"]]
    assert (
        results["tuning"]["chosen"]
        == min(allowed, key=lambda t: t["SE"])["name"]
        == results["runs"][1]["name"]
    )
    assert (results["sequences"], results["tuning"]["sequences"]) == (3, 3)
    assert results["runs"][0]["stability"]["SE"] != stock["SE"]
    scope = {}
    exec(results["snippet"], scope)
    assert scope["mtcnn"].nms == results["tuning"]["chosen"]
    frames_seen.clear()
    compare(
        portraits,
        tmp_path / "out",
        "--images",
        ":6",
        "--ap-budget",
        "0.5",
        "--overwrite",
        verb="tune",
    )
    assert not frames_seen


def test_camera_paths_and_labelled_video(portraits, photo, tmp_path):
    settings = "--nms", "greedy,greedy+video"
    video = mot_sequence(tmp_path / "walk", photo, FACE, 12)
    (video / "img1/000005.jpg").unlink()
    for results in (
        compare(
            portraits,
            tmp_path / "a",
            "--images",
            ":1",
            "--camera",
            "smooth",
            "--frames",
            12,
            *settings,
        ),
        compare(video, tmp_path / "b", "--classes", "person", *settings),
    ):
        stock, steady = (run["stability"] for run in results["runs"])
        assert steady["SRE"] < stock["SRE"] and steady["recall"] == 1
    assert results["frames"] == 11 and "000005.jpg" in results["unreadable"][0]


@pytest.mark.slow
def test_a_truncated_video_is_measured_named_and_rendered(photo, tmp_path):
    pytest.importorskip("av")
    path, small = tmp_path / "vidéo 1.avi", photo[:200:2, ::2]
    write_video(path, (np.roll(small, n // 8, 1) for n in range(200)), 25)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 5])
    results = compare(path, tmp_path / "out", "--nms", "greedy,stable+video", "--render")
    assert 100 < results["frames"] < 200 and "ends after" in results["unreadable"][0]
    assert results["best"] == "stable+video" and results["runs"][1]["lag"] < 0.5
    assert sum(1 for _ in VideoFile(tmp_path / "out/comparison.mp4").frames()) == results["frames"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--frames", 9], "--frames can't take effect"),
        (["--amounts", "1-3"], "no --sweep"),
        (["--sweep", "left"], "one of right, down, rotation"),
        (["--events", "40-60"], "no image in the folders"),
        (["--split", "test"], "wider_face_test_bbx_gt.txt"),
        (["--images", "10"], "takes a slice"),
        (["--labels", "none", "--area"], "without labels"),
        (["--nms", "stable+video:window=3"], "one of hold"),
        (["--nms", "stable+video", "--sweep", "right"], "a sweep is no video"),
        (["--device", "abacus"], "--device abacus"),
        (["--detector", "fasterrcnn_resnet50"], "did you mean fasterrcnn_resnet50_fpn"),
        (["--detector", "absent.yaml"], "absent.yaml: no such file"),
        (["--classes", "cat"], "--labels none"),
    ],
)
def test_bad_options_stop_before_anything_is_written(portraits, tmp_path, words, message):
    with pytest.raises(InputError, match=message):
        compare(portraits, tmp_path / "out", *words)
    assert not (tmp_path / "out").exists()
