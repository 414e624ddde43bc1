"""The records that earlier releases wrote: `format_2.json` is of `score` on a labelled video."""

import json
import shutil
from pathlib import Path

import pytest

from stable_nms_plugin import load_results
from stable_nms_plugin.analysis.record import Record, with_both_names
from tests.support import command


def opened(number, folder):
    shutil.copy(Path(__file__).with_name(f"format_{number}.json"), folder / "results.json")
    return json.loads((folder / "results.json").read_text()), load_results(folder)


@pytest.mark.parametrize("number", [1, 2])
def test_an_old_record_gets_every_declared_key_and_keeps_its_figures(tmp_path, number):
    stored, results = opened(number, tmp_path)
    assert Record.__required_keys__ <= results.record.keys() <= Record.__annotations__.keys()
    assert results.record["runs"] == with_both_names(stored["runs"])
    assert results.best == stored["best"]


def test_a_verdict_that_excused_a_loss_of_recall_says_so(tmp_path):
    stored, results = opened(2, tmp_path)
    assert results.best == "new" and "would not recommend the setting" in results.warnings[0]
    assert results["new"].jitter_pixels == stored["runs"][1]["confident"]["jitter_pixels"]
    assert "spread of the boxes round their labels" in results.warnings[1]
    command("report", tmp_path)
    printed = (tmp_path / "results.md").read_text(encoding="utf-8")
    assert "SE of new is" in printed and ", for all boxes." in printed
