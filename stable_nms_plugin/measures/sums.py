"""Figures as sums, which add up over videos. A mean of each video's figure would not."""

from collections.abc import Iterable, Mapping, Sequence

#: By the name of each figure, a total and what it is divided by.
Sums = Mapping[str, Sequence[float]]

_LARGEST = ("stray", "keypoint_furthest")  # these are no means, but the most that was seen
#: The least that a total is divided by. It keeps a few noisy boxes from deciding a lag.
_LEAST_WEIGHTS = {"lag": 0.1}


def added(parts: Iterable[Sums]) -> dict[str, list[float]]:
    """A figure that a part could not measure is not among its sums."""
    sums: dict[str, list[float]] = {}
    for name, (total, weight) in (item for part in parts for item in part.items()):
        before, known = sums.get(name, (0.0, 0.0))
        sums[name] = (
            [max(before, total), 1] if name in _LARGEST else [before + total, known + weight]
        )
    return sums


def figure_of(sums: Sums, name: str) -> float | None:
    if name not in sums:
        return None
    total, weight = sums[name]
    return float(total / max(weight, _LEAST_WEIGHTS.get(name, 0))) if weight else 0.0
