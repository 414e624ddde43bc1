import json

import numpy as np
import pytest

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.api.smoothing import smooth
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.masks import paste_mask
from stable_nms_plugin.io.results.formats import open_results
from stable_nms_plugin.io.results.segmentations import with_masks
from tests.io.results import BY_SUFFIX, shared_coco, written
from tests.io.test_mot import saved

LENGTH, MISSED = 30, 14
SEEN = [index for index in range(LENGTH) if index != MISSED]
BOXES = np.array([100, 50, 140, 150.0]) + np.random.default_rng(0).normal(0, 1, (LENGTH, 4)).round(
    1
)
TRACKED = {"frame_id": 1, "track_id": 4, "category_id": 1, "bbox": [1, 1, 5, 5], "score": 1}


def rows(template="{frame},{id},{x},{y},{w},{h},{score}", first=1, id=-1, score=0.9):
    return "".join(
        template.format(frame=n + first, id=id, x=x + 1, y=y + 1, w=r - x, h=b - y, score=score)
        + "\n"
        for n, (x, y, r, b) in zip(SEEN, BOXES[SEEN])
    )


def smoothed(folder, text, name="in.txt", **options):
    source = saved(folder / name, text)
    return smooth(
        source, folder / f"out{source.suffix}", overwrite=True, **options
    ).path.read_text()


def table(text, delimiter=","):
    return np.loadtxt(text.splitlines(), delimiter=delimiter)


def stabilised(delay, fields=lambda box: {}, rate=25):
    stabilizer = VideoStabilizer(delay=delay)
    frames = [Detections([b], [0.9], **fields(b))[: int(n in SEEN)] for n, b in enumerate(BOXES)]
    steady = [stabilizer.update(found, time=n / rate) for n, found in enumerate(frames)]
    return Detections.concatenate([*steady, *stabilizer.flush()][delay:])


def expected(delay):
    boxes = stabilised(delay).boxes
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


@pytest.mark.parametrize(("delay", "first"), [(0, 1), (5, 0)])
def test_mot_rows_get_the_stabilisers_boxes_and_an_id(tmp_path, delay, first):
    result = table(smoothed(tmp_path, rows(first=first), delay=delay))
    assert result[:, 0].tolist() == list(range(first, first + LENGTH))
    assert set(result[:, 1]) == {1}
    assert result[:, 2:6] - [1, 1, 0, 0] == pytest.approx(expected(delay), abs=1e-3)


def test_a_tables_header_ids_and_other_columns_are_kept(tmp_path):
    header = "note;frame;track;class;x;y;w;h;conf\n"
    text = rows('"a;b";{frame};{id};car;{x};{y};{w};{h};{score}', id="T7").replace(".", ",")
    first, *lines = smoothed(tmp_path, header + text, "in.csv").splitlines(True)
    assert first == header and len(lines) == LENGTH
    for number, line in enumerate(lines, 1):
        assert line.startswith(f'"a;b";{number};T7;car;') and "." not in line


@pytest.mark.parametrize("score", [-1, 0])
def test_a_tracker_that_gives_no_scores(tmp_path, score):
    result = table(smoothed(tmp_path, rows(id=12, score=score), delay=3))
    assert result[:, [1, 6]].tolist() == [[12, score]] * LENGTH


def test_confidence_and_size_apply_to_the_output(tmp_path):
    assert smoothed(tmp_path, rows(score=0.2), confidence=0.5) == ""
    result = table(smoothed(tmp_path, rows(), size=(130, 200)))
    assert result[:, 2] - 1 + result[:, 4] == pytest.approx(130, abs=0.01)


def test_fractions_of_the_picture_keep_their_precision(tmp_path):
    row = [1, 1, 0.123456, 0.2, 0.012345, 0.1, 0.9]
    assert table(smoothed(tmp_path, ",".join(map(str, row)))) == pytest.approx(row, abs=1e-6)


def test_a_long_gap_costs_nothing_and_ends_a_track(tmp_path):
    result = table(smoothed(tmp_path, "1,-1,1,1,5,5,1\n1000000,-1,1,1,5,5,1\n", hold=0, delay=0))
    assert result[:, :2].tolist() == [[1, 1], [1_000_000, 2]]


