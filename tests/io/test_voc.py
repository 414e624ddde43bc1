import numpy as np
import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Role
from stable_nms_plugin.io.discover import read_dataset
from tests.io import layouts

XML = """
<?xml version="1.0"?>
<annotation><size><height>0</height><width>0</width></size>
<object>
  <part><name>head</name><bndbox><xmin>2</xmin><ymin>2</ymin><xmax>3</xmax><ymax>3</ymax></bndbox></part>
  <bndbox><ymax>20</ymax><xmax> 10.5 </xmax><ymin>1</ymin><xmin>1.0</xmin></bndbox>
  <name> Käfer </name>
</object></annotation>"""


def folder_with(tmp_path, xml, encoding="utf-8"):
    for name in ("Annotations", "JPEGImages"):
        (tmp_path / name).mkdir()
    (tmp_path / "Annotations/图 1.xml").write_text(xml, encoding, newline="\r\n")
    for stray in ("JPEGImages/图 1.JPG", "Annotations/._图 1.xml", "Annotations/Thumbs.db"):
        (tmp_path / stray).touch()
    return tmp_path


@pytest.mark.parametrize("path", ["VOCdevkit", "VOCdevkit/VOC2012"])
def test_the_sample(data, path):
    dataset = read_dataset(data / path)
    roles = np.concatenate([clip.pictures[0].truth.roles for clip in dataset.clips])
    assert (len(dataset.clips), set(roles)) == (50, {Role.OBJECT, Role.IGNORED})
    assert not {"head", "hand", "foot"} & set(dataset.classes)


@pytest.mark.parametrize(
    ("xml", "encoding"), [(XML, "utf-8"), (XML.strip(), "utf-8-sig"), (XML.strip(), "utf-16")]
)
def test_a_file_as_people_save_it(tmp_path, xml, encoding):
    dataset = read_dataset(folder_with(tmp_path, xml, encoding))
    ((picture,),) = (clip.pictures for clip in dataset.clips)
    assert (picture.path.name, picture.size, dataset.classes) == ("图 1.JPG", None, ("Käfer",))
    assert (picture.truth.boxes.tolist(), picture.truth.roles) == ([[0, 0, 10.5, 20]], Role.OBJECT)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (XML.replace("10.5", "10,5"), "object 1: <xmax>"),
        (XML[:-5], "not valid XML.*line 7"),
        (XML.replace("Käfer", ""), "no <name>"),
        ('<?xml version="1.0" encoding="gb2312"?><annotation/>', "save it as UTF-8"),
    ],
    ids=range(4),
)
def test_bad_files_are_named(tmp_path, xml, message):
    with pytest.raises(InputError, match=f"1.xml.*{message}"):
        read_dataset(folder_with(tmp_path, xml))


def test_classes_are_matched_by_name(data):
    dataset = read_dataset(data / "VOCdevkit")
    relabelled = dataset.labelled_as(["tv", "Person"])
    assert {int(n) for clip in relabelled.clips for n in clip.pictures[0].truth.labels} == {0, 1}
    with pytest.raises(InputError, match="--labels none"):
        dataset.labelled_as(["face"])


def test_files_beside_their_images_say_what_is_missing_damaged_or_doubled(tmp_path):
    layouts.voc_beside(tmp_path)
    layouts.image(tmp_path / "new.jpg")
    assert read_dataset(tmp_path).notes[0].endswith("were left out: new.jpg.")
    layouts.write(tmp_path / "copy/a 1.xml", XML)
    with pytest.raises(InputError, match=r"both label .*a 1.jpg"):
        read_dataset(tmp_path)
    layouts.write(tmp_path / "new.xml")
    with pytest.raises(InputError, match=r"new.xml: not valid XML"):
        read_dataset(tmp_path)
