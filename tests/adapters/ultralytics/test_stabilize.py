import json
import tarfile

import pytest

from tests.adapters.ultralytics.support import (
    assert_same,
    checkpoint,
    mask_overlaps,
    predict,
    random_model,
    trained_model,
    ultralytics,
)

# isort: split
import numpy as np
import torch
from PIL import Image
from torch.testing import assert_close

from stable_nms_plugin import Detections, VideoStabilizer
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.adapters.ultralytics import stabilize
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.measures.stability import stability
from stable_nms_plugin.pipeline.settings import Setting
from tests.adapters.batches import assert_a_batch_changes_nothing
from tests.adapters.videos import frames_of, write_video
from tests.docs import follow
from tests.support import coco_subset

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def walkers(data):
    return frames_of(data / "video/TUD-Campus.mp4", 4)


def assert_equal_results(ours, stock):
    assert len(stock) > 0
    assert_close(ours.boxes.data, stock.boxes.data)
    for part in ("masks", "keypoints"):
        if getattr(stock, part) is not None:
            assert_close(getattr(ours, part).data, getattr(stock, part).data)


def write_dataset(folder, model, image):
    """One image, which the model itself labels."""
    (folder / "images").mkdir()
    Image.fromarray(image).save(folder / "images/1.png")
    (result := predict(model, image)).save_txt(folder / "labels/1.txt")
    config = {"path": str(folder), "train": "images", "val": "images", "names": result.names}
    ultralytics.utils.YAML.save(folder / "data.yaml", config)


def measured(detector, frames, nms):
    """What `compare` and `run` find in these frames of one video."""
    setting, stabilizer = Setting.parse(nms), VideoStabilizer()
    found = [detector.detect(frame, [setting])[0] for frame in frames]
    if setting.video is None:
        return found
    return [
        stabilizer.update(one, size=frame.shape[1::-1], time=number / 25, image=frame)
        for number, (one, frame) in enumerate(zip(found, frames))
    ]


@pytest.mark.parametrize("config", ["yolov5n", "yolov8n-pose", "yolov8n-seg"])
def test_greedy_equals_stock_whatever_the_arguments(config, photo):
    stock, ours = random_model(config), stabilize(random_model(config), "greedy")
    rarest = int(predict(stock, photo).boxes.cls[-1])
    for options in [
        {},
        {"conf": 0.02, "iou": 0.4},
        {"max_det": 2},
        {"agnostic_nms": True},
        {"classes": [rarest], "agnostic_nms": True},
    ]:
        assert_equal_results(predict(ours, photo, **options), predict(stock, photo, **options))


def test_a_batch_may_hold_an_image_without_detections(data, walkers):
    batch = [walkers[0], np.zeros_like(walkers[0])]
    ours, blank = stabilize(trained_model(data), "greedy").predict(batch)
    assert_equal_results(ours, trained_model(data).predict(batch)[0])
    assert len(blank) == 0
    assert len(stabilize(trained_model(data), "stable+views=2").predict(batch[1])[0]) == 0


def test_stable_moves_boxes_and_keypoints_of_this_model_alone(photo):
    model, other = random_model("yolov8n-pose"), random_model("yolov8n-pose")
    before = predict(model, photo)
    assert stabilize(model) is model
    after = predict(model, photo)
    assert_close(after.boxes.conf, before.boxes.conf)
    assert (after.boxes.xyxy - before.boxes.xyxy).abs().max() > 1
    assert (after.keypoints.xy - before.keypoints.xy).abs().max() > 1
    assert_equal_results(predict(other, photo), before)
    assert_equal_results(predict(stabilize(model, "stock"), photo), before)


@pytest.mark.parametrize("nms", ["stable", "average", "soft", "stable+views=2"])
def test_the_pasted_snippet_finds_what_compare_measured(data, walkers, nms):
    model, setting = trained_model(data), Setting.parse(nms)
    detector = load_detector(model)
    exec(detector.snippet(setting), {"model": model})
    result = predict(model, walkers[0], retina_masks=True)
    found = assert_same(result, detector.detect(walkers[0], [setting])[0])
    assert mask_overlaps(result, found).mean() > 0.97


