"""The files of a stream, which can't be made again. They are written in their place.

Most formats are whole at any moment. For those that must be closed, the detections are also kept
in a journal, from which the next command writes them again if the recording was cut off.
"""

import logging
import mmap
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.fingerprints import digest
from ..io.dataset import Clip
from ..io.results.formats import WRITERS
from ..storage.cache import Cache
from ..storage.files import explained, parts_of
from ..storage.folder import RECORD, FolderBusy, OutputFolder
from ..storage.old_formats import read_folder_record
from ..storage.records import Unfinished, VideoRecord, new_video
from .archive import Archive
from .steady_frame import Sink, SteadyFrame
from .tasks import Task

_JOURNAL_SECONDS = 0.5
_log = logging.getLogger(__name__)


def start_recording(archive: Archive, task: Task) -> None:
    """Claim the task's files. It is called at the first frame, so a dead camera deletes nothing."""
    formats = {form: name for form, name in task.names.items() if form in WRITERS}
    record = new_video(task.stem)
    record["files"] = [name for form, name in task.names.items() if form != "coco"]
    about = archive.description
    record["unfinished"] = Unfinished(formats=formats, classes=about.classes, shown=about.shown)
    archive.folder.parts.keep_only(())
    archive.folder.start_recording(task.names_in_place, {task.clip.name: record})


@contextmanager
def journal_sink(out: Path) -> Iterator[Sink]:
    journal = _journal(out)

    def add(frame: SteadyFrame) -> None:
        journal.put(frame.without_pixels(), [frame.detections])

    try:
        yield add
    finally:
        journal.save()


def finish_recording(out: Path) -> None:
    """Close the files of a recording in this folder that was cut off, if there is one."""
    try:
        videos = read_folder_record(out / RECORD)["videos"] if (out / RECORD).is_file() else {}
    except InputError:  # it is not ours, or whoever opens the folder says what is wrong
        return
    if not any(video["unfinished"] for video in videos.values()):
        return
    with suppress(FolderBusy), OutputFolder(out, "run") as folder:
        folder.begin(folder.written["identity"])
        for name, video in folder.record["videos"].items():
            if video["unfinished"]:
                _close_files(folder, name, video, video["unfinished"])
        folder.publish()
        folder.parts.keep_only(())


def _close_files(folder: OutputFolder, name: str, video: VideoRecord, state: Unfinished) -> None:
    journal = _journal(folder.path)
    for form, file_name in state["formats"].items():
        path = folder.path / file_name
        with explained(path):
            if WRITERS[form].must_be_closed:
                _write_again(journal, folder.stage(file_name), form, Clip(name), state)
            elif path.is_file():
                _drop_partial_line(path)
    folder.publish()
    folder.settle_recording()
    video["frames"], video["joined"] = sum(1 for _ in journal.stored()), True
    video["problems"], video["unfinished"] = [f"{name}: the recording was cut off"], None
    _log.warning("The recording in %s was cut off. Its files have now been closed.", folder.path)


def _write_again(journal: Cache, path: Path, form: str, clip: Clip, state: Unfinished) -> None:
    with (
        path.open("w", encoding="utf-8", newline="") as file,
        closing(WRITERS[form](file, clip, state["classes"])) as writer,
    ):
        for frame in journal.stored():
            for found in journal.get(frame) or ():
                least = state["shown"] if writer.is_for_correcting else None
                writer.add(frame.with_detections(found.at_least(least)))


def _drop_partial_line(path: Path) -> None:
    if not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        length = content.rfind(b"\n") + 1
    os.truncate(path, length)


def _journal(out: Path) -> Cache:
    return Cache(parts_of(out, "run"), {0: digest("journal")}, ["steady"], _JOURNAL_SECONDS)
