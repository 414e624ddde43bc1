"""`stable-nms render`: make the video again from a result file, with no detector."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from typing_extensions import Unpack

from ..core.errors import InputError
from ..core.fingerprints import digest
from ..engine.naming import ALONE, video_names
from ..engine.options import SHOWN_CONFIDENCE, PathLike, RenderOptions
from ..engine.outputs import Outputs
from ..engine.recording import finish_recording
from ..engine.sinks import Look
from ..engine.sources import video_frames
from ..engine.steady_frame import Sink, SteadyFrame, users_sinks
from ..engine.stored_detections import StoredDetections
from ..engine.stream import Progress
from ..engine.threads import read_ahead
from ..io.media.reading import ClipReader
from ..io.media.streams import is_stream
from ..io.results.yolo import yolo_files
from ..storage.files import explaining_full_disk
from ..storage.folder import OutputFolder
from ..storage.records import new_video
from .keywords import takes
from .running import check_video_options, one_clip

_QUEUE = 4  # frames that are decoded ahead


@dataclass(frozen=True)
class Rendered:
    """What `render` wrote.

    Attributes:
        frames: The number of frames.
        video: The video with the detections drawn on it, or hidden.
        has_sound: Whether it has the sound of the input.
        review: With `blur`, the page for checking it.
        hidden_objects: With `blur`, how many objects that have an id are hidden.
        hidden_share: With `blur`, the mean share of the picture that is changed.
        notes: What else is worth knowing about the input and the folder.
    """

    frames: int
    video: Path
    has_sound: bool
    review: Path | None
    hidden_objects: int | None
    hidden_share: float | None
    notes: tuple[str, ...]


@takes(RenderOptions)
def render(
    data: PathLike,
    detections: PathLike,
    out: PathLike,
    *,
    sinks: Iterable[Sink] | None = None,
    progress: Progress | None = None,
    **options: Unpack[RenderOptions],
) -> Rendered:
    """Draw or hide the rows of a result file on a copy of its video, exactly as they are.

    Args:
        data: A video file, or a folder of frames.
        detections: A result file of that video, in any format that we read.
        out: The folder to write `steady.mp4` to.
        sinks: Functions that are each called with every `SteadyFrame`, in order.
        progress: Called as frames are done, with their number and the number expected.
    """
    check_video_options(options)
    if is_stream(data):
        raise InputError("render can't read a stream, since no result file would fit it")
    own_sinks, path, out = users_sinks(sinks), Path(detections), Path(out)
    finish_recording(path.parent)
    clip = one_clip(Path(data), options["fps"], "render")
    reader, record, names = ClipReader(clip), new_video(ALONE), video_names(ALONE, options["blur"])
    inputs = [*(yolo_files(path) or [path]), *clip.files]
    with (
        closing(read_ahead(video_frames(reader, clip), _QUEUE)) as frames,
        explaining_full_disk(out),
    ):
        if (first := next(frames, None)) is None:
            raise InputError(next(iter(reader.problems), f"{clip.name}: no frame was read"))
        stored = StoredDetections(path, clip, first.image.size, options)
        look = Look(stored.classes, _lowest_shown(stored, options))
        identity = {"data": digest(*inputs), "options": digest(options | {"overwrite": False})}
        with OutputFolder(out, "render", inputs) as folder:
            folder.begin(identity, options["overwrite"], names.values())
            files = {form: folder.stage(name) for form, name in names.items()}
            outputs = Outputs(clip, reader, files, record, look, options["draw"], own_sinks)
            outputs.write(_counted(stored.beside(chain([first], frames)), reader, progress))
            folder.publish()
            exposed = folder.exposure_notes() if options["blur"] else []
    hidden = record["hidden"]
    return Rendered(
        frames=record["frames"],
        video=out / names["video"],
        has_sound=record["sound"],
        review=out / names["review"] if hidden else None,
        hidden_objects=hidden["objects"] if hidden else None,
        hidden_share=hidden["share"] if hidden else None,
        notes=(*stored.notes, *reader.notes, *reader.problems, *outputs.notes, *exposed),
    )


def _lowest_shown(stored: StoredDetections, options: RenderOptions) -> float | None:
    """Of the rows that `confidence` has left."""
    if options["blur"] or options["confidence"] is not None or not stored.has_scores:
        return None
    return SHOWN_CONFIDENCE


def _counted(
    frames: Iterable[SteadyFrame], reader: ClipReader, progress: Progress | None
) -> Iterator[SteadyFrame]:
    for done, frame in enumerate(frames, 1):
        yield frame
        if progress:
            progress(done, max(reader.length, done) if reader.length else None)
