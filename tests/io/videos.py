"""Small video files of the kinds that cameras and editors write."""

import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest

av = pytest.importorskip("av")


def program(name):
    return shutil.which(name) or pytest.skip(f"needs the program {name}")


def ffmpeg(target, options, content=None):
    """Let FFmpeg's own command write a file. `content` is its standard input."""
    command = [program("ffmpeg"), "-v", "error", *options.split(), str(target)]
    subprocess.run(command, input=content or b"", check=True)
    return target


def pattern(seconds, rate=25, size="160x120", sound=False):
    """FFmpeg's options for a moving test picture, perhaps with a tone."""
    tone = "-f lavfi -i sine=sample_rate=48000" if sound else ""
    return f"-f lavfi -i testsrc2=s={size}:r={rate} {tone} -t {seconds}"


def moving(count, size=(64, 48)):
    """Frames of a noisy background whose top left corner is white."""
    noise = np.random.default_rng(0).integers(0, 90, (size[1], size[0], 3), np.uint8)
    frames = [np.roll(noise, n, 1) for n in range(count)]
    for frame in frames:
        frame[:16, :16] = 255
    return frames


def record(path, frames, codec="libx264", *, stamps=None, sound=None, seconds=0, prepare=None):
    """Write 25 frames a second, or frames at `stamps` in 25ths, with `seconds` of a tone."""
    options = {"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", container_options=options) as output:
        video = output.add_stream(codec, 25)
        context = video.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt = "yuv444p" if context.width % 2 else "yuv420p"
        if prepare:
            prepare(video)
        audio = sound and output.add_stream(sound, 48_000, layout="mono", bit_rate=64_000)
        for stamp, pixels in zip(stamps or range(len(frames)), frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 25)
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
        if audio:
            tone = np.sin(np.arange(48_000 * seconds, dtype=np.float32) / 20)[None] / 2
            frame = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = 48_000, 0, Fraction(1, 48_000)
            output.mux(audio.encode(frame) + audio.encode(None))
    return path


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def sound_of(path):
    """The codec of the sound, its length in seconds, and its loudness."""
    with av.open(str(path)) as container:
        track = container.streams.audio[0]
        samples = np.hstack([frame.to_ndarray() for frame in container.decode(track)])
        return track.codec_context.name, samples.shape[1] / track.codec_context.rate, samples.std()
