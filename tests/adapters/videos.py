"""Short videos for the tests of the adapters."""

import pytest

av = pytest.importorskip("av")


def frames_of(path, count):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24") for _, frame in zip(range(count), video.decode(0))]


def write_video(path, frames):
    """Without loss, so that every decoder reads the same pixels."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream("ffv1", 25)
        (stream.height, stream.width), stream.pix_fmt = frames[0].shape[:2], "bgr0"
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())
    return path
