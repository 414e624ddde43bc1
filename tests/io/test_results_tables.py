import numpy as np
import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.dataset import Clip, Dataset, Picture
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.results.matching import match_results
from tests.io.test_mot import BOXES, CLEAN, FORMS, labels, saved, walk


def matched(path, dataset, notes):
    videos = match_results(path, dataset, None, notes)
    return [{n: frame.detections for n, frame in frames.items()} for _, frames in videos]


def results(dataset, text, notes=None):
    return matched(saved(dataset.path / "r.txt", text), dataset, [] if notes is None else notes)[0]


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path, form):
    for text in (CLEAN, FORMS["from zero"]):
        found = results(labels(tmp_path, text), FORMS[form])
        assert {n: one.boxes.tolist() for n, one in found.items()} == {0: BOXES[0], 2: BOXES[2]}
        assert found[0].scores == 1


def test_any_score_is_a_score_and_no_results_are_results(tmp_path):
    dataset = labels(tmp_path, CLEAN)
    rows = "".join(f"2,-1,1,1,5,5,{score}\n" for score in (-3, 0, 80))
    assert results(dataset, rows)[1].scores.tolist() == [-3, 0, 80]
    assert results(dataset, "frame,id,x,y,w,h,class,conf\n1,1,1,1,5,5,0,0.9")[0].scores == 0.9
    assert results(dataset, "") == results(dataset, "frame,id,x,y,w,h\n") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("9,1,1,1,5,5", "line 1: frame 9 is past the end"),
        ("loading the model\nerror: out of memory\n", "holds no results"),
        ("video,frame,x,y,w,h\na,1,1,1,5,5\nb,1,1,1,5,5", r"several videos \(a, b\)"),
        ("1,1,9,9,-5,-5,1", "zero or negative"),
        ("1,1,.1,.2,.3,.4,1", "fractions of the picture"),
        ("1,1,1,1,5,5,0,0.9", "cannot tell which column is the score"),
        ("1,1,1,1,5,5,0.9,2,-1,-1", r"none of its classes \(2\)"),
    ],
)
def test_bad_results_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"r.txt.*{message}"):
        results(labels(tmp_path, CLEAN), text)


@pytest.mark.parametrize("labels_from", [0, 1])
@pytest.mark.parametrize("results_from", [0, 1])
def test_the_labels_show_how_frames_count_when_the_file_does_not(
    tmp_path, labels_from, results_from
):
    dataset, notes = labels(tmp_path, walk(range(6), labels_from)), []
    found = results(dataset, walk(range(1, 5), results_from), notes)
    assert list(found) == [1, 2, 3, 4]
    assert len(notes) == (results_from == 0)


def test_a_note_says_so_when_the_labels_do_not_show_it_either(tmp_path):
    still, notes = "".join(f"{n},1,1,1,5,5\n" for n in (1, 2, 3)), []
    assert list(results(labels(tmp_path, still), "2,1,1,1,5,5", notes)) == [1]
    assert "counted from 1" in notes[0]


def test_a_real_tracker_that_counts_from_0_and_misses_both_ends(data, tmp_path):
    dataset = read_dataset(data / "mot/MOT16-11")
    rows = np.loadtxt(dataset.path / "results.txt", delimiter=",")
    rows = rows[(rows[:, 0] > 1) & (rows[:, 0] < 900)]
    for shift in (0, 1):
        np.savetxt(tmp_path / "r.txt", rows - np.eye(10)[0] * shift)
        (found,) = matched(tmp_path / "r.txt", dataset, [])
        assert (min(found), max(found)) == (1, 898)


@pytest.mark.parametrize(("person", "other"), [(0, 1), (0, 2), (1, 3), ("person", "car")])
def test_other_classes_are_not_scored_as_people(tmp_path, person, other):
    notes, rows = [], f"1,1,1,1,5,5,0.9,{person},-1,-1\n1,2,1,1,5,5,0.8,{other},-1,-1\n"
    assert results(labels(tmp_path, CLEAN), rows, notes)[0].scores.tolist() == [0.9]
    assert f"({other})" in notes[-1]


def test_classes_of_ones_own(tmp_path):
    saved(tmp_path / "gt/labels.txt", "car\r\nbus\r\nperson\r\n")
    rows = "".join(f"1,{n},{100 * n},1,50,50,1,{n},1\n" for n in (1, 2, 3))
    dataset = labels(tmp_path, rows)
    for name in (3, 2, "Person"):
        assert results(dataset, f"1,1,300,1,50,50,0.9,{name}")[0].labels == 2
    for tail, message in ("", "does not say which class"), (",0", "do not follow the order"):
        with pytest.raises(InputError, match=message):
            results(dataset, f"1,1,300,1,50,50,0.9{tail}")


def test_any_of_mot17s_public_detectors_can_name_a_file(tmp_path):
    for video in ("MOT17-02", "MOT17-04"):
        for detector in ("DPM", "FRCNN", "SDP"):
            saved(tmp_path / f"train/{video}-{detector}/gt/gt.txt", CLEAN)
        saved(tmp_path / f"found/{video}-SDP.txt", CLEAN)
    dataset = read_dataset(tmp_path)
    assert list(map(len, matched(tmp_path / "found", dataset, []))) == [2, 2]


@pytest.mark.parametrize("numbers", [(1, 6, 11), (1, 2, 3)])
def test_rows_can_count_the_labelled_pictures_or_the_frames_of_the_video(tmp_path, numbers):
    clip = labels(tmp_path, walk([1, 2, 3])).clips[0]
    pictures = [Picture(p.path, p.truth, frame=5 * n) for n, p in enumerate(clip.pictures)]
    dataset, notes = Dataset(tmp_path, [Clip("a", pictures)], ("person",), True), []
    rows = "".join(f"{frame},1,{5 * n},10,40,80\n" for n, frame in enumerate(numbers, 1))
    assert list(results(dataset, rows, notes)) == [0, 1, 2]
    assert any("count those pictures in order" in note for note in notes) == (numbers[1] == 2)
