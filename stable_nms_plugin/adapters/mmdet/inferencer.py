"""`DetInferencer` on a config whose test dataset is wrapped in a `FrameSequenceDataset`."""

import copy

from mmdet.apis import DetInferencer
from mmdet.utils import get_test_pipeline_cfg
from mmengine import Config
from mmengine.dataset import Compose


def find_wrapped_pipelines() -> None:
    """Let it look inside dataset wrappers for the pipeline, as `inference_detector` does."""
    stock_init = DetInferencer._init_pipeline

    def init_pipeline(self: DetInferencer, cfg: Config) -> Compose:
        if "pipeline" not in cfg.test_dataloader.dataset:
            cfg = copy.deepcopy(cfg)
            cfg.test_dataloader.dataset.pipeline = get_test_pipeline_cfg(cfg)
        return stock_init(self, cfg)

    DetInferencer._init_pipeline = init_pipeline
