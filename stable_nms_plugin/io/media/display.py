"""Decoded frames as a player shows them: RGB, upright, with square pixels and of one size."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, cast

import numpy as np

from ...core.boxes import Array, Size
from ...core.errors import MAX_PIXELS, InputError, check_limit
from .appearance import HLG, PQ, Appearance, matrix_of
from .decoding import Decoded
from .ffmpeg import Filters, frame_format, pyav

if TYPE_CHECKING:
    from av import VideoFrame

# The codes of ITU-T H.273.
_YCGCO, _CONSTANT_LUMINANCE = 8, 10
_BT2020_PRIMARIES = 9

# FFmpeg's `tonemap` takes linear light, and PyAV lacks `zscale`, which would give it. So lookup
# tables apply the curves of ITU-R BT.2100. They take a signal X to light, where 1 is 1,000 nits.
_LIGHT = {
    PQ: "10*pow(max(pow(X,1/78.84375)-0.8359375,0)/(18.8515625-18.6875*pow(X,1/78.84375)),6.2774)",
    HLG: "pow(if(lte(X,0.5),X*X/3,(exp((X-0.55991073)/0.17883277)+0.28466892)/12),1.2)",
}
_BT2020_TO_BT709 = (
    "colorchannelmixer=rr=1.6605:rg=-0.5876:rb=-0.0728:gr=-0.1246:gg=1.1329:gb=-0.0083"
    ":br=-0.0182:bg=-0.1006:bb=1.1187"
)
_HEADROOM = 2.3  # the stops from HDR's reference white, 203 nits, up to 1,000 nits


@dataclass(frozen=True, eq=False)
class TimedFrame:
    """RGB pixels, with when and for how long they are shown, in seconds on the video's clock.

    `index` is the frame's number, counted from 0.
    """

    pixels: Array
    time: Fraction
    duration: Fraction
    index: int
    appearance: Appearance = field(default_factory=Appearance)


class Display:
    """The first frame sets the size. A frame of another shape is scaled to fit, and padded."""

    def __init__(self, first: Decoded, name: object) -> None:
        self._name, self._appearance = name, Appearance.of(first)
        self._reformatter = pyav().video.reformatter.VideoReformatter()
        self._size = _square_size(first)
        check_limit(self._size[0] * self._size[1], MAX_PIXELS, "pixels", name)
        # The display matrix takes the point (x, y) to (a x + c y, b x + d y).
        matrix = cast("bytes | None", first.frame.side_data.get("DISPLAYMATRIX"))
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[:5]
        self._transposed = abs(b) > abs(a)
        self._steps = [-1 if n < 0 else 1 for n in ((b, c) if self._transposed else (d, a))]
        self._format: object = None
        self._filters: Filters[VideoFrame] | None = None

    def show(self, one: Decoded) -> TimedFrame:
        try:
            pixels = self._rgb(one).to_ndarray()
        except pyav().FFmpegError as error:
            raise InputError(
                f"{self._name}: FFmpeg can't convert its colours to RGB (pixel format"
                f" {one.frame.format.name}, colour matrix {one.frame.colorspace} of ITU-T H.273)"
            ) from error
        pixels = pixels.swapaxes(0, 1) if self._transposed else pixels
        pixels = np.ascontiguousarray(pixels[:: self._steps[0], :: self._steps[1]])
        return TimedFrame(pixels, one.time, one.duration, one.number, self._appearance)

    def _rgb(self, one: Decoded) -> VideoFrame:
        one.frame.colorspace = matrix_of(one.frame)
        if self._format != (new := (frame_format(one.frame), one.transfer)):
            self._format, self._filters = new, self._filters_for(one)
        if self._filters is None:
            return self._reformatter.reformat(one.frame, *self._size, "rgb24")
        (frame,) = self._filters.apply(one.frame)
        return frame

    def _filters_for(self, one: Decoded) -> Filters[VideoFrame] | None:
        """None for the usual frame, for which FFmpeg's scaler is enough."""
        colours = _colour_filters(one)
        width, height = _square_size(one)
        scale = min(self._size[0] / width, self._size[1] / height)
        fitted = max(round(width * scale), 1), max(round(height * scale), 1)
        if not colours and fitted == self._size:
            return None
        fit = ["scale={}:{}".format(*fitted), "format=rgb24", "pad={}:{}:-1:-1".format(*self._size)]
        return Filters(one.frame, colours + fit)


def _square_size(one: Decoded) -> Size:
    return round(one.frame.width * one.aspect), one.frame.height


def _colour_filters(one: Decoded) -> list[str]:
    filters = []
    if one.frame.colorspace in (_YCGCO, _CONSTANT_LUMINANCE):  # FFmpeg's scaler lacks these
        only_matrix = "all=bt2020:iprimaries=bt2020:itrc=bt2020-10:fast=1"
        filters += [f"colorspace={only_matrix}"]
    if light := _LIGHT.get(one.transfer):
        filters += ["format=gbrp16le", _curve(f"min({light},1)")]
        filters += [_BT2020_TO_BT709] if one.primaries == _BT2020_PRIMARIES else []
        filters += [f"exposure={_HEADROOM}", f"tonemap=mobius:0.6:desat=0:peak={2**_HEADROOM}"]
        filters += ["format=gbrp16le", _curve("pow(X,1/2.4)")]
    return filters


def _curve(formula: str) -> str:
    values = f"maxval*{formula.replace('X', '(val/maxval)')}"
    return f"lutrgb=r={values}:g={values}:b={values}"
