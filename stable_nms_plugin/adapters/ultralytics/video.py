"""The stabiliser on the frames that an Ultralytics predictor takes from one source."""

from time import monotonic

from ultralytics.engine.predictor import BasePredictor
from ultralytics.engine.results import Results

from ...core.boxes import size_of
from ...core.detections import Detections
from ...core.frames import Frame
from ...video.driver import Driver
from ...video.options import StabilizerOptions
from ...video.pixels.image import FrameImage


class Video:
    """One file or stream, or the frames that the user passes to `track` one at a time."""

    def __init__(
        self, predictor: BasePredictor, path: str, stream: int, options: StabilizerOptions | None
    ) -> None:
        self.path, loader = path, predictor.dataset
        self._driver: Driver[None] = Driver(options)
        self._count, self._start = 0, monotonic()
        # Without a buffer, a stream drops the frames that arrive while the model is busy.
        self._is_live = loader.mode == "stream" and not getattr(loader, "buffer", False)
        rate = getattr(loader, "fps", None)
        rate = rate[stream] if isinstance(rate, list) else rate
        self._interval = predictor.args.vid_stride / rate if rate and rate > 0 else None

    def steady(self, found: Detections, result: Results) -> Detections:
        pixels = result.orig_img
        frame = Frame(0, self._count, None, found, size=size_of(pixels), time=self._time())
        self._count += 1
        image = FrameImage(pixels[..., 2::-1] if pixels.shape[2] > 1 else pixels[..., 0])
        ((_, steady),) = self._driver.add(None, frame, image)  # a delay has been refused
        return steady

    def _time(self) -> float | None:
        if self._is_live:
            return monotonic() - self._start
        return None if self._interval is None else self._count * self._interval
