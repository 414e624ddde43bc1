"""The same labels give the same boxes, and the same figures, in every layout."""

import json
import shutil

import numpy as np
import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.engine.result_files import read_result_files
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.labels.coco import CocoFile
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.measures.accuracy import accuracy
from stable_nms_plugin.measures.stability import Scoring, stability
from stable_nms_plugin.sequences import FOUR_FRAMES, FrameSequence
from tests.io import layouts
from tests.io.layouts import CLASSES, LABELS, LAYOUTS, OTHER
from tests.io.results import written


def labels_of(dataset):
    pictures = [clip.pictures[0] for clip in dataset.labelled_as(CLASSES).clips]
    return {
        p.path.stem: [(n, *box) for n, box in zip(p.truth.labels, p.truth.boxes.tolist())]
        for p in pictures
    }


def figures(dataset):
    """Stability and accuracy in the four-frame test, for seeded detections around the labels."""
    rng, sequence, frames = np.random.default_rng(0), FrameSequence(FOUR_FRAMES), []
    for number, clip in enumerate(dataset.labelled_as(CLASSES).clips):
        (picture,) = clip.pictures
        still = read_image(picture.path, picture.size)
        for index in range(len(sequence)):
            frame = sequence.frame(still, picture.truth, number, index)[1]
            boxes = frame.truth.boxes + rng.normal(0, 2, frame.truth.boxes.shape)
            found = Detections(boxes, rng.uniform(size=len(boxes)), frame.truth.labels)
            frames.append(frame.with_detections(found))
    return stability(frames), accuracy(frames)


@pytest.fixture(scope="module")
def coco_figures(tmp_path_factory):
    root = tmp_path_factory.mktemp("coco")
    steady, accurate = figures(read_dataset(layouts.coco(root / "a.json", root)))
    assert steady["N"] == 3 and steady["SE"] > 0 and 0 < accurate["AP"] < 1
    return steady, accurate


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_labels_and_figures(tmp_path, layout, coco_figures):
    layout(tmp_path / "my test set")
    dataset = read_dataset(tmp_path / "my test set")
    assert (labels_of(dataset), dataset.notes) == (LABELS, ())
    assert figures(dataset) == coco_figures
    assert dataset.label_files and all(file.is_file() for file in dataset.label_files)


@pytest.mark.parametrize(
    "layout",
    [
        layouts.roboflow_coco,
        layouts.roboflow_yolo,
        layouts.roboflow_darknet,
        layouts.darknet,
        layouts.cvat_project,
    ],
)
def test_a_split_is_chosen_by_any_of_its_usual_names(tmp_path, layout):
    root = tmp_path / "set"
    layout(root)
    assert labels_of(read_dataset(root, "train")) == OTHER
    assert labels_of(read_dataset(root, "val")) == labels_of(read_dataset(root, "valid")) == LABELS
    with pytest.raises(InputError, match=r"--split night cannot take effect.*it has .*[Tt]rain"):
        read_dataset(root, "night")


@pytest.mark.parametrize(
    ("layout", "inner"),
    [
        (layouts.roboflow_coco, "valid"),
        (layouts.roboflow_yolo, "data.yaml"),
        (layouts.roboflow_yolo, "valid"),
        (layouts.roboflow_yolo, "valid/images"),
        (layouts.ultralytics, "images/val"),
        (layouts.darknet, "obj.data"),
        (layouts.voc_lower_case, "annotations"),
        (layouts.cvat_task, "annotations.xml"),
    ],
)
def test_a_path_inside_the_data_set(tmp_path, monkeypatch, layout, inner):
    layout(tmp_path / "set")
    monkeypatch.chdir(tmp_path / "set")
    dataset = read_dataset((tmp_path / "set" / inner).relative_to(tmp_path / "set"))
    assert labels_of(dataset) == LABELS and dataset.classes[-1] == CLASSES[-1]
    assert all(clip.files[0].is_file() for clip in dataset.clips)


@pytest.mark.parametrize("layout", [layouts.roboflow_yolo, layouts.roboflow_darknet])
def test_another_split_than_validation_is_announced(tmp_path, layout):
    layout(tmp_path / "set")
    shutil.rmtree(tmp_path / "set/valid")
    shutil.rmtree(tmp_path / "valid", ignore_errors=True)
    dataset = read_dataset(tmp_path / "set")
    assert labels_of(dataset) == OTHER
    assert dataset.notes == ("There is no validation split, so train was read.",)


@pytest.mark.parametrize("layout", [layouts.roboflow_coco, layouts.roboflow_voc, layouts.cvat_task])
def test_labels_in_pixels_need_no_images(tmp_path, layout):
    layout(tmp_path)
    for file in list(tmp_path.rglob("*.jpg")):
        file.unlink()
    assert labels_of(read_dataset(tmp_path)) == LABELS


