"""What the files of each video of a `run` are called."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..core.fingerprints import digest
from ..io.dataset import Clip
from ..io.results.formats import WRITERS
from .options import RunOptions

#: The stem of the files of a video that is run alone.
ALONE = "detections"
#: The file that all videos share.
COCO_FILE = "detections.json"
_RESERVED = {ALONE, "run", "results"}
_LONGEST_STEM = 220  # bytes, which leaves room for our suffixes within the usual limit of 255


def file_names(stem: str, options: RunOptions) -> dict[str, str]:
    """The name of each of a video's files, by format. Its share of detections.json is hidden."""
    names = {form: stem + WRITERS[form].suffix for form in options["format"]}
    if "coco" in names:
        names["coco"] = f".{names['coco']}"
    return names | (video_names(stem, options["blur"]) if options["video"] else {})


def video_names(stem: str, blur: bool) -> dict[str, str]:
    start = "" if stem == ALONE else f"{stem}."
    return {"video": f"{start}steady.mp4"} | ({"review": f"{start}review.html"} if blur else {})


def new_stems(clips: Sequence[Clip], taken: Iterable[str]) -> dict[str, str]:
    """A video's name without its suffix or, where that would clash, with it."""
    used = {stem.casefold() for stem in (*taken, *_RESERVED)}
    whole = {clip.name: _shortened(clip.name.replace("/", "-")) for clip in clips}
    bare = {
        c.name: re.sub(r"\.\w+$", "", whole[c.name]) if c.video else whole[c.name] for c in clips
    }
    wanted, stems = Counter(stem.casefold() for stem in bare.values()), {}
    for name in whole:
        choices = [bare[name]] if wanted[bare[name].casefold()] == 1 else []
        choices += [whole[name], f"{whole[name]}.{digest(name)[:8]}"]
        stems[name] = next(stem for stem in choices if stem.casefold() not in used)
        used.add(stems[name].casefold())
    return stems


def _shortened(name: str) -> str:
    """A name that is too long keeps its end, which has the file's own name."""
    encoded = name.encode(errors="surrogateescape")
    if len(encoded) <= _LONGEST_STEM:
        return name
    return f"{digest(name)[:8]}-{encoded[-_LONGEST_STEM // 2 :].decode(errors='ignore')}"
