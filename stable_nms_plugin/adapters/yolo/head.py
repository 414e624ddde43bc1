"""A YOLO network's output as `Detections`, and the stage that suppresses them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections, Field, Kind
from ...pipeline.pipeline import Pipeline
from ...pipeline.settings import GREEDY, NO_NMS, Stage

#: Detections down to this score are returned, because the video stabiliser makes use of weak ones.
WEAK_SCORE = 0.05
_VOTER_SCORE = 0.01
_COCO_MIRROR = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)


class Output(NamedTuple):
    """What a network returned for one image, in the coordinates of its input."""

    rows: Array
    #: For a segmentation model, `(C, H, W)` maps whose weighted sum is an object's mask.
    prototypes: Array | None = None


@dataclass(frozen=True)
class Head:
    """What each row of a network's output holds.

    A row starts with a box's centre and size and a score for each class. If the model has no NMS
    to run, it is `final` and a row starts with a box's corners, its score and its label instead.
    The row ends with the mask coefficients or the keypoints, if there are any.
    """

    class_count: int
    final: bool = False
    has_masks: bool = False
    keypoint_shape: tuple[int, ...] | None = None
    mirror: tuple[int, ...] | None = None

    def stage(self, iou_threshold: float = 0.7, **options: object) -> Stage:
        """The model's NMS. The defaults are those of Ultralytics, apart from the lowest score."""
        stock = {"iou_threshold": iou_threshold, "max_output": 300, "score_threshold": WEAK_SCORE}
        # Few boxes would vote just under an IoU threshold as high as Ultralytics' (docs/yolo.md).
        vote = {"vote_threshold": 0.5, "vote_rounds": 1} if iou_threshold > 0.55 else {}
        return Stage("head", stock | options, {"stable": vote}, NO_NMS if self.final else GREEDY)

    def read(self, output: Output, floor: float, every_class: bool = False) -> Detections:
        """The rows that score above `floor`, each with its best class or with every such class."""
        rows = output.rows
        class_scores = rows[:, 4 : 5 if self.final else 4 + self.class_count]
        index = np.flatnonzero(class_scores.max(1) > floor)
        if every_class:
            repeats, labels = np.nonzero(class_scores[index] > floor)
            index = index[repeats]
        else:
            labels = class_scores[index].argmax(1)
        scores, boxes = class_scores[index, labels], rows[index, :4]
        if self.final:
            labels, extras = rows[index, 5].astype(np.int64), rows[index, 6:]
        else:
            centres, halves = boxes[:, :2], boxes[:, 2:] / 2
            boxes = np.hstack([centres - halves, centres + halves])
            extras = rows[index, 4 + self.class_count :]
        # The anchor's number leads back to the network's features, which some trackers use.
        fields = {"anchors": Field(index, Kind.LEADER)}
        if self.has_masks:
            fields["mask_coefficients"] = Field(extras, Kind.AVERAGED)
        elif self.keypoint_shape:
            points = extras.reshape(len(index), *self.keypoint_shape)
            fields["keypoints"] = Field(points, Kind.POINTS, self.mirror)
        return Detections(boxes, scores, labels, fields=fields)


def candidate_floor(pipeline: Pipeline) -> float:
    """The lowest score of a candidate that can affect the result of this pipeline."""
    spec = pipeline.plan[-1]
    floor = (dict(pipeline.stage.stock) | dict(spec.given))["score_threshold"] or 0.0
    return min(floor, _VOTER_SCORE) if spec.method == "stable" else floor


def mirror_of(names: Sequence[str], keypoint_shape: Sequence[int] | None) -> tuple[int, ...] | None:
    """Which keypoints swap in a mirrored image. This is known only for COCO's human pose."""
    is_coco = list(names) == ["person"] and keypoint_shape and keypoint_shape[0] == 17
    return _COCO_MIRROR if is_coco else None
