"""The source of `render`: a video's frames, each with the rows that a result file has for it."""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from ..core.boxes import Size, area, clip_to
from ..core.detections import Detections, Field, Kind
from ..core.errors import InputError
from ..core.frames import Frame
from ..core.overlap import overlaps
from ..io.dataset import Clip
from ..io.files import first_few
from ..io.results.converting import numbered_classes
from ..io.results.formats import open_results
from ..io.results.joining import join_names
from ..io.results.reading import with_rows
from ..io.results.segmentations import with_masks
from ..video.pixels.scene import Scene
from .classes import chosen_labels, with_labels
from .options import RenderOptions
from .steady_frame import SteadyFrame
from .stream import StreamFrame

_MASK_CELLS = 160
_MOST_OUTSIDE = 0.1  # the share of a file's boxes that may lie outside the picture
_TIME_SLACK = 0.5  # seconds by which a row's time may differ from its frame's
_MOST_MISTIMED = 0.5  # the share of frames that may be further off, as copied rows are
_SAME_OBJECT = 0.5  # the IoU from which a box without an id is of an object that is left out


class StoredDetections:
    """The rows of one video in a result file. A file that does not fit the video is refused.

    Attributes:
        classes: The name of each label.
        has_scores: Whether the file has any. Many trackers write -1 or 0 for "no score".
        notes: What was assumed about the file.
    """

    def __init__(self, path: Path, clip: Clip, size: Size, options: RenderOptions) -> None:
        self._path, self._clip, self._size, self._options = path, clip, size, options
        self._results = results = open_results(path, size, is_corrected=True)
        frames = results.frames[self._own_video()]
        self._frames = {frame.index: frame for frame in frames}
        self._numbers, names = numbered_classes(results)
        self.classes, self.notes = names or None, results.notes
        self._labels = chosen_labels(options["only"], self.classes)
        self._left_out = np.array(options["except_"] or (), np.int64)
        rows = Detections.concatenate(
            [Detections.none(), *(f.detections for f in with_rows(frames))]
        )
        self.has_scores = results.has_scores and bool((rows.scores > 0).any())
        self._check_options(rows)
        self._check_boxes(rows)

    def beside(self, frames: Iterable[StreamFrame]) -> Iterator[SteadyFrame]:
        scene, last, timed, mistimed = Scene(), -1, 0, 0
        for item in frames:
            last, stored = item.frame.index, self._frames.get(item.frame.index)
            if stored is not None and stored.time is not None:
                timed += 1
                mistimed += abs(stored.time - item.frame.seconds) > _TIME_SLACK
            if self._options["blur"]:  # for the review, in which a cut loses no object
                scene.look(item.image)
            yield SteadyFrame(
                video=item.source,
                number=last + 1,
                time=item.frame.seconds,
                image=item.image.pixels,
                detections=Detections.none() if stored is None else self._chosen(stored),
                raw=None,
                baseline=None,
                shared_image=item.image,
                timed=item.timed,
            )
        own_last = max(self._frames, default=-1)
        if own_last > last or (own_last < last and self._results.states_length):
            raise self._misfit(
                f"it ends at frame {own_last + 1}, and the video at frame {last + 1}"
            )
        if mistimed > _MOST_MISTIMED * timed:
            raise self._misfit("its frames have other times, so it was made at another frame rate")

    def _own_video(self) -> int:
        names = [PurePosixPath(clip.name) for clip in self._results.clips]
        (number,) = [0] if len(names) == 1 else join_names([self._clip.name], names)
        if number is None:
            raise self._misfit(f"its videos are {first_few(names) or 'none'}")
        return number

    def _chosen(self, frame: Frame) -> Detections:
        found = frame.detections
        if not len(found):
            return Detections.none()
        found = with_labels(found.with_values(labels=self._numbers[found.labels]), self._labels)
        found = found.at_least(self._options["confidence"])
        if found.ids is not None and len(self._left_out):
            is_out = np.isin(found.ids, self._left_out)
            on_top = overlaps(found, found[is_out]).max(1, initial=0) > _SAME_OBJECT
            found = found[~(is_out | (on_top & (found.ids < 0)))]
        found = with_masks(found, _MASK_CELLS, self._results.place)
        extras = [self._results.extras(row, frame.index) for row in found.rows.tolist()]
        return found.with_values(rows=None, fields={**_as_fields(extras), **found.fields})

    def _check_options(self, rows: Detections) -> None:
        if self._options["confidence"] is not None and not self._results.has_scores:
            raise InputError(f"--confidence can't take effect, because {self._path} has no scores")
        if len(unknown := np.setdiff1d(self._left_out, [] if rows.ids is None else rows.ids)):
            raise InputError(f"--except: {self._path} has no object with the id {unknown[0]}")

    def _check_boxes(self, rows: Detections) -> None:
        for size in {frame.size for frame in self._frames.values()} - {self._size}:
            if size is not None:
                sides = "{} × {} pixels, and the video's are {} × {}".format(*size, *self._size)
                raise self._misfit(f"its frames are {sides}")
        if not len(rows):
            return
        for row in rows.rows[(rows.boxes[:, 2:] < rows.boxes[:, :2]).any(1)][:1]:
            raise InputError(f"{self._results.place(row)}: this box ends before it starts")
        if rows.boxes.max() < 2:
            raise self._misfit("its boxes are fractions of the picture, and not pixels")
        if (area(clip_to(rows.boxes, self._size)) == 0).mean() > _MOST_OUTSIDE:
            raise self._misfit("many of its boxes lie outside the picture")

    def _misfit(self, cause: str) -> InputError:
        return InputError(f"{self._path} does not fit {self._clip.name}: {cause}")


def _as_fields(extras: list[dict[str, object]]) -> dict[str, Field]:
    """The further columns or keys. A number that some rows lack is NaN there."""
    fields = {}
    for name in dict.fromkeys(name for own in extras for name in own):
        values = [own.get(name) for own in extras]
        model = next((value for value in values if value not in (None, "")), None)
        try:
            blank = "" if isinstance(model, str) else np.full(np.shape(model), np.nan)  # type: ignore[arg-type]
            column = np.array([blank if value in (None, "") else value for value in values])
        except ValueError:  # they differ in shape
            column = np.fromiter(values, object, len(values))
        fields[name] = Field(column, Kind.AVERAGED if column.dtype.kind == "f" else Kind.LEADER)
    return fields
