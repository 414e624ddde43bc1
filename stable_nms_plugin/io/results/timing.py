"""Which frames a video has, when its result file mentions only some of them.

Results of every tenth frame are a video at a lower rate, not one in which objects keep vanishing.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...core.frames import Frame
from .reading import with_rows


def sampled_indices(frames: Sequence[Frame], lists_empty: bool, length: int) -> Sequence[int]:
    """The frames of a video of this length that the results were taken from.

    They are all of its frames, unless the results have a regular step. That step may vary by one,
    as it does when 30 frames a second become 12, and the last one may be shorter.
    """
    known = list(frames if lists_empty else with_rows(frames))
    indices = sorted({frame.index for frame in known})
    gaps = np.diff(indices)
    if len(gaps) < (1 if lists_empty else 2):
        return range(length)
    least = gaps[: max(len(gaps) - 1, 2)].min()
    usual = gaps[(gaps >= least) & (gaps <= least + 1)]
    # A lone object that is found in every second frame is more likely to flicker.
    flickers = least == 2 and not lists_empty and all(len(f.detections) == 1 for f in known)
    if (
        least == 1
        or flickers
        or len(usual) <= len(gaps) / 2
        or (len(usual) < 2 and not lists_empty)
    ):
        return range(length)
    step = usual.mean()
    places = [np.arange(indices[0], -0.5, -step), np.arange(indices[-1], length - 0.5, step)]
    places += [np.linspace(a, b, max(round((b - a) / step), 1) + 1) for a, b in pairwise(indices)]
    return np.unique(np.concatenate(places).round().astype(int)).tolist()


def lower_rate_note(
    path: Path, indices: Sequence[int], length: int, frames: str = "frames"
) -> list[str]:
    if len(indices) == length:
        return []
    step = (indices[-1] - indices[0]) / (len(indices) - 1)
    return [
        f"{path} has results for one in {round(step, 1):g} {frames}, so it is taken as a video at"
        " that lower rate, without the frames between."
    ]


def positions_near(positions: Iterable[int], length: int, margin: int) -> list[int]:
    """All positions, except those in the middle of a long run of empty frames."""
    near: list[int] = []
    for position in sorted({0, length - 1, *positions}):
        start = max(position - margin, near[-1] + 1 if near else 0)
        near += range(start, min(position + margin + 1, length))
    return near


def frames_at(frames: Sequence[Frame], indices: Sequence[int]) -> Iterator[Frame]:
    """The frames with these indices. One that the file leaves out is empty, at its likely time."""
    known = {frame.index: frame for frame in frames}
    model = frames[0] if frames else Frame(0, 0, None)
    nothing = model.detections[:0]
    for index, time in zip(indices, _times(frames, indices)):
        frame = known.get(index)
        found, size = (frame.detections, frame.size) if frame else (nothing, model.size)
        yield Frame(model.sequence, index, None, found, size=size, time=time)


def _times(frames: Sequence[Frame], indices: Sequence[int]) -> list[float | None]:
    """Times that do not increase, as after a spreadsheet has rounded them, are of no use."""
    timed = {frame.index: frame.time for frame in frames if frame.time is not None}
    if len(timed) < 2:
        return [timed.get(index) if len(indices) == 1 else None for index in indices]
    known, times = np.array(list(timed)), np.array(list(timed.values()))
    if (np.diff(times) <= 0).any():
        return [None] * len(indices)
    beyond = indices - np.clip(indices, known[0], known[-1])
    period = (times[-1] - times[0]) / (known[-1] - known[0])
    return (np.interp(indices, known, times) + beyond * period).round(9).tolist()
