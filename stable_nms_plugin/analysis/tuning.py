"""Choose a setting on one half of the data, and report it on the other half."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import InputError
from ..core.frames import Frame
from ..engine.footage import Footage
from ..measures.accuracy import MatchedDetections
from ..measures.harm import harm
from ..measures.lag import lag
from ..measures.stability import headline
from ..pipeline.detector import Detector
from ..pipeline.settings import Setting
from ..video.options import RECORDING_DELAY
from .comparison import compare
from .record import Record, Trial, Tuning
from .samples import MIN_STRETCH, MIN_STRETCHES
from .study import Study
from .summary import confidence_for
from .verdict import LIMITS

_STABILISER_OPTIONS = ("", ":strength=0.5", ":strength=2", ":strength=4", ":hold=0", ":hold=10")
_SHORTEST_VIDEO = 2 * MIN_STRETCHES * MIN_STRETCH  # frames, if its halves in time must serve


@dataclass(frozen=True)
class Budget:
    """How much AP and recall, as fractions, a setting may lose against stock."""

    ap: float = 0
    recall: float = 0

    def __post_init__(self) -> None:
        if not (0 <= self.ap < 1 and 0 <= self.recall < 1):
            raise InputError(
                f"a budget is a fraction, such as 0.01 for one point; got {self.ap} and"
                f" {self.recall}"
            )

    def allows(self, trial: Trial, stock: Trial) -> bool:
        return trial["SE"] is not None and (
            (trial["AP"] or 0) >= (stock["AP"] or 0) - self.ap
            and (trial["recall"] or 0) >= (stock["recall"] or 0) - self.recall
        )


def check_footage(footage: Footage) -> None:
    """Refuse data that can't be tuned on, before the detector is loaded."""
    dataset, numbers = footage.dataset, footage.numbers
    long_video = dataset.moving and sum(map(footage.length, numbers)) >= _SHORTEST_VIDEO
    if not footage.labelled or not (len(numbers) > 1 or long_video):
        raise InputError(
            f"{dataset.path}: tune needs labels, and two or more images or videos, or one video of"
            f" {_SHORTEST_VIDEO} frames or more"
        )
    if not dataset.tracked:
        raise InputError(f"{dataset.path}: tune lowers the stability error, which needs tracks")


def search_space(detector: Detector, footage: Footage) -> list[Setting]:
    """Stock first, then other kinds of NMS and, for a video, the stabiliser's options."""
    if detector.gives_final_boxes and not footage.dataset.moving:
        raise InputError(
            "tune has no NMS to tune in this model, and the stabiliser's options need a video"
        )
    names = [detector.baseline] if detector.gives_final_boxes else _suppressions(detector)
    if footage.dataset.moving:
        method = "none" if detector.gives_final_boxes else "stable"
        delays = "", f":delay={RECORDING_DELAY}"
        names += [f"{method}+video{d}{options}" for d in delays for options in _STABILISER_OPTIONS]
    return list(map(Setting.parse, names))


def tune(study: Study, budget: Budget) -> Record:
    stock = study.frames(0)
    chooses, confidence = _first_half(stock), confidence_for(study.scoring, stock)
    stock = list(filter(chooses, stock))
    trials: list[Trial] = []
    for number, setting in enumerate(study.settings):
        frames = list(filter(chooses, study.frames(number)))
        trials.append(trial := _trial(study, setting.name, frames, confidence))
        trial["allowed"] = budget.allows(trial, trials[0])
        if trial["allowed"] and setting.video is not None:
            behind = lag(list(filter(chooses, study.raw_frames(number))), frames, confidence)
            late = harm(stock, frames, confidence)["late"]
            trial["allowed"] = (behind or 0) <= LIMITS["lag"] and (late or 0) <= LIMITS["late"]
    if trials[0]["SE"] is None:
        raise InputError("the stock detector finds nothing in the half of the data to choose on")
    _, chosen = min((trial["SE"], n) for n, trial in enumerate(trials) if trial["allowed"])
    tuning: Tuning = {
        "chosen": trials[chosen]["name"],
        "sequences": len({frame.sequence for frame in stock}),
        "budget": vars(budget),
        "trials": trials,
    }
    record = compare(study, [0, chosen], lambda frame: not chooses(frame), tuning)
    if len(study.footage.numbers) == 1:
        record["notes"].append(
            "The two halves are of one video, and may show the same objects. The result may not"
            " hold in other scenes."
        )
    return record


def _suppressions(detector: Detector) -> list[str]:
    """Only the last stage varies much, so the trials share their candidates."""
    stages, baseline = detector.stages, detector.baseline
    stock = stages[-1].stock.get("iou_threshold", 0.5)
    last = ["greedy", "soft"]
    for threshold in (stock, round(stock - 0.1, 3), round(stock + 0.1, 3)):
        if not 0 < threshold < 1:
            continue
        votes = [round(threshold - wider, 3) for wider in (0.15, 0.3) if threshold > wider]
        methods = [f"{m}:score={s}" for m in ("average", "average_iou") for s in ("max", "mean")]
        methods += ["stable", *(f"stable:vote_threshold={vote}" for vote in votes)]
        if threshold == stock:
            last += methods
        else:
            last += [f"{method}:iou_threshold={threshold}" for method in ["greedy", *methods]]
    starts = dict.fromkeys(f"{method}/" * (len(stages) - 1) for method in ("greedy", "stable"))
    own = [] if baseline == "greedy" else [baseline]
    return own + [start + end for start in starts for end in last]


def _first_half(frames: list[Frame]) -> Callable[[Frame], bool]:
    """Whether a frame is one to choose on. A single video is cut in two in time."""
    sequences = np.unique([frame.sequence for frame in frames])
    if len(sequences) > 1:  # shuffled, because data sets are often sorted by scene
        half = set(np.random.default_rng(0).permutation(sequences)[: len(sequences) // 2].tolist())
        return lambda frame: frame.sequence in half
    if frames[0].homography is not None or len(frames) < 2:
        raise InputError("tune could read only one image, and needs another to report on")
    middle = float(np.median([frame.index for frame in frames]))
    return lambda frame: frame.index < middle


def _trial(study: Study, name: str, frames: list[Frame], confidence: float | None) -> Trial:
    """The figures that the verdict reads: those of the confident boxes, and AP of all."""
    figures = headline(replace(study.scoring, score_threshold=confidence).trace(frames))
    matched = MatchedDetections(frames, study.scoring.score_threshold)
    return {
        "name": name,
        "SE": figures["SE"],
        "N": figures["N"],
        "recall": figures["recall"],
        "AP": matched.weighted_ap(np.ones(matched.sequences)),
        "allowed": False,
    }
