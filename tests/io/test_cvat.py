import pytest
from numpy.testing import assert_allclose

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Role
from stable_nms_plugin.io.discover import read_dataset, read_video_pictures
from tests.io.layouts import cvat, image, write


def box(frame, left, outside=0, keyframe=0):
    return (
        f'<box frame="{frame}" outside="{outside}" keyframe="{keyframe}" occluded="1"'
        f' xtl="{left}" ytl="0" xbr="{left + 9}" ybr="9"/>'
    )


def track(*shapes):
    return f'<track id="0" label="car">{"".join(shapes)}</track>'


def task(start=0, stop=3, more=""):
    return f"<task><start_frame>{start}</start_frame><stop_frame>{stop}</stop_frame>{more}</task>"


def lefts(clip):
    return [picture.truth.boxes[:, 0].tolist() for picture in clip.pictures]


TRACKS = track(box(0, 1, keyframe=1), box(1, 2), box(2, 2, outside=1)) + track(box(1, 50))


@pytest.mark.parametrize(
    ("shape", "corners", "area"),
    [
        ('<box xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"', [18, 12, 22, 32], 80),
        ('<ellipse cx="20" cy="10" rx="10" ry="5"', [10, 5, 30, 15], 157.05),
        ('<mask left="10" top="20" width="4" height="2" rle="1, 3, 3, 1"', [11, 20, 14, 22], 4),
    ],
)
def test_shapes(tmp_path, shape, corners, area):
    body = (
        f'<image name="a.jpg">{shape} label="x"><attribute name="ignore">false</attribute>'
        f'</{shape.split()[0][1:]}><points label="y" points="1,2"/><tag label="z"/>'
        '<box label="x" xtl="0" ytl="0" xbr="5" ybr="5"><attribute name="difficult">true'
        "</attribute></box></image>"
    )
    dataset = read_dataset(cvat(tmp_path / "a.xml", body))
    truth = dataset.clips[0].pictures[0].truth
    assert_allclose([*truth.boxes[0], truth.areas[0]], [*corners, area], atol=0.01)
    assert truth.roles.tolist() == [Role.OBJECT, Role.IGNORED]
    assert dataset.notes[0].endswith("left out: 1 of type points.")


@pytest.mark.parametrize("names", ["frame_{:06}.PNG", "shot{}.jpg"])
def test_tracks_with_exported_frames(tmp_path, names):
    cvat(tmp_path / "annotations.xml", TRACKS, task())
    files = [image(tmp_path / "images" / names.format(n)) for n in range(4)]
    (clip,) = read_dataset(tmp_path).clips
    assert (lefts(clip), clip.files) == ([[1], [2, 50], [], []], files)
    assert [picture.truth.ids.tolist() for picture in clip.pictures[:2]] == [[0], [0, -2]]
    assert [picture.path for picture, _ in read_video_pictures(tmp_path, ["car"])] == files


def test_images_are_sorted_as_text_with_a_note(tmp_path):
    cvat(tmp_path / "annotations.xml", track(box(0, 1), box(1, 2)), task(stop=2))
    files = [image(tmp_path / f"images/shot_{n}.png") for n in (10, 8, 9)]
    dataset = read_dataset(tmp_path)
    assert dataset.clips[0].files == files and dataset.tracked
    assert "shot_10.png comes before shot_8.png" in dataset.notes[0]


def test_plain_shapes_are_not_tracks(tmp_path):
    shapes = track(box(0, 1, keyframe=1), box(1, 1, 1, keyframe=1)) + track(box(1, 1, keyframe=1))
    dataset = read_dataset(cvat(tmp_path / "annotations.xml", shapes, task()))
    assert lefts(dataset.clips[0]) == [[1], [1], [], []]
    assert dataset.moving and not dataset.tracked and "needs tracks" in dataset.notes[0]


def test_a_missing_frame_does_not_shift_the_others(tmp_path):
    cvat(tmp_path / "annotations.xml", TRACKS, task())
    for n in (0, 2, 3):
        image(tmp_path / f"images/frame_{n:06}.jpg")
    (clip,) = read_dataset(tmp_path).clips
    assert [file.exists() for file in clip.files] == [True, False, True, True]


def test_each_export_is_paired_with_its_video_file(tmp_path):
    cvat(tmp_path / "a.xml", TRACKS, task())
    cvat(tmp_path / "export.xml", TRACKS, task(more="<source>b.MOV</source>"))
    a, b, _ = (write(tmp_path / name) for name in ("a.mp4", "b.MOV", "c.mp4"))
    dataset = read_dataset(tmp_path)
    assert [(c.name, c.video, len(c.pictures)) for c in dataset.clips] == [("a", a, 4), ("b", b, 4)]
    assert dataset.notes[-1] == "Only the labelled data was read, and not these videos: c.mp4."
    with pytest.raises(InputError, match="needs image files"):
        read_video_pictures(tmp_path, ["car"])


def test_a_late_start_a_step_and_key_frames_alone(tmp_path):
    keys = track(box(10, 0, keyframe=1), box(20, 8, keyframe=1), box(25, 8, 1, keyframe=1))
    meta = task(10, 29, "<frame_filter>step=5</frame_filter>")
    (clip,) = read_dataset(cvat(tmp_path / "annotations.xml", keys, meta)).clips
    assert (clip.frame_numbers, lefts(clip)) == ([10, 15, 20, 25], [[0], [4], [8], []])


def test_a_copy_of_the_labels_is_not_counted_twice(tmp_path):
    for name in ("annotations.xml", "annotations (1).xml"):
        cvat(tmp_path / name, TRACKS, task())
    with pytest.raises(InputError, match="label the same data"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("body", "meta", "message"),
    [
        (track(box(9, 0)), task(), "frame 9 is not among the frames"),
        (track(box(1, 0), box(1, 5)), task(), "track 0: has two shapes in frame 1"),
        (track(box(1, 0)).replace('"9"', '"9,5"'), task(), "track 0, frame 1: xbr must be"),
        (TRACKS, task(stop=10**7), "over the limit"),
        (TRACKS, f"<project><tasks>{task()}{task()}</tasks></project>", "Export each task"),
        (track('<points frame="0" points="1,2"/>'), task(), "nothing to score.*1 of type points"),
        ('<image name="a"><polygon label="x" points="1,2;3"/></image>', "", "image a: points must"),
        (
            '<image name="a"><mask label="x" left="0" top="0" width="2" height="2"/></image>',
            "",
            "rle",
        ),
    ],
    ids=range(8),
)
def test_bad_files_are_named(tmp_path, body, meta, message):
    with pytest.raises(InputError, match=f"annotations.xml.*{message}"):
        read_dataset(cvat(tmp_path / "annotations.xml", body, meta))
