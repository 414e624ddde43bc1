"""Nothing that we did not write is ever replaced, and a failed run loses nothing."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin import InputError, compare, load_results, score
from stable_nms_plugin.engine import footage
from stable_nms_plugin.measures import stability
from stable_nms_plugin.storage.folder import OutputFolder
from tests.support import command, find_square, scene

IMAGES = [scene(step) for step in range(2)]
ROWS = "".join(f"{frame},-1,10,10,20,20,0.9\n" for frame in range(1, 5))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def write(path, identity, files, **options):
    with OutputFolder(path, {"data": identity}, **options) as folder:
        for name, content in files.items():
            folder.write(name, content)
        folder.publish()


@pytest.fixture
def released(tmp_path):
    """What the release wrote for one portrait, less its picture of the examples."""
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path


def test_overwriting_replaces_our_files_and_no_others(tmp_path):
    write(tmp_path, "a", {"results-a.csv": b"old", "edited.md": b"old", "report.html": b"old"})
    for name in ("results-mine.csv", "comparison.mp4", "edited.md"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="holds another run, with other data"):
        write(tmp_path, "b", {"report.html": b"new"})
    write(tmp_path, "b", {"report.html": b"new"}, overwrite=True)
    files = {str(name): content for name, content in contents(tmp_path).items()}
    assert list(json.loads(files.pop("run.json"))["files"]) == ["report.html"]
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
    read = footage.read_image
    with monkeypatch.context() as offline:
        offline.setattr(
            footage,
            "read_image",
            lambda path, size: read(path.with_stem(path.stem.replace("b", "c"))),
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
    assert results.record["runs"] == stored["runs"]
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