@pytest.mark.parametrize(
    ("config", "nms"), [("yolov8n-pose", "stable+views=2"), ("yolov8n-rtdetr", "none")]
)
def test_a_checkpoint_is_a_detector(config, nms, photo):
    detector = load_detector(checkpoint(config))
    (found,) = detector.detect(photo, [Setting.parse(nms)])
    result = predict(stabilize(random_model(config), nms), photo, conf=0.06)
    result.update(
        boxes=result.boxes.data.clone()
    )  # this clips RT-DETR's boxes, as ours are clipped
    assert_same(result, found, 0.06)
    assert detector.fingerprint() == load_detector(random_model(config)).fingerprint()
    assert detector.fingerprint() != load_detector(checkpoint("yolov5n")).fingerprint()


def test_a_batch_gives_what_its_images_give_alone(photo):
    detector = load_detector(checkpoint("yolov8n-pose"))
    assert_a_batch_changes_nothing(detector, photo, "greedy,stable+views=2")
    assert f"ultralytics {ultralytics.__version__}" in detector.environment()


def test_names_follow_their_keys():
    model = random_model("yolov5n")
    names = list(model.names.values())
    model.model.names = dict(reversed(model.names.items()))
    assert load_detector(model).classes == names


def test_an_end_to_end_model_honours_its_overrides(photo):
    counts = set()
    for options in {}, {"max_det": 5}, {"agnostic_nms": True}:
        model = random_model("yolov10n")
        model.overrides |= options | {"nms": False}
        (found,) = load_detector(model).detect(photo, [Setting.parse("none")])
        result = predict(model, photo, conf=0.06)
        result = result[(result.boxes.xywh[:, 2:] > 0).all(1)]  # less those in the padding
        counts.add(len(assert_same(result, found, 0.06)))
    assert len(counts) == 3


def test_each_video_is_steadied_as_in_compare_and_starts_anew(data, walkers, tmp_path):
    for name in ("a.mkv", "b.mkv"):
        write_video(tmp_path / name, walkers)
    model = stabilize(trained_model(data), "stable+video")
    expected = measured(load_detector(model), walkers, "stable+video")
    results = model.predict(tmp_path, batch=3, retina_masks=True)
    results += model.predict(tmp_path / "b.mkv", retina_masks=True)
    for result, found in zip(results, expected * 3, strict=True):
        assert mask_overlaps(result, assert_same(result, found)).min() > 0.99
    alone = predict(model, walkers[-1])
    assert_same(alone, measured(load_detector(model), walkers[-1:], "stable")[0])
    assert not torch.equal(alone.boxes.data, results[-1].boxes.data)


@pytest.mark.parametrize("config", ["yolov8n-pose", "yolov8n-seg"])
def test_a_video_has_keypoints_and_masks_in_the_usual_form(config, photo, tmp_path):
    frames = [photo, np.roll(photo, 1, 1)]
    model = stabilize(random_model(config), "stable+video")
    result = model.predict(write_video(tmp_path / "a.mkv", frames))[-1]
    assert_same(result, measured(load_detector(model), frames, "stable+video")[-1])
    if result.masks is not None:
        usual = predict(model, photo).masks.data
        assert (result.masks.shape[1:], result.masks.data.dtype) == (usual.shape[1:], usual.dtype)


@pytest.mark.parametrize(
    ("config", "options"), [("yolov10n", {"nms": False}), ("yolov8n-rtdetr", {})]
)
def test_a_model_without_nms_takes_none_and_video(config, options, photo, tmp_path):
    video = write_video(tmp_path / "a.mkv", [np.roll(photo, n % 2, 1) for n in range(3)])
    options = options | {"conf": 0.06}
    stock = random_model(config).predict(video, **options)
    assert_equal_results(stabilize(random_model(config), "none")(video, **options)[0], stock[0])
    steady = stabilize(random_model(config), "none+video").predict(video, **options)
    assert len(steady[-1]) and not torch.equal(steady[-1].boxes.data, stock[-1].boxes.data)
    with pytest.raises(InputError, match=r"Use none\+video"):
        stabilize(random_model(config)).predict(video, **options)


@pytest.mark.parametrize("reid", [False, True])
def test_tracking_with_greedy_equals_stock(reid, photo, tmp_path):
    tracker = ultralytics.utils.YAML.load(ultralytics.utils.checks.check_yaml("tracktrack.yaml"))
    tracker |= {"with_reid": reid, "model": "auto", "track_high_thresh": 0.2}
    ultralytics.utils.YAML.save(tmp_path / "tracker.yaml", tracker | {"new_track_thresh": 0.2})
    models = random_model("yolov5n"), stabilize(random_model("yolov5n"), "greedy")
    for _ in range(3):
        (stock,), (ours,) = (
            model.track(photo, persist=True, tracker=tmp_path / "tracker.yaml") for model in models
        )
    assert stock.boxes.is_track
    assert_equal_results(ours, stock)


