import json

import numpy as np
import pytest

from stable_nms_plugin import steady
from tests.docs import follow
from tests.io.videos import av, ffmpeg, record
from tests.support import FACE, command

pytest.importorskip("cv2")
PLACE = "+48.8577+002.2950/"


def frames_of(path):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


@pytest.mark.slow
def test_the_page_on_hiding_faces(photo, tmp_path, monkeypatch):
    pytest.importorskip("facenet_pytorch")
    monkeypatch.chdir(tmp_path)
    frames = [np.roll(photo[:200], 2 * n, 1) for n in range(12)]
    record(tmp_path / "interview.mp4", frames)
    follow("blur.md", monkeypatch)
    before, after = frames_of("interview.mp4"), frames_of("hidden/steady.mp4")
    faces = [sum(map(len, steady("mtcnn", video, nms="greedy"))) for video in (before, after)]
    assert (len(after), faces) == (12, [12, 0])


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
    assert "The sound is kept" in said and "check them: 0:00.2" in " ".join(said.split())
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
    assert (summary["lost"], len(summary["cuts"])) == ([0.2], 1)
