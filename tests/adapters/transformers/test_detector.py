import pytest

transformers = pytest.importorskip("transformers")

import numpy as np
import torch
from PIL import Image
from torchvision.models import detection

from stable_nms_plugin import compare
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.pipeline.settings import parse_settings
from tests.adapters.batches import assert_a_batch_changes_nothing
from tests.adapters.videos import write_video
from tests.docs import follow
from tests.support import coco_subset

pytestmark = pytest.mark.filterwarnings("ignore")
NAME = "facebook/detr-resnet-50"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The trained DETR, saved with a processor that makes images small."""
    path, size = tmp_path_factory.mktemp("detr"), {"shortest_edge": 128, "longest_edge": 192}
    try:
        transformers.AutoModelForObjectDetection.from_pretrained(NAME).save_pretrained(path)
    except OSError as error:
        pytest.skip(f"needs to download {NAME}: {error}")
    transformers.AutoImageProcessor.from_pretrained(NAME, size=size).save_pretrained(path)
    return path


@pytest.fixture(scope="module")
def pipe(folder):
    return transformers.pipeline("object-detection", str(folder), device="cpu")


def test_none_equals_the_hosts_own_pipeline(folder, pipe, photo):
    theirs = sorted(pipe(Image.fromarray(photo), threshold=0.05), key=lambda one: -one["score"])
    assert theirs[0]["label"] == "person"
    detectors = [load_detector(given) for given in (f"hf:{folder}", pipe, pipe.model)]
    for detector in detectors:
        (found,) = detector.detect(photo, parse_settings(detector.baseline))
        assert [detector.classes[label] for label in found.labels] == [o["label"] for o in theirs]
        np.testing.assert_allclose(found.scores, [one["score"] for one in theirs], atol=1e-4)
        np.testing.assert_allclose(found.boxes, [list(o["box"].values()) for o in theirs], atol=1)


def test_the_pasted_snippet_finds_what_compare_measured(folder, photo, tmp_path):
    # Only a setting that looks steadier gets a snippet, so the picture shakes by a few pixels.
    clip = write_video(tmp_path / "clip.mkv", [np.roll(photo, 3 * (n % 2), 1) for n in range(6)])
    results = compare(f"hf:{folder}", clip, nms="none,none+video", confidence=0.9)
    scope = {}
    exec(results.snippet, scope)
    measured = results.frames("none+video")[-1].detections
    np.testing.assert_allclose(scope["detections"].boxes, measured.boxes, atol=0.01)


def test_a_batch_gives_what_its_images_give_alone(pipe, photo):
    assert_a_batch_changes_nothing(load_detector(pipe), photo, "none")


def test_a_model_that_needs_a_text_is_refused():
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    config = transformers.OwlViTConfig(text_config=sizes, vision_config=sizes)
    with pytest.raises(InputError, match="needs a text"):
        load_detector(transformers.OwlViTForObjectDetection(config))


def test_results_may_have_more_keys(photo, tmp_path):
    config = transformers.PPDocLayoutV3Config(decoder_layers=1, num_queries=10)
    transformers.PPDocLayoutV3ForObjectDetection(config).save_pretrained(tmp_path)
    size = {"height": 64, "width": 64}
    transformers.PPDocLayoutV3ImageProcessor(size=size).save_pretrained(tmp_path)
    (found,) = load_detector(f"hf:{tmp_path}").detect(photo, parse_settings("none"))
    assert len(found) > 0


def test_a_method_of_nms_is_refused(pipe, photo):
    with pytest.raises(InputError, match=r"none\+video"):
        load_detector(pipe).detect(photo, parse_settings("stable"))


def test_a_folder_that_is_no_trained_detector_is_refused(tmp_path):
    with pytest.raises(InputError, match="can't be loaded for object detection"):
        load_detector(f"hf:{tmp_path}")
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.YolosConfig(num_hidden_layers=1, **sizes)
    transformers.YolosModel(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"lacks \d+ of its weights"):
        load_detector(f"hf:{tmp_path}")
    transformers.YolosForObjectDetection(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no image processor"):
        load_detector(f"hf:{tmp_path}")
    with pytest.raises(InputError, match="not a model for object detection"):
        load_detector(transformers.YolosModel(config))


def test_the_page_of_the_other_detectors(data, folder, photo, tmp_path, monkeypatch):
    pytest.importorskip("facenet_pytorch")
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "clip.mkv", [photo] * 2)
    coco_subset(data, tmp_path / "data/coco", 1)
    (tmp_path / "photos").mkdir()
    for name in ("photo.jpg", "photos/photo.jpg"):
        Image.fromarray(photo).save(name)
    model = detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None)
    torch.save(model.state_dict(), "model.pth")
    swaps = {".mp4": ".mkv", NAME: str(folder), "none+views": "none+views=2"}
    follow(
        "other-detectors.md", monkeypatch, swaps | {'weights="DEFAULT"': "weights_backbone=None"}
    )
    assert (tmp_path / "stable.pt").is_file() and (tmp_path / "steady/steady.mp4").is_file()
    for out in ("mobilenet", "report", "faces"):
        assert (tmp_path / out / "results.json").is_file()
