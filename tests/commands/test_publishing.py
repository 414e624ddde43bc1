"""A folder's record is true of its files, whenever a run stops and whatever it can't replace."""

import itertools
import os
import random
import re
import shutil
from pathlib import Path

import pytest

from stable_nms_plugin import InputError, compare, run
from stable_nms_plugin.engine import publisher
from tests.commands.support import Counted, mot_rows, scene
from tests.commands.test_archive import add
from tests.io.videos import record
from tests.support import command

pytest.importorskip("cv2")
BLURRED = {"blur": True, "format": "mot,coco,jsonl", "nms": "greedy"}
MARKED = {"format": "mot,coco,jsonl", "nms": "greedy", "confidence": 0.5}


class Killed(BaseException):
    pass


@pytest.fixture
def videos(tmp_path):
    for name, length in ("a.mp4", 3), ("b.mp4", 4):
        add(tmp_path / "videos", name, length)
    return tmp_path / "videos"


def results_in(folder):
    return {
        p.name: p.read_bytes() for p in folder.iterdir() if p.is_file() and p.name != "run.json"
    }


def killed_at(step, monkeypatch, work):
    """Let `work` rename or delete so many files, and nothing after that. True if it was stopped."""
    steps = itertools.count()

    def guarded(change):
        def call(*arguments, **keywords):
            if next(steps) >= step:
                raise Killed
            return change(*arguments, **keywords)

        return call

    with monkeypatch.context() as patch:
        for name in "replace", "unlink":
            change = getattr(Path, name)
            limited = guarded(change)
            patch.setattr(
                Path,
                name,
                lambda path, *rest, change=change, limited=limited, **keywords: (
                    change if path.suffix == ".lock" else limited
                )(path, *rest, **keywords),
            )
        try:
            work()
        except Killed:
            return True
    return False


@pytest.mark.slow
@pytest.mark.parametrize("pause", [0, 1000], ids=["one by one", "together"])
def test_a_kill_at_each_step_of_overwriting_mixes_no_results(videos, tmp_path, monkeypatch, pause):
    monkeypatch.setattr(publisher, "_PAUSE_SECONDS", pause)
    monkeypatch.setattr(publisher, "_PAUSE_FACTOR", 0)
    choices, clean = random.Random(pause), {}
    for name, options in {"blurred": BLURRED, "marked": MARKED}.items():
        run(Counted(), videos, tmp_path / name, **options)
        clean[name] = options, results_in(tmp_path / name)
    accepted = set()
    for step in itertools.count():
        out = shutil.copytree(tmp_path / "blurred", tmp_path / str(step))
        stopped = killed_at(
            step, monkeypatch, lambda out=out: run(Counted(), videos, out, overwrite=True, **MARKED)
        )
        outcomes = []
        for name in choices.sample(sorted(clean), 2):
            options, expected = clean[name]
            try:
                run(Counted(), videos, out, **options)
            except InputError as error:
                assert "holds another run" in str(error)
            else:
                assert results_in(out) == expected, step
                outcomes.append(name)
        assert len(outcomes) == 1
        accepted.update(outcomes)
        if not stopped:
            break
    assert step > 15 and accepted == set(clean)


def test_other_classes_are_another_run(videos, tmp_path):
    run(Counted(), videos, tmp_path / "out", video=False)
    with pytest.raises(InputError, match="with other --classes"):
        run(Counted(), videos, tmp_path / "out", video=False, classes="cat,dog")


@pytest.mark.parametrize("name", ["b.mp4", "c.mp4"])
def test_a_folder_that_shares_one_video_is_another_run(videos, tmp_path, name):
    run(Counted(), videos, tmp_path / "out", video=False)
    add(tmp_path / "others", name, 6)
    shutil.copy(videos / "a.mp4", tmp_path / "others")
    with pytest.raises(InputError, match="with other data"):
        run(Counted(), tmp_path / "others", tmp_path / "out", video=False)


def test_a_folder_can_move_after_a_video_has_left(videos, tmp_path):
    run(Counted(), videos, tmp_path / "out", video=False)
    (videos / "a.mp4").unlink()
    run(Counted(), videos, tmp_path / "out", video=False)
    assert run(Counted(), videos.rename(tmp_path / "moved"), tmp_path / "out", video=False).reused


def test_a_blurred_run_names_our_other_videos_each_time(videos, tmp_path):
    out = tmp_path / "out"
    run(Counted(), videos, out)
    compare(Counted(), videos / "a.mp4", out=out, render=True)
    (videos / "b.mp4").unlink()
    with (out / "b.steady.mp4").open("ab") as tagged:
        tagged.write(b"\0\0\0\x08free")
    for overwrite in True, False:
        notes = run(Counted(), videos, out, blur=True, overwrite=overwrite).notes
        named = [note.split()[0] for note in notes if "may show what this run hides" in note]
        assert named == [str(out / "b.steady.mp4"), str(out / "comparison.mp4")]


def test_the_summary_names_what_overwriting_removed(videos, tmp_path):
    run(Counted(), videos / "a.mp4", tmp_path / "out", format="csv,mot")
    options = {"format": "cvat,mot", "video": False, "overwrite": True}
    assert run(Counted(), videos / "a.mp4", tmp_path / "out", **options).notes == (
        "These files of the earlier run were removed: detections.csv, steady.mp4.",
    )


def test_a_long_path_gets_a_short_name(videos, tmp_path):
    for length, folder in enumerate("xy", 5):
        add(videos, "/".join([folder * 60, *["é" * 40] * 3, "door.mp4"]), length)
    files = run(Counted(), videos, tmp_path / "out", only=0).mot_files
    assert [len(mot_rows(path)) for path in files] == [3, 4, 5, 6]
    assert files[-1].name.endswith("é-door.txt")


def test_a_file_that_is_in_use_is_named_and_the_new_results_are_kept(videos, tmp_path, monkeypatch):
    out, replace = tmp_path / "out", Path.replace
    run(Counted(), videos, out)

    def as_on_windows(path, target):
        if target == out / "a.txt":
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        with pytest.raises(InputError, match=r"can't replace .*a\.txt.* are in a\.\w+\.txt"):
            run(Counted(), videos, out, only=0, overwrite=True)
    (stand_in,) = out.glob("a.*.txt")
    assert [len(mot_rows(p)) for p in (out / "a.txt", stand_in, out / "b.txt")] == [6, 3, 4]
    assert run(Counted(), videos, out, only=0).detected == 0
    assert len(mot_rows(out / "a.txt")) == 3 and not stand_in.exists()


def test_files_are_made_in_folders_that_others_can_read(videos, tmp_path):
    """On Windows, a file keeps the permissions of the folder that it was made in."""
    modes, out = set(), tmp_path / "out"

    def look(done, total):
        modes.update(os.stat(folder).st_mode for folder, _, _ in os.walk(out))  # noqa: PTH116

    run(Counted(), videos, out, progress=look)
    assert modes == {out.stat().st_mode}


def test_no_change_is_given_for_rounding_noise(tmp_path):
    (tmp_path / "still.py").write_text("def detect(image):\n    return [[9.1, 9, 50.3, 50]], [0.9]")
    clip = record(tmp_path / "a.mp4", list(scene(20)))
    said = command(
        "run", "--detector", f"{tmp_path}/still.py:detect", "--data", clip, "--out", tmp_path
    )
    assert "0.00" in said and not re.search(r"[-+]\d+%", said)
