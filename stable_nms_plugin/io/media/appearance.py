"""What a video tells a player about how to show its pixels, which a copy of it must say too."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

if TYPE_CHECKING:
    from av import VideoFrame

    from .decoding import Decoded

# The codes of ITU-T H.273.
BT709, UNSTATED, BT601 = 1, 2, 6
PQ, HLG = 16, 18

# The values of FFmpeg's `AVSphericalProjection` and `AVStereo3DType`.
_EQUIRECTANGULAR = 0
_STEREO_MODES = {0: "mono", 1: "left-right", 2: "top-bottom"}
# The box of Google's Spherical Video V1, in a track's header.
_SPHERE_UUID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_SPHERE_XML = (
    '<rdf:SphericalVideo xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
    ' xmlns:GSpherical="http://ns.google.com/videos/1.0/spherical/">{}</rdf:SphericalVideo>'
)
#: PyAV can't write that box. A track with this title has a box that is large enough to become it.
SPHERE_PLACEHOLDER = "sphere" + "." * 1000


class Appearance(NamedTuple):
    """How RGB pixels that were read from a video are to be tagged when they are written again.

    Attributes:
        matrix: The one with which the pixels are converted.
        states_matrix: False if the source did not. Players then guess alike for both.
        sphere: The tags of a 360-degree video, or None for a flat one.
        loses_sphere: Whether the source has a projection that we can't write.
    """

    matrix: int = BT601
    states_matrix: bool = True
    primaries: int = UNSTATED
    transfer: int = UNSTATED
    sphere: dict[str, object] | None = None
    loses_sphere: bool = False

    @classmethod
    def of(cls, first: Decoded) -> Appearance:
        frame = first.frame
        is_tone_mapped = first.transfer in (PQ, HLG)
        sphere = _sphere_of(frame)
        return cls(
            matrix=BT709 if matrix_of(frame) == BT709 else BT601,
            states_matrix=is_tone_mapped or not _lacks_matrix(frame),
            primaries=BT709 if is_tone_mapped else first.primaries or UNSTATED,
            transfer=BT709 if is_tone_mapped else first.transfer or UNSTATED,
            sphere=sphere,
            loses_sphere=sphere is None and frame.side_data.get("SPHERICAL") is not None,
        )


def matrix_of(frame: VideoFrame) -> int:
    """The colour matrix that a player uses. If none is stated, it goes by the picture's size."""
    if not _lacks_matrix(frame):
        return frame.colorspace
    return BT709 if frame.width >= 1280 or frame.height > 576 else BT601


def _lacks_matrix(frame: VideoFrame) -> bool:
    return frame.colorspace == UNSTATED and not (frame.format.is_rgb or frame.format.has_palette)


def mark_as_sphere(path: Path, sphere: dict[str, object]) -> None:
    """Turn the title `SPHERE_PLACEHOLDER`, near the start of an MP4 file, into the mark."""
    tags = "".join(f"<GSpherical:{tag}>{value}</GSpherical:{tag}>" for tag, value in sphere.items())
    with path.open("r+b") as file:
        head, title = b"", b"name" + SPHERE_PLACEHOLDER.encode()
        while title not in head and (more := file.read(1 << 20)):
            head += more
        start = head.rindex(b"udta", 0, head.index(title))
        size = int.from_bytes(head[start - 4 : start], "big")
        file.seek(start)
        file.write((b"uuid" + _SPHERE_UUID + _SPHERE_XML.format(tags).encode()).ljust(size - 4))


def _sphere_of(frame: VideoFrame) -> dict[str, object] | None:
    mapping = cast("bytes | None", frame.side_data.get("SPHERICAL"))
    stereo = cast("bytes | None", frame.side_data.get("STEREO3D"))
    if mapping is None:
        return None
    projection, *angles = struct.unpack_from("4i", mapping)
    mode = _STEREO_MODES.get(struct.unpack_from("i", stereo)[0] if stereo else 0)
    if projection != _EQUIRECTANGULAR or mode is None:
        return None
    yaw, pitch, roll = (round(angle / (1 << 16)) for angle in angles)
    return {
        "Spherical": "true",
        "Stitched": "true",
        "StitchingSoftware": "stable-nms",
        "ProjectionType": "equirectangular",
        "StereoMode": mode,
        "InitialViewHeadingDegrees": yaw,
        "InitialViewPitchDegrees": pitch,
        "InitialViewRollDegrees": roll,
    }
