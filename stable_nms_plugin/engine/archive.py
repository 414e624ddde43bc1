"""The videos whose results a folder holds: which are new or changed, and what each is called."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.fingerprints import digest
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..io.results.formats import join_coco, split_coco
from ..storage.files import explained
from ..storage.folder import OutputFolder
from ..storage.old_formats import videos_of_format_2
from ..storage.records import VideoRecord
from .one_video import ALONE, Description, Outcome, Task, file_names, stamp_of
from .options import RunOptions

COCO_FILE = "detections.json"
_RESERVED = {ALONE, "run", "results"}
# Saving the record takes longer as it grows, so finished videos are published in batches.
_PAUSE_SECONDS, _PAUSE_FACTOR = 1.0, 20


class Archive:
    """One run's view of its output folder.

    Args:
        source: The path that the clips were found in, or None for a stream.

    Attributes:
        videos: The record of each video by name, including those that have left the source.
        tasks: The videos that are new, changed or were broken.
    """

    def __init__(
        self,
        folder: OutputFolder,
        clips: Sequence[Clip],
        source: Path | None,
        options: RunOptions,
        description: Description,
    ) -> None:
        self._folder, self._options, self._description = folder, options, description
        self._clips, self._is_stream = {clip.name: clip for clip in clips}, source is None
        self._has_coco, overwrite = "coco" in options["format"], options["overwrite"]
        identity = description.identity | {"data": self._data_identity(source)}
        had_results, known = bool(folder.written["files"]), folder.record["videos"]
        folder.begin(identity, overwrite, [COCO_FILE] * self._has_coco)
        self._keeps_last_run = overwrite and had_results  # until there is something to replace it
        if overwrite and not description.is_known:
            folder.parts.keep_only(())
        stems = {name: video["stem"] for name, video in known.items()}
        self.videos = {} if overwrite or not had_results else dict(known)
        if not self.videos:
            stems = {n: s for n, s in stems.items() if n in self._clips and s != ALONE}
            stems = stems if clips[1:] else {clips[0].name: ALONE}
        stems |= _new_stems([clip for clip in clips if clip.name not in stems], stems.values())
        self.tasks = [
            self._task(clip, stems[clip.name], number)
            for number, clip in enumerate(clips)
            if not self._is_done(clip)
        ]
        folder.let_grow([self._names(t)[form] for t in self.tasks for form in t.in_place])
        self._unpublished: list[Task] = []
        self._due = time.monotonic() + _PAUSE_SECONDS

    def add(self, task: Task, outcome: Outcome) -> None:
        name, record, folder = task.clip.name, outcome.record, self._folder
        if not outcome.files:
            for form in task.in_place:
                folder.remove(self._names(task)[form])
            if len(self._clips) == 1 and not self.videos.keys() - self._clips.keys():
                raise InputError(record["problems"][0])
            record = self.videos.get(name, record) | {"problems": record["problems"]}
        for form, path in outcome.files.items():
            alone = form == "coco" and {*self._clips, *self.videos} == {name}
            folder.stage(COCO_FILE if alone else path.name, path)
            record["joined"] |= alone
            record["files"] += [] if form == "coco" else [path.name]
            self._keeps_last_run = False
        self.videos[name] = record
        self._unpublished.append(task)
        self.publish_if_due()

    def publish_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.publish()

    def publish(self) -> None:
        """Put the files of the videos that have finished in place."""
        if self._unpublished and not self._keeps_last_run:
            start = time.monotonic()
            self._folder.publish(dict(self.videos))
            while self._unpublished:
                shutil.rmtree(self._unpublished.pop().folder, ignore_errors=True)
            now = time.monotonic()
            self._due = now + max(_PAUSE_SECONDS, _PAUSE_FACTOR * (now - start))

    def finish(self) -> None:
        """Put the shared file together, and drop the stored detections that no longer apply."""
        if self._keeps_last_run:
            raise InputError(next(iter(self.videos.values()))["problems"][0])
        self.publish()
        left = {n: v for n, v in self.videos.items() if n not in self._clips and v["frames"]}
        self.videos = {name: self.videos[name] for name in self._clips} | left
        read = {name: video for name, video in self.videos.items() if video["frames"]}
        is_joined = all(video["joined"] for video in read.values())
        if self._has_coco and read and not (is_joined and self._exists(COCO_FILE)):
            self._join(read)
        self._folder.publish(self.videos)
        # Output that was stored without a fingerprint serves only to continue an unfinished video.
        kept = [v for v in self.videos.values() if self._description.is_known]
        self._folder.parts.keep_only({video["key"] for video in kept})

    def _join(self, videos: dict[str, VideoRecord]) -> None:
        folder = self._folder
        parts = {n: file_names(v["stem"], self._options)["coco"] for n, v in videos.items()}
        # A video that was run alone, or by an earlier release, is only in the shared file.
        missing = {name for name, part in parts.items() if not self._exists(part)}
        if missing and self._exists(COCO_FILE):
            for name, content in split_coco(folder.path / COCO_FILE):
                if name in missing:
                    folder.write(parts[name], content.encode())
            folder.publish()
        staged = folder.stage(COCO_FILE)
        with explained(staged), staged.open("w", encoding="utf-8") as file:
            join_coco((folder.path / part for part in parts.values() if self._exists(part)), file)
        self.videos |= {name: video | {"joined": True} for name, video in videos.items()}

    def _data_identity(self, source: Path | None) -> str:
        """A folder may grow or move, but the results of quite other videos are not replaced."""
        written = self._folder.written
        if source is None:
            return digest(time.time_ns())  # a stream never gives the same frames again
        place = digest(str(source.resolve()))
        if "videos" in written["identity"] and self._adopt_format_2():
            written["identity"]["data"] = place
        stored = written["identity"].get("data", place)
        if stored != place and any(self._is_unchanged(c) for c in self._clips.values()):
            written["identity"]["data"] = place
        return place

    def _adopt_format_2(self) -> bool:
        """List the videos of such a folder, and say whether it may be a run on the same source.

        It has only one digest of all its videos. If any has changed, all are processed again.
        """
        written, videos = self._folder.written, self._folder.record["videos"]
        videos |= videos_of_format_2(self._folder.path / COCO_FILE, written)
        clips = [self._clips[name] for name in videos if name in self._clips]
        contents, stored = (
            [digest(*clip.files) for clip in clips],
            written["identity"].pop("videos"),
        )
        with suppress(InputError):
            if stored == digest(contents, [(clip.name, ClipReader(clip).rate) for clip in clips]):
                for clip, content in zip(clips, contents):
                    videos[clip.name]["content"] = content
        written["identity"]["data"] = stored
        return not videos or (len(videos) > 1 and bool(clips))

    def _is_unchanged(self, clip: Clip) -> bool:
        video = self._folder.record["videos"].get(clip.name)
        if video is None or not video["content"]:
            return False
        try:
            stamp = stamp_of(clip)
        except InputError:
            return False
        if video["stamp"] != stamp and video["content"] == digest(*clip.files):
            video["stamp"] = stamp
        return video["stamp"] == stamp

    def _is_done(self, clip: Clip) -> bool:
        video = self.videos.get(clip.name)
        if video is None or video["problems"] or not self._is_unchanged(clip):
            return False
        names = file_names(video["stem"], self._options)
        if video["joined"] and self._exists(COCO_FILE):
            names.pop("coco", None)
        return all(map(self._exists, names.values()))

    def _task(self, clip: Clip, stem: str, number: int) -> Task:
        names = file_names(stem, self._options)
        for name in names.values():
            self._folder.check_replaceable(name)
        # JSON Lines can be followed as they are written, unless that would destroy a whole result.
        last = self._folder.record["videos"].get(clip.name)
        follows = "jsonl" in names and (self._is_stream or not (last and last["frames"]))
        follows &= self._is_stream or not self._keeps_last_run
        return Task(clip, stem, self._folder.staging / str(number), ("jsonl",) * follows)

    def _names(self, task: Task) -> dict[str, str]:
        return file_names(task.stem, self._options)

    def _exists(self, name: str) -> bool:
        return name in self._folder.written["files"] and (self._folder.path / name).is_file()


def _new_stems(clips: Sequence[Clip], taken: Iterable[str]) -> dict[str, str]:
    """A video's name without its suffix or, where that would clash, with it."""
    used = {stem.casefold() for stem in (*taken, *_RESERVED)}
    whole = {clip.name: clip.name.replace("/", "-") for clip in clips}
    bare = {
        c.name: re.sub(r"\.\w+$", "", whole[c.name]) if c.video else whole[c.name] for c in clips
    }
    wanted, stems = Counter(stem.casefold() for stem in bare.values()), {}
    for name in whole:
        choices = [bare[name]] * (wanted[bare[name].casefold()] == 1)
        choices += [whole[name], f"{whole[name]}.{digest(name)[:8]}"]
        stems[name] = next(stem for stem in choices if stem.casefold() not in used)
        used.add(stems[name].casefold())
    return stems
