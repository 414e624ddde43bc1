"""Whether one setting is really steadier than another.

Objects in one image move together, so images, not objects, are the independent samples.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

from ..core.boxes import Array
from .trajectories import Trajectories

RESAMPLES = 300
MIN_IMAGES = 10  # with fewer, a bootstrap's intervals are too narrow


def welch(new: Array, old: Array) -> float | None:
    """The thesis's test: the one-tailed p-value of `new` errors being lower than `old` ones."""
    if min(len(new), len(old)) < 2 or not (new.std() or old.std()):
        return None
    return float(stats.ttest_ind(new, old, equal_var=False, alternative="less").pvalue)


def paired(new: Trajectories, old: Trajectories) -> float | None:
    """The two-sided p-value of a change in SE over the objects that both settings found.

    It is a t-test of each image's summed change.
    """
    new, old = new.found, old.found
    _, rows_new, rows_old = np.intersect1d(new.keys, old.keys, return_indices=True)
    _, image = np.unique(new.sequences[rows_new], return_inverse=True)
    changes = np.bincount(image, new.error[rows_new] - old.error[rows_old])
    if len(changes) < MIN_IMAGES:
        return None
    return float(stats.ttest_1samp(changes, 0).pvalue) if changes.any() else 1.0


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Correct p-values for the number of comparisons, by Holm's method."""
    corrected: list[float | None] = [None] * len(p_values)
    known = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    highest = 0.0
    for rank, (p, index) in enumerate(known):
        corrected[index] = highest = min(1.0, max(highest, p * (len(known) - rank)))
    return corrected


def bootstrap(figure: Callable[[Array], float | None], sequences: Array) -> Array:
    """`figure(weights)` under resamples of the sequences, the same resamples at each call."""
    rng, length = np.random.default_rng(0), sequences.max() + 1
    draws = (rng.choice(sequences, len(sequences)) for _ in range(RESAMPLES))
    return np.array([figure(np.bincount(d, minlength=length).astype(float)) for d in draws], float)


def weighted_error(levels: list[Trajectories]) -> Callable[[Array], float | None]:
    """SE as a function of a weight for each sequence."""
    found = [(level.found.sequences, level.found.error) for level in levels]

    def error(weights: Array) -> float | None:
        means = [np.average(e, weights=weights[s]) for s, e in found if weights[s].any()]
        return float(np.mean(means)) if means else None

    return error


def effective_images(trajectories: Trajectories) -> float:
    """How many equal images the data is worth (Kish): a few crowded ones can hold most objects."""
    counts = np.bincount(trajectories.found.sequences)
    return float(counts.sum() ** 2 / max((counts**2).sum(), 1))


def interval(
    change: float, resampled: Array, images: float, level: float, comparisons: int
) -> tuple[float, float] | None:
    """An interval round `change` from the spread of its bootstrap, with Bonferroni's correction.

    `images` is their effective number. Percentiles would need tens of thousands of resamples to
    reach a grid's corrected level.
    """
    if images < 2 or not len(resampled) or np.isnan(resampled).mean() > 0.05:
        return None
    spread = np.nanstd(resampled, ddof=1) * np.sqrt(images / (images - 1))
    freedom = 1 / (1 / (images - 1) + 1 / (len(resampled) - 1))
    margin = float(stats.t.isf((1 - level) / 2 / comparisons, freedom) * spread)
    return change - margin, change + margin
