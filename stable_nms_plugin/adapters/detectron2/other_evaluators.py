"""Lets the usual evaluators stand beside ours, and give the figures that they give alone.

They score each output against the labels of its `image_id`, which are wrong for a moved frame.
Detectron2 passes every output to every evaluator, so we must change their `process`.
"""

from collections.abc import Callable, Iterator
from functools import cache, wraps

from detectron2 import evaluation
from detectron2.evaluation import DatasetEvaluator, DatasetEvaluators

from ...core.errors import InputError
from ..video_evaluation import FRAME_KEY, Record

#: In the frames made from a still image, the index of the one that is the image itself, or None.
UNMOVED_KEY = "stable_nms_unmoved"
Process = Callable[[DatasetEvaluator, list[Record], list[Record]], None]

_BASE_CLASSES = DatasetEvaluator, DatasetEvaluators


@cache
def hide_moved_frames() -> None:
    """Change Detectron2's own evaluators, and the list that may hold the user's.

    Our loader calls this, so they stay as they are in a program that builds none.
    """
    DatasetEvaluators.process = _process_each
    for kind in vars(evaluation).values():
        is_evaluator = isinstance(kind, type) and issubclass(kind, DatasetEvaluator)
        if is_evaluator and "process" in vars(kind) and kind not in _BASE_CLASSES:
            kind.process = _on_unmoved_frames(kind.process)


def evaluators_in(evaluator: DatasetEvaluator) -> Iterator[DatasetEvaluator]:
    if isinstance(evaluator, DatasetEvaluators | list):
        for member in getattr(evaluator, "_evaluators", evaluator):
            yield from evaluators_in(member)
    else:
        yield evaluator


def _process_each(self: DatasetEvaluators, inputs: list[Record], outputs: list[Record]) -> None:
    for evaluator in self._evaluators:
        if isinstance(evaluator, DatasetEvaluators) or hasattr(evaluator, "takes_moved_frames"):
            evaluator.process(inputs, outputs)
        elif (unmoved := _unmoved(evaluator, inputs, outputs)) is not None:
            evaluator.process(*unmoved)


def _on_unmoved_frames(process: Process) -> Process:
    @wraps(process)
    def process_unmoved(
        self: DatasetEvaluator, inputs: list[Record], outputs: list[Record]
    ) -> None:
        if (unmoved := _unmoved(self, inputs, outputs)) is None:
            return
        for record in inputs if _holds(inputs, FRAME_KEY) else ():
            if "image_id" not in record:
                raise InputError(
                    f"{type(self).__name__} has no labels for {record['file_name']}. Register the"
                    " video's COCO-style file as the test dataset"
                )
        process(self, *unmoved)

    return process_unmoved


def _unmoved(
    evaluator: object, inputs: list[Record], outputs: list[Record]
) -> tuple[list[Record], list[Record]] | None:
    """The inputs and outputs without those of moved frames, or None if nothing is left."""
    if not _holds(inputs, UNMOVED_KEY):
        return inputs, outputs
    if inputs[0][UNMOVED_KEY] is None:
        raise InputError(
            f"{type(evaluator).__name__} can only score the images as they are."
            " Add an unmoved frame, {}, to the list of frames"
        )
    rows = [n for n, record in enumerate(inputs) if record[FRAME_KEY].index == record[UNMOVED_KEY]]
    return ([inputs[n] for n in rows], [outputs[n] for n in rows]) if rows else None


def _holds(inputs: object, key: str) -> bool:
    """Another task's loader may give inputs of any kind."""
    return isinstance(inputs, list) and any(isinstance(i, dict) and key in i for i in inputs)
