"""Nothing that we did not write is ever replaced, and a failed run loses nothing."""

import json
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin import InputError, compare, load_results, run, score, smooth
from stable_nms_plugin.analysis.record import with_both_names
from stable_nms_plugin.io.media import reading
from stable_nms_plugin.measures import stability
from stable_nms_plugin.storage.folder import OutputFolder
from tests.commands.support import Counted, contents, mot_rows, released_files, save_frames
from tests.support import command, find_square, scene

IMAGES = [scene(step) for step in range(2)]
ROWS = "".join(f"{frame},-1,10,10,20,20,0.9\n" for frame in range(1, 5))


def write(path, identity, files, **options):
    with OutputFolder(path, "score") as folder:
        folder.begin({"data": identity}, **options)
        for name, content in files.items():
            folder.write(name, content)
        folder.publish()


@pytest.fixture
def released(tmp_path):
    """What the release wrote for one portrait, less its picture of the examples."""
    return released_files(1, tmp_path)


def test_overwriting_replaces_our_files_and_no_others(tmp_path):
    write(tmp_path, "a", {"results-a.csv": b"old", "edited.md": b"old", "report.html": b"old"})
    for name in ("results-mine.csv", "comparison.mp4", "edited.md"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="holds another run, with other data"):
        write(tmp_path, "b", {"report.html": b"new"})
    write(tmp_path, "b", {"report.html": b"new"}, overwrite=True)
    files = {str(name): content for name, content in contents(tmp_path).items()}
    assert list(json.loads(files.pop("run.json"))["commands"]["score"]["files"]) == ["report.html"]
    mine = dict.fromkeys(["results-mine.csv", "comparison.mp4", "edited.md"], b"mine")
    assert files == mine | {"report.html": b"new"}


def test_repeating_a_run_keeps_its_video(tmp_path):
    write(tmp_path, "a", {"report.html": b"old", "comparison.mp4": b"video"})
    write(tmp_path, "a", {"report.html": b"new"})
    assert (tmp_path / "comparison.mp4").exists()
    write(tmp_path, "b", {"report.html": b"new"}, overwrite=True)
    assert not (tmp_path / "comparison.mp4").exists()


