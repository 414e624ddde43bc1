"""The short video in a report: before and after, over a close view of the shakiest object."""

import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter1d

from ..core.boxes import Array, centre, extent, size_of
from ..core.detections import Detections
from ..drawing.marks import draw, draw_title
from ..io.media.video import write_video
from ..sequences.labels import move_detections
from .render import Frames, Sides

_WIDTH = 400  # of each panel
_MARGIN = 1.5  # the close view's size, in sizes of the object
_CALM = 6  # frames over which the close view's path is smoothed, so that it adds no shake


def zoomed_clip(
    frames: Frames,
    sides: Sides,
    path: Sequence[Sequence[float] | None],
    classes: Sequence[str] | None,
    rate: float,
) -> bytes:
    """An MP4 file. `path` is the object's box in each frame, or None where it was missed."""
    seen = [place for place, box in enumerate(path) if box is not None]
    edges = np.array([path[place] for place in seen]).T
    boxes = np.column_stack([np.interp(range(len(path)), seen, edge) for edge in edges])
    side = _MARGIN * np.percentile(extent(boxes).max(1), 90)
    corners = gaussian_filter1d(centre(boxes), _CALM, axis=0, mode="nearest") - side / 2
    file = io.BytesIO()
    write_video(file, _pictures(frames, sides, corners, side, classes), rate)
    return file.getvalue()


def _pictures(
    frames: Frames,
    sides: Sides,
    corners: Iterable[Array],
    side: float,
    classes: Sequence[str] | None,
) -> Iterator[Array]:
    height = 0
    for (pixels, detections), corner in zip(frames, corners):
        size, image = size_of(pixels), Image.fromarray(pixels)
        height = height or 2 * round(_WIDTH * min(size[1] / size[0], 1) / 2 + 0.5)
        whole = _view(image, np.zeros(2), min(np.divide((_WIDTH, height), size)), height)
        close = _view(image, corner, _WIDTH / side, _WIDTH)
        columns = []
        for (title, colour), found in zip(sides, detections):
            columns.append(
                np.vstack([_drawn(*view, found, classes, colour) for view in (whole, close)])
            )
            draw_title(columns[-1], title, colour)
        yield np.hstack(columns)


def _view(image: Image.Image, corner: Array, scale: float, height: int) -> tuple[Array, Array]:
    """The pixels of a view, and the matrix that maps the image to it."""
    shrink = max(int(1 / scale), 1)  # the transform itself does not filter
    window = (np.append(corner, corner + np.divide((_WIDTH, height), scale)) / shrink).tolist()
    pixels = image.reduce(shrink).transform(
        (_WIDTH, height), Image.Transform.EXTENT, window, Image.Resampling.BICUBIC
    )
    matrix = np.diag([scale, scale, 1])
    matrix[:2, 2] = -scale * corner
    return np.array(pixels), matrix


def _drawn(
    pixels: Array, matrix: Array, found: Detections, classes: Sequence[str] | None, colour: str
) -> Array:
    return draw(pixels, move_detections(found.with_values(ids=None), matrix), classes, colour)
