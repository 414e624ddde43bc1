"""`TEST.EVALUATOR` and `TEST.VIEWS` under the stock trainer and predictor."""

from functools import wraps
from typing import Any

from detectron2.engine import DefaultPredictor, DefaultTrainer

from ...core.errors import InputError
from .components import Site
from .evaluation import EVALUATOR_REGISTRY, SequenceStabilityMetric
from .loading import build_sequence_loader
from .views import PooledViews


def honour_test_keys() -> None:
    """Wrap `DefaultTrainer.test` and `DefaultPredictor`.

    The stock `train_net.py` overrides `build_evaluator`, and exits 0 when that knows no evaluator,
    so `test` is the only place from which a config can choose one.
    """
    test, initialise = DefaultTrainer.test.__func__, DefaultPredictor.__init__
    if hasattr(test, "__wrapped__"):
        return

    @wraps(test)
    def test_by_config(cls: Any, cfg: Any, model: Any, evaluators: Any = None) -> Any:
        if evaluators is not None:  # the caller's code has made its own choice
            return test(cls, cfg, model, evaluators)
        chosen = cfg.TEST.get("EVALUATOR")
        if not chosen and not any(isinstance(part, Site) for part in model.modules()):
            return test(cls, cfg, _with_views(cfg, model))
        if not cfg.DATASETS.TEST and chosen:
            raise InputError("TEST.EVALUATOR is set, but DATASETS.TEST is empty")
        return test(_trainer(cls), cfg, _with_views(cfg, model))

    @wraps(initialise)
    def initialise_with_views(self: Any, cfg: Any) -> None:
        initialise(self, cfg)
        self.model = _with_views(cfg, self.model)

    DefaultTrainer.test = classmethod(test_by_config)
    DefaultPredictor.__init__ = initialise_with_views


def _with_views(cfg: Any, model: Any) -> Any:
    count = cfg.TEST.get("VIEWS", 1)
    return model if count == 1 else PooledViews(model, count).train(model.training)


def _trainer(stock: Any) -> type:
    class Trainer(stock):
        @classmethod
        def build_evaluator(cls, cfg: Any, dataset_name: str) -> Any:
            if cfg.TEST.EVALUATOR:
                return EVALUATOR_REGISTRY.get(cfg.TEST.EVALUATOR)(cfg, dataset_name)
            try:
                return stock.build_evaluator(cfg, dataset_name)
            except NotImplementedError as error:  # which `test` would only warn of
                raise InputError(f"no evaluator for {dataset_name}: set TEST.EVALUATOR") from error

        @classmethod
        def build_test_loader(cls, cfg: Any, dataset_name: str) -> Any:
            kind = EVALUATOR_REGISTRY.get(cfg.TEST.EVALUATOR) if cfg.TEST.EVALUATOR else None
            loader = stock.build_test_loader(cfg, dataset_name)
            if not (isinstance(kind, type) and issubclass(kind, SequenceStabilityMetric)):
                return loader
            if cfg.MODEL.LOAD_PROPOSALS:
                raise InputError("precomputed proposals don't fit a moved frame")
            keys, mapper = cfg.TEST.SEQUENCE, loader.dataset._map_func  # the script's own mapper
            return build_sequence_loader(
                dataset_name, mapper, keys.FRAMES, keys.LABELS, keys.VIDEO, loader.num_workers
            )

    return Trainer
