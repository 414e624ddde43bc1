import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pycocotools import mask as coco_mask

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Role
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.labels.coco import CocoFile
from stable_nms_plugin.io.syntax.outlines import outline_and_area
from tests.io import layouts


def labels(first=1, second=2, **fields):
    return {
        "images": [{"id": first, "file_name": "a.jpg"}, {"id": second, "file_name": "b.jpg"}],
        "categories": [{"id": 0, "name": "chat é"}, {"id": 17, "name": "dog"}],
        "annotations": [
            {"id": 0, "image_id": first, "category_id": 17, "bbox": [1, 2, 3, 4]} | fields
        ],
    }


def saved(path, content, encoding="utf-8"):
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    return path


def test_the_sample(data):
    dataset = read_dataset(data / "coco")
    pictures = [clip.pictures[0] for clip in dataset.clips]
    roles = np.concatenate([picture.truth.roles for picture in pictures])
    assert (len(pictures), len(roles), (roles == Role.CROWD).sum(), len(dataset.classes)) == (
        127,
        1162,
        16,
        80,
    )
    assert all(picture.path.is_file() for picture in pictures)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        labels(0, 1),
        labels("first", "second"),
        labels(image_id="1", category_id=17.0, iscrowd="0", bbox=["1", 2.0, 3, 4]),
        labels(segmentation=[], area=None, iscrowd=False),
        labels(segmentation=[[]]),
    ],
)
def test_files_as_people_save_them(tmp_path, content, encoding):
    dataset = read_dataset(saved(tmp_path / "étiquettes 1.JSON", content, encoding))
    first, second = (clip.pictures[0].truth for clip in dataset.clips)
    assert (first.boxes.tolist(), first.labels, first.roles, first.areas) == (
        [[1, 2, 4, 6]],
        1,
        0,
        12,
    )
    assert (len(second), dataset.classes) == (0, ("chat é", "dog"))


def test_polygons_and_both_kinds_of_rle_agree():
    mask = np.zeros((6, 5), np.uint8, order="F")
    mask[2:5, 1:3] = 1
    packed = {"size": [6, 5], "counts": coco_mask.encode(mask)["counts"].decode()}
    for form in ([[1, 2, 3, 2, 3, 5, 1, 5]], packed, {"size": [6, 5], "counts": [8, 3, 3, 3, 13]}):
        outline, area = outline_and_area(form)
        assert_allclose([*outline.min(0), *outline.max(0), area], [1, 2, 3, 5, 6])


def test_results(tmp_path):
    file = CocoFile(saved(tmp_path / "labels.json", labels(0, 1)))
    result = {"image_id": 1, "category_id": 0, "bbox": [0, 0, 2, 2], "score": 0.5}
    for content, counts in [([], [0, 0]), ([result], [0, 1])]:
        assert [
            len(found) for (found,) in file.read_results(saved(tmp_path / "r.json", content))
        ] == counts
    with pytest.raises(InputError, match=r"r.json, results\[1\]: image_id 9 is not listed"):
        file.read_results(saved(tmp_path / "r.json", [result, result | {"image_id": 9}]))


def test_video_is_ordered_by_frame_and_linked_by_track(tmp_path):
    content = labels(instance_id="x")
    content["annotations"].append(content["annotations"][0] | {"image_id": 2, "bbox": [5, 5, 5, 5]})
    for image, frame in zip(content["images"], (10, 9)):
        image.update(video_id=0, frame_id=frame)
    (clip,) = read_dataset(saved(tmp_path / "video.json", content)).clips
    assert [(p.path.name, *p.truth.ids) for p in clip.pictures] == [("b.jpg", 0), ("a.jpg", 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"images": [\n{"id": 1},]}', "line 2: not valid JSON"),
        ("[" * 200_000, "nested too deeply"),
        ("[]", "not a COCO label file"),
        (json.dumps(labels(1, 1)), r"images\[1\]: id 1 is used twice"),
        (json.dumps(labels(bbox=[1, 2, 3])), r"annotations\[0\]: bbox must be"),
        (json.dumps(labels(bbox=[1, 2, 3, float("nan")])), "finite"),
        (json.dumps(labels(category_id=5)), "category_id 5 is not listed"),
        (json.dumps(labels(segmentation={"size": [10**6] * 2, "counts": [1]})), "over the limit"),
    ],
    ids=range(8),
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        read_dataset(tmp_path / "bad.json")


def test_a_file_over_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "vast.json").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(InputError, match="bytes is over the limit"):
        read_dataset(tmp_path / "vast.json")


def test_the_images_nearest_to_the_file_are_taken(tmp_path):
    layouts.images(tmp_path / "images")
    file = layouts.coco(tmp_path / "test/annotations.json", tmp_path / "test/images")
    assert read_dataset(file).clips[0].files == [tmp_path / "test/images/a 1.jpg"]


def test_val_is_not_trainval(tmp_path):
    for split in ("train", "trainval"):
        layouts.coco(tmp_path / f"annotations/instances_{split}.json", tmp_path / split)
    assert read_dataset(tmp_path, "train").path.name == "instances_train.json"
    for split, message in [("val", "--split val cannot take effect"), (None, "several COCO files")]:
        with pytest.raises(InputError, match=message):
            read_dataset(tmp_path, split)


def test_two_categories_with_one_name_keep_a_row_each(tmp_path):
    dataset = read_dataset(layouts.coco(tmp_path / "a.json", tmp_path, classes=["cat", "cat"]))
    assert dataset.classes == ("cat (id 0)", "cat (id 1)")
    assert dataset.labelled_as(["dog", "cat"]).clips[0].pictures[0].truth.labels.tolist() == [1, 1]


def test_a_detector_without_names_numbers_the_classes_in_the_order_of_their_ids(tmp_path):
    content = labels()
    content["categories"].reverse()
    dataset = read_dataset(saved(tmp_path / "a.json", content))
    assert (dataset.labelled_as(None).classes, dataset.unknown_to(None)) == (("chat é", "dog"), [])
    with pytest.raises(InputError, match=r"nothing to score.*does not have \(dog\)"):
        dataset.labelled_as(["chat é"])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (labels(bbox=[9, 9, -3, 4]), "1 with a width or height that is zero or negative"),
        (labels(iscrowd=1), "1 marked as a crowd"),
        (labels(ignore=1), "1 marked as ignored"),
        (labels() | {"annotations": []}, "no labelled boxes"),
    ],
)
def test_labels_with_nothing_to_score_say_why(tmp_path, content, reason):
    with pytest.raises(InputError, match=f"nothing to score.*{reason}"):
        read_dataset(saved(tmp_path / "a.json", content))
    assert len(read_dataset(tmp_path / "a.json", labels=False).clips) == 2
