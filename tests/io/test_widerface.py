import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.discover import read_dataset

TEXT = """0--A/none.jpg
0
0 0 0 0 0 0 0 0 0 0

1--B c/also none.JPG
0
40--C/three.jpg
4
1 2 3 4 0 0 0 0 0 0
1 2 3 4 0 0 0 1 0 0
5 5 0 9 0 0 0 0 0 0
5 5 -2 -9 0 0 0 0 0 0
"""


def folder_with(tmp_path, text):
    (tmp_path / "wider_face_split").mkdir()
    path = tmp_path / "wider_face_split/wider_face_val_bbx_gt.txt"
    path.write_text(text, "utf-8-sig", newline="\r\n")
    return tmp_path


@pytest.mark.parametrize(("split", "counts"), [(None, (118, 598)), ("train", (400, 1401))])
def test_the_sample(data, split, counts):
    clips = read_dataset(data / "widerface", split).clips
    assert (len(clips), sum(len(clip.pictures[0].truth) for clip in clips)) == counts


def test_empty_images_and_faces_that_cannot_be_found(tmp_path):
    truths = [clip.pictures[0].truth for clip in read_dataset(folder_with(tmp_path, TEXT)).clips]
    assert [len(truth) for truth in truths] == [0, 0, 4]
    assert truths[2].objects.boxes.tolist() == [[1, 2, 4, 6]]
    assert [clip.name for clip in read_dataset(tmp_path, events=range(40, 61)).clips] == [
        "three.jpg"
    ]


def test_a_wrong_count_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gt.txt, line 8: says 5 faces, but 4"):
        read_dataset(folder_with(tmp_path, TEXT.replace("\n4\n", "\n5\n")))
