import inspect

import numpy as np
import pytest
import typer.main

import stable_nms_plugin
from stable_nms_plugin import InputError, compare, score
from stable_nms_plugin.cli import app
from tests.support import find_square, scene

IMAGES = [scene(step) for step in range(3)]


def test_nothing_is_printed_or_written_unless_asked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    results = compare(find_square, IMAGES, nms=["greedy", "stable"], require="N>=3,SE<0")
    assert (capsys.readouterr().out, list(tmp_path.iterdir())) == ("", [])
    assert results["stable"].SE < results["greedy"].SE and results["stable"].N == 3
    assert not results.passed and repr(results).startswith("Not enough data")


def test_a_notebook_shows_a_table_in_which_names_stay_text():
    frames = compare(find_square, [IMAGES], nms="greedy").frames("greedy")
    results = score({"<b>mine": [f.detections for f in frames]}, [f.truth for f in frames])
    assert results.runs[0].recall == 1
    assert "<td>&lt;b&gt;mine</td>" in results._repr_html_()


@pytest.mark.parametrize("name", ["compare", "tune", "score", "smooth"])
def test_every_option_of_a_command_is_a_keyword_of_its_function(name):
    options = {option.name for option in typer.main.get_command(app).commands[name].params}
    assert options <= inspect.signature(getattr(stable_nms_plugin, name)).parameters.keys()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "a list of images"),
        ([np.zeros((9, 9, 3))], {}, "uint8 array.*got float64"),
        ([IMAGES[0], IMAGES[1][0]], {}, "labels for only 1 of its 2"),
        (IMAGES, {"split": "val"}, "--split can't take effect"),
        (IMAGES, {"images": ""}, "takes a slice"),
        (IMAGES, {"render": True}, "without out"),
        (IMAGES, {"device": "cpu"}, "--device can't take effect"),
        (IMAGES, {"confidence": np.inf}, "finite"),
        (IMAGES, {"nms": "stable:max_output=inf"}, "finite"),
        (IMAGES, {"nms": "none:sigma=1"}, "no options"),
    ],
)
def test_bad_arguments(data, options, message):
    with pytest.raises(InputError, match=message):
        compare(find_square, data, **options)
