"""Image files, and plain folders of them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..core.boxes import Array, Size
from ..core.errors import MAX_PIXELS, InputError, check_limit
from .dataset import Dataset, Picture, stills
from .files import listing

#: HEIC and AVIF are listed so that, where Pillow can't read them, they are named and not passed by.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif"}
    | {".heic", ".avif"}
)


def read_folder(path: Path) -> Dataset:
    files = [path] if path.is_file() else listing(path, IMAGE_SUFFIXES, deep=True)
    return stills(path, [Picture(file) for file in files], None)


def read_image(path: Path, labelled_size: Size | None = None) -> Array:
    """The image as `(H, W, 3)` RGB bytes, upright as a viewer shows it.

    It stays as stored if `labelled_size` shows that the labels were drawn without its EXIF turn.
    """
    try:
        with Image.open(path) as stored:
            check_limit(stored.width * stored.height, MAX_PIXELS, "pixels", path)
            image = ImageOps.exif_transpose(stored)
            if labelled_size and image.size != labelled_size:
                if stored.size != labelled_size:
                    raise InputError(f"{path}: is {image.size}, but labelled as {labelled_size}")
                image = stored
            return to_rgb(image)
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: can't be read as an image: {error}") from error


def to_rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255, not scale it
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
