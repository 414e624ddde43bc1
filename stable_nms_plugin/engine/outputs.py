"""The last steps for one video of `run`: steadying its frames, and passing them to every sink."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from ..drawing.blur import Blurring
from ..drawing.marks import DEFAULT_PARTS
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..io.media.streams import StreamReader
from ..io.media.video_writing import VideoWriter
from ..io.results.formats import WRITERS
from ..storage.records import Cut, VideoRecord
from .job import Job, Keeper
from .options import RunOptions
from .recording import journal_sink
from .run_figures import BeforeAndAfter
from .sinks import blurred_video, drawn_video, result_file
from .stabilise import Stabilise
from .stream import Sink, StreamFrame


class Outputs:
    """Writes a video's `files`, which are by format, and fills in its `record`."""

    def __init__(
        self,
        job: Job,
        options: RunOptions,
        clip: Clip,
        reader: ClipReader | StreamReader,
        files: dict[str, Path],
        record: VideoRecord,
    ) -> None:
        self._job, self._options, self._clip, self._reader = job, options, clip, reader
        self._files, self._record = files, record
        self.notes: list[str] = []

    def write(self, detected: Iterator[StreamFrame]) -> None:
        """Take all frames. The files are opened at the first, and are whole when this returns."""
        if (first := next(detected, None)) is None:
            return
        stabilise = Stabilise({0: (-1, self._job.driver())})
        keep, measures = Keeper(self._job), BeforeAndAfter(self._job)
        with ExitStack() as stack:
            sinks = [self._count, measures.add, *self._file_sinks(stack, first)]
            for item in stabilise(chain([first], detected)):
                item.frame = item.frame.with_detections(keep(item.steady[0]))
                for sink in sinks:
                    sink(item)
        self._record["before"], self._record["after"] = measures.figures()
        self._record["detected"], self._record["boxes"] = measures.measured, measures.boxes

    def _count(self, item: StreamFrame) -> None:
        if item.image.cut and self._record["frames"]:
            cut = Cut(frame=item.frame.index + 1, time=round(item.frame.seconds, 3))
            self._record["cuts"].append(cut)
        self._record["frames"] += 1

    def _file_sinks(self, stack: ExitStack, first: StreamFrame) -> Iterator[Sink]:
        for form in self._options["format"]:
            yield stack.enter_context(result_file(self._files[form], form, self._clip, self._job))
        must_be_closed = any(WRITERS[form].must_be_closed for form in self._options["format"])
        if must_be_closed and isinstance(self._reader, StreamReader):
            yield stack.enter_context(journal_sink(next(iter(self._files.values())).parent))
        if "video" in self._files:
            yield self._video_sink(stack, first)

    def _video_sink(self, stack: ExitStack, first: StreamFrame) -> Sink:
        job, reader, record = self._job, self._reader, self._record
        assert first.timed
        appearance = first.timed.appearance
        if appearance.loses_sphere:
            self.notes.append(
                f"{self._clip.name} is a 360-degree video with a projection that can't be written,"
                " so players will show its copy flat."
            )
        video = VideoWriter(
            self._files["video"],
            reader.rate,
            reader.sound,
            appearance,
            fragmented=isinstance(reader, StreamReader),
        )
        stack.callback(lambda: record.update({"sound": video.has_sound}))
        if not self._options["blur"]:
            parts = self._options["draw"] or DEFAULT_PARTS
            return stack.enter_context(drawn_video(video, parts, job))
        blurring: Blurring = Blurring(job.confidence)
        stack.callback(lambda: record["lost"].extend(round(t, 3) for t in blurring.lost))
        return stack.enter_context(blurred_video(video, blurring, job))
