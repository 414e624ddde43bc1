import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.formats.discover import read_dataset
from stable_nms_plugin.formats.images import read_image
from stable_nms_plugin.formats.video import VideoFile, write_video


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("L", "a.png"),
        ("RGBA", "a.png"),
        ("P", "a.png"),
        ("CMYK", "a.JPG"),
        ("I;16", "a.png"),
        ("I;16", "a.tif"),
    ],
)
def test_every_mode_gives_the_same_rgb(tmp_path, photo, mode, name):
    grey = photo[..., 1]
    image = (
        Image.fromarray(grey.astype(np.uint16) * 257)
        if mode == "I;16"
        else Image.fromarray(grey).convert(mode)
    )
    image.save(tmp_path / name, quality=100) if mode == "CMYK" else image.save(tmp_path / name)
    assert np.abs(read_image(tmp_path / name) - np.dstack([grey] * 3).astype(int)).max() <= 2


def test_exif_rotation_follows_the_labels(tmp_path, photo):
    path, exif = tmp_path / "phone.png", Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo)).save(path, exif=exif)
    assert (read_image(path) == photo).all() and (read_image(path, (256, 300)) == photo).all()
    assert (read_image(path, (300, 256)) == np.rot90(photo)).all()
    with pytest.raises(InputError, match="labelled as"):
        read_image(path, (512, 600))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    (tmp_path / "vast.pgm").write_bytes(b"P5 %d %d 255 " % (side, side))
    with pytest.raises(InputError, match=r"vast.pgm.*limit"):
        read_image(tmp_path / "vast.pgm")


def test_a_folder_in_natural_order_without_strays(tmp_path):
    (tmp_path / "мои фото").mkdir()
    for name in ["10.JPG", "9.jpeg", "мои фото/1.png", "._9.jpeg", "notes.txt", "settings.json"]:
        (tmp_path / name).touch()
    assert [clip.name for clip in read_dataset(tmp_path).clips] == ["9.jpeg", "10.JPG", "1.png"]


def test_whole_videos_read_to_their_end(data):
    pytest.importorskip("cv2")
    for clip in read_dataset(data / "video").clips:
        assert sum(1 for _ in VideoFile(clip.video).frames()) > 20


def test_a_truncated_video_gives_its_frames_and_then_says_so(tmp_path, photo):
    pytest.importorskip("cv2")
    path, frames = tmp_path / "cut.avi", []
    write_video(path, (np.roll(photo, 9 * n, 0) for n in range(60)), 25)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cut.avi: ends after \d+ of 60 frames"):
        frames.extend(VideoFile(path).frames())
    assert 10 < len(frames) < 50
