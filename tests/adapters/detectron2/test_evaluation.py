import os
import re
from pathlib import Path

import pytest

from tests.adapters.detectron2.support import (
    CONFIGS,
    FASTER,
    SMALL,
    TRAIN_NET,
    Recorder,
    config,
    model_of,
    register_sample,
)

# isort: split
import numpy as np
import torch
from detectron2.data import DatasetCatalog, DatasetMapper
from detectron2.data.datasets import register_pascal_voc
from detectron2.engine import DefaultPredictor, DefaultTrainer
from detectron2.evaluation import COCOEvaluator, inference_on_dataset
from detectron2.structures import Boxes, Instances

from stable_nms_plugin.adapters.detectron2 import (
    PooledViews,
    SequenceStabilityMetric,
    build_sequence_loader,
)
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Role
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.pipeline.settings import parse_settings
from stable_nms_plugin.sequences import FrameSequence
from tests.support import ROOT, coco_subset, mot_sequence, on_ranks, python, voc2007

pytestmark = pytest.mark.filterwarnings("ignore")
STABLE = CONFIGS / "faster_rcnn_R_50_FPN_coco_stable.yaml"
SMALL_WORDS = [word for key, value in SMALL.items() for word in (key, str(value))]


def register_voc(data, folder, count):
    register_pascal_voc(str(folder), str(voc2007(data, folder, count) / "VOC2007"), "test", 2007)
    return str(folder)


def test_the_loader_serves_the_frames_that_compare_sees(data, tmp_path):
    name = register_sample(data, tmp_path / "coco", 1)
    items = list(
        build_sequence_loader(
            name, DatasetMapper(False, augmentations=[], image_format="RGB"), num_workers=1
        )
    )
    (picture,) = read_dataset(tmp_path / "coco").clips[0].pictures
    pixels, frame = FrameSequence().frame(read_image(picture.path), picture.truth, 0, 3)
    assert len(items) == 4 and (items[3][0]["image"].permute(1, 2, 0).numpy() == pixels).all()
    truth = items[3][0]["stable_nms_frame"].truth
    assert np.allclose(truth.boxes, frame.truth.boxes) and np.allclose(
        truth.areas, frame.truth.areas
    )


def test_vocs_difficult_objects_are_ignored(data, tmp_path):
    mapper = DatasetMapper(False, augmentations=[], image_format="RGB")
    loader = build_sequence_loader(register_voc(data, tmp_path, 50), mapper, [{}, {"right": 1}])
    assert any(Role.IGNORED in item["stable_nms_frame"].truth.roles for (item,) in loader)


@pytest.mark.parametrize("dataset", ["coco", "voc"])
@pytest.mark.parametrize("setting", ["", "_average-soft", "_greedy-average", "_stable"])
def test_each_config_runs(data, tmp_path, dataset, setting):
    name = (register_sample if dataset == "coco" else register_voc)(data, tmp_path / dataset, 2)
    cfg = config(
        CONFIGS / f"faster_rcnn_R_50_FPN_{dataset}{setting}.yaml", {"DATASETS.TEST": (name,)}
    )
    figures = DefaultTrainer.test(cfg, model_of(cfg))["stability"]
    assert 0 <= figures["recall"] <= 1 and 0 <= figures["frame4_AP"] <= 1


def test_the_voc_recipe_trains_with_our_components(data, tmp_path):
    changes = {
        "DATASETS.TRAIN": (register_voc(data, tmp_path / "voc", 4),),
        "DATASETS.TEST": (),
        "TEST.EVALUATOR": "",
        "TEST.SEQUENCE.LABELS": "tight",
        "INPUT.MIN_SIZE_TRAIN": (128,),
        "SOLVER.MAX_ITER": 2,
        "OUTPUT_DIR": str(tmp_path),
        "MODEL.PROPOSAL_GENERATOR.NAME": "StableRPN",
        "MODEL.ROI_HEADS.NAME": "StableROIHeads",
    }
    trainer = DefaultTrainer(config(CONFIGS / "faster_rcnn_R_50_FPN_voc_finetune.yaml", changes))
    trainer.train()
    classifier = trainer.model.roi_heads.box_predictor.cls_score
    assert classifier.out_features == 21 and classifier.bias.abs().sum() > 0  # it starts at 0


def test_own_frames_and_labelled_video(data, photo, tmp_path):
    changes = {"DATASETS.TEST": (register_sample(data, tmp_path / "coco", 1),)}
    video = str(mot_sequence(tmp_path / "walk", photo, [20, 10, 250, 300]))
    for change, last in [
        ({"TEST.SEQUENCE.FRAMES": [{}, {"mirror": True}]}, 2),
        ({"TEST.SEQUENCE.VIDEO": video, "TEST.SEQUENCE.LABELS": "tight"}, 1),
    ]:
        cfg = config(STABLE, changes | change)
        figures = DefaultTrainer.test(cfg, model_of(cfg))["stability"]
        assert f"frame{last}_AP" in figures and f"frame{last + 1}_AP" not in figures


def perfect(inputs):
    truth = inputs[0]["stable_nms_frame"].truth.objects
    found = Instances(
        inputs[0]["image"].shape[1:],
        pred_boxes=Boxes(torch.tensor(truth.boxes)),
        scores=torch.ones(len(truth)),
        pred_classes=torch.tensor(truth.labels),
    )
    return [{"instances": found}]


