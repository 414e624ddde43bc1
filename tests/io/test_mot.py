import io

import numpy as np
import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Role
from stable_nms_plugin.io.discover import read_dataset, read_video_pictures
from stable_nms_plugin.io.labels.mot import read_mot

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


def walk(frames, offset=0, tail="1,1,1", left=0):
    return "".join(f"{n + offset},1,{left + 5 * n},10,40,80,{tail}\n" for n in frames)


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path, form):
    pictures = labels(tmp_path, FORMS[form]).clips[0].pictures
    assert [picture.truth.objects.boxes.tolist() for picture in pictures] == BOXES
    assert (pictures[0].truth.ids == pictures[2].truth.ids) == (form != "supervision")  # no ids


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


def test_classes_of_ones_own(tmp_path):
    saved(tmp_path / "gt/labels.txt", "car\r\nbus\r\nperson\r\n")
    rows = "".join(f"1,{n},{100 * n},1,50,50,1,{n},1\n" for n in (1, 2, 3))
    dataset = labels(tmp_path, rows)
    assert dataset.classes == ("car", "bus", "person")
    assert dataset.clips[0].pictures[0].truth.objects.labels.tolist() == [0, 1, 2]
    assert dataset.clips[0].pictures[0].truth.boxes[0, 0] == 99
    assert "pixels were counted from 1" in dataset.notes[0]


def test_each_video_of_mot17_counts_once(tmp_path):
    for video in ("MOT17-02", "MOT17-04"):
        for detector in ("DPM", "FRCNN", "SDP"):
            saved(tmp_path / f"train/{video}-{detector}/gt/gt.txt", CLEAN)
    dataset = read_dataset(tmp_path)
    assert [clip.name for clip in dataset.clips] == ["MOT17-02-FRCNN", "MOT17-04-FRCNN"]
    assert "counted once" in dataset.notes[0]


def test_the_frame_rate_is_that_of_seqinfo_or_of_the_option(tmp_path):
    saved(tmp_path / "gt/gt.txt", CLEAN)
    saved(tmp_path / "seqinfo.ini", "[Sequence]\nframeRate=7\nseqLength=4\n")
    assert [read_dataset(tmp_path, rate=rate).clips[0].rate for rate in (None, 10)] == [7, 10]
    frames = [frame for _, frame in read_video_pictures(tmp_path, ["person"])]
    assert [frame.time for frame in frames] == [0, 1 / 7, 2 / 7, 3 / 7]
    with pytest.raises(InputError, match="--kind images can't take effect"):
        read_dataset(tmp_path, kind="images")


def from_cvat(folder, rows, names=()):
    """Each row is a frame, an id and a left edge."""
    saved(folder / "gt/labels.txt", "person")
    saved(
        folder / "gt/gt.txt", "".join(f"{f},{n},{x}.0,1.5,5.0,5.0,1,1,1.0\r\n" for f, n, x in rows)
    )
    for name in names:
        saved(folder / f"img1/{name}.png", "")
    return read_dataset(folder)


@pytest.mark.parametrize(
    ("names", "first_row", "frames"),
    [
        (["frame_000000", "frame_000005", "frame_000010"], 2, [0, 5, 10]),
        (["shot_0011", "shot_0012", "shot_0013"], 2, [10, 11, 12]),
        (["shot_10", "shot_8", "shot_9"], 2, [0, 1, 2]),
        (["day/dawn", "day/noon", "night/dusk"], 2, [0, 1, 2]),
        (["0", "1", "2"], 1, [0, 1, 2]),
        (["8", "9", "10"], 9, [7, 8, 9]),
    ],
)
def test_each_row_of_cvat_finds_its_image(tmp_path, names, first_row, frames):
    dataset = from_cvat(tmp_path, [(first_row, 1, 20), (first_row + 1, 1, 30)], names)
    (clip,) = dataset.clips
    assert clip.files == [tmp_path / f"img1/{name}.png" for name in names]
    assert [p.truth.boxes[:, :2].tolist() for p in clip.pictures] == [[], [[20, 1.5]], [[30, 1.5]]]
    assert clip.frame_numbers == frames and dataset.tracked
    assert ["shot_10.png comes before" in note for note in dataset.notes] == [True] * (
        "shot_8" in names
    )


def test_images_that_cvat_s_rows_cannot_be_joined_to(tmp_path):
    with pytest.raises(InputError, match="has 2 images, but frame 3 has labels"):
        from_cvat(tmp_path / "few", [(3, 1, 20)], ["a", "b"])
    with pytest.raises(InputError, match="two of them the same frame"):
        from_cvat(tmp_path / "mixed", [(1, 1, 20)], ["2", "b"])
    (clip,) = from_cvat(tmp_path / "numbered", [(1, 1, 20), (2, 1, 30)], ["1", "3"]).clips
    assert [file.exists() for file in clip.files] == [True, False, True]


@pytest.mark.parametrize("track", [[], [(1, 1, 90), (2, 1, 90)]])
def test_an_id_of_minus_one_links_nothing(tmp_path, track):
    dataset = from_cvat(tmp_path, [(1, -1, 20), (1, -1, 60), (2, -1, 20), *track])
    ids = np.concatenate([picture.truth.ids for picture in dataset.clips[0].pictures])
    assert len(set(ids[ids < 0])) == 3 and dataset.tracked == bool(track)
    assert "needs tracks" in dataset.notes[0]


VISDRONE = (
    "1,0,101,1,80,60,0,0,0,0\n1,1,21,11,20,30,1,1,0,0\n1,2,61,11,30,20,1,4,0,1\n"
    "1,3,121,11,30,20,1,4,1,2\n2,1,22,11,20,30,1,1,0,0\n"
)


def test_visdrone_has_classes_and_regions_that_are_ignored_for_each(tmp_path):
    for split in ("train", "val"):
        file = saved(tmp_path / f"VisDrone2019-MOT-{split}/annotations/{split}.txt", VISDRONE)
        frame = saved(file.parent.parent / f"sequences/{split}/0000001.jpg", "")
    for dataset in read_dataset(tmp_path), read_dataset(file.parents[1]), read_mot(file, [file]):
        assert (dataset.classes, dataset.class_ids) == (("pedestrian", "car"), ("1", "4"))
        (clip,) = dataset.clips
        truth = clip.pictures[0].truth
        assert (clip.files[0], truth.labels.tolist()) == (frame, [0, 1, 1, 0, 1])
        assert list(truth.roles) == [Role.OBJECT] * 2 + [Role.IGNORED] + [Role.CROWD] * 2
        assert truth.boxes[[0, -1]].tolist() == [[20, 10, 40, 40], [100, 0, 180, 60]]
    header = "frame_index,target_id,x,y,w,h,score,object_category,truncation,occlusion,note\n"
    saved(file, header + VISDRONE.replace("\n", ",\n"))
    assert read_mot(file, [file]).classes == ("pedestrian", "car")
    saved(file, VISDRONE + "3,1,1,1,5,5,1,40,0,0")
    with pytest.raises(InputError, match="line 6: the eighth column looks like VisDrone's"):
        read_dataset(tmp_path)
