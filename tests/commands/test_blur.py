import json

import numpy as np
import pytest

from stable_nms_plugin import run, steady
from tests.docs import follow
from tests.io.videos import av, ffmpeg, record
from tests.support import FACE, command

pytest.importorskip("cv2")
PLACE = "+48.8577+002.2950/"


def frames_of(path):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


@pytest.mark.slow
def test_the_page_on_hiding_faces(data, photo, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    (yunet,) = data.glob("weights/*yunet*")
    pair = np.hstack([photo[:200], photo[:200, ::-1]])
    record(tmp_path / "street.mp4", [np.roll(pair, 2 * n, 1) for n in range(12)])
    follow("blur.md", monkeypatch, {"yunet": str(yunet)})

    def faces(video):
        return sum(map(len, steady(yunet, video, nms="greedy", confidence=0.8)))

    assert list(map(faces, ["street.mp4", "hidden/steady.mp4", "fixed/steady.mp4"])) == [24, 0, 12]


@pytest.mark.parametrize("every", [5, "auto"])
def test_a_face_is_hidden_in_skipped_frames_too(photo, tmp_path, every):
    clip = record(tmp_path / "a.mp4", [np.roll(photo[:200], n, 1) for n in range(18)])
    result = run(lambda image: ([FACE], [0.9]), clip, tmp_path, blur=True, every=every)
    faces = [frame[50:165, 95:175].astype(int) for frame in frames_of(result.videos[0])]
    assert result.detected < 9 and np.abs(np.diff(faces, axis=2)).mean((1, 2, 3)).max() < 1.5


def test_it_is_said_plainly_if_nothing_was_hidden(photo, tmp_path):
    (tmp_path / "blind.py").write_text("def find(image):\n    return None")
    words = ["--data", record(tmp_path / "a.mp4", [photo] * 3), "--blur", "--out", tmp_path]
    assert "Nothing was hidden" in command("run", "--detector", f"{tmp_path}/blind.py:find", *words)
    assert "Nothing is hidden" in (tmp_path / "review.html").read_text()


def test_the_summary_and_the_files_of_a_blurred_video(photo, tmp_path):
    """The detector sees the face in the first five frames only, and a cut follows frame 11."""
    frames = [np.roll(photo[:200], n, 1) for n in range(12)] + [255 - photo[:99:-1]] * 13
    for frame in frames[:5]:
        frame[-16:, -16:] = 255
    record(tmp_path / "plain.mp4", frames, sound="aac", seconds=1)
    options = f"-i {tmp_path}/plain.mp4 -c copy -metadata location={PLACE}"
    tagged = ffmpeg(tmp_path / "tagged.mkv", options)
    detector = tmp_path / "marked.py"
    detector.write_text(
        f"def find(image):\n    return ([{FACE}], [0.9]) if image[-8:, -8:].min() > 240 else None"
    )
    out = tmp_path / "out"
    said = command(
        "run", "--detector", f"{detector}:find", "--data", tagged, "--blur", "--out", out
    )
    assert "The sound is kept" in said and "Hid 1 object," in said and "Shake" not in said
    left, top, right, bottom = FACE
    for n, frame in enumerate(frames_of(out / "steady.mp4")):
        face = frame[top:bottom, left + n : right + n].astype(int)
        assert (np.abs(np.diff(face, axis=1)).mean() < 1.5) == (n < 12)
    with av.open(str(out / "steady.mp4")) as video, av.open(str(tagged)) as source:
        assert PLACE in source.metadata.values() and video.streams.audio
        assert not [tag for tag in video.metadata if "location" in tag.lower()]
    files = [file for file in out.rglob("*") if file.is_file()]
    assert not [file for file in files if b"48.8577" in file.read_bytes()]
    (summary,) = json.loads((out / "run.json").read_text())["videos"].values()
    assert (summary["lost"], len(summary["cuts"])) == ([], 1)