def test_our_own_json_keeps_its_tables_and_smooths_keypoints(tmp_path):
    frames = [
        Detections([box], [0.9], [1], ids=[40], keypoints=[[box[:2], [0, 0]]])[: int(n in SEEN)]
        for n, box in enumerate(BOXES)
    ]
    source = shared_coco(tmp_path / "in.json", {"a": frames, "b": frames}, ["cat", "dog"])
    before = json.loads(source.read_text())
    after = json.loads(smoothed(tmp_path, source.read_text(), "in.json", delay=5))
    entries = after.pop("annotations")
    assert after == {name: before[name] for name in before.keys() - {"annotations"}}
    assert [(e["image_id"], e["frame_id"]) for e in entries] == [
        (image["id"], image["frame_id"]) for image in after["images"]
    ]
    assert {(e["track_id"], e["category_id"]) for e in entries} == {(40, 1)}
    assert len({e["id"] for e in entries}) == 2 * LENGTH
    points = np.array([e["keypoints"] for e in entries])
    steady = stabilised(5, lambda box: {"keypoints": [[box[:2], [0, 0]]]}, rate=20)
    assert points[:LENGTH, :2] == pytest.approx(steady.keypoints[:, 0], abs=1e-3)
    assert not points[:, 3:].any()


@pytest.mark.parametrize(
    "place", [lambda n: {"image_id": n + 1}, lambda n: {"image_id": n + 501, "frame_id": n}]
)
def test_a_plain_list_of_results(tmp_path, place):
    given = [
        place(n) | {"category_id": 3, "bbox": [x, y, r - x, b - y], "score": 0.9, "mine": "kept"}
        for n, (x, y, r, b) in zip(SEEN, BOXES[SEEN])
    ]
    entries = json.loads(smoothed(tmp_path, json.dumps(given), "in.json", delay=5))
    assert [e["bbox"] for e in entries] == pytest.approx(expected(5), abs=1e-3)
    for n, entry in enumerate(entries):
        assert entry.items() >= (place(n) | {"category_id": 3, "mine": "kept"}).items()


@pytest.mark.parametrize("step", [10, 100])
def test_a_regular_step_is_a_lower_rate(tmp_path, step):
    text = "".join(f"{1 + step * n},-1,{50 + 4 * n},20,40,80,0.9\n" for n in range(26) if n != 9)
    result = table(smoothed(tmp_path, text, delay=5))
    assert result[:, :2].tolist() == [[1 + step * n, 1] for n in range(26)]


def test_ids_count_from_1_and_boxes_that_leave_the_picture_are_dropped(tmp_path):
    text = "".join(
        f"{n},-1,1,100,20,20,0.1\n{n},-1,{100 + 10 * n},20,40,40,0.9\n" for n in range(1, 16)
    )
    result = table(smoothed(tmp_path, text, size=(200, 200), confidence=0.5))
    assert set(result[:, 1]) == {1} and result[:, 4].min() > 0 and len(result) < 12


def test_lag_is_reported(tmp_path):
    source = saved(tmp_path / "in.txt", "".join(f"{n},1,{5 * n},1,40,80,1\n" for n in range(1, 40)))
    assert abs(smooth(source, tmp_path / "out.txt").lag) < 0.3


def walker():
    """Shaking keypoints, and a disc as a mask."""
    rng, grid = np.random.default_rng(1), np.hypot(*np.mgrid[-1:1:28j, -1:1:28j])
    for n, box in enumerate(BOXES):
        points = np.dstack([rng.normal(120, 1, (1, 5, 2)), np.full((1, 5), 0.8)])
        mask = np.float16([grid < 0.8])
        yield Detections([box], [0.9], [1], ids=[3], keypoints=points, masks=mask)[: int(n in SEEN)]


@pytest.mark.parametrize("source", BY_SUFFIX)
def test_each_format_becomes_each_other(tmp_path, source):
    path = written(tmp_path / f"in{source}", list(walker()), ["cat", "dog"])
    outputs = {end: open_results(smooth(path, tmp_path / f"out{end}").path) for end in BY_SUFFIX}
    own = Detections.concatenate([frame.detections for frame in outputs[source].frames[0]])
    assert own.boxes.std(0).max() < BOXES.std(0).min() and own.ids.tolist() == [3] * LENGTH
    for end, file in outputs.items():
        found = Detections.concatenate([frame.detections for frame in file.frames[0]])
        assert found.boxes == pytest.approx(own.boxes, abs=2e-3) and set(found.ids) == {3}
        assert file.class_numbers[found.labels[0]] == 1
        assert ".txt" in (source, end) or file.classes[found.labels[0]] == "dog"
        if not {source, end} & {".txt", ".xml"}:
            assert found.points[..., :2].std(0).mean() < 0.7 and found.points[0, 0, 2] == 0.8
            assert [f.time for f in file.frames[0]] == pytest.approx(np.arange(LENGTH) / 20)


