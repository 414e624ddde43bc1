import errno
import io
import os
import sys
from fractions import Fraction

import numpy as np
import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.media.ffmpeg import check_video_support
from stable_nms_plugin.io.media.video import (
    VIDEO_SUFFIXES,
    VideoFile,
    write_video,
)
from stable_nms_plugin.io.media.video_writing import VideoWriter
from tests.io.videos import av, cut_in_half, ffmpeg, moving, pattern, record, sound_of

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
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert stream.average_rate == Fraction(30000, 1001) and codec.colorspace == 6  # BT.601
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
    with pytest.raises(InputError, match=r'12.3.0 is too old.*pip install "av>=17"'):
        check_video_support()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r'needs av .*pip install "av>=17"'):
        check_video_support()


@pytest.mark.parametrize(
    ("name", "rate"), [("a.h264", 10), ("a.h264", 60), ("a.hevc", 10), ("a.m2v", 50), ("a.dv", 25)]
)
def test_raw_video_has_the_rate_that_ffmpeg_guesses(tmp_path, name, rate):
    size = "720x576" if name == "a.dv" else "64x64"
    path = ffmpeg(tmp_path / name, f"{pattern(0.5, rate, size)} -pix_fmt yuv420p")
    video = VideoFile(path)
    assert video.rate == rate and video.length <= rate
    assert np.diff(times(path)) == pytest.approx(1 / rate)


def test_a_picture_that_turns_midway_keeps_its_shape(tmp_path):
    square = "drawbox=x=20:y=20:w=40:h=40:c=white:t=fill"
    parts = [
        ffmpeg(tmp_path / f"{size}.h264", f"-f lavfi -i color=black:{size},{square} -t 0.2")
        for size in ("160x120", "120x160", "320x240")
    ]
    (path := tmp_path / "call.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = list(VideoFile(path).frames())
    assert {frame.shape for frame in frames} == {(120, 160, 3)}
    sides = [np.ptp(np.nonzero(frame[..., 0] > 127), axis=1) + 1 for frame in frames]
    assert np.array(sides) == pytest.approx(np.repeat([[40] * 2, [30] * 2, [20] * 2], 5, 0), abs=1)


@pytest.mark.parametrize("sound", ["aac", "mp2"])
@pytest.mark.parametrize("offset", [0, 5000])
def test_joined_recordings_keep_their_sound_to_the_end(tmp_path, sound, offset):
    options = f"{pattern(1, sound=True)} -c:v libx264 -c:a {sound}"
    first = ffmpeg(tmp_path / "a.ts", options).read_bytes()
    second = ffmpeg(tmp_path / "b.ts", f"{options} -output_ts_offset {offset}").read_bytes()
    (joined := tmp_path / "joined.ts").write_bytes((first + second) * 3)
    target = copy(joined, tmp_path / "copy.mp4")
    assert times(target) == pytest.approx(np.arange(150) / 25)
    assert sound_of(target)[1] == pytest.approx(6, abs=0.15)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4", "a.flv", "a.wmv"])
def test_a_clock_that_wraps_or_starts_late_is_no_truncation(tmp_path, name):
    video = VideoFile(ffmpeg(tmp_path / name, f"{pattern(3, sound=True)} -output_ts_offset 95442"))
    assert len(list(video.frames())) == 75 and video.length == pytest.approx(75, abs=2)


@pytest.mark.parametrize("name", ["a.ts", "a.mpg", "a.h264", "a.webm", "a.flv", "a.wmv"])
def test_a_recording_that_breaks_off_in_a_frame_says_so(tmp_path, name):
    codec = "-c:v libvpx -deadline realtime -cpu-used 16" if name == "a.webm" else ""
    path = ffmpeg(tmp_path / name, f"{pattern(1, size='320x240')} {codec} -g 10 -b:v 2M")
    with pytest.raises(InputError, match=rf"{name}: .*(truncated|damaged)"):
        list(VideoFile(cut_in_half(path)).frames())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", "-live 1"),
        ("a.ts", ""),
        ("a.m2ts", "-c:v libx264"),
        ("a.y4m", "-an -pix_fmt yuv420p"),
        ("a.mjpeg", "-an"),
    ],
)
def test_a_recording_that_states_no_length_is_whole_until_it_is_cut(tmp_path, name, options):
    path = ffmpeg(tmp_path / name, f"{pattern(1, sound=True)} {options}")
    assert len(list(VideoFile(path).frames())) == 25
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        list(VideoFile(path).frames())


def test_padding_after_each_jpeg_is_no_truncation(tmp_path):
    path = ffmpeg(tmp_path / "a.mjpeg", pattern(1))
    path.write_bytes(path.read_bytes().replace(b"\xff\xd9", b"\xff\xd9" + bytes(7)))
    assert len(list(VideoFile(path).frames())) == 25


def test_a_frame_that_cannot_be_decoded_is_a_gap(tmp_path):
    path = ffmpeg(tmp_path / "a.mov", f"{pattern(0.24)} -c:v png")
    parts = path.read_bytes().split(b"\x89PNG")
    path.write_bytes(b"\x89PNG".join(parts[:3]) + b"oops" + b"\x89PNG".join(parts[3:]))
    indices = []
    with pytest.raises(InputError, match="1 of its frames cannot be decoded"):
        indices.extend(frame.index for frame in VideoFile(path).timed_frames())
    assert indices == [0, 1, 3, 4, 5]


