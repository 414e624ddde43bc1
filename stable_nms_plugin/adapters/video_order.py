"""The stabiliser inside a framework's test loop, which delivers the frames of many videos."""

from collections import Counter, deque
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from ..core.boxes import Size
from ..core.detections import Detections
from ..core.errors import InputError
from ..pipeline.pipeline import Pipeline

Item = TypeVar("Item")


class VideoQueue(Generic[Item]):
    """Passes frames through a pipeline's stabiliser, and starts it anew with each video.

    Each frame comes with an item, which is the framework's own record of that frame. The item is
    returned together with the frame's steadied detections. With a delay, that happens in a later
    call, so `flush` must follow the last frame.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._waiting: deque[Item] = deque()
        self._video: Hashable = None
        self._counts: Counter[Hashable] = Counter()

    def update(
        self, item: Item, video: Hashable, index: int, detections: Detections, size: Size
    ) -> list[tuple[Item, Detections]]:
        """Take frame `index` of a video, counted from 0, and return the frames that are ready."""
        continues = video == self._video
        if index != self._counts[video] or (index > 0 and not continues):
            raise InputError(
                f"frame {index} of video {video} arrived out of order. The stabiliser needs all the"
                " frames of one video in a row, so do not shuffle them or split a video among ranks"
            )
        ready = [] if continues else self._end_video()
        self._video = video
        self._counts[video] += 1
        self._waiting.append(item)
        steady = self._pipeline.update(detections, size)
        return ready if steady is None else [*ready, (self._waiting.popleft(), steady)]

    def flush(self) -> list[tuple[Item, Detections]]:
        """Return the frames that are still waiting. The same videos may then be given again."""
        self._video = None
        self._counts.clear()
        return self._end_video()

    def _end_video(self) -> list[tuple[Item, Detections]]:
        return [(self._waiting.popleft(), steady) for steady in self._pipeline.flush()]


def frames_of_rank(videos: Sequence[Hashable], rank: int, ranks: int) -> list[int]:
    """The positions of the frames that one rank is to process, given the video of each frame.

    Every video goes whole to one rank, the longest first to the rank that has the least work.
    No frame is repeated as padding, so a rank may get fewer frames than another, or none.
    """
    loads, owners = [0] * ranks, {}
    for video, length in Counter(videos).most_common():
        owners[video] = loads.index(min(loads))
        loads[owners[video]] += length
    return [position for position, video in enumerate(videos) if owners[video] == rank]
