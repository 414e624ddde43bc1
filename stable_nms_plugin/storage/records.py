"""The content of `run.json`, which docs/files.md describes."""

from typing import TypedDict

#: Stands for the digest of a file that is being written in its place.
GROWING = "growing"


class Written(TypedDict):
    """What one command has written to a folder."""

    #: Fingerprints of all that tells its run from another.
    identity: dict[str, str]
    #: The digest of each file that was made under this identity.
    files: dict[str, list[str]]
    #: The digests of files that are ours but belong to no finished result. They may be deleted.
    leftovers: dict[str, list[str]]


class Unfinished(TypedDict):
    """What the next command needs to close the files of a recording that was cut off."""

    formats: dict[str, str]  # the name of each file of detections, by format
    classes: list[str] | None
    shown: float  # the lowest score that is drawn or hidden


class Cut(TypedDict):
    frame: int  # the first of the new shot, counted from 1 as in the MOT rows
    time: float


class HiddenRecord(TypedDict):
    objects: int
    share: float  # of the picture, on average


class VideoRecord(TypedDict):
    """What `run` knows about one video."""

    stem: str  # its files' names start with this
    files: list[str]  # none if it could not be read at all
    stamp: str  # a digest of the sizes and dates of its input
    content: str  # a digest of the input itself
    key: str  # the digest that its parts of the cache are named after
    joined: bool  # whether the shared detections.json has these results
    frames: int
    detected: int  # the frames that were not skipped
    dropped: int  # frames of a live source for which there was no time
    boxes: int  # those that were measured
    before: dict[str, float | None]
    after: dict[str, float | None]
    sums: dict[str, dict[str, list[float]]]  # what `before` and `after` are worked out from
    cuts: list[Cut]
    lost: list[float]  # the times that are most likely to show what --blur should hide
    hidden: HiddenRecord | None
    sound: bool
    problems: list[str]
    present: bool  # whether it was in the source at the last run
    unfinished: Unfinished | None


class FolderRecord(TypedDict):
    format: int
    commands: dict[str, Written]
    videos: dict[str, VideoRecord]


def new_video(stem: str) -> VideoRecord:
    return VideoRecord(
        stem=stem,
        files=[],
        stamp="",
        content="",
        key="",
        joined=False,
        frames=0,
        detected=0,
        dropped=0,
        boxes=0,
        before={},
        after={},
        sums={},
        cuts=[],
        lost=[],
        hidden=None,
        sound=False,
        problems=[],
        present=True,
        unfinished=None,
    )
