from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.dataset import Clip, Picture
from stable_nms_plugin.io.media.folders import find_clips
from stable_nms_plugin.io.media.reading import ClipReader
from tests.io.videos import cut_in_half, moving, record


def folder_of(root, names, size=(8, 6)):
    root.mkdir(parents=True, exist_ok=True)
    for shade, name in enumerate(names):
        Image.new("RGB", size, (shade,) * 3).save(root / f"{name}.png")
    return root


@pytest.mark.parametrize(
    ("names", "is_video", "frames"),
    [
        (["1", "2", "3", "4", "6"], True, [0, 1, 2, 3, 5]),
        (["frame_000", "frame_001", "frame_002", "preview"], True, [0, 1, 2]),
        (["0101_left", "0102_left", "0103_left"], True, [100, 101, 102]),
        (["1", "11", "21"], True, [0, 10, 20]),
        (["1700000000", "1700000002", "1700000004"], True, [0, 1, 2]),
        (["IMG_0012", "IMG_0013", "IMG_0019", "IMG_0025", "IMG_0040"], False, [0, 1, 2, 3, 4]),
        (["000000000139", "000000000285", "000000000632"], False, [0, 1, 2]),
        (["a1", "a2", "b1", "b2"], False, [0, 1, 2, 3]),
        (["cat", "dog", "owl"], False, [0, 1, 2]),
    ],
)
def test_the_names_say_what_is_a_video_and_number_its_frames(tmp_path, names, is_video, frames):
    guessed = find_clips(folder_of(tmp_path, names))
    assert guessed.moving == is_video
    assert f"--kind {'images' if is_video else 'video'}" in " ".join(guessed.notes)
    (clip,) = find_clips(tmp_path, "video").clips
    assert [frame.index for frame in ClipReader(clip).frames()] == frames
    assert len(find_clips(tmp_path, "images").clips) == len(names)


def test_numbered_images_of_several_sizes_are_photos(tmp_path):
    folder_of(folder_of(tmp_path, "123"), "4", (6, 8))
    assert not find_clips(tmp_path).moving
    with pytest.raises(InputError, match=r"4\.png: its size is \(6, 8\)"):
        list(ClipReader(find_clips(tmp_path, "video").clips[0]).frames())


def test_the_sample_photos_and_frames_are_told_apart(data):
    assert not find_clips(data / "VOCdevkit/VOC2012/JPEGImages").moving
    davis = find_clips(data / "davis/JPEGImages/480p")
    assert davis.moving and len(davis.clips) == 10


def test_a_mot_sequence_has_its_folders_name_and_rate(tmp_path):
    folder_of(tmp_path / "walk/img1", ["000002", "000004", "000005", "000007"])
    (tmp_path / "walk/seqinfo.ini").write_text("[Sequence]\nframeRate=7\n")
    for path in tmp_path, tmp_path / "walk", tmp_path / "walk/img1":
        (clip,) = (dataset := find_clips(path)).clips
        assert (clip.name, clip.rate, clip.frame_numbers) == ("walk", 7, [1, 3, 4, 6])
        assert "missing after 000002.png, 000005.png" in dataset.notes[0]
    assert find_clips(tmp_path, rate=30).clips[0].rate == 30


def test_a_regular_step_is_a_lower_rate(tmp_path):
    reader = ClipReader(find_clips(folder_of(tmp_path, [1, 11, 21, 41]), rate=30).clips[0])
    assert (reader.rate, reader.step, reader.length) == (3, 10, 4)
    third = Fraction(1, 3)
    timing = [(frame.time, frame.duration) for frame in reader.frames()]
    assert timing == [(n * third, third) for n in (0, 1, 2, 4)]


def test_a_broken_image_is_a_named_gap_and_a_skipped_one_is_not_read(tmp_path):
    (folder_of(tmp_path, range(5)) / "2.png").write_bytes(b"broken")
    reader = ClipReader(find_clips(tmp_path).clips[0])
    assert [(f.index, f.pixels.max()) for f in reader.frames()] == [(0, 0), (1, 1), (3, 3), (4, 4)]
    assert len(reader.problems) == 1 and "2.png" in reader.problems[0]
    assert [frame.index for frame in reader.frames(lambda index: index < 3)] == [3, 4]
    assert not reader.problems


def test_settings_that_cannot_take_effect_are_refused_and_no_video_is_opened(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"broken")
    with pytest.raises(InputError, match=r"--fps .* its own frame rate"):
        find_clips(tmp_path, rate=10)
    with pytest.raises(InputError, match=r"--kind images .* only video"):
        find_clips(tmp_path, "images")
    (clip,) = find_clips(tmp_path).clips
    with pytest.raises(InputError, match=r"a\.mp4: can't be read"):
        ClipReader(clip)


def test_a_labelled_video_gives_its_labelled_frames_and_truncation_is_a_problem(tmp_path):
    path = record(tmp_path / "a.mp4", moving(10))
    reader = ClipReader(Clip("a", [Picture(path, frame=n) for n in (2, 4, 6, 12)], path))
    assert [(f.index, f.time * 25) for f in reader.frames(lambda n: n == 4)] == [(2, 2), (6, 6)]
    assert "ends before the last 1 of its labelled frames" in reader.problems[0]

    noise = list(np.random.default_rng(0).integers(0, 255, (30, 48, 64, 3), np.uint8))
    reader = ClipReader(Clip("b", video=cut_in_half(record(tmp_path / "b.mp4", noise))))
    assert 5 < len(list(reader.frames())) < 25 and "truncated" in reader.problems[0]


@pytest.mark.parametrize(("suffix", "rate"), [("gif", 10), ("png", 10), ("webp", 10), ("tif", 25)])
def test_an_animated_image_is_a_video(tmp_path, suffix, rate):
    first, *rest = [Image.new("RGB", (8, 6), (40 * n,) * 3) for n in range(5)]
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=100)
    for path in tmp_path, tmp_path / f"a.{suffix}":
        reader = ClipReader(find_clips(path).clips[0])
        frames = list(reader.frames())
        assert (reader.rate, reader.length) == (rate, 5)
        assert [frame.time * rate for frame in frames] == list(range(5))
        assert [f.pixels.mean() for f in frames] == pytest.approx([0, 40, 80, 120, 160], abs=2)


@pytest.mark.parametrize("name", ["frames", "stack.tif"])
def test_a_sequence_with_16_bits_has_one_scale(tmp_path, name):
    images = [Image.fromarray(np.uint16([[800, top]])) for top in (1000, 1030, 1000, 4000)]
    if name == "frames":
        (tmp_path / name).mkdir()
        for number, image in enumerate(images):
            image.save(tmp_path / name / f"{number}.png")
    else:
        images[0].save(tmp_path / name, save_all=True, append_images=images[1:])
    reader = ClipReader(find_clips(tmp_path / name).clips[0])
    assert [frame.pixels[0, 0].tolist() for frame in reader.frames()] == [[50] * 3] * 4
    assert next(reader.frames(lambda index: index != 2)).pixels[0, 0, 0] == 50
