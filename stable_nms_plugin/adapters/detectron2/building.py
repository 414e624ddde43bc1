"""Our keys in a model that is built from a config, whichever loop then runs it."""

from collections.abc import Callable
from functools import cache, wraps

from detectron2.config import CfgNode, configurable
from detectron2.modeling import GeneralizedRCNN, ProposalNetwork, RetinaNet
from torch import nn

from ...core.errors import InputError
from ..video_evaluation import Record
from .config import check_settings, keys_under_test
from .loading import PREVIOUS_KEY
from .views import PooledModelForward, check_view_count

_KEYS = "stable_nms_test_keys"


@cache
def honour_model_keys() -> None:
    """A stock architecture never reads our keys, and `build_model` has no hook."""
    for architecture in (GeneralizedRCNN, ProposalNetwork, RetinaNet):
        architecture.from_config = classmethod(_checking(architecture.from_config.__func__))
        architecture.__init__ = configurable(_applying(architecture.__init__.__wrapped__))


def _checking(stock: Callable[[type, CfgNode], Record]) -> Callable[[type, CfgNode], Record]:
    def from_config(cls: type, cfg: CfgNode) -> Record:
        check_settings(cfg)
        keys = keys_under_test(cfg)
        check_view_count(keys.VIEWS)
        asks_for_us = keys.VIEWS > 1 or keys.STABILIZER.ENABLED
        return stock(cls, cfg) | ({_KEYS: keys} if asks_for_us else {})

    return from_config


def _applying(stock: Callable[..., None]) -> Callable[..., None]:
    @wraps(stock)
    def initialise(self: nn.Module, *arguments: object, **keywords: CfgNode) -> None:
        keys = keywords.pop(_KEYS, None)
        stock(self, *arguments, **keywords)
        if keys is not None:
            PooledModelForward.install(self, keys.VIEWS)
            if keys.STABILIZER.ENABLED:
                self.register_forward_pre_hook(_refuse_stills)

    return initialise


def _refuse_stills(model: nn.Module, arguments: tuple[list[Record], ...]) -> None:
    records = (record for batch in arguments for record in batch)
    if not model.training and any(PREVIOUS_KEY not in record for record in records):
        raise InputError(
            "TEST.STABILIZER takes effect only in DefaultTrainer.test. In a loop of your own, turn"
            " it off, and use StabilizedEvaluators or VideoStabilizer.update"
        )
