"""`stabilize`, which adds two callbacks to one model."""

from dataclasses import dataclass
from typing import TypeVar

from ultralytics import RTDETR
from ultralytics.engine.predictor import BasePredictor
from ultralytics.engine.validator import BaseValidator

from ...core.errors import InputError
from ...pipeline.pipeline import Pipeline
from ...pipeline.settings import Setting
from .network import check_model
from .postprocessing import ValidatorPostprocess
from .prediction import PredictorPostprocess

Model = TypeVar("Model")


def stabilize(model: Model, nms: str = "stable") -> Model:
    """Replace the NMS of this one model in `predict`, `track` and `val`, and return the model.

    Args:
        model: A `YOLO` for detection, segmentation or pose, or an `RTDETR`.
        nms: A setting as on the command line, such as `stable`, `stable+views` or `stable+video`.
            A model that has no NMS takes `none+video`. Another call replaces the setting.

    The arguments `conf`, `iou`, `classes`, `max_det` and `agnostic_nms` keep their meaning.
    Training, exporting and saving the model are not affected.
    """
    host = check_model(model)
    setting = Pipeline(nms).setting
    if dict(setting.video or ()).get("delay"):
        raise InputError(
            f"{nms}: Ultralytics returns each frame's result at once, so a delay can't take effect."
            " Use stable-nms run, or stable_nms_plugin.steady"
        )
    callback = _Callback(setting, isinstance(host, RTDETR))
    for event in ("on_predict_start", "on_val_start"):
        others = [one for one in host.callbacks[event] if not isinstance(one, _Callback)]
        # Ours is first, because a tracker's callback wraps whichever `postprocess` it finds.
        host.callbacks[event] = [callback, *others]
    host.predictor = None  # it may hold an earlier setting
    return model


@dataclass(frozen=True)
class _Callback:
    setting: Setting
    is_detr: bool

    def __call__(self, runner: BasePredictor | BaseValidator) -> None:
        if runner.args.mode == "val":
            self.setting.refuse_video()
            runner.postprocess = ValidatorPostprocess(runner, self.setting, self.is_detr)
        elif runner.args.mode in ("predict", "track"):
            if not hasattr(runner, "stable_nms"):
                runner.stable_nms = PredictorPostprocess(runner, self.setting, self.is_detr)
                runner.postprocess = runner.stable_nms
            runner.stable_nms.start()
