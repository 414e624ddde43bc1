import errno
import io
import os
import sys
from fractions import Fraction

import numpy as np
import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.media.video import (
    VIDEO_SUFFIXES,
    VideoFile,
    check_video_support,
    write_video,
)
from stable_nms_plugin.io.media.video_writing import VideoWriter
from tests.io.videos import av, cut_in_half, moving, record, sound_of

KINDS = [
    ("a.mp4", "libx264", "aac"),
    ("a.mkv", "libx264", "libopus"),
    ("a.avi", "libx264", "pcm_s16le"),
    ("a.MTS", "libx264", "ac3"),
    ("a.mpeg", "mpeg2video", "mp2"),
    ("a.wmv", "wmv2", "wmav2"),
]


def copy(source, target):
    video = VideoFile(source)
    with VideoWriter(target, video.rate, source) as writer:
        for frame in video.timed_frames():
            writer.write(frame.pixels, frame.time, frame.duration)
    return target


def times(path):
    stated = [frame.time for frame in VideoFile(path).timed_frames()]
    return [float(time - stated[0]) for time in stated]


def test_the_sample_videos_are_read_to_their_end(data):
    for name, length in ("TUD-Campus.mp4", 71), ("again.mkv", 77), ("cars.mp4", 40):
        assert sum(1 for _ in VideoFile(data / "video" / name).frames()) == length


@pytest.mark.parametrize(("name", "codec", "sound"), KINDS)
def test_longer_sound_is_no_truncation_and_is_kept(tmp_path, name, codec, sound):
    source = record(tmp_path / name, moving(25), codec, sound=sound, seconds=3)
    assert source.suffix.lower() in VIDEO_SUFFIXES and VideoFile(source).rate == 25
    target = copy(source, tmp_path / "copy.mp4")
    assert times(target) == pytest.approx(np.arange(25) / 25)
    assert sound_of(target) == ("aac", pytest.approx(3, abs=0.15), pytest.approx(0.35, abs=0.05))


def test_a_clip_trimmed_without_encoding_shows_only_its_own_frames(tmp_path):
    path = record(tmp_path / "a.mp4", moving(50), stamps=range(-30, 20))
    video = VideoFile(path)
    with av.open(str(path)) as container:
        assert container.streams.video[0].frames == 50
    assert video.length == len(list(video.frames())) == 20


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_a_truncated_video_gives_its_frames_and_then_says_so(tmp_path, name):
    frames = list(np.random.default_rng(0).integers(0, 255, (60, 48, 64, 3), np.uint8))
    path, read = cut_in_half(record(tmp_path / name, frames)), []
    with pytest.raises(InputError, match=rf"{name}: ends after \d+ of 60 frames.* truncated"):
        read.extend(VideoFile(path).frames())
    assert 20 < len(read) < 40


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_phone_video_is_upright(tmp_path, turns, mirrored):
    def turn(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    stored = next(VideoFile(record(tmp_path / "a.mp4", moving(1))).frames())
    shown = next(VideoFile(record(tmp_path / "b.mp4", moving(1), prepare=turn)).frames())
    assert np.array_equal(shown, np.rot90(stored, turns)[:, :: -1 if mirrored else 1])


def test_anamorphic_video_is_stretched(tmp_path):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    shown = next(VideoFile(record(tmp_path / "a.mp4", moving(1), prepare=squeeze)).frames())
    assert shown.shape == (48, 96, 3) and shown[4, 20].min() > 200


def test_a_variable_frame_rate_and_an_odd_size_survive(tmp_path):
    stamps = [0, 1, 2, 10, 11, 30, 31, 32]
    source = record(tmp_path / "a.mkv", moving(8, (65, 49)), stamps=stamps)
    target = copy(source, tmp_path / "b.mp4")
    assert times(target) == pytest.approx(np.array(stamps) / 25)
    assert next(VideoFile(target).frames()).shape == (50, 66, 3)


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9.mp4"), "10:30 %d.mp4"])
def test_any_file_name_works(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = type(tmp_path)(name)
    write_video(path, moving(3), 25)
    assert len(list(VideoFile(path).frames())) == 3


def test_files_that_are_no_video_are_refused_on_opening(tmp_path):
    whole = io.BytesIO()
    write_video(whole, moving(30), 25)
    (tmp_path / "cut.mp4").write_bytes(whole.getvalue()[:2000])
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 500)
    for name, message in ("cut.mp4", "index"), ("notes.txt", "no video"), ("gone.mp4", "No such"):
        with pytest.raises(InputError, match=f"{name}: .*{message}"):
            VideoFile(tmp_path / name)


def test_written_video_suits_a_browser_and_keeps_its_colours(tmp_path):
    path, colour = tmp_path / "a.mp4", (200, 40, 90)
    write_video(path, [np.full((720, 1280, 3), colour, np.uint8)] * 2, 30000 / 1001)
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.pix_fmt) == ("h264", "yuv420p")
        assert stream.average_rate == Fraction(30000, 1001) and stream.colorspace == 6  # BT.601
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    assert next(VideoFile(path).frames())[9, 9] == pytest.approx(colour, abs=3)


def test_a_full_disk_is_an_error(tmp_path):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match="can't be written: No space left"):
        write_video(Full(), moving(30), 25)

    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"a\.mp4: can't be written"):
            write_video(tmp_path / "a.mp4", moving(30), 25)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_with_an_old_pyav_or_none_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setattr(av, "__version__", "12.3.0")
    with pytest.raises(InputError, match=r'12.3.0 is too old.*pip install "av>=16"'):
        check_video_support()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r'needs av .*pip install "av>=16"'):
        check_video_support()
