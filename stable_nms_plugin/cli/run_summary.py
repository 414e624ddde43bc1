"""What `stable-nms run` prints when it has finished."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .printing import say

if TYPE_CHECKING:
    from ..engine.run_result import RunResult, VideoResult

_PROBLEMS_PRINTED = _FILES_PRINTED = 10
# Each figure's title and its number of decimals.
_FIGURES = {
    "flicker": ("flicker", 3),
    "jitter": ("jitter (box sizes)", 3),
    "jitter_pixels": ("jitter (pixels)", 2),
    "lag": ("lag (frames)", 2),
    "stray": ("furthest stray (box sizes)", 2),
    "mask_jitter": ("mask jitter", 4),
    "keypoint_jitter": ("keypoint jitter", 4),
    "keypoint_lag": ("keypoint lag (frames)", 2),
    "keypoint_distance": ("keypoint distance (box sizes)", 3),
}
_ALWAYS_PRINTED = ("flicker", "jitter", "lag")


def print_run(result: "RunResult", blur: bool) -> None:
    _print_work(result)
    _print_figures(result)
    if len(result.by_video) > 1:
        _print_videos(result.by_video)
    of_videos = {problem for video in result.by_video for problem in video.problems}
    for line in (
        *(problem for problem in result.problems if problem not in of_videos),
        *result.notes,
    ):
        say(line, "yellow")
    for video in result.by_video:
        if video.dropped:
            say(f"{video.dropped:,} frames were dropped, because the detector was busy.", "yellow")
        if video.problems:
            say("\n".join(_first(video.problems, _PROBLEMS_PRINTED, "problems")), "red")
    for kind, paths in ("Video", result.videos), ("Detections", result.files):
        if paths:
            say("\n".join(_first([f"{kind}: {path}" for path in paths], _FILES_PRINTED, "files")))
    if blur:
        _print_what_to_check(result.by_video)


def _print_work(result: "RunResult") -> None:
    kept = sum(not video.is_new for video in result.by_video)
    frames = sum(video.frames for video in result.by_video if video.is_new)
    place = f" on {result.device}" if result.device else ""
    lines = [f"Processed {frames:,} frames{place}."]
    if kept:
        which = f"{kept:,} unchanged videos" if kept > 1 else "an unchanged video"
        lines.append(f"The earlier results of {which} were kept; --overwrite replaces them.")
    elif result.reused:
        lines.append(f"The detections of {result.reused:,} came from an earlier run.")
    elif result.detected < frames:
        lines.append(f"The detector ran on {result.detected:,} of them.")
    say(" ".join(lines), "bold")
    say(
        f"Before is {result.before.setting}, and after is {result.after.setting}. The figures are"
        f" for boxes that score {result.confidence:g} or more.\n"
    )


def _print_figures(result: "RunResult") -> None:
    say(f"{'':30}{'before':>9}{'after':>9}{'change':>9}", "bold")
    for name, (title, decimals) in _FIGURES.items():
        before, after = getattr(result.before, name), getattr(result.after, name)
        if before is not None or after is not None or name in _ALWAYS_PRINTED:
            is_noise = not round(before or 0, decimals)
            change = "" if is_noise or after is None else f"{after / before - 1:+.0%}"
            say(f"{title:30}{_cell(before, decimals)}{_cell(after, decimals)}{change:>9}".rstrip())
    say()


def _print_videos(videos: Sequence["VideoResult"]) -> None:
    say(f"{'':18}{'jitter':>18}{'flicker':>18}", "bold")
    say(f"{'frames':>9}{'cuts':>9}" + f"{'before':>9}{'after':>9}" * 2 + "  video", "bold")
    rows = [
        f"{video.frames:>9,}{len(video.cuts):>9}"
        + "".join(
            _cell(getattr(side, name), 3)
            for name in ("jitter", "flicker")
            for side in (video.before, video.after)
        )
        + f"  {video.name}{' (broken)' * bool(video.problems)}"
        for video in videos
    ]
    say("\n".join([*rows, ""]))


def _print_what_to_check(videos: Sequence["VideoResult"]) -> None:
    if any(video.has_sound for video in videos):
        say("The sound is kept unchanged, and a voice can identify a person.", "yellow")
    else:
        say("The output has no sound.")
    say("An object that the detector never finds is not hidden, so watch the video.")
    for video in videos:
        if video.lost:
            times = ", ".join(f"{time // 60:.0f}:{time % 60:04.1f}" for time in video.lost)
            say(
                f"In {video.name}, an object was lost at these times, so check them: {times}",
                "bold",
            )
    if not any(video.lost for video in videos):
        say("No object was lost.")


def _cell(value: float | None, decimals: int) -> str:
    return f"{'n/a' if value is None else f'{value:.{decimals}f}':>9}"


def _first(lines: Sequence[str], count: int, kind: str) -> list[str]:
    more = len(lines) - count
    return [*lines[:count], *[f"There are {more:,} more such {kind}."] * (more > 0)]
