"""The docs' examples run. The frameworks' pages are followed beside their adapters' tests."""

import configparser
import json
import re

import pytest
import typer.main
from PIL import Image

from stable_nms_plugin.cli import app
from stable_nms_plugin.pipeline.settings import parse_settings
from tests.docs import blocks, commands, follow
from tests.support import ROOT, widerface_of

pytestmark = pytest.mark.filterwarnings("ignore")
every_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


@pytest.fixture
def folder(photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for name in ("photo.jpg", "photos/photo.jpg"):
        Image.fromarray(photo).save(name)
    widerface_of(photo, tmp_path / "data/widerface", 2)
    return tmp_path


def runs_in(folder):
    return json.loads((folder / "results.json").read_text())["runs"]


@pytest.mark.slow
def test_the_python_page(folder, monkeypatch):
    pytest.importorskip("facenet_pytorch")
    monkeypatch.syspath_prepend(folder)
    follow("python.md", monkeypatch)
    assert runs_in(folder / "mine")[1]["stability"]["N"] == 2


@pytest.mark.slow
def test_the_notebook(tmp_path):
    pytest.importorskip("facenet_pytorch")
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    assert any("Switch to stable" in data.get("text/html", "") for data in shown)
    assert any("image/png" in data for data in shown)


def test_the_readme_s_install_brings_no_torch_and_only_extras_that_exist():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    extras = re.search(r"pip install '\.\[(.*)\]'", (ROOT / "README.md").read_text("utf-8"))[1]
    installed = config["options"]["install_requires"].split()
    installed += [
        w for name in extras.split(",") for w in config["options.extras_require"][name].split()
    ]
    assert "opencv-python-headless" in installed and not {"torch", "torchvision"} & set(installed)


def test_the_measures_page(folder, monkeypatch):
    pytest.importorskip("facenet_pytorch")
    follow("measures.md", monkeypatch)  # the example asserts its own figures


@pytest.mark.slow
def test_the_command_lines_page(folder, monkeypatch):
    pytest.importorskip("facenet_pytorch")
    follow("compare.md", monkeypatch)
    assert len(runs_in(folder / "grid")) == 64
    checks = json.loads((folder / "gate/results.json").read_text())["requirements"]
    assert [check["met"] for check in checks] == [True, True]
    assert runs_in(folder / "ranks")[1]["stability"] == runs_in(folder / "faces")[2]["stability"]


@every_page
def test_commands_too_long_to_run_are_at_least_well_formed(page):
    subcommands = typer.main.get_command(app).commands
    lines = [
        words for language, code in blocks(page) if language == "sh" for words in commands(code)
    ]
    for program, *words in lines:
        if program == "stable-nms":
            options = subcommands[words[0]].make_context(words[0], words[1:]).params
            assert parse_settings(options.get("nms") or "stable")
        if program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
        for word in words:
            assert not word.startswith(("configs/", "tools/")) or (ROOT / word).exists()


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}