@pytest.mark.parametrize("name", ["report.html", "results-summary.csv", "results.json", "run.json"])
def test_a_clash_is_refused_and_leaves_the_folder_as_it_was(tmp_path, name):
    (tmp_path / "found.txt").write_text(ROWS)
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        score(tmp_path / "found.txt", out=tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_an_input_is_kept_even_if_we_wrote_it(tmp_path):
    write(tmp_path, "a", {"detections.txt": ROWS.encode(), "results-summary.csv": ROWS.encode()})
    with pytest.raises(InputError, match="would replace the input"):
        score(tmp_path / "results-summary.csv", out=tmp_path, overwrite=True)
    score(tmp_path / "detections.txt", out=tmp_path, overwrite=True)
    assert (tmp_path / "detections.txt").read_text() == ROWS


def test_one_command_never_removes_another_s_results(tmp_path):
    frames, out = tmp_path / "frames", tmp_path / "out"
    save_frames(frames, 6)
    run(Counted(), frames, out, video=False)
    before = contents(out)
    del before[Path("run.json")]
    score(out / "detections.txt", out=out)
    score(out / "detections.json", out=out, overwrite=True)
    assert contents(out).items() > before.items()
    with pytest.raises(InputError, match="is among the results of score"):
        compare(Counted(), frames, out=out, overwrite=True)
    with pytest.raises(InputError, match="which smooth did not write"):
        smooth(out / "detections.json", out / "results.json", overwrite=True)
    report = (out / "report.html").read_bytes()
    run(Counted(), frames, out, video=False, confidence=0.5, overwrite=True)
    assert (out / "report.html").read_bytes() == report


def test_run_and_compare_keep_each_other_s_cache(tmp_path):
    save_frames(tmp_path / "frames", 6)
    for _ in range(2):
        result = run(Counted(), tmp_path / "frames", tmp_path / "out", video=False, overwrite=True)
        compare(detector := Counted(), tmp_path / "frames", out=tmp_path / "out", overwrite=True)
    assert result.detected == 0 and sum(detector.batches) == 4  # those that time two settings


def test_a_run_that_fails_leaves_the_last_one_whole(tmp_path):
    out = tmp_path / "out"
    (tmp_path / "bad.jpg").write_text("not an image")
    with pytest.raises(InputError, match="no frame could be read"):
        compare(find_square, tmp_path / "bad.jpg", out=out)
    assert not out.exists()
    compare(find_square, IMAGES, out=out)
    before = contents(out)
    with pytest.raises(InputError, match="no frame could be read"):
        compare(find_square, tmp_path / "bad.jpg", out=out, overwrite=True)
    assert contents(out) == before


def test_a_second_run_is_locked_out_and_missing_work_is_noticed(tmp_path):
    def meddle(done, total):
        if done == total:
            with pytest.raises(InputError, match="another run is writing"):
                compare(find_square, IMAGES[:1], out=tmp_path, overwrite=True)
            next(tmp_path.glob("detections/*.npz")).unlink()

    with pytest.raises(InputError, match="the work is not complete"):
        compare(find_square, IMAGES, out=tmp_path, progress=meddle)


def test_a_failed_read_is_tried_again(photo, tmp_path, monkeypatch):
    pytest.importorskip("facenet_pytorch")
    (tmp_path / "photos").mkdir()
    for name in "ab":
        Image.fromarray(photo[::3, ::3]).save(tmp_path / f"photos/{name}.png")
    read = reading.read_image
    with monkeypatch.context() as offline:
        offline.setattr(
            reading,
            "read_image",
            lambda path, *others: read(path.with_stem(path.stem.replace("b", "c"))),
        )
        assert compare("mtcnn", tmp_path / "photos", out=tmp_path / "out").record["unreadable"]
    again = compare("mtcnn", tmp_path / "photos", out=tmp_path / "out").record
    assert (again["sequences"], again["unreadable"]) == (2, [])


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"can't write to .*file"):
        compare(find_square, IMAGES, out=tmp_path / "file/out")


def test_a_released_folder_opens_whole(released):
    stored = json.loads((released / "results.json").read_text())
    results = load_results(released)
    assert results.record["runs"] == with_both_names(deepcopy(stored["runs"]))
    frames = results.frames("stable")
    assert [frame.detections.landmarks.shape for frame in frames] == [(1, 5, 2)] * 4
    assert stability(frames)["SE"] == pytest.approx(results["stable"].SE)
    assert "Not enough data" in command("report", released)
    assert json.loads((released / "results.json").read_text()) == stored
    assert len(load_results(released).frames("greedy")) == 4


def test_a_released_folder_can_be_overwritten_but_not_the_users_files_in_it(released):
    for name in ("comparison.mp4", "results-mine.csv", "results-trials.csv"):
        (released / name).write_text("mine")
    compare(find_square, [np.array(IMAGES[0][0])], out=released, overwrite=True)
    assert list(contents(released).values()).count(b"mine") == 3
    assert not (released / "results-welch.csv").exists()


def test_damaged_files_get_messages(released):
    (part,) = released.glob("detections/*.npz")
    part.write_bytes(part.read_bytes()[:500])
    with pytest.raises(InputError, match=f"{part.name} is damaged"):
        load_results(released).frames("stable")
    stored = json.loads((released / "results.json").read_text())
    for damage in ({"runs": []}, {"runs": [3]}, {"data": None}):
        (released / "results.json").write_text(json.dumps(stored | damage))
        with pytest.raises(InputError, match=r"results.json is damaged"):
            command("report", released)


@pytest.fixture
def format_2(tmp_path, monkeypatch):
    pytest.importorskip("av")
    monkeypatch.chdir(released_files(2, tmp_path))
    return "square.py:detect"


