"""From the options about data and motion to `Footage`."""

import os
import re
from dataclasses import replace
from pathlib import Path

from ..core.errors import MAX_FRAMES, InputError, check_limit
from ..io.discover import read_dataset
from ..io.media.addresses import is_stream
from .footage import Footage, Motion
from .in_memory import Images, dataset_of
from .options import DataOptions, PathLike


def footage_of(
    data: PathLike | Images,
    options: DataOptions,
    sweep: str | None = None,
    amounts: str | None = None,
) -> Footage:
    def refuse(*names: str, because: str) -> None:
        for name in names:
            if {**options, "sweep": sweep, "amounts": amounts}[name] is not None:
                raise InputError(f"--{name} can't take effect: {because}")

    labels, motion = (
        options["labels"],
        Motion("corners" if options["labels"] == "corners" else "tight"),
    )
    if sweep is None:
        refuse("amounts", because="there is no --sweep")
    else:
        refuse("camera", because="--sweep already moves the images")
        sweeps = tuple(dict.fromkeys(name.strip() for name in sweep.split(",")))
        steps = _numbers("--amounts", "1-32" if amounts is None else amounts)
        motion = replace(motion, sweeps=sweeps, amounts=steps)
    if options["camera"] is None:
        refuse("frames", "seed", because="there is no --camera")
    else:
        length, seed = options["frames"] or motion.length, options["seed"] or 0
        motion = replace(motion, camera=options["camera"], length=length, seed=seed)

    if is_stream(data):  # an address may hold a password, so it is not repeated
        raise InputError(
            "--data is a stream, but measuring needs to read its frames more than once. Record a"
            " part of it to a file first"
        )
    if isinstance(data, str | os.PathLike):
        events = None if options["events"] is None else _numbers("--events", options["events"])
        dataset = read_dataset(
            Path(data), options["split"], events, labels != "none", options["kind"], options["fps"]
        )
    else:
        refuse("split", "events", "kind", because="the data is in memory")
        dataset = dataset_of(data, options["fps"])
    if dataset.moving:
        refuse("camera", "sweep", because=f"{dataset.path} is video, which moves by itself")
    else:
        refuse("fps", because=f"{dataset.path} is still images")
    if labels == "none":
        dataset = dataset.without_labels()
    elif dataset.moving or dataset.classes is None:
        refuse("labels", because=f"{dataset.path} has no labelled stills to warp")
    chosen = options["images"]
    numbers = range(len(dataset.clips))[_slice(":" if chosen is None else chosen)]
    if not numbers:
        raise InputError(f"--images {chosen} leaves none of {len(dataset.clips)}")
    return Footage(dataset, motion, numbers)


def _numbers(option: str, text: str) -> tuple[float, ...]:
    numbers: list[float] = []
    for part in text.replace(" ", "").split(","):
        if (span := re.fullmatch(r"(\d+)-(\d+)", part)) and int(span[1]) <= int(span[2]):
            check_limit(int(span[2]), MAX_FRAMES, "as an end", option)
            numbers += range(int(span[1]), int(span[2]) + 1)
        elif re.fullmatch(r"-?\d*\.?\d+", part):
            numbers.append(float(part))
        else:
            raise InputError(f"{option} takes numbers and ranges, such as 1,2,40-60; got {part!r}")
    return tuple(sorted(set(numbers)))


def _slice(text: str) -> slice:
    if not re.fullmatch(r"(-?\d+)?:(-?\d+)?(:([1-9]\d*)?)?", text):
        raise InputError(f"--images takes a slice, such as :100 or 1::2; got {text!r}")
    return slice(*(int(part) if part else None for part in text.split(":")))
