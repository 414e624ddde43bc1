"""Test a model of either framework with the plugin loaded.

python tools/test.py MMDET_CONFIG CHECKPOINT [any option of MMDetection's tools/test.py]
python tools/test.py DETECTRON2_YAML [CHECKPOINT] [--num-gpus N] [KEY VALUE ...]
python tools/test.py DETECTRON2_LAZY_CONFIG [CHECKPOINT] [--num-gpus N] [key=value ...]
"""

import argparse
import runpy
import sys
from pathlib import Path

from stable_nms_plugin.adapters.frameworks import framework_of
from stable_nms_plugin.core.errors import InputError


def test_mmdet() -> None:
    import mmdet

    import stable_nms_plugin.adapters.mmdet  # noqa: F401

    runpy.run_path(str(Path(mmdet.__path__[0], ".mim", "tools", "test.py")), run_name="__main__")


def test_detectron2() -> None:
    """Detectron2's package ships no tools, so this does what their `--eval-only` does."""
    from detectron2.engine import launch

    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("config_file")
    parser.add_argument("--num-gpus", type=int, default=1)
    parser.add_argument("opts", nargs="*")
    args = parser.parse_intermixed_args()
    has_checkpoint = args.opts and args.opts[0].endswith((".pth", ".pkl", ".pt"))
    args.checkpoint = args.opts.pop(0) if has_checkpoint else None
    evaluate = evaluate_lazy if args.config_file.endswith(".py") else evaluate_yaml
    launch(evaluate, args.num_gpus, dist_url="auto" if args.num_gpus > 1 else None, args=(args,))


def evaluate_yaml(args: argparse.Namespace) -> None:
    from detectron2.checkpoint import DetectionCheckpointer
    from detectron2.config import get_cfg
    from detectron2.engine import DefaultTrainer, default_setup

    import stable_nms_plugin.adapters.detectron2  # noqa: F401

    cfg = get_cfg()
    cfg.merge_from_file(args.config_file)
    cfg.merge_from_list(args.opts)
    cfg.MODEL.WEIGHTS = args.checkpoint or cfg.MODEL.WEIGHTS
    cfg.TEST.EVALUATOR = cfg.TEST.EVALUATOR or "SequenceStabilityMetric"
    if cfg.TEST.AUG.ENABLED:
        raise InputError("TEST.AUG is run by Detectron2's train_net.py; here, set TEST.VIEWS")
    default_setup(cfg, args)
    model = DefaultTrainer.build_model(cfg)
    DetectionCheckpointer(model).load(cfg.MODEL.WEIGHTS)
    DefaultTrainer.test(cfg, model)


def evaluate_lazy(args: argparse.Namespace) -> None:
    from detectron2.checkpoint import DetectionCheckpointer
    from detectron2.config import LazyConfig, instantiate
    from detectron2.engine import default_setup
    from detectron2.evaluation import inference_on_dataset, print_csv_format

    cfg = LazyConfig.apply_overrides(LazyConfig.load(args.config_file), args.opts)
    default_setup(cfg, args)
    model = instantiate(cfg.model).to(cfg.train.device)
    DetectionCheckpointer(model).load(args.checkpoint or cfg.train.init_checkpoint)
    loader, evaluator = instantiate(cfg.dataloader.test), instantiate(cfg.dataloader.evaluator)
    print_csv_format(inference_on_dataset(model, loader, evaluator))


if __name__ == "__main__":
    # torch.distributed.launch puts --local-rank first.
    config = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    if config is None:
        print(__doc__)
        sys.exit(0 if {"-h", "--help"} & set(sys.argv) else 2)
    try:
        test_mmdet() if framework_of(Path(config)) == "mmdet" else test_detectron2()
    except InputError as error:
        sys.exit(f"error: {error}")
