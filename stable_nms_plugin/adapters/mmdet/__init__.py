"""MMDetection. Importing this registers our types, and changes no config that doesn't name them."""

import mmdet

from ..versions import check_host

check_host("mmdet", mmdet.__version__)

from .datasets import FrameSequenceDataset, LabelledVideoDataset  # noqa: E402
from .guard import refuse_idle_settings  # noqa: E402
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
]

wrap_batched_nms()
refuse_idle_settings()
