"""Image files as upright RGB arrays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image, ImageFile, ImageOps

from ...core.boxes import Array, Size, size_of
from ...core.errors import MAX_PIXELS, InputError, check_limit

#: HEIC and AVIF are listed so that they are reported, and not skipped, if Pillow cannot read them.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif"}
    | {".jpe", ".jp2", ".mpo", ".pfm", ".pnm", ".heic", ".heif", ".avif"}
)

#: The values that become black and white.
Scale = tuple[float, float]
T = TypeVar("T")

_EXIF_ORIENTATION, _QUARTER_TURNS = 0x0112, (5, 6, 7, 8)
_WHITE_LEVELS = [(1 << bits) - 1 for bits in (8, 10, 12, 14, 16)]
_SAMPLE = 16
_OVERSHOOT = 0.25  # filters leave float images a little outside their range
_OTHER_BYTE_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if np.little_endian else "16L"}


def read_image(path: Path, labelled_size: Size | None = None, scale: Scale | None = None) -> Array:
    """The image as `(H, W, 3)` RGB bytes, upright as a viewer shows it.

    It stays as stored if `labelled_size` shows that the labels were drawn without its EXIF turn.
    More than 8 bits are scaled by `scale`, or else by a range that fits this image.
    """
    return _rgb_bytes(_read_values(path, labelled_size), scale)


def shared_scale(files: Sequence[Path]) -> Scale | None:
    """One scale for a sequence with more than 8 bits, so that its brightness does not flicker."""
    extremes = []
    for file in sample(files):
        with suppress(InputError):  # reported when it is read
            with opened_image(file) as image:
                if not is_deep(image) and not _has_16_bit_colour(image):
                    return None
            extremes.append(extremes_of(_read_values(file, None)))
    return scale_for(np.concatenate(extremes)) if extremes else None


def _read_values(path: Path, labelled_size: Size | None) -> Array:
    with opened_image(path) as stored:
        has_low_bytes = _has_16_bit_colour(stored)
        values = values_of(_as_labelled(stored, labelled_size, path))
    if not has_low_bytes:
        return values
    # Pillow keeps only the high byte of 16-bit colour, in which a 12-bit image is almost black.
    # Decoding the file again in the other byte order gives the low byte.
    with opened_image(path) as stored:
        assert isinstance(stored, ImageFile.ImageFile)
        stored.tile = list(map(_in_other_byte_order, stored.tile))
        low = values_of(_as_labelled(stored, labelled_size, path))
    return values.astype(np.uint16) << 8 | low


def upright_size(path: Path) -> Size:
    """The size of the image that `read_image` gives, from the file's header alone."""
    with opened_image(path) as image:
        # The PNG class has a getexif of its own, which decodes all the pixels.
        if Image.Image.getexif(image).get(_EXIF_ORIENTATION) not in _QUARTER_TURNS:
            return image.size
        if image.format == "TIFF":  # some versions of Pillow have turned its size already
            return size_of(read_image(path))
        return image.height, image.width


def sample(items: Sequence[T]) -> list[T]:
    """A few frames from all over a sequence, which may be too long to open each of them."""
    return [items[n] for n in np.linspace(0, len(items) - 1, min(len(items), _SAMPLE), dtype=int)]


def to_rgb(image: Image.Image, scale: Scale | None = None) -> Array:
    return _rgb_bytes(values_of(image), scale)


def values_of(image: Image.Image) -> Array:
    """RGB bytes, or the grey values of an image with more bits, which Pillow would clip at 255."""
    return np.array(image if image.mode == "RGB" or is_deep(image) else image.convert("RGB"))


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def extremes_of(values: Array) -> Array:
    finite = values[np.isfinite(values)]
    return np.array([finite.min(), finite.max()] if finite.size else [0, 0], values.dtype)


def scale_for(values: Array) -> Scale:
    """The smallest usual range that holds the values, or else their own."""
    low, high = map(float, extremes_of(values))
    slack = _OVERSHOOT if values.dtype.kind == "f" else 0
    fitting = [top for top in ([1, 255] if slack else []) if high <= top * (1 + slack)]
    fitting += [top for top in _WHITE_LEVELS if high <= top]
    return (0, fitting[0]) if fitting and low >= -slack * high else (low, high)


@contextmanager
def opened_image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            check_limit(image.width * image.height, MAX_PIXELS, "pixels", path)
            yield image
    except InputError:
        raise
    except ImportError as error:  # Ultralytics makes Pillow try a HEIF plugin on a damaged file
        raise InputError(f"{path}: cannot be read as an image: {error.__context__}") from error
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image: {error}") from error


def _as_labelled(stored: Image.Image, size: Size | None, path: Path) -> Image.Image:
    for image in (ImageOps.exif_transpose(stored), stored):
        if size in (None, image.size):
            return image
    raise InputError(f"{path}: its size is {stored.size}, but it is labelled as {size}")


def _rgb_bytes(values: Array, scale: Scale | None) -> Array:
    if values.dtype == np.uint8:
        return values
    black, white = scale or scale_for(values)
    clipped = np.nan_to_num(values.astype(np.float32), nan=black).clip(black, white)
    scaled = ((clipped - black) * (255 / ((white - black) or 1))).round().astype(np.uint8)
    return scaled if scaled.ndim == 3 else np.repeat(scaled[..., None], 3, axis=2)


def _has_16_bit_colour(image: Image.Image) -> bool:
    modes = {_raw_mode(tile).partition(";")[2] for tile in getattr(image, "tile", ())}
    return image.mode in ("RGB", "RGBA") and bool(modes) and modes <= _OTHER_BYTE_ORDER.keys()


def _raw_mode(tile: Any) -> str:
    return str(tile[3][0] if isinstance(tile[3], tuple) and tile[3] else tile[3])


def _in_other_byte_order(tile: Any) -> Any:
    bands, _, order = _raw_mode(tile).partition(";")
    mode = f"{bands};{_OTHER_BYTE_ORDER[order]}"
    arguments = (mode, *tile[3][1:]) if isinstance(tile[3], tuple) else mode
    return tile._replace(args=arguments) if hasattr(tile, "_replace") else (*tile[:3], arguments)
