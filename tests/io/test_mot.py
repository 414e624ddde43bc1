import io

import numpy as np
import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Role
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.labels.mot import read_mot
from stable_nms_plugin.io.results.mot import match_mot_results

CLEAN = "1,7,11,21,30.5,40,1,1,1\n3,7,13,21,30.5,40,1,1,1\n"
BOXES = [[[10, 20, 40.5, 60]], [], [[12, 20, 42.5, 60]]]


def numpy_text():
    text = io.StringIO()
    np.savetxt(text, np.loadtxt(io.StringIO(CLEAN), delimiter=","))
    return text.getvalue()


FORMS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
    "from zero": "0,7,11,21,30.5,40\n2,7,13,21,30.5,40",
    "in any order": "".join(reversed(CLEAN.splitlines(True))),
    "ten columns": CLEAN.replace(",1,1,1\n", ",1,-1,-1,-1\n"),
    "world positions": CLEAN.replace(",1,1,1\n", ",1,4.5,-2.5,0\n"),
    "whole world positions": CLEAN.replace(",1,1,1\n", ",1,7,3,0\n"),
    "spaces": CLEAN.replace(",", "  "),
    "comma and space": CLEAN.replace(",", ", "),
    "tabs": CLEAN.replace(",", "\t"),
    "a German spreadsheet": CLEAN.replace(",", ";").replace(".", ",") + ";;;;;;;;\n",
    "quoted decimal commas": CLEAN.replace("30.5", '"30,5"'),
    "numpy": numpy_text(),
    "pandas": "0,1,2,3,4,5,6,7,8\n" + CLEAN,
    "titles and comments": "Run 5, on 2 cores\n# by hand\n" + CLEAN + "# the end\n",
    "header": "frame,id,bb_left,bb_top,bb_width,bb_height,conf,class,visibility\n" + CLEAN,
    "header with a world position": "<frame>,<id>,<bb_left>,<bb_top>,<bb_width>,<bb_height>,<conf>,"
    "<x>,<y>,<z>\n" + CLEAN.replace(",1,1,1\n", ",1,7,3,0\n"),
    "centres under a #": "# frame id x_center y_center w h\n"
    "1,7,26.25,41,30.5,40\n3,7,28.25,41,30.5,40",
    "corners": "x0,y0,x1,y1,Frame No.,track\n11,21,41.5,61,1,a\n13,21,43.5,61,3,a",
    "visibility first": "frame,id,x,y,w,h,vis,conf\n" + CLEAN.replace(",1,1,1\n", ",0,1\n"),
    "supervision": "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,frame_index\n"
    "10,20,40.5,60,0,1,,person,1\n12,20,42.5,60,0,1,,person,3",
    "decimal ids": CLEAN.replace("1,7,", "1.0,7.000e+00,"),
    "quoted": '"1","7","11","21","30.5","40",\n"3","7","13","21","30.5","40",\n',
}


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def labels(folder, text):
    file = saved(folder / "gt/gt.txt", text)
    return read_mot(folder, [file])


def results(dataset, text, notes=None):
    path = saved(dataset.path / "r.txt", text)
    return match_mot_results(path, dataset, [] if notes is None else notes)[0]


def walk(frames, offset=0, tail="1,1,1", left=0):
    return "".join(f"{n + offset},1,{left + 5 * n},10,40,80,{tail}\n" for n in frames)


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path, form):
    pictures = labels(tmp_path, FORMS[form]).clips[0].pictures
    assert [picture.truth.objects.boxes.tolist() for picture in pictures] == BOXES
    assert pictures[0].truth.ids == pictures[2].truth.ids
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


@pytest.mark.parametrize("padding", ["", ",-1"])
def test_the_rules_for_flags_and_classes(tmp_path, padding):
    kinds = enumerate([(1, 1), (0, 1), (0, 7), (0, 3)])
    rows = "".join(f"1,{n},1,1,5,5,{flag},{kind},0.5{padding}\n" for n, (flag, kind) in kinds)
    (picture,) = labels(tmp_path, rows).clips[0].pictures
    assert list(picture.truth.roles) == [Role.OBJECT, Role.SCENERY, Role.DISTRACTOR, Role.SCENERY]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "4,7,1,1\n", "line 3: has 4 columns"),
        (CLEAN + "4,7,1,1,5,1,122,1,1,1\n", "line 3: has 10 columns"),
        (CLEAN + "3,7,1,1,5,5,1,1,1\n", "line 3: id 7 appears twice"),
        (CLEAN.replace("30.5", "wide"), "line 1: width must be a finite number"),
        (CLEAN.replace("13", "nan"), "line 2: left must be a finite number"),
        (CLEAN.replace("40", '"1,122"'), "line 1: height .* got '1,122'.* thousands"),
        ("1;7;1;1;5,5;1.122\n", "line 1: height .* got '1.122'.* thousands"),
        (CLEAN.replace("3,7", "2.5,7"), "line 2: frame must be a whole number"),
        (CLEAN.replace("3,7", "#REF!,7"), "line 2: frame must be a finite number"),
        (CLEAN.replace("3,7", "99999999999,7"), "line 2: .* over the limit"),
        ("1;7;1 100,5;1 200,5;5;5\n2;7;1;1;5;5", "line 1: left must be a finite number"),
        ("1,7,n/a,n/a,n/a,n/a\n2,7,1,1,5,5", "line 1: left must be a finite number"),
        (CLEAN + "\0\0\0", "line 3: contains NUL"),
        (CLEAN.replace(",1,1\n", ",14,1\n"), "line 1: class 14 is not one of MOT's"),
        ("frame,id,u,v,w,h\n1,1,1,1,5,5", "line 1: cannot tell which column is left or top"),
        ("Bild;Nr;Links;Oben;Breite;Hoehe\n1;1;1;1;5;5", "line 1: cannot tell which column"),
        ("frame,id,x,y,w,h,sureness\n1,1,1,1,5,5,1", "line 1: cannot tell which column is score"),
        ("frame,id,x,y,w,h\n1,1,1,1,1,5,5", "line 1: the header names 6 columns"),
    ],
)
def test_bad_labels_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"gt.txt, {message}"):
        labels(tmp_path, text)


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
        (found,) = match_mot_results(tmp_path / "r.txt", dataset, [])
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
    assert dataset.classes == ("car", "bus", "person")
    assert dataset.clips[0].pictures[0].truth.objects.labels.tolist() == [0, 1, 2]
    for name in (3, 2, "Person"):
        assert results(dataset, f"1,1,300,1,50,50,0.9,{name}")[0].labels == 2
    for tail, message in ("", "does not say which class"), (",0", "do not follow the order"):
        with pytest.raises(InputError, match=message):
            results(dataset, f"1,1,300,1,50,50,0.9{tail}")


def test_each_video_of_mot17_counts_once(tmp_path):
    for video in ("MOT17-02", "MOT17-04"):
        for detector in ("DPM", "FRCNN", "SDP"):
            saved(tmp_path / f"train/{video}-{detector}/gt/gt.txt", CLEAN)
        saved(tmp_path / f"found/{video}-SDP.txt", CLEAN)
    dataset = read_dataset(tmp_path)
    assert [clip.name for clip in dataset.clips] == ["MOT17-02-FRCNN", "MOT17-04-FRCNN"]
    assert "counted once" in dataset.notes[0]
    assert list(map(len, match_mot_results(tmp_path / "found", dataset, []))) == [2, 2]
