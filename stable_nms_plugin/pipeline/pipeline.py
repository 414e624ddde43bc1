"""The route from candidates to final detections: pool the views, and suppress."""

from collections.abc import Callable, Sequence

from ..core.boxes import Array, Size, area, clip_to, size_of
from ..core.detections import Detections
from .settings import DENSE_HEAD, NO_NMS, Setting, Stage
from .suppression import suppress_detections
from .views import pool, view_warps


class Pipeline:
    """One setting, for a detector with these stages.

    `detect` takes an image through the steps that need no other frame. A host that runs its own
    loop calls `make_views` and `merge` instead. For a video, each frame's result then goes to a
    `Driver`.
    """

    def __init__(self, setting: Setting | str, stages: Sequence[Stage] = (DENSE_HEAD,)) -> None:
        self.setting = Setting.parse(setting) if isinstance(setting, str) else setting
        self.plan, self.stage = self.setting.plan(stages), stages[-1]

    def detect(
        self, image: Array, find: Callable[[list[Array]], Sequence[Detections]]
    ) -> Detections:
        """`find` gives the candidates in each of a list of images."""
        return self.merge(find(self.make_views(image)), size_of(image))

    def make_views(self, image: Array) -> list[Array]:
        """The images that the detector must see. The first is `image` itself."""
        _, *warps = view_warps(size_of(image), self.setting.views)
        return [image, *(warp.apply(image) for warp in warps)]

    def merge(self, candidates: Sequence[Detections], size: Size) -> Detections:
        """One image's detections, from the candidates of each view in that view's coordinates."""
        stage, spec = self.stage, self.plan[-1]
        if len(candidates) > 1:
            kept = pool(candidates, size, stage, spec).at_least(stage.score_floor)
        elif spec == NO_NMS:
            return candidates[0]
        else:
            kept = suppress_detections(candidates[0], stage.options(spec))
        if stage.clips_output or (stage.clips_candidates and len(candidates) > 1):
            kept = kept.with_values(boxes=clip_to(kept.boxes, size))
            if stage.drops_empty_boxes:
                kept = kept[area(kept.boxes) > 0]
        return kept
