import re
import runpy
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

mmdet = pytest.importorskip("mmdet")

import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import Config, init_default_scope
from mmengine.runner import Runner

import stable_nms_plugin.adapters.mmdet  # noqa: F401
from tests.support import ROOT, on_ranks, python

MIM = Path(mmdet.__path__[0], ".mim")
CONFIGS = ROOT / "configs/mmdet"
STOCK_CONFIG = MIM / "configs/yolox/yolox_nano_8xb8-300e_coco.py"
# Not an import, because other packages install a top-level `tools` of their own.
conformance = SimpleNamespace(**runpy.run_path(str(ROOT / "tools/mmdet_conformance.py")))


def runner_for(config, weights=None, **changes):
    config = Config.fromfile(CONFIGS / config) if isinstance(config, str) else config
    loader = {"test_dataloader.num_workers": 0, "test_dataloader.persistent_workers": False}
    config.merge_from_dict(
        loader | {"load_from": weights and str(weights), "work_dir": "work"} | changes
    )
    # Logging the environment and a formatted config takes longer than the tests themselves.
    with patch.object(Runner, "_log_env"), patch.object(Runner, "dump_config"):
        return Runner.from_cfg(config)


def run_test(config, weights=None, **changes):
    figures = runner_for(config, weights, **changes).test()
    return {key.partition("/")[2]: value for key, value in figures.items()}


def run_on_ranks(count, config, weights):
    """MMEngine's launcher needs CUDA, so the ranks join each other before the stock tool runs."""
    Path("rank.py").write_text(
        "import runpy, torch\ntorch.distributed.init_process_group('gloo')\n"
        f"runpy.run_path({str(MIM / 'tools/test.py')!r}, run_name='__main__')"
    )
    options = ["--cfg-options", "test_dataloader.num_workers=1"]
    return printed_metrics(python(*on_ranks(count), "rank.py", config, weights, *options))


def stock_model(name):
    """A stock config's model with random weights and a ResNet-18's cost."""
    init_default_scope("mmdet")
    (path,) = (MIM / "configs").glob(f"*/{name}.py")
    config = Config.fromfile(path).model
    config.backbone.pop("init_cfg", None)
    if config.backbone.type == "ResNet" and config.backbone.depth == 50 and config.get("neck"):
        config.backbone.depth = 18
        channels = config.neck.in_channels
        config.neck.in_channels = (
            channels // 4 if isinstance(channels, int) else [c // 4 for c in channels]
        )
    return config


@torch.no_grad()
def predict(config, image):
    torch.manual_seed(0)
    model = MODELS.build(config)
    pixels = torch.nn.functional.interpolate(
        torch.from_numpy(image).permute(2, 0, 1)[None] / 64 - 2, (128, 128)
    )
    for module in model.backbone.modules():  # untrained batch norm would fade the features out
        module.momentum = 1
    model.train().extract_feat(pixels)
    shapes = dict.fromkeys(["img_shape", "ori_shape", "pad_shape", "batch_input_shape"], (128, 128))
    sample = DetDataSample(
        metainfo=shapes | {"scale_factor": (1.0, 1.0), "border": (0, 128, 0, 128)}
    )
    return model.eval()(pixels, [sample], mode="predict")[0].pred_instances


def printed_metrics(output):
    """What a run of a stock tool printed: its exit code proves nothing."""
    return {
        key: float(value) for key, value in re.findall(r"(?:stability|coco)/(\w+): (\S+)", output)
    }
