"""Our keys under `TEST`, in the stock trainer and predictor."""

import copy
from functools import wraps
from typing import TypeAlias

from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.engine import DefaultPredictor, DefaultTrainer
from detectron2.evaluation import DatasetEvaluator
from detectron2.modeling import GeneralizedRCNNWithTTA
from torch import nn
from torch.utils.data import DataLoader

from ...core.boxes import Array
from ...core.errors import InputError
from ..video_evaluation import Record
from .config import keys_under_test, stabilizer_options
from .evaluation import EVALUATOR_REGISTRY, SequenceStabilityMetric
from .loading import build_sequence_loader
from .other_evaluators import evaluators_in
from .suppression import StableComponent
from .video import StabilizedEvaluators
from .views import ORIGINAL_KEY, PooledViews, without_views

_NO_EVALUATOR = object()
Evaluators: TypeAlias = DatasetEvaluator | list[DatasetEvaluator]


def honour_test_keys() -> None:
    """Wrap `DefaultTrainer.test` and `DefaultPredictor`.

    The stock `train_net.py` overrides `build_evaluator`, and exits 0 when that knows no evaluator,
    so `test` is the only place from which a config can choose one.
    """
    test = DefaultTrainer.test.__func__
    initialise, predict = DefaultPredictor.__init__, DefaultPredictor.__call__
    if hasattr(test, "__wrapped__"):
        return

    @wraps(test)
    def test_by_config(
        cls: type, cfg: CfgNode, model: nn.Module, evaluators: Evaluators | None = None
    ) -> Record:
        keys = keys_under_test(cfg)
        asked = keys.STABILIZER.ENABLED or (keys.EVALUATOR and evaluators is None)
        if asked and not cfg.DATASETS.TEST:
            raise InputError(
                "the keys under TEST ask for an evaluation, but DATASETS.TEST is empty"
            )
        if isinstance(evaluators, DatasetEvaluator):
            evaluators = [evaluators]
        if evaluators is not None and len(evaluators) != len(cfg.DATASETS.TEST):
            return test(cls, cfg, model, evaluators)  # which says what is wrong
        return test(_trainer(cls, model, evaluators), cfg, _with_views(cfg, model))

    @wraps(initialise)
    def initialise_checked(self: DefaultPredictor, cfg: CfgNode) -> None:
        if keys_under_test(cfg).STABILIZER.ENABLED:
            raise InputError(
                "a predictor can't know which images form a video, so TEST.STABILIZER can't take"
                " effect. Pass its output to VideoStabilizer.update"
            )
        initialise(self, cfg)

    @wraps(predict)
    def predict_with_views(self: DefaultPredictor, original_image: Array) -> Record:
        if without_views(self.model)[1] == 1:
            return predict(self, original_image)

        def with_original(inputs: list[Record]) -> list[Record]:
            return self.model([inputs[0] | {ORIGINAL_KEY: original_image}])

        twin = copy.copy(self)
        twin.model = with_original
        return predict(twin, original_image)

    DefaultTrainer.test = classmethod(test_by_config)
    DefaultPredictor.__init__, DefaultPredictor.__call__ = initialise_checked, predict_with_views


def _with_views(cfg: CfgNode, model: nn.Module) -> nn.Module:
    """For a model that was built from another config than the one that it is tested with."""
    count = keys_under_test(cfg).VIEWS
    if count == 1 or isinstance(model, GeneralizedRCNNWithTTA):  # which has views of its own
        return model
    return PooledViews(model, count).train(model.training)


def _trainer(stock: type[DefaultTrainer], model: nn.Module, given: list[Evaluators] | None) -> type:
    """A subclass whose loader suits its evaluator. `test` asks for a loader, then an evaluator."""
    waiting = iter(given or ())

    class Trainer(stock):
        evaluator: Evaluators

        @classmethod
        def build_test_loader(cls, cfg: CfgNode, dataset_name: str) -> DataLoader[Record]:
            loader, keys = stock.build_test_loader(cfg, dataset_name), keys_under_test(cfg)
            cls.evaluator = next(waiting) if given else _evaluator(stock, cfg, dataset_name, model)
            members = evaluators_in(cls.evaluator)
            measures_stability = any(isinstance(one, SequenceStabilityMetric) for one in members)
            if keys.STABILIZER.ENABLED and not isinstance(cls.evaluator, StabilizedEvaluators):
                cls.evaluator = StabilizedEvaluators(cls.evaluator, **stabilizer_options(cfg))
            steadies = isinstance(cls.evaluator, StabilizedEvaluators)
            if getattr(loader, "serves_frames", False) or not (measures_stability or steadies):
                return loader
            return _sequence_loader(cfg, dataset_name, loader, steadies)

        @classmethod
        def build_evaluator(cls, cfg: CfgNode, dataset_name: str) -> Evaluators:
            if cls.evaluator is _NO_EVALUATOR:
                raise NotImplementedError
            return cls.evaluator

    return Trainer


def _evaluator(
    trainer: type[DefaultTrainer], cfg: CfgNode, dataset_name: str, model: nn.Module
) -> Evaluators:
    keys = keys_under_test(cfg)
    if keys.EVALUATOR:
        return EVALUATOR_REGISTRY.get(keys.EVALUATOR)(cfg, dataset_name)
    try:
        return trainer.build_evaluator(cfg, dataset_name)
    except NotImplementedError as error:  # of which `test` would only warn
        parts = model.modules() if isinstance(model, nn.Module) else ()
        if keys.STABILIZER.ENABLED or any(isinstance(part, StableComponent) for part in parts):
            raise InputError(
                f"there is no evaluator for {dataset_name}. Set TEST.EVALUATOR"
            ) from error
        return _NO_EVALUATOR


def _sequence_loader(
    cfg: CfgNode, dataset_name: str, stock: DataLoader[Record], steadies: bool
) -> DataLoader[Record]:
    if cfg.MODEL.LOAD_PROPOSALS:
        raise InputError("precomputed proposals fit neither a moved frame nor another video")
    keys, mapper = keys_under_test(cfg).SEQUENCE, stock.dataset._map_func  # the script's own mapper
    video = keys.VIDEO
    if steadies and not (video := video or MetadataCatalog.get(dataset_name).get("json_file")):
        raise InputError("the stabiliser needs labelled video. Name it in TEST.SEQUENCE.VIDEO")
    return build_sequence_loader(
        dataset_name, mapper, keys.FRAMES, keys.LABELS, video, stock.num_workers, steadies
    )