def test_a_report_of_format_2_opens_whole(format_2):
    stored, results = (
        json.loads(Path("compared/results.json").read_text()),
        load_results("compared"),
    )
    assert [one.name for one in results.runs] == [one["name"] for one in stored["runs"]]
    assert results["none"].jitter == stored["runs"][0]["unlabelled"]["jitter"]
    raw, steady = (results.frames(one.name) for one in results.runs)
    assert len(raw) == len(steady) == 8 and raw[3].detections.ids is None
    assert steady[3].detections.boxes == pytest.approx(raw[3].detections.boxes, abs=3)
    command("report", "compared")
    with pytest.raises(InputError, match="is among the results of compare"):
        score("smooth.txt", out="compared", overwrite=True)


def test_a_finished_run_of_format_2_is_kept_and_an_interrupted_one_starts_again(format_2):
    before = Path("finished/detections.txt").read_text()
    assert run(format_2, "videos/a.mp4", "finished").detected == 0
    with pytest.raises(InputError, match="with other data"):
        run(format_2, "videos/b.mp4", "finished")
    assert Path("finished/detections.txt").read_text() == before
    continued, whole = (run(format_2, "videos/a.mp4", out) for out in ("interrupted", "new"))
    assert continued.detected == 30 and not list(Path("interrupted/detections").iterdir())
    assert continued.coco_file.read_text() == whole.coco_file.read_text()


@pytest.mark.parametrize("leaves", [False, True])
def test_an_archive_of_format_2_takes_new_videos(format_2, leaves):
    before = json.loads(Path("archive/detections.json").read_text())
    Path("videos/c.mp4").write_bytes(Path("videos/b.mp4").read_bytes())
    if leaves:
        Path("videos/a.mp4").unlink()
    result = run(format_2, "videos", "archive", video=False)
    after = json.loads(result.coco_file.read_text())
    assert result.detected == (16 if leaves else 8) and len(after["images"]) == 46
    assert sorted(video["name"] for video in after["videos"]) == ["a.mp4", "b.mp4", "c.mp4"]
    old = [entry["bbox"] for entry in before["annotations"] if entry["video_id"] == 1]
    assert all(box in [entry["bbox"] for entry in after["annotations"]] for box in old)
    assert [len(mot_rows(f"archive/{stem}.txt")) for stem in "abc"] == [30, 8, 8]


def test_a_file_that_smooth_wrote_in_format_2_is_still_its_own(format_2):
    assert smooth("archive/b.txt", "smooth.txt", overwrite=True).boxes_written == 8


@pytest.fixture
def format_3(tmp_path, monkeypatch):
    pytest.importorskip("av")
    monkeypatch.chdir(released_files(3, tmp_path))
    shutil.copytree("videos", "moved")
    return lambda **options: run("square.py:detect", "moved", "archive", blur=True, **options)


def test_a_run_of_format_3_is_kept_whole(format_3):
    before = contents(Path("archive"))
    stored = json.loads(before.pop(Path("run.json")))["videos"]
    result = format_3(classes="square")
    assert result.detected == 0 and contents(Path("archive")).items() > before.items()
    assert {v.name: v.after.jitter for v in result.by_video} == {
        name: video["after"]["jitter"] for name, video in stored.items()
    }
    with pytest.raises(InputError, match="with other --classes"):
        format_3(classes="circle")


def test_a_file_that_format_3_was_replacing_is_not_trusted(format_3):
    record = json.loads(Path("archive/run.json").read_text())
    record["commands"]["run"]["files"]["b.steady.mp4"].insert(0, "0" * 24)
    Path("archive/run.json").write_text(json.dumps(record))
    assert format_3(classes="square").detected == 8


def test_a_report_and_a_smoothed_file_of_format_3_open_whole(format_3):
    stored = json.loads(Path("compared/results.json").read_text())
    results = load_results("compared")
    assert results["none"].jitter == stored["runs"][0]["unlabelled"]["jitter"]
    assert [len(frame.detections.ids) for frame in results.frames("none+video")] == [1] * 8
    command("report", "compared")
    assert smooth("archive/b.txt", "smooth.txt", overwrite=True).boxes_written == 8
