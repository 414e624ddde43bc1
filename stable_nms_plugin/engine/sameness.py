"""Whether the videos that a run is given are those that its folder has results for."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.fingerprints import digest
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..storage.folder import OutputFolder
from ..storage.old_formats import videos_of_format_2
from ..storage.records import VideoRecord
from .naming import COCO_FILE


def stamp_of(clip: Clip) -> str:
    """Changes whenever the clip's files may have, and is quicker than reading them."""
    try:
        return digest(
            [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, clip.files)]
        )
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error


def is_unchanged(clip: Clip | None, video: VideoRecord) -> bool:
    """A clip that was only touched or copied gets its new stamp into `video`."""
    if clip is None or not video["content"]:
        return False
    try:
        stamp = stamp_of(clip)
    except InputError:
        return False
    if video["stamp"] != stamp and video["content"] == digest(*clip.files):
        video["stamp"] = stamp
    return video["stamp"] == stamp


def has_moved(clips: Mapping[str, Clip], videos: Mapping[str, VideoRecord]) -> bool:
    """Whether these clips are the last run's folder in another place, which may have grown."""
    expected = [
        (clips.get(name), video)
        for name, video in videos.items()
        if video["content"] and (video["present"] or name in clips)
    ]
    return bool(expected) and all(is_unchanged(clip, video) for clip, video in expected)


def adopt_format_2(folder: OutputFolder, clips: Mapping[str, Clip], place: str) -> None:
    """Give such a folder its list of videos and, if it may be a run on these clips, their place.

    It has only one digest of all its videos. If any has changed, all are processed again.
    """
    identity, videos = folder.written["identity"], folder.record["videos"]
    videos |= videos_of_format_2(folder.path / COCO_FILE, folder.written)
    known = [clips[name] for name in videos if name in clips]
    contents, stored = [digest(*clip.files) for clip in known], identity.pop("videos")
    with suppress(InputError):
        if stored == digest(contents, [(clip.name, ClipReader(clip).rate) for clip in known]):
            for clip, content in zip(known, contents):
                videos[clip.name]["content"] = content
    may_be_same = not videos or (len(videos) > 1 and bool(known))
    identity["data"] = place if may_be_same else stored