def hdr_signal(rgb, transfer):
    """An ordinary picture with its white at 203 nits, by the formulas of BT.2087 and BT.2100."""
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    nits = 203 * (rgb / 255) ** 2.4 @ np.transpose(to_bt2020)
    if transfer == "smpte2084":
        power = (nits / 10_000) ** (2610 / 16384)
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * (nits @ [[0.2627], [0.678], [0.0593]] / 1000 + 1e-9) ** (-1 / 6)
    logarithm = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithm)


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_is_tone_mapped(tmp_path, photo, transfer):
    picture = photo.astype(float)
    picture[:16, :16], picture[:16, 16:32] = 300, 450  # highlights, brighter than white
    signal = (hdr_signal(picture, transfer) * 65535).astype("<u2")
    tags = f"setparams=color_primaries=bt2020:color_trc={transfer}:colorspace=bt2020nc"
    options = f"-vf scale=out_color_matrix=bt2020,format=yuv444p10le,{tags} -c:v ffv1"
    raw = "-f rawvideo -pix_fmt rgb48le -s 256x300 -i -"
    (shown,) = VideoFile(ffmpeg(tmp_path / "a.mkv", f"{raw} {options}", signal.tobytes())).frames()
    assert np.abs(shown[16:] - picture[16:]).mean() < 6
    assert 230 < shown[8, 8].mean() < shown[8, 24].mean() - 5


def test_interlaced_video_is_deinterlaced(tmp_path):
    bar = "-f lavfi -i color=black:160x120:r=50 -f lavfi -i color=white:20x120:r=50 -t 0.4"
    options = "-filter_complex overlay=x=n*6,interlace=lowpass=0 -flags +ildct+ilme -q:v 2"
    path = ffmpeg(tmp_path / "a.ts", f"{bar} {options}")
    with av.open(str(path)) as container:
        combed = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    frames = list(VideoFile(path).frames())
    combs = [np.abs(np.diff(np.array(one, float), axis=1)).mean() for one in (combed, frames)]
    assert len(frames) == len(combed) == 10 and combs[0] > 10 > 1 > combs[1]
    assert times(path) == pytest.approx(np.arange(10) / 25)


def tagged(path, yuv, tags):
    options = f"-f rawvideo -pix_fmt yuv444p -s 16x16 -i - -vf setparams={tags} -c:v libx264 -qp 0"
    return ffmpeg(path, options, np.repeat(np.uint8(yuv), 256).tobytes())


@pytest.mark.parametrize(
    ("yuv", "tags", "rgb"),
    [
        ((63, 102, 240), "colorspace=bt709", (255, 0, 0)),
        ((76, 85, 255), "colorspace=bt470bg:range=pc", (255, 0, 0)),
        ((110, 118, 188), "colorspace=ycgco:range=pc", (180, 100, 60)),
        ((126, 128, 128), "colorspace=bt2020c", (128, 128, 128)),
    ],
)
def test_colours_follow_the_matrix_that_the_file_names(tmp_path, yuv, tags, rgb):
    (frame,) = VideoFile(tagged(tmp_path / "a.mp4", yuv, tags)).frames()
    assert frame[8, 8].tolist() == pytest.approx(rgb, abs=3)


def test_what_cannot_be_shown_is_named_with_its_cause(tmp_path):
    with pytest.raises(InputError, match=r"a\.mp4: .* colour matrix 14"):
        next(VideoFile(tagged(tmp_path / "a.mp4", (99, 99, 99), "colorspace=ictcp")).frames())
    cover = "-f lavfi -i sine=d=1 -f lavfi -i color=d=0.04 -c:v png -disposition:v attached_pic"
    with pytest.raises(InputError, match=r"song\.mp4: contains no video, only a cover picture"):
        VideoFile(ffmpeg(tmp_path / "song.mp4", cover))


def test_no_tag_and_no_cover_picture_is_copied(tmp_path):
    inputs = (
        "-f lavfi -i color=s=320x240:d=0.04 -f lavfi -i testsrc2=s=64x48:d=1 -f lavfi -i sine=d=1"
    )
    tracks = "-map 0 -map 1 -map 2 -c:v:0 png -c:v:1 libx264 -disposition:v:0 attached_pic"
    tags = (
        "-metadata location=+48.85+002.29/ -metadata title=SECRET -metadata:s handler_name=SECRET"
    )
    source = ffmpeg(tmp_path / "a.mp4", f"{inputs} {tracks} {tags}")
    target = copy(source, tmp_path / "b.mp4")
    for private in b"SECRET", b"loci", b"PNG":
        assert private in source.read_bytes() and private not in target.read_bytes()
    assert len(times(target)) == 25 and sound_of(target)[0] == "aac"


@pytest.mark.parametrize("sound", ["aac", "pcm_s16le"])
def test_an_interrupted_video_is_whole_and_its_sound_stops_with_it(tmp_path, sound):
    source = record(tmp_path / "a.mov", moving(75), sound=sound, seconds=3)
    with pytest.raises(KeyboardInterrupt), VideoWriter(tmp_path / "b.mp4", 25, source) as writer:
        for frame in VideoFile(source).timed_frames():
            if frame.index == 25:
                raise KeyboardInterrupt
            writer.write(frame.pixels, frame.time, frame.duration)
    assert writer.has_sound and len(times(tmp_path / "b.mp4")) == 25
    assert sound_of(tmp_path / "b.mp4")[1] == pytest.approx(1, abs=0.05)


def test_the_writer_says_when_there_is_no_sound(tmp_path):
    with VideoWriter(tmp_path / "b.mp4", 25, record(tmp_path / "a.mp4", moving(1))) as writer:
        writer.write(moving(1)[0])
    assert not writer.has_sound
