import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.media.images import read_image, upright_size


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


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("f4", 0, 1), ("f4", 0, 255), ("f4", -1, 1), ("u2", 0, 255), ("u2", 0, 4095), ("i4", 0, 1e6)],
)
def test_float_and_12_bit_grey_is_scaled(tmp_path, photo, dtype, black, white):
    grey = photo[..., 1].copy()
    grey[0, :2] = 0, 255
    values = (black + grey / 255 * (white - black)).astype(dtype)
    if dtype == "f4":
        values[1, 0], grey[1, 0] = np.nan, 0
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert np.abs(read_image(tmp_path / "a.tif") - grey[..., None].astype(int)).max() <= 1


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize(("name", "compression"), [("a.png", 1), ("a.tif", 1), ("a.tif", 5)])
def test_12_and_16_bit_colour_is_scaled(tmp_path, photo, name, compression, white):
    cv2 = pytest.importorskip("cv2")
    values = (photo[..., ::-1] / 255 * white).round().astype(np.uint16)
    options = [cv2.IMWRITE_TIFF_COMPRESSION, compression] if name == "a.tif" else []
    cv2.imwrite(str(tmp_path / name), values, options)
    assert (read_image(tmp_path / name) == photo).all()


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_the_size_in_the_header_is_that_of_the_upright_image(tmp_path, photo, name):
    exif = Image.Exif()
    exif[0x0112] = 8
    Image.fromarray(photo).save(tmp_path / name, exif=exif)
    assert upright_size(tmp_path / name) == read_image(tmp_path / name).shape[1::-1] == (300, 256)
