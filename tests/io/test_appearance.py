"""The video that `run` writes plays as its input did."""

import numpy as np
import pytest

from stable_nms_plugin import run
from stable_nms_plugin.io.media.appearance import Appearance
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.io.media.video_writing import VideoWriter
from tests.io.videos import av, ffmpeg, moving, pattern

SPHERE = {"Spherical": "true", "Stitched": "true", "StitchingSoftware": "a camera"}
SPHERE |= {"ProjectionType": "equirectangular", "StereoMode": "top-bottom"}


def copied(path, **options):
    return run(lambda image: None, path, path.with_name("out"), nms="greedy", **options)


def first_frame(path):
    with av.open(str(path)) as video:
        frame, codec = next(video.decode(video=0)), video.streams.video[0].codec_context
        return frame, (frame.colorspace, codec.color_primaries, codec.color_trc)


@pytest.mark.parametrize("size", ["1280x720", "320x240"])
@pytest.mark.parametrize(
    "tags", ["range=tv", "colorspace=bt709:color_primaries=smpte432:color_trc=iec61966-2-1"]
)
def test_the_copy_has_the_colours_and_the_tags_of_its_input(tmp_path, size, tags):
    bars = "smptehdbars" if size == "1280x720" or "709" in tags else "smptebars"
    filters = f"-vf setparams=colorspace=unknown,setparams={tags}"
    clip = ffmpeg(tmp_path / "a.mp4", f"-f lavfi -i {bars}=s={size} -frames 2 {filters} -crf 5")
    (old, old_tags), (new, new_tags) = map(first_frame, (clip, copied(clip).videos[0]))
    difference = abs(old.to_ndarray().astype(int) - new.to_ndarray())
    assert new_tags == old_tags and (difference > 3).mean() < 0.05


@pytest.mark.parametrize("suffix", ["h264", "hevc"])
def test_the_copy_of_a_raw_stream_lasts_as_long(tmp_path, suffix):
    copy = VideoFile(copied(ffmpeg(tmp_path / f"a.{suffix}", pattern(2, rate=12))).videos[0])
    assert (copy.rate, [frame.time for frame in copy.timed_frames()][-1] * 12) == (12, 23)


@pytest.mark.parametrize("fragmented", [False, True])
def test_a_sphere_stays_a_sphere(tmp_path, fragmented):
    path, appearance = tmp_path / "a.mp4", Appearance(sphere=SPHERE)
    with VideoWriter(path, 25, appearance=appearance, fragmented=fragmented) as video:
        for frame in moving(3):
            video.write(frame)
    frames = list(VideoFile(copied(path).videos[0]).timed_frames())
    assert len(frames) == 3 and frames[0].appearance.sphere["StereoMode"] == "top-bottom"
    assert np.ptp(frames[0].pixels) > 200


def test_a_second_video_track_gets_a_note(tmp_path):
    clip = ffmpeg(tmp_path / "a.mp4", f"{pattern(0.2)} -map 0 -map 0")
    assert "has 2 video tracks" in copied(clip).notes[0]
