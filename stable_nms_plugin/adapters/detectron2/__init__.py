"""Detectron2. Importing this adds our config keys and components, and changes no stock result."""

from importlib.metadata import version


def setup_environment() -> None:
    """What `DETECTRON2_ENV_MODULE` calls. It comes first: the import below may call it."""


import detectron2  # noqa: E402

from ..versions import check_host  # noqa: E402

# Under DETECTRON2_ENV_MODULE, `detectron2` imports us before it has set its version.
check_host("detectron2", getattr(detectron2, "__version__", None) or version("detectron2"))

from .building import honour_model_keys  # noqa: E402
from .components import (  # noqa: E402
    StableCascadeROIHeads,
    StableFCOS,
    StableRes5ROIHeads,
    StableRetinaNet,
    StableROIHeads,
    StableRPN,
)
from .config import add_config_keys  # noqa: E402
from .deployment import stabilize  # noqa: E402
from .engine import honour_test_keys  # noqa: E402
from .evaluation import EVALUATOR_REGISTRY, SequenceStabilityMetric  # noqa: E402
from .loading import build_sequence_loader  # noqa: E402
from .numpy_aliases import restore_numpy_aliases  # noqa: E402
from .suppression import NMS_REGISTRY  # noqa: E402
from .video import StabilizedEvaluators  # noqa: E402
from .views import PooledViews  # noqa: E402

__all__ = [
    "EVALUATOR_REGISTRY",
    "NMS_REGISTRY",
    "PooledViews",
    "SequenceStabilityMetric",
    "StabilizedEvaluators",
    "StableCascadeROIHeads",
    "StableFCOS",
    "StableROIHeads",
    "StableRPN",
    "StableRes5ROIHeads",
    "StableRetinaNet",
    "build_sequence_loader",
    "stabilize",
]

add_config_keys()
honour_model_keys()
honour_test_keys()
restore_numpy_aliases()
