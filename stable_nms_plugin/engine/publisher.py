"""Putting the files of finished videos into the output folder, together with their records."""

import shutil
import time

from ..core.errors import InputError
from ..io.results.formats import join_coco, split_coco
from ..storage.files import explained
from .archive import Archive
from .naming import COCO_FILE, file_names
from .tasks import Outcome, Task

# Saving the record takes longer as it grows, so finished videos are published in batches.
_PAUSE_SECONDS, _PAUSE_FACTOR = 1.0, 20


class Publisher:
    """Takes the outcome of each of an archive's tasks. `finish` follows the last one."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._folder, self._videos = archive, archive.folder, archive.videos
        self._unpublished: list[Task] = []
        self._due = time.monotonic() + _PAUSE_SECONDS
        # Earlier results stay until there is something to replace them with.
        self._holds_back = archive.replaces_results

    def add(self, task: Task, outcome: Outcome) -> None:
        name, record = task.clip.name, outcome.record
        if outcome.files:
            for path in outcome.files.values():
                self._folder.stage(path.name, path)
            self._holds_back = False
        else:
            self._folder.drop_drafts(task.names_in_place)
            if self._archive.is_alone(name):
                raise InputError(record["problems"][0])
            record = self._videos.get(name, record) | {"problems": record["problems"]}
        self._videos[name] = record
        self._unpublished.append(task)
        self.publish_if_due()

    def publish_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.publish()

    def publish(self) -> None:
        if self._holds_back or not self._unpublished:
            return
        start, tasks = time.monotonic(), self._unpublished
        self._unpublished = []
        self._folder.publish(self._videos)
        for task in tasks:
            shutil.rmtree(task.folder, ignore_errors=True)
        now = time.monotonic()
        self._due = now + max(_PAUSE_SECONDS, _PAUSE_FACTOR * (now - start))

    def finish(self) -> None:
        """Put the shared file together, and drop the stored detections that no longer apply."""
        if self._holds_back:
            raise InputError(next(iter(self._videos.values()))["problems"][0])
        self.publish()
        self._sort_videos()
        if "coco" in self._archive.options["format"]:
            self._join()
        self._folder.publish(self._videos)
        # Output that was stored without a fingerprint serves only to continue an unfinished video.
        is_known = self._archive.description.is_known
        self._folder.parts.keep_only({v["key"] for v in self._videos.values() if is_known})

    def _sort_videos(self) -> None:
        """In the order of the source, followed by those that have left it but have results."""
        clips, videos = self._archive.clips, dict(self._videos)
        left = [name for name, video in videos.items() if name not in clips and video["frames"]]
        self._videos.clear()
        for name in *clips, *left:
            self._videos[name] = videos[name] | {"present": name in clips}

    def _join(self) -> None:
        folder, options = self._folder, self._archive.options
        read = {name: video for name, video in self._videos.items() if video["frames"]}
        is_joined = all(video["joined"] for video in read.values())
        if not read or (is_joined and (folder.has(COCO_FILE) or len(self._videos) == 1)):
            return
        shares = {name: file_names(video["stem"], options)["coco"] for name, video in read.items()}
        # A video that was run alone, or by an earlier release, is only in the shared file.
        missing = {name for name, share in shares.items() if not folder.has(share)}
        if missing and folder.has(COCO_FILE):
            for name, content in split_coco(folder.path / COCO_FILE):
                if name in missing:
                    folder.write(shares[name], content.encode())
            folder.publish()
        staged = folder.stage(COCO_FILE)
        with explained(staged), staged.open("w", encoding="utf-8") as file:
            join_coco((folder.path / share for share in shares.values() if folder.has(share)), file)
        self._videos |= {name: video | {"joined": True} for name, video in read.items()}
