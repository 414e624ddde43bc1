"""Choose a setting on half of the images, and report it on the other half."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from ..measures.accuracy import MatchedDetections
from ..measures.stability import headline
from ..pipeline.detector import Detector
from ..pipeline.settings import Setting
from .comparison import compare
from .record import Record
from .study import Study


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

    def allows(self, trial: Record, stock: Record) -> bool:
        return trial["SE"] is not None and (
            trial["AP"] >= stock["AP"] - self.ap
            and trial["recall"] >= stock["recall"] - self.recall
        )


def search_space(detector: Detector) -> list[Setting]:
    """Stock first. Only the last stage varies much, so the trials share their candidates."""
    if detector.gives_final_boxes:
        raise InputError("tune has no NMS to tune in this model. Use compare with none+video")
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
    return [Setting.parse(name) for name in own + [start + end for start in starts for end in last]]


def tune(study: Study, budget: Budget) -> Record:
    sequences = np.unique([frame.sequence for frame in study.frames(0)])
    if len(sequences) < 2:
        raise InputError(
            "tune needs at least two images or videos: one to choose on, one to report"
        )
    # Shuffled, because data sets are often sorted by scene.
    choosing = set(np.random.default_rng(0).permutation(sequences)[: len(sequences) // 2].tolist())
    trials: list[Record] = []
    for number, setting in enumerate(study.settings):
        frames = [frame for frame in study.frames(number) if frame.sequence in choosing]
        matched = MatchedDetections(frames, study.scoring.score_threshold)
        ap = matched.weighted_ap(np.ones(matched.sequences))
        trials.append({"name": setting.name, "AP": ap} | headline(study.scoring.trace(frames)))
    if trials[0]["SE"] is None:
        raise InputError("the stock detector finds nothing in the images to choose on")
    for trial in trials:
        trial["allowed"] = budget.allows(trial, trials[0])
    chosen = min((n for n, t in enumerate(trials) if t["allowed"]), key=lambda n: trials[n]["SE"])
    tuning = {"chosen": trials[chosen]["name"], "sequences": len(choosing), "budget": vars(budget)}
    return compare(
        study, [0, chosen], set(sequences.tolist()) - choosing, tuning | {"trials": trials}
    )
