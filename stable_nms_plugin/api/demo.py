"""The demo, on public-domain portraits that two dependencies ship."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..analysis import comparison
from ..core.options import filled
from ..engine.footage import Footage, Motion
from ..engine.options import StudyOptions
from ..engine.run_result import RunResult
from ..engine.stream import Progress
from ..io.dataset import Picture, stills
from ..io.media.images import read_image
from ..io.media.video_writing import write_video
from ..pipeline.settings import parse_settings
from ..sequences import Warp
from ..sequences.camera import Exposure
from .measuring import make_study, run_study
from .results import Results
from .running import run

_PORTRAITS = {
    "matplotlib": "mpl-data/sample_data/grace_hopper.jpg",
    "skimage": "data/astronaut.png",
}
_WARPS = 40
_VIDEO_FRAMES, _VIDEO_RATE = 75, 25


def compare_on_portraits(out: Path, overwrite: bool, progress: Progress) -> Results:
    dataset = stills(Path("portraits"), [Picture(path) for path in _portraits()], None)
    footage = Footage(dataset, Motion(small=True, length=_WARPS), range(len(dataset.clips)))
    options = filled(StudyOptions, {"overwrite": overwrite}, "demo")
    settings = parse_settings("greedy,average,stable")
    study = make_study("mtcnn", footage, lambda model: settings, options)
    return run_study("compare", study, comparison.compare, out, options, progress)


def steady_a_portrait(out: Path, overwrite: bool, progress: Progress) -> RunResult:
    """Film a portrait with a simulated camera that sways, and steady the face's box."""
    photo = read_image(_portraits()[0])
    angles = np.linspace(0, 2 * np.pi, _VIDEO_FRAMES, endpoint=False)
    frames = (
        Exposure(Warp(12 * np.sin(angle), 4 * np.cos(angle))).record(photo, seed)
        for seed, angle in enumerate(angles)
    )
    with tempfile.TemporaryDirectory() as folder:
        write_video(video := Path(folder, "portrait.mp4"), frames, _VIDEO_RATE)
        return run("mtcnn", video, out, overwrite=overwrite, progress=progress)


def _portraits() -> list[Path]:
    """scikit-image's portrait comes with the `demo` extra; matplotlib's is always there."""
    found = ((find_spec(package), name) for package, name in _PORTRAITS.items())
    return [Path(spec.origin).parent / name for spec, name in found if spec and spec.origin]