@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
def test_masks_stay_on_their_object_and_reach_a_filled_frame(tmp_path, suffix):
    def masks(path):
        found = [with_masks(f.detections, 64, str) for f in open_results(path).frames[0]]
        return {
            n: paste_mask(*d.masks, *d.boxes, (640, 480)) for n, d in enumerate(found) if len(d)
        }

    path = written(tmp_path / f"in{suffix}", list(walker()))
    before, after = masks(path), masks(smooth(path, tmp_path / f"out{suffix}").path)
    for n in range(LENGTH):
        own = before.get(n, before[MISSED - 1])
        assert (own & after[n]).sum() / (own | after[n]).sum() > 0.8


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl", ".xml"])
def test_unknown_columns_reach_the_other_formats(tmp_path, suffix):
    text = rows("{frame},{x},{y},{w},{h},1,=A1,007,-2.5")
    source = saved(tmp_path / "in.tsv", f"frame,x,y,w,h,conf,filename,badge,speed\n{text}")
    file = open_results(smooth(source, tmp_path / f"out{suffix}", fps=10).path)
    extras = file.extras(0, 0)
    assert (extras["filename"], extras["badge"], float(extras["speed"])) == ("=A1", "007", -2.5)
    assert suffix == ".xml" or file.frames[0][5].time == 0.5
    assert suffix != ".csv" or ",'=A1," in file.path.read_text()


def test_poses_as_alphapose_writes_them(tmp_path):
    given = [
        {"image_id": f"{n:03}.jpg", "category_id": 1, "score": 2.9, "idx": [0.0]}
        | {"box": [x, y, r - x, b - y], "keypoints": [x, y, 0.9]}
        for n, (x, y, r, b) in zip(SEEN, BOXES[SEEN])
    ]
    entries = json.loads(smoothed(tmp_path, json.dumps(given), "in.json"))
    assert [entry["image_id"] for entry in entries] == [f"{n:03}.jpg" for n in range(LENGTH)]
    assert entries[0].keys() == given[0].keys() | {"track_id"}
    assert np.std([entry["keypoints"][0] for entry in entries]) < BOXES[:, 0].std() * 0.8


def test_the_keys_of_a_json_sink_are_kept(tmp_path):
    given = [
        dict(zip(["x_min", "y_min", "x_max", "y_max"], BOXES[n]))
        | {"class_id": 2, "confidence": "", "tracker_id": "", "frame_no": n, "zone": "door"}
        for n in SEEN
    ]
    entries = json.loads(smoothed(tmp_path, json.dumps(given), "in.json"))
    values = [
        [e[name] for name in ("frame_no", "tracker_id", "confidence", "zone")] for e in entries
    ]
    assert values == [[n, 1, "", "door"] for n in range(LENGTH)]


def test_a_folder_of_ultralytics_files_needs_a_size(tmp_path):
    for n in range(1, 5):
        saved(tmp_path / f"labels/clip_{n}.txt", "2 0.3 0.5 0.2 0.6 0.9 7\n")
    with pytest.raises(InputError, match="--size"):
        smooth(tmp_path / "labels", tmp_path / "out.txt")
    done = smooth(tmp_path / "labels", tmp_path / "out.txt", size=(100, 50))
    assert table(done.path.read_text())[3, :8] == pytest.approx([4, 7, 21, 11, 20, 30, 0.9, 2])


@pytest.mark.parametrize("source", BY_SUFFIX)
def test_a_file_without_boxes_becomes_each_format(tmp_path, source):
    path = written(tmp_path / f"in{source}", [Detections.none()] * 2)
    for end in BY_SUFFIX:
        file = open_results(smooth(path, tmp_path / f"out{end}").path)
        assert not any(len(frame.detections) for frames in file.frames for frame in frames)


