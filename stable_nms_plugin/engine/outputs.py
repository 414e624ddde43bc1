"""The last step for one video of `run` or `render`: passing its frames to every sink."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from ..core.errors import InputError
from ..drawing.marks import DEFAULT_PARTS
from ..drawing.review import Review
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..io.media.streams import StreamReader
from ..io.media.video_writing import VideoWriter
from ..io.results.formats import WRITERS
from ..storage.files import explained
from ..storage.records import Cut, HiddenRecord, VideoRecord
from .recording import journal_sink
from .sinks import Look, drawn_video, hidden_video, result_file
from .steady_frame import Sink, SteadyFrame


@dataclass
class Outputs:
    """Writes a video's `files`, and fills in its `record`.

    Attributes:
        files: By format. With a `review` among them, the `video` hides the objects.
        parts: What the video draws otherwise, if not the default.
        sinks: The user's own.
        staging: A folder that exists only while this run owns the output folder.
    """

    clip: Clip
    reader: ClipReader | StreamReader
    files: dict[str, Path]
    record: VideoRecord
    look: Look
    parts: Collection[str] | None
    sinks: Sequence[Sink]
    staging: Path | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def uses_masks(self) -> bool:
        is_shown = "video" in self.files and "masks" in (self.parts or DEFAULT_PARTS)
        is_written = any(WRITERS[form].holds_masks for form in self._formats)
        return is_shown or is_written or bool(self.sinks)

    def write(self, frames: Iterator[SteadyFrame]) -> None:
        """Take all frames. The files are opened at the first, and are whole when this returns."""
        if (first := next(frames, None)) is None:
            return
        if self.staging and not self.staging.exists():  # a cluster's worker can outlive its run
            raise InputError(f"{self.clip.name}: its run has ended, so its files are not written")
        with ExitStack() as stack:
            sinks = [self._count, *self._file_sinks(stack, first), *self.sinks]
            for frame in chain([first], frames):
                for sink in sinks:
                    sink(frame)

    @property
    def _formats(self) -> list[str]:
        return [form for form in self.files if form in WRITERS]

    def _count(self, frame: SteadyFrame) -> None:
        if frame.shared_image.cut and self.record["frames"]:
            self.record["cuts"].append(Cut(frame=frame.number, time=round(frame.time, 3)))
        self.record["frames"] += 1

    def _file_sinks(self, stack: ExitStack, first: SteadyFrame) -> Iterator[Sink]:
        for form in self._formats:
            yield stack.enter_context(result_file(self.files[form], form, self.clip, self.look))
        must_be_closed = any(WRITERS[form].must_be_closed for form in self._formats)
        if must_be_closed and isinstance(self.reader, StreamReader):
            yield stack.enter_context(journal_sink(next(iter(self.files.values())).parent))
        if "video" in self.files:
            yield self._video_sink(stack, first)

    def _video_sink(self, stack: ExitStack, first: SteadyFrame) -> Sink:
        assert first.timed
        reader, appearance = self.reader, first.timed.appearance
        if appearance.loses_sphere:
            self.notes.append(
                f"{self.clip.name} is a 360-degree video with a projection that can't be written,"
                " so players will show its copy flat."
            )
        video = VideoWriter(
            self.files["video"],
            reader.rate,
            reader.sound,
            appearance,
            fragmented=isinstance(reader, StreamReader),
        )
        stack.callback(lambda: self.record.update({"sound": video.has_sound}))
        if "review" not in self.files:
            return stack.enter_context(drawn_video(video, self.parts or DEFAULT_PARTS, self.look))
        review = Review(self.look.classes, self.look.confidence)
        stack.callback(self._write_review, review)
        return stack.enter_context(hidden_video(video, review, self.look))

    def _write_review(self, review: Review) -> None:
        self.record["lost"] = [round(moment.time, 3) for moment in review.moments]
        self.record["hidden"] = HiddenRecord(objects=review.object_count, share=review.mean_share)
        page, path = review.page(self.clip.name, self.files["video"].name), self.files["review"]
        with explained(path):
            path.write_text(page, encoding="utf-8", errors="replace")
