"""Real weights and images, through MMDetection's own tools."""

import pytest

from tests.adapters.mmdet.support import (
    CONFIGS,
    MIM,
    STOCK_CONFIG,
    printed_metrics,
    run_on_ranks,
    run_test,
)

# isort: split
from mmengine import Config
from mmengine.runner import Runner

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.images import read_image
from tests.support import ROOT, coco_subset, mot_sequence, python, results_of, voc2007

pytestmark = pytest.mark.filterwarnings("ignore")
HEADLINE = ["SE", "FE", "CPE", "SRE", "N", "recall", "AP"]


def assert_same_figures(printed, run):
    assert [printed[key] for key in HEADLINE] == pytest.approx(
        [(run["stability"] | run["accuracy"])[key] for key in HEADLINE], abs=2e-4
    )


def test_the_stock_tool_shows_stable_steadier_on_the_coco_sample(data, weights, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/coco").symlink_to(data / "coco")
    stock, stable = (
        printed_metrics(python(MIM / "tools/test.py", CONFIGS / name, weights, cwd=tmp_path))
        for name in ("yolox_nano_coco.py", "yolox_nano_coco_stable.py")
    )
    assert stock["frame1_AP"] == pytest.approx(0.303, abs=5e-4)
    assert (stock["SE"], stock["N"]) == pytest.approx((0.381, 801), rel=0.05)
    assert stable["SE"] <= 0.95 * stock["SE"] and stable["AP"] >= stock["AP"]


def test_our_tool_swaps_nms_on_a_stock_config_and_importing_changes_nothing(few, weights):
    stock = printed_metrics(python(MIM / "tools/test.py", STOCK_CONFIG, weights))
    ours = [ROOT / "tools/test.py", STOCK_CONFIG, weights]
    assert printed_metrics(python(*ours)) == stock
    output = python(*ours, "--cfg-options", "model.test_cfg.nms.type=AverageNMS")
    swapped = printed_metrics(output)
    assert "Failed to search registry" not in output
    assert swapped.keys() == stock.keys() and swapped != stock


def test_batches_ranks_and_compare_all_agree(few, weights, tmp_path):
    config = CONFIGS / "yolox_nano_coco_stable.py"
    arguments = ["--detector", config, "--weights", weights, "--data", few, "--labels", "corners"]
    (run,) = results_of("compare", *arguments, "--nms", "stable", out=tmp_path / "out")["runs"]
    assert_same_figures(run_test(config.name, weights, **{"test_dataloader.batch_size": 3}), run)
    # Twenty frames over three ranks, so that the sampler pads.
    (tmp_path / "both.py").write_text(
        f"_base_ = {str(config)!r}\n"
        "test_evaluator = [_base_.val_evaluator, dict(type='SequenceStabilityMetric')]"
    )
    printed = run_on_ranks(3, "both.py", weights)
    assert_same_figures(printed, run)
    assert printed["bbox_mAP"] == pytest.approx(printed["frame1_AP"], abs=6e-4)


def test_pooled_views_under_tta_are_those_of_compare(few, weights, tmp_path):
    config = CONFIGS / "yolox_nano_coco_views.py"
    arguments = ["--detector", config, "--weights", weights, "--data", few, "--labels", "corners"]
    (run,) = results_of("compare", *arguments, "--nms", "stable+views", out=tmp_path / "out")[
        "runs"
    ]
    assert_same_figures(
        printed_metrics(python(MIM / "tools/test.py", config, weights, "--tta")), run
    )


def test_labelled_video(few, weights, tmp_path):
    pictures = (clip.pictures[0] for clip in read_dataset(few.resolve().parent / "coco").clips)
    picture = max(pictures, key=lambda p: (p.truth.areas * (p.truth.labels == 0)).max())
    box = picture.truth.boxes[(picture.truth.areas * (picture.truth.labels == 0)).argmax()]
    video = mot_sequence(tmp_path / "walk", read_image(picture.path), box)
    config = Config.fromfile(CONFIGS / "yolox_nano_coco.py")
    config.test_dataloader.dataset = {
        "type": "LabelledVideoDataset",
        "path": str(video),
        "pipeline": config.test_pipeline,
    }
    arguments = [
        "--detector",
        STOCK_CONFIG,
        "--weights",
        weights,
        "--data",
        video,
        "--nms",
        "greedy",
    ]
    (run,) = results_of("compare", *arguments, out=tmp_path / "out")["runs"]
    assert run["stability"]["N"] == 1
    assert_same_figures(run_test(config, weights), run)


def test_the_metric_refuses_a_plain_dataset(few, weights):
    config = Config.fromfile(STOCK_CONFIG)
    config.test_evaluator = {"type": "SequenceStabilityMetric"}
    with pytest.raises(InputError, match="FrameSequenceDataset"):
        run_test(config, weights)


def shrunk(name):
    """A Faster R-CNN config on small images with few proposals, and with nothing to download."""
    config = Config.fromfile(CONFIGS / name)
    config.model.backbone.init_cfg = config.load_from = None
    config.model.test_cfg.rpn.max_per_img, config.model.test_cfg.rcnn.score_thr = 30, 0
    return config


@pytest.mark.parametrize("dataset", ["coco", "voc"])
@pytest.mark.parametrize("setting", ["", "_average-soft", "_greedy-average", "_stable"])
def test_each_faster_rcnn_config_runs(data, tmp_path, monkeypatch, dataset, setting):
    monkeypatch.chdir(tmp_path)
    coco_subset(data, tmp_path / "data/coco", 1)
    voc2007(data, tmp_path / "data/VOCdevkit", 1)
    config = shrunk(f"faster-rcnn_r50_fpn_{dataset}{setting}.py")
    config.test_dataloader.dataset.dataset.pipeline[1].scale = (128, 96)
    figures = run_test(config)
    assert 0 <= figures["recall"] <= 1 and 0 <= figures["frame4_AP"] <= 1


def train(config, steps=2, resume=False):
    config.merge_from_dict(
        {
            "work_dir": "work",
            "resume": resume,
            "train_dataloader.num_workers": 0,
            "train_dataloader.persistent_workers": False,
        }
    )
    config.train_cfg = {"type": "IterBasedTrainLoop", "max_iters": steps}
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    return Runner.from_cfg(config).train()


def test_the_voc_recipe_trains(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    voc2007(data, tmp_path / "data/VOCdevkit", 4)
    config = shrunk("faster-rcnn_r50_fpn_voc_finetune.py")
    config.train_dataloader.dataset.pipeline[2].scale = (128, 96)
    config.model.train_cfg.rcnn.sampler.num = 16
    config.default_hooks.checkpoint = None
    classifier = train(config).roi_head.bbox_head.fc_cls
    assert classifier.out_features == 21 and classifier.bias.abs().sum() > 0  # it starts at 0


def test_the_faces_recipe_trains_resumes_and_is_measured(data, tmp_path, monkeypatch):
    pytest.importorskip("huggingface_hub")
    monkeypatch.chdir(tmp_path)
    python(ROOT / "tools/prepare_faces.py", data / "widerface")
    path = CONFIGS / "faster-rcnn_r18_faces.py"
    for steps in (2, 3):
        train(Config.fromfile(path), steps, resume=True)
    arguments = ["--detector", path, "--weights", "work/iter_3.pth", "--data", data / "widerface"]
    grid = results_of("compare", *arguments, "--images", ":1", "--grid", out=tmp_path / "grid")[
        "runs"
    ]
    (alone,) = results_of(
        "compare", *arguments, "--images", ":1", "--nms", grid[11]["name"], out=tmp_path / "one"
    )["runs"]
    assert (
        len(grid) == 16 and alone["unlabelled"] == grid[11]["unlabelled"] != grid[0]["unlabelled"]
    )
