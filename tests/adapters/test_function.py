import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin import InputError, compare
from stable_nms_plugin.adapters.loading import GivenDetector, load_detector
from stable_nms_plugin.pipeline.settings import parse_settings
from tests.support import find_square, python, results_of, scene, widerface_of

STOCK_MTCNN = """
from facenet_pytorch import MTCNN

mtcnn = MTCNN()

def detect(image):
    return mtcnn.detect(image)
"""
IMAGES = [scene(step)[0] for step in range(2)]


def test_stock_mtcnn_as_a_function_gives_the_built_in_hosts_figures(photo, tmp_path):
    pytest.importorskip("facenet_pytorch")
    faces, file, scope = widerface_of(photo, tmp_path / "faces", 3), tmp_path / "mine.py", {}
    file.write_text(STOCK_MTCNN)
    exec(STOCK_MTCNN, scope)
    words = ["compare", "--detector", f"{file}:detect", "--data", faces, "--nms", "greedy"]
    (command_line,) = results_of(*words, out=tmp_path / "out")["runs"]
    function, host = (
        compare(detector, faces, nms="greedy")["greedy"] for detector in (scope["detect"], "mtcnn")
    )
    for name in ("SE", "N", "recall"):
        assert command_line["stability"][name] == getattr(function, name)
        assert getattr(function, name) == pytest.approx(getattr(host, name), abs=1e-4)
    assert function.AP == host.AP > 0 and function.N == 3


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (np.ones((3, 6)), r"returned ndarray of shape \(3, 6\).*must return boxes \(N, 4\)"),
        ((np.ones((3, 4)), np.ones(2)), r"scores must be \(3,\)"),
        ({"bboxes": []}, "a dict of bboxes: it lacks boxes"),
        (([[5, 5, 9, 9]], [1], [0.5]), "labels must be whole numbers"),
        (([[5, 5, 9, 9]], [1], ["cat"]), "labels"),
        (([[50, 50, 9, 9]], [1]), "x, y, width, height"),
        (([[5, 5, np.nan, 9]], [1]), "a box that is not finite"),
        (([[5, 5, 9, 9]], [-0.5]), "the score -0.5"),
        (([[5, 5, 9, 9]], [np.nan]), "the score nan"),
        (([[0.1, 0.2, 0.5, 1.01]], [1]), "fractions of the image"),
    ],
)
def test_a_wrong_return_value_is_described(returned, message):
    with pytest.raises(InputError, match=message):
        compare(lambda image: returned, IMAGES)


def test_padding_and_a_speck_in_the_corner_are_not_taken_for_fractions():
    boxes = [[0, 0, 0, 0], [5, 5, 9, 9], [0, 0, 1, 1]]
    returned = iter(boxes)
    detector = load_detector(lambda image: ([next(returned)], [1]))
    found = [detector.detect(IMAGES[0], parse_settings("none"))[0] for _ in boxes]
    assert [one.boxes[0].tolist() for one in found] == boxes


def test_a_given_detector_can_be_sent_to_another_process(tmp_path):
    (tmp_path / "mine.py").write_text("from tests.support import find_square")
    for source in find_square, f"{tmp_path / 'mine.py'}:find_square":
        given = GivenDetector.of(source, None, None, "square")
        given.load()
        assert pickle.loads(pickle.dumps(given)).load().classes == ("square",)


def test_a_detector_that_lacks_its_packages_says_what_to_install():
    code = """
import sys
sys.modules.update(torch=None, torchvision=None, onnxruntime=None)
from stable_nms_plugin.adapters.loading import load_detector
for name in "ssd300_vgg16", "mtcnn", "model.onnx":
    try:
        load_detector(name)
    except ValueError as error:
        print(error)
"""
    assert re.findall("`pip install (.*)`", python("-c", code)) == [
        "torch torchvision",
        "facenet-pytorch==2.5.3 torch torchvision",
        "onnxruntime",
    ]


def test_boxes_that_have_been_through_nms_get_a_hint():
    def final(image):
        return [column[:1] for column in find_square(image)]

    assert "none+video" in compare(final, IMAGES).warnings[0]
    assert not compare(find_square, IMAGES).warnings


def test_a_function_is_called_once_a_frame_and_its_work_is_never_reused(tmp_path):
    calls = []
    for _ in range(2):
        compare(lambda image: calls.append(1) or find_square(image), IMAGES, out=tmp_path)
    assert len(calls) == 2 * 4 * len(IMAGES)


@pytest.mark.parametrize(
    ("source", "message"), [("x = 1", "does not define detect"), ("1 / 0", "ZeroDivisionError")]
)
def test_a_file_that_gives_no_function_is_named(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        compare(f"{tmp_path / 'mine.py'}:detect", IMAGES)


@pytest.mark.slow
def test_a_function_is_compared_without_torch(tmp_path):
    Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    (tmp_path / "mine.py").write_text("from tests.support import find_square")
    code = (
        "import sys; from stable_nms_plugin.cli import app;"
        " app(standalone_mode=False); assert 'torch' not in sys.modules"
    )
    words = ["--detector", f"{tmp_path}/mine.py:find_square", "--data", tmp_path / "a.png"]
    python("-c", code, "compare", *words, "--out", tmp_path / "out", cwd=Path(__file__).parents[2])
    assert json.loads((tmp_path / "out/results.json").read_text())["frames"] == 4
