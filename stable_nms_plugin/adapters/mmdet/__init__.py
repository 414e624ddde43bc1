"""MMDetection and MMYOLO.

Importing this module registers our types. Configs that do not name them give the same results.
The types are in MMEngine's root registries, where every OpenMMLab scope finds them.
"""

import mmdet

from ..versions import check_host

check_host("mmdet", mmdet.__version__)

from .datasets import FrameSequenceDataset, LabelledVideoDataset  # noqa: E402
from .guard import check_settings_when_called  # noqa: E402
from .inferencer import find_wrapped_pipelines  # noqa: E402
from .loop import StabilizedTestLoop  # noqa: E402
from .metric import SequenceStabilityMetric  # noqa: E402
from .sites import NMS_TYPES, wrap_batched_nms  # noqa: E402
from .views import MakeViews, PooledViews  # noqa: E402

__all__ = [
    "NMS_TYPES",
    "FrameSequenceDataset",
    "LabelledVideoDataset",
    "MakeViews",
    "PooledViews",
    "SequenceStabilityMetric",
    "StabilizedTestLoop",
]

wrap_batched_nms()
check_settings_when_called()
find_wrapped_pipelines()