@pytest.mark.parametrize("layout", [layouts.label_studio, layouts.cvat_task, layouts.darknet])
def test_an_accented_name_that_macos_has_spelt_its_own_way(tmp_path, layout):
    layout(tmp_path)
    (file,) = tmp_path.rglob("\xfc.jpg")
    file = file.rename(file.with_stem("u\u0308"))
    dataset = read_dataset(tmp_path)
    assert (dataset.clips[-1].files, dataset.notes) == ([file], ())


def test_real_polygons_are_the_same_in_coco_yolo_and_cvat(tmp_path, data):
    content = json.loads((data / "coco/annotations/instances_val2017.json").read_text())
    image = content["images"][0]
    size, name = np.array([image["width"], image["height"]]), image["file_name"]
    objects = [one for one in content["annotations"] if one["image_id"] == image["id"]]
    objects = [one for one in objects if not one["iscrowd"] and len(one["segmentation"]) == 1]
    polygons = [np.reshape(one["segmentation"], (-1, 2)) for one in objects]
    rows = (" ".join(map(str, [0, *(polygon / size).ravel()])) for polygon in polygons)
    text = layouts.write(tmp_path / "yolo" / name.replace(".jpg", ".txt"), "\n".join(rows))
    (text.parent / name).symlink_to(data / "coco/val2017" / name)
    points = (";".join(f"{x},{y}" for x, y in polygon) for polygon in polygons)
    shapes = "".join(f'<polygon label="x" points="{one}"/>' for one in points)
    xml = layouts.cvat(tmp_path / "a.xml", f'<image name="{name}">{shapes}</image>')
    assert len(objects) > 3
    for path in (text.parent, xml):
        truth = read_dataset(path).clips[0].pictures[0].truth
        boxes = np.hstack([truth.boxes[:, :2], truth.boxes[:, 2:] - truth.boxes[:, :2]])
        np.testing.assert_allclose(boxes, [one["bbox"] for one in objects], atol=0.02)
        np.testing.assert_allclose(truth.areas, [one["area"] for one in objects], rtol=1e-3)
        np.testing.assert_allclose(np.concatenate(truth.outlines), np.concatenate(polygons))


def test_tracks_give_the_same_figures_in_mot_coco_and_cvat(tmp_path):
    places = [(n, track, 40 * track + n) for track in (1, 2) for n in range(track - 1, 8)]
    rows = (f"{n + 1},{track},{x + 1},1,20,30,1,1,1\n" for n, track, x in places)
    mot = layouts.write(tmp_path / "gt.txt", "".join(rows))
    content = {
        "images": [{"id": n, "video_id": 5, "frame_id": n} for n in range(8)],
        "categories": [{"id": 3, "name": "person"}],
        "annotations": [
            {"image_id": n, "category_id": 3, "track_id": track, "bbox": [x, 0, 20, 30]}
            for n, track, x in places
        ],
    }
    coco = layouts.write(tmp_path / "gt.json", json.dumps(content))
    boxes = dict.fromkeys([1, 2], "")
    for n, track, x in places:
        boxes[track] += f'<box frame="{n}" xtl="{x}" ytl="0" xbr="{x + 20}" ybr="30"/>'
    tracks = "".join(f'<track label="person">{one}</track>' for one in boxes.values())
    cvat = layouts.cvat(tmp_path / "gt.xml", tracks)

    rng, found = np.random.default_rng(0), []
    for frame in range(8):
        exact = np.array([[x, 0, x + 20, 30] for n, _, x in places if n == frame])
        found.append(Detections(exact + rng.integers(-2, 3, exact.shape), rng.random(len(exact))))
    results = [written(tmp_path / f"found.{end}", found, ["person"]) for end in ("txt", "json")]
    first, *others = (
        (stability(frames)["SE"], stability(frames)["N"], accuracy(frames)["AP"])
        for truth in (mot, coco, cvat)
        for _, frames in read_result_files(truth, results, Scoring()).runs
    )
    assert first[0] > 0 and first[1] == 2 and others == [pytest.approx(first)] * 5


def test_the_sample_cases(data):
    folders = list((data.parent / "cases/layouts").iterdir())
    for dataset in map(read_dataset, folders):
        ((picture,),) = (clip.pictures for clip in dataset.clips)
        assert (dataset.classes, picture.path.name) == (("person",), "a.jpg")
        assert picture.path.is_file() and picture.truth.boxes.round(9).tolist() == [[8, 5, 32, 40]]
    labels = CocoFile(data.parent / "cases/coco/truth.json")
    found = labels.read_results(data.parent / "cases/coco/own_ids.json")
    assert folders and [clip[0].boxes[0, 0] for clip in found] == [5, 100]