def test_persistent_tracking_links_frames_that_are_passed_one_at_a_time(data, walkers, tmp_path):
    def last_boxes(nms):
        model = stabilize(trained_model(data), nms)
        return [model.track(frame[..., ::-1], persist=True)[0] for frame in walkers][-1].boxes

    video = write_video(tmp_path / "a.mkv", walkers)
    from_file = stabilize(trained_model(data), "stable+video").track(video)[-1].boxes
    assert from_file.is_track
    assert_close(last_boxes("stable+video").data, from_file.data)
    assert not torch.equal(last_boxes("stable").data, from_file.data)


@pytest.mark.slow
def test_tracking_finds_people_as_often_as_stock_under_no_more_ids(data, tmp_path):
    with tarfile.open(data / "tracks.tar.xz") as archive:
        labels = archive.extractfile("tracks/people-nano/TUD-Campus/gt/gt.txt").read()
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt/gt.txt").write_bytes(labels)
    pictures = read_dataset(tmp_path).clips[0].pictures

    def recall_and_ids(model):
        results = model.track(data / "video/TUD-Campus.mp4", classes=[0], stream=True)
        tracks = [r.boxes.numpy() if r.boxes.is_track else r.boxes.numpy()[:0] for r in results]
        frames = [
            Frame(0, index, picture.truth, Detections(boxes.xyxy, boxes.conf))
            for index, (picture, boxes) in enumerate(zip(pictures, tracks, strict=True))
        ]
        ids = {number for boxes in tracks if boxes.is_track for number in boxes.id}
        return stability(frames)["recall"], len(ids)

    stock_recall, stock_ids = recall_and_ids(trained_model(data))
    recall, ids = recall_and_ids(stabilize(trained_model(data), "stable+video"))
    assert recall >= stock_recall > 0.7 and ids <= stock_ids


def test_val_scores_our_boxes(data, walkers, tmp_path):
    write_dataset(tmp_path, trained_model(data), walkers[0])

    def validate(model):
        options = {"plots": False, "save_json": True, "max_det": 20, "project": tmp_path}
        metrics = model.val(data=tmp_path / "data.yaml", name="val", exist_ok=True, **options)
        assert metrics.seg.map50 > 0.5
        return json.loads((tmp_path / "val/predictions.json").read_text())

    plain = validate(trained_model(data))
    assert validate(stabilize(trained_model(data), "greedy")) == plain
    for nms in ("stable", "stable+views=2"):
        assert validate(stabilize(trained_model(data), nms))[0]["bbox"] != plain[0]["bbox"]
    with pytest.raises(InputError, match=r"\+video can't take effect"):
        validate(stabilize(trained_model(data), "stable+video"))


def test_what_can_not_work_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="rotated boxes"):
        stabilize(random_model("yolov8n-obb"))
    with pytest.raises(InputError, match=r"obb\.pt: .*rotated boxes"):
        load_detector(checkpoint("yolov8n-obb"))
    with pytest.raises(InputError, match="a delay can't take effect"):
        stabilize(random_model("yolov5n"), "stable+video:delay=3")
    with pytest.raises(InputError, match="expected an Ultralytics"):
        stabilize(random_model("yolov5n").model)
    with pytest.raises(InputError, match="no such file"):
        load_detector(tmp_path / "missing.pt")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "yolov5s.pt").touch()
    with pytest.raises(InputError, match=r"yolov5su\.pt in place of"):
        load_detector("yolov5s.pt")
    (tmp_path / "weights.pt").write_text("not a checkpoint")
    with pytest.raises(InputError, match=r"weights\.pt: Ultralytics can't load"):
        load_detector(tmp_path / "weights.pt")


def test_the_page(data, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "yolo11n.pt").write_bytes(checkpoint("yolov5n").read_bytes())
    (tmp_path / "yolo26n.pt").write_bytes(checkpoint("yolov10n").read_bytes())
    Image.fromarray(photo).save("photo.jpg")
    write_video(tmp_path / "clip.mkv", [photo] * 2)
    write_dataset(tmp_path, random_model("yolov5n"), photo)
    coco_subset(data, tmp_path / "data/coco", 1)
    (tmp_path / "yolov8n-seg.onnx").symlink_to(data / "weights/yolov8n-seg.onnx")
    follow("yolo.md", monkeypatch, {".mp4": ".mkv", 'yaml")': 'yaml", plots=False)'})
    assert (tmp_path / "steady/steady.mp4").is_file()
    assert (tmp_path / "report/results.json").is_file()
