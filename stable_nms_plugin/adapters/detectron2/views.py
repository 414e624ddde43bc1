"""Pooled views, as a kind of Detectron2's test-time augmentation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from detectron2.data import transforms
from detectron2.modeling import GeneralizedRCNNWithTTA, detector_postprocess
from detectron2.structures import Boxes, Instances

from ...core.boxes import size_of
from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.settings import KEEP_ALL
from ...pipeline.views import pool, view_warps
from ..nms_types import nms_for
from .components import sites_of
from .evaluation import detections_in


@contextmanager
def without_suppression(site: Any) -> Iterator[None]:
    """Within this, the model gives its last stage's candidates, with no masks or keypoints."""
    nms, limit = site.nms, site.stage().stock["max_output"]
    branches = {name: vars(site)[name] for name in ("mask_on", "keypoint_on") if name in vars(site)}
    site.use(nms_for(KEEP_ALL))
    site.set_limit(10**9)
    vars(site).update(dict.fromkeys(branches, False))
    try:
        yield
    finally:
        site.use(nms)
        site.set_limit(-1 if limit is None else limit)
        vars(site).update(branches)


def candidates_of(model: Any, image: torch.Tensor) -> Detections:
    """In the network input's coordinates, and unclipped, as a dense head's NMS sees them."""
    if hasattr(model, "roi_heads"):
        found = model.inference([{"image": image}], do_postprocess=False)[0]
    else:
        images = model.preprocess_image([{"image": image}])
        features = model.backbone(images.tensor)
        features = [features[name] for name in model.head_in_features]
        found = model.forward_inference(images, features, model.head(features))[0]
    return detections_in({"instances": found})


class PooledViews(GeneralizedRCNNWithTTA):
    """A model whose last NMS runs over the candidates of `count` views. Masks are averaged too."""

    def __init__(self, model: Any, count: int = 4) -> None:
        torch.nn.Module.__init__(self)  # the parent's wants a YAML config, and only an R-CNN
        self.model, self.count, self.batch_size = getattr(model, "module", model), count, 1
        if getattr(sites_of(self.model)[-1], "keypoint_on", False):
            raise InputError("pooled views, like Detectron2's own TTA, can't serve keypoints")

    def _inference_one_image(self, record: dict[str, Any]) -> dict[str, Instances]:
        site, pixels = sites_of(self.model)[-1], record["image"].permute(1, 2, 0).numpy(force=True)
        width, height = size = size_of(pixels)
        warps = view_warps(size, self.count)
        views = [{"image": torch.from_numpy(w.apply(pixels)).permute(2, 0, 1)} for w in warps]
        with without_suppression(site):
            found = [candidates_of(self.model, view["image"]) for view in views]
        kept, device = pool(found, size, site.stage(), site.nms.choice), self.model.device
        merged = Instances(
            (height, width),
            pred_boxes=Boxes(torch.tensor(kept.boxes, device=device)),
            scores=torch.tensor(kept.scores, dtype=torch.float32, device=device),
            pred_classes=torch.tensor(kept.labels, device=device),
        )
        if getattr(site, "mask_on", False):
            moves = [
                transforms.TransformList(
                    [transforms.HFlipTransform(width)] * warp.mirror
                    + [transforms.CropTransform(-warp.right, -warp.down, width, height)]
                )
                for warp in warps
            ]
            outputs = self._batch_inference(
                views, self._rescale_detected_boxes(views, merged, moves)
            )
            merged.pred_masks = self._reduce_pred_masks(outputs, moves)
        shape = record.get("height", height), record.get("width", width)
        return {"instances": detector_postprocess(merged, *shape)}
