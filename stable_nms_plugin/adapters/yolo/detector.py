"""The route from a YOLO network's output to detections, whichever library runs the network."""

from collections.abc import Sequence
from itertools import islice

from ...core.boxes import Array, Size, area, size_of
from ...core.detections import Detections
from ...pipeline.detector import Detector
from ...pipeline.pipeline import Pipeline
from ...pipeline.settings import Plan, Setting
from .head import Head, Output, candidate_floor
from .letterbox import Letterbox
from .masks import box_masks, share_prototypes


class YoloDetector(Detector):
    """An adapter supplies `head`, `letterbox` and `forward`."""

    head: Head
    #: Whether the model was exported with its NMS inside.
    holds_nms = False

    def letterbox(self, size: Size) -> Letterbox:
        raise NotImplementedError

    def forward(self, canvases: Sequence[Array]) -> list[Output]:
        """Run the network on letterboxed RGB images, which all have the same size."""
        raise NotImplementedError

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        letterbox = self.letterbox(size_of(image))
        (output,) = self.forward([letterbox.apply(image)])
        pipelines = [Pipeline(Setting("", plan), self.stages) for plan in plans]
        return [letterbox.undo(self.head.read(output, candidate_floor(p))) for p in pipelines]

    def detect_one_size(
        self, images: Sequence[Array], pipelines: Sequence[Pipeline]
    ) -> list[list[Detections]]:
        # The views are made of the network's input rather than of the image. That is quicker, and
        # the input is all that Ultralytics' validator has, so every route gives the same result.
        widest = max(pipelines, key=lambda pipeline: pipeline.setting.views)
        letterbox = self.letterbox(size_of(images[0]))
        views = [view for image in images for view in widest.make_views(letterbox.apply(image))]
        outputs = iter(self.forward(views))
        by_image = [list(islice(outputs, widest.setting.views)) for _ in images]
        return [
            [self.finish(image, self._detections(one, p, letterbox), p.plan) for p in pipelines]
            for image, one in zip(images, by_image)
        ]

    def notes(self, settings: Sequence[Setting]) -> list[str]:
        if not self.holds_nms:
            return []
        return [
            "This model was exported with nms=True, so it returns no box under the confidence that"
            " it was exported with (0.25 by default), whatever --confidence says. Export it without"
            " nms=True to get the weaker boxes, which the stabiliser uses too."
        ]

    def _detections(
        self, outputs: list[Output], pipeline: Pipeline, letterbox: Letterbox
    ) -> Detections:
        outputs, floor = outputs[: pipeline.setting.views], candidate_floor(pipeline)
        views = [self.head.read(output, floor) for output in outputs]
        kept, prototypes = merge(pipeline, views, outputs, letterbox.canvas)
        return on_image(kept, prototypes, letterbox).with_values(anchors=None)


def merge(
    pipeline: Pipeline, views: list[Detections], outputs: Sequence[Output], canvas: Size
) -> tuple[Detections, Array | None]:
    """One image's detections on the canvas, and the prototypes that their masks are made from."""
    prototypes = [output.prototypes for output in outputs if output.prototypes is not None]
    if len(prototypes) > 1:
        views, prototypes[0] = share_prototypes(views, prototypes, canvas)
    return pipeline.merge(views, canvas), prototypes[0] if prototypes else None


def on_image(kept: Detections, prototypes: Array | None, letterbox: Letterbox) -> Detections:
    """Move what `merge` returned into the image, and turn the mask coefficients into masks."""
    kept = letterbox.undo(kept)
    kept = kept[area(kept.boxes) > 0]
    if prototypes is None:
        return kept
    boxes = letterbox.to_canvas(kept.boxes)
    masks = box_masks(kept.mask_coefficients, prototypes, boxes, letterbox.canvas)
    # Ultralytics also drops a detection whose mask is empty.
    return kept.with_values(masks=masks, mask_coefficients=None)[(masks > 0.5).any((1, 2))]
