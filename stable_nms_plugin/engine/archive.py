"""The videos whose results a folder holds, and those of them that a run must process."""

import time
from collections.abc import Sequence
from pathlib import Path

from ..core.fingerprints import digest
from ..io.dataset import Clip
from ..storage.folder import OutputFolder
from ..storage.records import VideoRecord
from .naming import ALONE, COCO_FILE, file_names, new_stems
from .options import RunOptions
from .sameness import adopt_format_2, has_moved, is_unchanged
from .tasks import Description, Task


class Archive:
    """One run's view of its output folder. The constructor refuses a folder of another run.

    Args:
        source: The path that the clips were found in, or None for a stream.
        redo: Whether to process finished videos too, because a user's sinks want their frames.

    Attributes:
        clips: The videos of the source, by name.
        videos: The record of each video by name, including those that have left the source.
        tasks: The videos that are new, changed or were broken.
        replaces_results: Whether the folder holds results that this run starts again.
    """

    def __init__(
        self,
        folder: OutputFolder,
        clips: Sequence[Clip],
        source: Path | None,
        options: RunOptions,
        description: Description,
        redo: bool = False,
    ) -> None:
        self.folder, self.options, self.description = folder, options, description
        self.clips = {clip.name: clip for clip in clips}
        self._is_stream = source is None
        self._begin(source)
        has_results = bool(folder.written["files"])
        self.replaces_results = has_results and options["overwrite"]
        keeps_results = has_results and not options["overwrite"]
        self.videos: dict[str, VideoRecord] = dict(folder.record["videos"] if keeps_results else {})
        stems = self._stems()
        self.tasks = [
            self._task(clip, stems[clip.name], number)
            for number, clip in enumerate(clips)
            if redo or not self._is_done(clip)
        ]

    def is_alone(self, name: str) -> bool:
        return {*self.clips, *self.videos} == {name}

    def _begin(self, source: Path | None) -> None:
        folder, description, options = self.folder, self.description, self.options
        # A stream never gives the same frames again.
        place = digest(time.time_ns() if source is None else str(source.resolve()))
        if "videos" in folder.written["identity"]:
            adopt_format_2(folder, self.clips, place)
        places = [place]
        stored_place = folder.written["identity"].get("data", place)
        if source and stored_place != place and has_moved(self.clips, folder.record["videos"]):
            places.append(stored_place)
        identity, *aliases = (
            settings | {"data": one}
            for settings in (description.identity, description.former_identity)
            for one in places
        )
        shared = [COCO_FILE] if "coco" in options["format"] else []
        folder.begin(identity, options["overwrite"], shared, aliases)
        if options["overwrite"] and not description.is_known:
            folder.parts.keep_only(())

    def _stems(self) -> dict[str, str]:
        """A video keeps its stem for good, even when the run is started again."""
        stems = {name: video["stem"] for name, video in self.folder.record["videos"].items()}
        if not self.videos and len(self.clips) == 1:
            return dict.fromkeys(self.clips, ALONE)
        if not self.videos:
            stems = {n: stem for n, stem in stems.items() if n in self.clips and stem != ALONE}
        unnamed = [clip for name, clip in self.clips.items() if name not in stems]
        return stems | new_stems(unnamed, stems.values())

    def _is_done(self, clip: Clip) -> bool:
        video = self.videos.get(clip.name)
        if video is None or video["problems"] or not is_unchanged(clip, video):
            return False
        names = file_names(video["stem"], self.options)
        if video["joined"] and self.folder.has(COCO_FILE):
            names.pop("coco", None)
        if video["hidden"] is None:  # it is of an earlier format, which had no such page
            names.pop("review", None)
        return all(map(self.folder.has, names.values()))

    def _task(self, clip: Clip, stem: str, number: int) -> Task:
        names = file_names(stem, self.options)
        if "coco" in names and self.is_alone(clip.name):
            names["coco"] = COCO_FILE
        for name in names.values():
            self.folder.check_replaceable(name)
        in_place: tuple[str, ...] = ()
        if self._is_stream:
            in_place = tuple(names)
        elif "jsonl" in names and not (self.replaces_results or self.folder.has(names["jsonl"])):
            in_place = ("jsonl",)  # so that it can be followed, where that destroys no result
        return Task(clip, stem, names, self.folder.staging / str(number), in_place)