def test_other_evaluators_score_only_the_images_as_they_are(data, tmp_path):
    name, mapper = (
        register_sample(data, tmp_path, 2),
        DatasetMapper(False, augmentations=[], image_format="RGB"),
    )
    loader, mine = build_sequence_loader(name, mapper, [{"right": 30}, {}]), Recorder()
    coco = COCOEvaluator(name, output_dir=str(tmp_path))
    results = inference_on_dataset(perfect, loader, [coco, SequenceStabilityMetric(name), mine])
    assert results["bbox"]["AP"] == pytest.approx(100) and results["stability"]["frame2_AP"] > 0.99
    assert [record["stable_nms_frame"].index for record in mine.inputs] == [1, 1]
    assert inference_on_dataset(perfect, loader, coco)["bbox"]["AP"] == pytest.approx(100)
    with pytest.raises(InputError, match="Add an unmoved frame"):
        inference_on_dataset(perfect, build_sequence_loader(name, mapper, [{"down": 1}] * 2), coco)


def test_evaluators_passed_to_test_get_the_views_and_the_frames(data, tmp_path):
    name, mine = register_sample(data, tmp_path, 1), Recorder()
    cfg = config(FASTER, {"DATASETS.TEST": (name,), "TEST.VIEWS": 2})
    results = DefaultTrainer.test(cfg, model_of(cfg), [[mine, SequenceStabilityMetric(name)]])
    assert "frame4_AP" in results["stability"]
    image = read_image(Path(mine.inputs[0]["file_name"]))
    predictor = DefaultPredictor(cfg)
    predictor.model = model_of(cfg)
    detector = load_detector(predictor)
    (measured,) = detector.detect(image, parse_settings("stock+views=2"))
    assert np.allclose(measured.boxes, mine.found[0].pred_boxes.tensor, atol=0.01)


@pytest.mark.parametrize("file", [FASTER, "COCO-Detection/retinanet_R_50_FPN_1x.yaml"])
def test_the_keys_reach_a_loop_of_the_users_own(file, photo):
    inputs = [{"image": torch.tensor(photo[::3, ::3].copy()).permute(2, 0, 1)}]
    changes = {"MODEL.RETINANET.SCORE_THRESH_TEST": 0.0}
    if "retinanet" in file:
        changes["MODEL.META_ARCHITECTURE"] = "StableRetinaNet"
    plain, pooled = (model_of(config(file, changes | {"TEST.VIEWS": n})) for n in (1, 2))
    with torch.no_grad():
        one, two, expected = (
            model(inputs)[0]["instances"].pred_boxes.tensor
            for model in (plain, pooled, PooledViews(plain, 2))
        )
    assert torch.equal(two, expected) and not torch.equal(two, one)
    with pytest.raises(InputError, match="StabilizedEvaluators"):
        model_of(config(file, {"TEST.STABILIZER.ENABLED": True}))(inputs)


def test_the_import_leaves_the_stock_evaluators_alone():
    code = """
from detectron2.evaluation import COCOEvaluator, DatasetEvaluators
before = COCOEvaluator.process, DatasetEvaluators.process
import stable_nms_plugin.adapters.detectron2
print(before == (COCOEvaluator.process, DatasetEvaluators.process))
"""
    assert "True" in python("-c", code).split()


def test_no_run_ends_in_silence():
    DatasetCatalog.register("boxless", lambda: [{"file_name": "a.jpg"}])
    for file, changes, message in [
        (STABLE, {"DATASETS.TEST": ("unheard_of",)}, "not registered"),
        (STABLE, {"DATASETS.TEST": ("boxless",)}, "no thing_classes"),
        (
            FASTER,
            {"DATASETS.TEST": ("boxless",), "MODEL.ROI_HEADS.NAME": "StableROIHeads"},
            "no evaluator",
        ),
    ]:
        with pytest.raises((InputError, KeyError), match=message):
            DefaultTrainer.test(config(file, changes), model_of(config(file, changes)))


@pytest.fixture
def environment(data, tmp_path):
    coco_subset(data, tmp_path / "coco", 3)
    return {"cwd": tmp_path, "env": os.environ | {"DETECTRON2_DATASETS": str(tmp_path)}}


def test_a_stock_script_on_one_rank_and_on_two(environment, tmp_path):
    (tmp_path / "train_net.py").write_text(TRAIN_NET)
    environment["env"]["DETECTRON2_ENV_MODULE"] = "stable_nms_plugin.adapters.detectron2"
    script = [
        "train_net.py",
        f"--config-file={STABLE}",
        *SMALL_WORDS,
        "TEST.SEQUENCE.IOU_THRESH",
        "0.01",
        "TEST.DETECTIONS_PER_IMAGE",
        "2000",
    ]
    launch = on_ranks(2)
    one, two = (
        re.search("RESULTS.*", python(*start, *script, **environment))[0] for start in ([], launch)
    )
    assert one == two and re.search(r"'SE': \d", one)


@pytest.mark.parametrize(
    "words",
    [
        [STABLE, *SMALL_WORDS],
        [
            CONFIGS / "fcos_R_50_FPN_coco_stable.py",
            "train.device=cpu",
            "train.init_checkpoint=''",
            "dataloader.test.mapper.augmentations.0.short_edge_length=96",
        ],
    ],
    ids=["yaml", "lazy"],
)
def test_our_tool(words, environment):
    output = python(ROOT / "tools/test.py", *words, **environment)
    assert re.search(r"copypaste: SE,FE,CPE,SRE,N,recall,AP,.*\n.*copypaste: \S+,\d", output)
