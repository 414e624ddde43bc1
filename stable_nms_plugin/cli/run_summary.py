"""What `stable-nms run` and `stable-nms render` print when they have finished."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .printing import say

if TYPE_CHECKING:
    from ..api.rendering import Rendered
    from ..engine.run_result import RunResult, VideoResult

_PROBLEMS_PRINTED, _FILES_PRINTED, _VIDEOS_PRINTED = 10, 4, 3


class _Figure(NamedTuple):
    title: str
    form: str
    is_detail: bool = False


_FIGURES = {
    "flicker": _Figure("Frames in which a box blinks", ".1%"),
    "jitter_pixels": _Figure("Shake of a box, in pixels", ".2f"),
    "still_moves": _Figure("Frames in which a still object's box moves", ".1%"),
    "mask_jitter": _Figure("Change of a mask from frame to frame", ".1%"),
    "keypoint_jitter": _Figure("Shake of a keypoint, as a share of its box", ".2%"),
    "jitter": _Figure("Shake of a box, as a share of its size", ".1%", is_detail=True),
    "lag": _Figure("Frames by which a box trails", ".2f", is_detail=True),
    "stray": _Figure("Largest correction of a moving box", ".0%", is_detail=True),
    "keypoint_lag": _Figure("Frames by which a keypoint trails", ".2f", is_detail=True),
    "keypoint_distance": _Figure("Mean correction of a keypoint", ".1%", is_detail=True),
}
_ROW = "{:44}{:>9}{:>9}{:>9}"


def print_run(result: "RunResult", blur: bool, verbose: bool) -> None:
    _print_work(result)
    if blur:
        _print_hidden(result.by_video)
    if verbose or not blur:
        _print_figures(result, verbose)
        if len(result.by_video) > 1:
            _print_videos(result.by_video, verbose)
    _print_problems(result)
    _print_files("Video", result.videos, verbose)
    _print_files("Detections", result.files, verbose)
    _print_files("Check it here", result.reviews, verbose)


def print_render(result: "Rendered") -> None:
    say(f"Wrote {result.frames:,} frames.", "bold")
    if result.review:
        _print_hidden([result])
    for line in result.notes:
        say(line, "yellow")
    say(f"Video: {result.video}")
    if result.review:
        say(f"Check it here: {result.review}")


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


def _print_hidden(videos: Sequence["VideoResult | Rendered"]) -> None:
    objects = sum(video.hidden_objects or 0 for video in videos)
    frames = sum(video.frames for video in videos)
    share = sum((video.hidden_share or 0) * video.frames for video in videos) / max(frames, 1)
    if share:
        what = f"{objects:,} object{'s' * (objects != 1)}" if objects else "boxes that have no ids"
        say(f"Hid {what}, which changed {share:.1%} of the picture on average.")
    else:
        say("Nothing was hidden, because there was no detection to hide.", "bold red")
    say("An object that the detector never finds is not hidden, so watch the video.")
    if any(video.has_sound for video in videos):
        say("The sound is kept unchanged, and a voice can identify a person.", "yellow")
    else:
        say("The output has no sound.")


def _print_figures(result: "RunResult", verbose: bool) -> None:
    say(_ROW.format("", "before", "after", "change"), "bold")
    for name, (title, form, is_detail) in _FIGURES.items():
        before, after = getattr(result.before, name), getattr(result.after, name)
        if (before is not None or after is not None) and (verbose or not is_detail):
            is_noise = format(before or 0, form) == format(0, form)
            change = "" if is_noise or after is None else f"{after / before - 1:+.0%}"
            say(_ROW.format(title, _cell(before, form), _cell(after, form), change).rstrip())
    say(
        f"Before is the detector's usual output. Boxes count from a score of {result.confidence:g}."
    )
    if verbose:
        say(f"The settings are {result.before.setting} before, and {result.after.setting} after.")


def _print_videos(videos: Sequence["VideoResult"], verbose: bool) -> None:
    if not verbose:
        say(f"The shakiest videos are {', '.join(v.name for v in videos[:_VIDEOS_PRINTED])}.")
        return
    say(f"\n{'':18}{'shake':>18}{'blinks':>18}", "bold")
    say(f"{'frames':>9}{'cuts':>9}" + f"{'before':>9}{'after':>9}" * 2 + "  video", "bold")
    rows = [
        f"{video.frames:>9,}{len(video.cuts):>9}"
        + "".join(
            _cell(getattr(side, name), ".1%")
            for name in ("jitter", "flicker")
            for side in (video.before, video.after)
        )
        + f"  {video.name}{' (broken)' * bool(video.problems)}"
        for video in videos
    ]
    say("\n".join([*rows, ""]))


def _print_problems(result: "RunResult") -> None:
    of_videos = {problem for video in result.by_video for problem in video.problems}
    for line in *(one for one in result.problems if one not in of_videos), *result.notes:
        say(line, "yellow")
    for video in result.by_video:
        if video.dropped:
            say(f"{video.dropped:,} frames were dropped, because there was no time.", "yellow")
        for problem in video.problems[:_PROBLEMS_PRINTED]:
            say(problem, "red")
        if (more := len(video.problems) - _PROBLEMS_PRINTED) > 0:
            say(f"There are {more:,} more such problems.", "red")


def _print_files(kind: str, paths: Sequence[Path], verbose: bool) -> None:
    named = paths if verbose else paths[:_FILES_PRINTED]
    more = len(paths) - len(named)
    if paths:
        say(f"{kind}: {', '.join(map(str, named))}" + f" and {more:,} more" * (more > 0))


def _cell(value: float | None, form: str) -> str:
    return f"{'n/a' if value is None else format(value, form):>9}"
