"""The results of `compare`."""

from typing import Any

from ..pipeline.settings import Setting
from .examples import most_moved
from .study import Study
from .summary import summarise_runs


def compare(study: Study, chosen: list[int] | None = None, sequences: Any = None) -> dict[str, Any]:
    """Sum up a study that has run: all its settings and sequences, or only those given."""
    footage = study.footage

    def frames(setting: int) -> Any:
        return [f for f in study.frames(setting) if sequences is None or f.sequence in sequences]

    numbers = {study.settings[n].name: n for n in chosen or range(len(study.settings))}
    results = study.record() | summarise_runs(
        ((name, frames(number)) for name, number in numbers.items()),
        study.scoring,
        footage.dataset.classes,
        None if footage.dataset.moving else footage.motion,
    )
    shown = results["shown"] = results["best"] or list(numbers)[-1]
    results["examples"] = most_moved(
        frames(0), frames(numbers[shown]), footage, results["confidence"], study.detector.classes
    )
    results["snippet"] = (
        _snippet(study, study.settings[numbers[shown]]) if results["best"] else None
    )
    return results


def _snippet(study: Study, setting: Setting) -> str:
    lines = study.detector.snippet(setting.for_one_frame())
    if setting.video is not None:
        options = ", ".join(f"{name}={value}" for name, value in setting.video)
        lines += f"\n# and once a frame, on its output: VideoStabilizer({options}).update(...)"
    return lines