def test_several_videos_keep_their_format(tmp_path):
    source = shared_coco(tmp_path / "in.json", {name: [Detections.none()] for name in "ab"})
    for name, message in ("out.csv", "only for one video"), ("out.dat", "must end in"):
        with pytest.raises(InputError, match=message):
            smooth(source, tmp_path / name)


def test_no_file_is_lost(tmp_path):
    source, mine = saved(tmp_path / "in.txt", rows()), saved(tmp_path / "mine.txt", "mine")
    out = smooth(source, tmp_path / "out.txt").path
    smooth(source, out)
    with pytest.raises(InputError, match="--overwrite"):
        smooth(source, out, strength=0)
    smooth(source, out, strength=0, overwrite=True)
    (tmp_path / "link.txt").symlink_to(source)
    for target, message in [
        (source, "replace the input"),
        (tmp_path / "link.txt", "replace the input"),
        (mine, "did not write"),
        (saved(out, "edited"), "changed"),
    ]:
        with pytest.raises(InputError, match=message):
            smooth(source, target, overwrite=True)
    assert [path.read_text() for path in (source, mine, out)] == [rows(), "mine", "edited"]


@pytest.mark.parametrize(
    ("text", "name", "options", "message"),
    [
        (
            rows(id=1) + "30,1,1,1,5,5,1\n30,2,1,1,5,5,1",
            "in.txt",
            {},
            "line 30: id 1 appears twice",
        ),
        (json.dumps([TRACKED] * 2), "in.json", {}, r"results\[1\]: id 4 appears twice"),
        ("1,1,1,1,5,5", "in.txt", {"confidence": 0.5}, "has no scores"),
        ('{"frame": 1, "time": 0, "detections": []}', "in.jsonl", {"fps": 5}, "its own times"),
        (rows(), "in.txt", {"delay": -1}, "delay must be"),
        ('{"images": [{"id": 1}], "annotations": []}', "in.json", {}, "video_id and a frame_id"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, text, name, options, message):
    with pytest.raises(InputError, match=message):
        smoothed(tmp_path, text, name, **options)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_column_of_paths_tells_videos_apart(tmp_path):
    text = "video_path,frame,id,x,y,w,h\na.mp4,1,0,1,1,9,9\nb.mp4,1,0,2,1,9,9\n"
    with pytest.raises(InputError, match=r"several videos .* column video_path"):
        smoothed(tmp_path, text, "in.csv")


def test_columns_that_repeat_the_box_are_steadied_too_and_others_are_not(tmp_path):
    lines = ["frame,id,x,y,width,height,centroid_x,centroid_y,right"]
    for n, (x, y, r, b) in enumerate(BOXES, 1):
        lines.append(f"{n},1,{x},{y},{r - x},{b - y},{(x + r) / 2},{(y + b) / 2},7")
    new = table(smoothed(tmp_path, "\n".join(lines), "in.csv").partition("\n")[2])
    assert new[:, 2:4] + new[:, 4:6] / 2 == pytest.approx(new[:, 6:8], abs=0.002)
    assert new[:, 2].std() < 0.7 * BOXES[:, 0].std() and set(new[:, 8]) == {7}


def test_json_of_an_unknown_layout_is_refused_with_the_layout_that_is_needed(tmp_path):
    with pytest.raises(InputError, match=r"meta_info, instance_info.*COCO-style"):
        smoothed(tmp_path, '{"meta_info": {}, "instance_info": []}', "in.json")


@pytest.mark.parametrize("suffix", [".xml", ".csv", ".jsonl", ".json"])
def test_a_class_s_name_comes_back_unchanged(tmp_path, suffix):
    names = ["Car", "car", "007", "nan", "4", "1.5"]
    lines = ["frame,track_id,class_id,class_name,score,x_min,y_min,x_max,y_max"]
    for frame in range(1, 4):
        lines += [f"{frame},{n},{n},{name},0.9,{n}0,0,{n}9,9" for n, name in enumerate(names)]
    between = smooth(saved(tmp_path / "in.csv", "\n".join(lines)), tmp_path / f"b{suffix}").path
    last = smooth(between, tmp_path / "out.jsonl").path.read_text().splitlines()[-1]
    assert [one["class_name"] for one in json.loads(last)["detections"]] == names
