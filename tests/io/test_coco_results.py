import json
from pathlib import Path

import pytest

from stable_nms_plugin.core.detections import Detections, visible_points
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.dataset import Clip, Dataset, Picture, stills
from stable_nms_plugin.io.labels.coco import CocoFile
from stable_nms_plugin.io.results.coco import CocoResults
from tests.io.results import shared_coco


def result(image, left, category=1, **fields):
    box = [left, 0, 5, 5]
    return {"image_id": image, "category_id": category, "bbox": box, "score": 0.9} | fields


def table(field, *values, first=1):
    return [{"id": number, field: value} for number, value in enumerate(values, first)]


def saved(path, content):
    path.write_text(json.dumps(content))
    return path


def lefts(found):
    return [[frame.boxes[:, 0].tolist() for frame in clip] for clip in found]


def photos(*names, classes=("cat",)):
    return stills(Path("labels"), [Picture(Path("/data", name)) for name in names], classes)


def written(path, videos, classes=("dog", "person")):
    """In each frame, a dog, and a person whose left edge is the frame's number from 0."""
    points = [[[1, 2, 0.9], [3, 4, 0.1]]] * 2

    def frame(n):
        boxes = [[90, 0, 99, 9], [n, 0, n + 9, 9]]
        return Detections(boxes, [0.9, 0.8], [0, 1], ids=[4, 7], keypoints=points)

    frames = {name: list(map(frame, range(length))) for name, length in videos.items()}
    return CocoResults(shared_coco(path, frames, classes, (100, 50)))


def video(name, frames):
    return Clip(name, [Picture(Path(f"{name}/{n:06}.jpg"), frame=n) for n in frames])


def test_own_tables_are_joined_by_file_name_and_class_name(tmp_path):
    truth = {
        "images": table("file_name", "a.jpg", "b.jpg"),
        "categories": table("name", "cat", "dog"),
        "annotations": [],
    }
    results = {
        "images": table("file_name", "C:\\shots\\b.jpg", "a.jpg"),
        "categories": table("name", "Dog", "cat"),
        "annotations": [result(1, 10), result(2, 20, category=2)],
    }
    file = CocoFile(saved(tmp_path / "truth.json", truth))
    found = file.read_results(saved(tmp_path / "results.json", results))
    assert lefts(found) == [[[20]], [[10]]]
    assert [clip[0].labels.tolist() for clip in found] == [[0], [1]]


def test_folders_tell_images_with_one_name_apart(tmp_path):
    dataset, path = photos("x/1.jpg", "y/1.jpg"), tmp_path / "r.json"
    content = {
        "images": table("file_name", "y/1.png", "x/1.png", "empty.png"),
        "annotations": [result(1, 3)],
    }
    assert lefts(CocoResults(saved(path, content)).match(dataset)) == [[[]], [[3]]]
    for name in ("1.jpg", "z.jpg"):
        with pytest.raises(InputError, match=rf"images\[0\]: {name} is not listed in labels"):
            CocoResults(saved(path, content | {"images": table("file_name", name)})).match(dataset)


@pytest.mark.parametrize(("category", "label"), [(0, 0), (2, 1), (1, None), (3, None)])
def test_a_plain_list_against_labels_that_have_no_ids(tmp_path, category, label):
    dataset = photos("a.jpg", "0042.jpg", classes=("cat", "dog"))
    results = CocoResults(saved(tmp_path / "r.json", [result(42, 3, category)]))
    if label is None:
        with pytest.raises(InputError, match="cannot tell which of the classes cat, dog"):
            results.match(dataset)
    else:
        assert [clip[0].labels.tolist() for clip in results.match(dataset)] == [[], [label]]


def test_our_own_output_is_joined_by_video_and_frame(tmp_path):
    results, notes = written(tmp_path / "detections.json", {"b.mp4": 5, "a.mp4": 2}), []
    dataset = Dataset(Path("gt"), [video("a", [0, 1]), video("b", [2, 4])], ("pedestrian",), True)
    assert lefts(results.match(dataset, notes)) == [[[0], [1]], [[2], [4]]]
    assert "left out: dog" in notes[0] and notes[1].startswith("3 images of")


def test_one_video_needs_no_matching_name_but_several_do(tmp_path):
    results = written(tmp_path / "detections.json", {"clip.mp4": 2})
    one = Dataset(Path("gt"), [video("a", [0, 1])], ("person",), True)
    assert lefts(results.match(one)) == [[[0], [1]]]
    two = Dataset(Path("gt"), [video("a", [0]), video("b", [0])], ("person",), True)
    with pytest.raises(InputError, match=r"\(clip.mp4\) is among those of gt \(a, b\)"):
        results.match(two)


def test_a_file_without_labels_describes_itself(tmp_path):
    results = written(tmp_path / "detections.json", {"b.mp4": 2, "a.mp4": 1})
    dataset = results.dataset
    assert [(c.name, c.frame_numbers) for c in dataset.clips] == [("b.mp4", [0, 1]), ("a.mp4", [0])]
    assert (dataset.classes, dataset.clips[0].pictures[0].size) == (("dog", "person"), (100, 50))
    found = results.match(dataset)[0][1]
    assert (found.ids.tolist(), found.rows.tolist()) == ([4, 7], [2, 3])
    assert visible_points(found.keypoints).tolist() == [[True, False]] * 2


def test_the_image_ids_of_a_plain_list_are_its_frame_numbers(tmp_path):
    results = CocoResults(saved(tmp_path / "r.json", [result(4, 40), result(1, 10)]))
    assert [clip.frame_numbers for clip in results.dataset.clips] == [[0, 3]]
    assert lefts(results.match(results.dataset)) == [[[10], [40]]]


@pytest.mark.parametrize("ids", [("a1.jpg", "b2.jpg"), ("1.jpg", "1.png"), ("x", "y")])
def test_names_that_do_not_count_up_are_no_video(tmp_path, ids):
    results = CocoResults(saved(tmp_path / "r.json", [result(one, 1) for one in ids]))
    assert not results.dataset.moving
