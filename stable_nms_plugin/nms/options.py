"""The operator's options, checked once where they enter.

This file is also compiled by TorchScript, so it keeps to that subset of Python.
"""

import math
from typing import NamedTuple, Optional

METHODS = ("greedy", "soft", "average", "average_iou", "stable")


class Options(NamedTuple):
    method: str
    iou_threshold: float
    overlap: str
    score: str
    score_threshold: Optional[float]
    max_output: Optional[int]
    class_agnostic: bool
    offset: float
    decay: str
    sigma: float
    vote_threshold: Optional[float]
    vote_rounds: int


def make_options(
    method: str = "stable",
    iou_threshold: float = 0.5,
    overlap: str = "iou",
    score: Optional[str] = None,
    score_threshold: Optional[float] = None,
    max_output: Optional[int] = None,
    class_agnostic: bool = False,
    offset: float = 0.0,
    decay: Optional[str] = None,
    sigma: Optional[float] = None,
    vote_threshold: Optional[float] = None,
    vote_rounds: Optional[int] = None,
) -> Options:
    """Fill in each method's defaults, and refuse what can't take effect. See `multi_nms`."""
    if method not in ["greedy", "soft", "average", "average_iou", "stable"]:
        raise ValueError(
            f"method must be greedy, soft, average, average_iou or stable; got {method}"
        )
    if not 0 <= iou_threshold <= 1:
        raise ValueError(f"iou_threshold must be from 0 to 1; got {iou_threshold}")
    if overlap not in ["iou", "min"]:
        raise ValueError(f"overlap must be iou, or min for the smaller area; got {overlap}")
    if score_threshold is not None and math.isnan(score_threshold):
        raise ValueError("score_threshold must be a number or None; got nan")
    if max_output is not None and (max_output < 0 or max_output != int(max_output)):
        raise ValueError(
            f"max_output must be a whole number from 0, or None for no limit; got {max_output}"
        )
    if offset != 0 and offset != 1:
        raise ValueError(f"offset must be 0, or 1 to add a pixel to each size; got {offset}")

    averages = method == "average" or method == "average_iou"
    if score is None:
        score = "mean" if averages else "max"
    elif score not in ["mean", "max"]:
        raise ValueError(f"score must be mean or max; got {score}")
    elif method == "soft" or (method == "greedy" and score == "mean"):
        raise ValueError(f"score={score} can't take effect with {method}: use an averaging method")

    if method != "soft" and (decay is not None or sigma is not None):
        raise ValueError(f"decay and sigma are for soft, and can't take effect with {method}")
    if decay is None:
        decay = "gaussian"
    if decay not in ["gaussian", "linear"]:
        raise ValueError(f"decay must be gaussian or linear; got {decay}")
    if sigma is None:
        sigma = 0.5
    elif decay == "linear" or not sigma > 0:
        raise ValueError(f"sigma must be above 0, and needs gaussian decay; got {sigma}, {decay}")

    if method != "stable" and (vote_threshold is not None or vote_rounds is not None):
        raise ValueError(f"vote_threshold and vote_rounds belong to stable, not to {method}")
    if vote_threshold is not None and not 0 <= vote_threshold < 1:
        raise ValueError(f"vote_threshold must be at least 0 and less than 1; got {vote_threshold}")
    if vote_rounds is None:
        vote_rounds = 2
    elif not 1 <= vote_rounds <= 100 or vote_rounds != int(vote_rounds):
        raise ValueError(f"vote_rounds must be a whole number from 1 to 100; got {vote_rounds}")

    return Options(
        method,
        float(iou_threshold),
        overlap,
        score,
        score_threshold,
        None if max_output is None else int(max_output),
        class_agnostic,
        float(offset),
        decay,
        float(sigma),
        vote_threshold,
        int(vote_rounds),
    )


def vote_floor(options: Options) -> float:
    """The IoU at which a vote's weight starts to rise from 0."""
    given = options.vote_threshold
    # Wider votes steady boxes more, but pull neighbouring objects together and cost recall.
    return max(options.iou_threshold - 0.05, 0.0) if given is None else float(given)


def check_shapes(boxes: list[int], scores: list[int], labels: list[int], extras: list[int]) -> None:
    if len(boxes) != 2 or boxes[1] != 4:
        raise ValueError(f"boxes must be (N, 4), as x1, y1, x2, y2; got shape {boxes}")
    if len(scores) != 1 or scores[0] != boxes[0]:
        raise ValueError(f"scores must be ({boxes[0]},), one for each box; got shape {scores}")
    if len(labels) != 1 or labels[0] != boxes[0]:
        raise ValueError(f"labels must be ({boxes[0]},), one for each box; got shape {labels}")
    if len(extras) < 1 or extras[0] != boxes[0]:
        raise ValueError(f"extras must have {boxes[0]} rows, one for each box; got shape {extras}")


def refuse_negative_scores(method: str) -> None:
    raise ValueError(
        f"{method} uses the scores as weights, so they can't be negative."
        " If they are logits, pass their sigmoid."
    )
