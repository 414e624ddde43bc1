"""A Detectron2 config, predictor or model as a `Detector`."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import detectron2
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.config import LazyConfig, get_cfg, instantiate
from detectron2.data import DatasetMapper, MetadataCatalog, transforms
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from detectron2.utils.file_io import PathManager
from torch import nn

from ...core.boxes import Array
from ...core.errors import InputError
from ...io.dataset import unnamed_class
from ...pipeline.detector import Detector
from ...pipeline.settings import Setting
from ..checkpoints import load_weights, model_fingerprint, read_checkpoint, tensors_in
from ..devices import choose_device, model_environment
from ..rerouting import copy_sharing_weights, stabilize_snippet
from .inference import ModelRunner
from .snippets import lazy_snippet, yaml_snippet
from .views import without_views

_NEAREST_SETTINGS = {"AUG": "stock+views", "STABILIZER": "stock+video"}


class Detectron2Detector(ModelRunner):
    """`recipe` is the text of the config at `path`, if the model was built from one."""

    def __init__(
        self,
        model: nn.Module,
        preprocess: Callable[[Array], Array],
        dataset: str | Sequence[str] = (),
        views: int = 1,
        path: Path | None = None,
        recipe: str | None = None,
    ) -> None:
        super().__init__(model.eval(), preprocess)
        self.views, self._path, self._recipe = views, path, recipe
        self.classes = _class_names(dataset, self.components[-1].num_classes)
        self.skipped_keys: list[str] = []

    def environment(self) -> str:
        return model_environment(self.model, detectron2)

    def fingerprint(self) -> str | None:
        return self._recipe and model_fingerprint(self.model, self._recipe)

    def notes(self, settings: Sequence[Setting]) -> list[str]:
        return [
            f"The config's TEST.{key} applies only to Detectron2's own evaluation, so it was not"
            f" used here. The nearest setting is {_NEAREST_SETTINGS[key]}."
            for key in self.skipped_keys
        ]

    def snippet(self, setting: Setting) -> str:
        if self._path is None:
            return stabilize_snippet(__package__, self.stabilize_argument(setting))
        if self._path.suffix == ".py":
            return lazy_snippet(self._path, self.stabilize_argument(setting))
        methods = list(zip(self.components, setting.plan(self.stages)))
        states_views = setting.views > 1 or self.views > 1
        return yaml_snippet(self._path, methods, setting.views if states_views else None)


def load(name: str, weights: Path | None, device: str | None) -> Detector:
    path, device = Path(name), choose_device(device)
    if path.suffix == ".py":
        cfg = LazyConfig.load(name)
        test, named = cfg.dataloader.test, cfg.train.init_checkpoint
        (model, views), mapper = without_views(instantiate(cfg.model)), instantiate(test.mapper)
        dataset = test.get("dataset_name") or test.dataset.names
        recipe = re.sub(r" at 0x\w+", "", str(cfg))
    else:
        cfg = get_cfg()
        cfg.merge_from_file(name)
        cfg.MODEL.DEVICE = device
        model, mapper = build_model(cfg), DatasetMapper(cfg, is_train=False)
        dataset, named, recipe = cfg.DATASETS.TEST, cfg.MODEL.WEIGHTS, cfg.dump()
        views = cfg.TEST.VIEWS
    preprocess = _preprocessing(mapper.augmentations, mapper.image_format)
    detector = Detectron2Detector(model.to(device), preprocess, dataset, views, path, recipe)
    if path.suffix != ".py":
        detector.skipped_keys = [key for key in _NEAREST_SETTINGS if cfg.TEST[key].ENABLED]
    if not weights and (not named or "ImageNetPretrained" in named):
        raise InputError(f"{path} names no trained checkpoint. Pass one as --weights")
    _load_checkpoint(model, weights or Path(PathManager.get_local_path(named)))
    return detector


def wrap(loaded: nn.Module | DefaultPredictor) -> Detector:
    """A predictor resizes images as its config says. A bare model takes them at their own size."""
    is_predictor = isinstance(loaded, DefaultPredictor)
    if not is_predictor and not isinstance(loaded, nn.Module):
        raise InputError(f"a {type(loaded).__name__} is not a Detectron2 model or DefaultPredictor")
    model, views = without_views(loaded.model if is_predictor else loaded)
    if is_predictor:
        resize, order, dataset = [loaded.aug], loaded.input_format, loaded.cfg.DATASETS.TEST
    else:
        resize, order, dataset = [], getattr(model, "input_format", None) or "BGR", ()
    preprocess = _preprocessing(transforms.AugmentationList(resize), order)
    return Detectron2Detector(copy_sharing_weights(model), preprocess, dataset, views)


def _preprocessing(
    augment: transforms.AugmentationList, channel_order: str
) -> Callable[[Array], Array]:
    if channel_order not in ("RGB", "BGR"):
        raise InputError(f"the model's input format must be RGB or BGR; got {channel_order}")

    def preprocess(image: Array) -> Array:
        data = transforms.AugInput(image[..., ::-1] if channel_order == "BGR" else image)
        augment(data)
        return data.image

    return preprocess


def _load_checkpoint(model: nn.Module, path: Path) -> None:
    checkpoint = read_checkpoint(path)
    if path.suffix == ".pkl" and "__author__" not in checkpoint:  # Caffe2's names, from Detectron
        blobs = tensors_in(checkpoint.get("blobs", checkpoint.get("model", checkpoint)))
        blobs = {name: blob for name, blob in blobs.items() if not name.endswith("_momentum")}
        own = model.state_dict()
        # Those files fold batch norm's statistics into its weights, and keep ImageNet's classifier.
        checkpoint = {name: value for name, value in own.items() if ".running_" in name}
        converted = align_and_update_state_dicts(own, blobs)
        checkpoint |= {n: value for n, value in converted.items() if not n.startswith("fc1000")}
    load_weights(model, checkpoint, path)


def _class_names(dataset: str | Sequence[str], count: int) -> list[str]:
    """The test set's names. A custom data set may be registered in code that we do not run."""
    name = dataset if isinstance(dataset, str) else next(iter(dataset), "")
    names = MetadataCatalog.get(name).get("thing_classes") if name else None
    return names if names and len(names) == count else [unnamed_class(n) for n in range(count)]
