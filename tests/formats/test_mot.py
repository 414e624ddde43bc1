import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Role
from stable_nms_plugin.formats.mot import MotFile

CLEAN = "1,7,11,21,30.5,40,1,1,1\n3,7,13,21,30.5,40,1,1,1\n"
BOXES = [[[10, 20, 40.5, 60]], [], [[12, 20, 42.5, 60]]]
FORMS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
    "from zero": "0,7,11,21,30.5,40\n2,7,13,21,30.5,40",
    "ten columns": CLEAN.replace(",1,1,1\n", ",1,-1,-1,-1\n"),
    "world positions": CLEAN.replace(",1,1,1\n", ",1,4.5,-2.5,0\n"),
    "spaces": CLEAN.replace(",", "  "),
    "comma and space": CLEAN.replace(",", ", "),
    "tabs": CLEAN.replace(",", "\t"),
    "a German spreadsheet": CLEAN.replace(",", ";").replace(".", ",") + ";;;;;;;;\n",
    "header": "frame,id,bb_left,bb_top,bb_width,bb_height,conf,class,visibility\n" + CLEAN,
    "decimal ids": CLEAN.replace("1,7,", "1.0,7.000e+00,"),
    "quoted": '"1","7","11","21","30.5","40",\n"3","7","13","21","30.5","40",\n',
}


def saved(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path, form):
    pictures = MotFile(saved(tmp_path / "gt.txt", FORMS[form])).clip.pictures
    assert [picture.truth.objects.boxes.tolist() for picture in pictures] == BOXES
    assert pictures[0].truth.ids == pictures[2].truth.ids
    for labels in (CLEAN, FORMS["from zero"]):
        found = MotFile(saved(tmp_path / "gt.txt", labels)).read_results(
            saved(tmp_path / "r.txt", FORMS[form])
        )
        assert [frame.boxes.tolist() for frame in found] == BOXES


def test_any_score_is_a_score_and_no_results_are_results(tmp_path):
    file = MotFile(saved(tmp_path / "gt.txt", CLEAN))
    rows = "".join(f"2,-1,1,1,5,5,{score}\n" for score in (-3, 0, 80))
    assert file.read_results(saved(tmp_path / "r.txt", rows))[1].scores.tolist() == [-3, 0, 80]
    assert list(map(len, file.read_results(saved(tmp_path / "r.txt", "")))) == [0, 0, 0]


def test_the_rules_for_flags_and_classes(tmp_path):
    rows = [
        f"1,{n},1,1,5,5,{flag},{kind},1\n"
        for n, (flag, kind) in enumerate([(1, 1), (0, 1), (0, 7), (0, 3)])
    ]
    (picture,) = MotFile(saved(tmp_path / "gt.txt", "".join(rows))).clip.pictures
    assert picture.truth.roles.tolist() == [
        Role.OBJECT,
        Role.SCENERY,
        Role.DISTRACTOR,
        Role.SCENERY,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "4,7,1,1\n", "line 3: has 4 columns"),
        (CLEAN + "3,7,1,1,5,5,1,1,1\n", "line 3: id 7 stands twice"),
        (CLEAN.replace("30.5", "wide"), "line 1: width must be a finite number"),
        (CLEAN.replace("3,7", "2.5,7"), "line 2: frame must be a whole number"),
        (CLEAN.replace("3,7", "#REF!,7"), "line 2: frame must be a finite number"),
        (CLEAN.replace("3,7", "99999999999,7"), "line 2: .* over the limit"),
        ("frame,id,x1,y1,x2,y2\n1,1,1,1,5,5", "line 1: column 'x2' stands where MOT has width"),
    ],
)
def test_bad_labels_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"gt.txt, {message}"):
        MotFile(saved(tmp_path / "gt.txt", text))


def test_results_that_do_not_fit_the_labels(tmp_path):
    file = MotFile(saved(tmp_path / "gt.txt", FORMS["from zero"]))
    for frame, message in [(9, "line 1: frame 9 is past"), (1, "can't tell whether")]:
        with pytest.raises(InputError, match=message):
            file.read_results(saved(tmp_path / "r.txt", f"{frame},1,1,1,5,5"))
