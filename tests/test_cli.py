import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stable_nms_plugin.cli import main
from tests.support import ROOT, python


def test_help_loads_no_heavy_library():
    output = python("-X", "importtime", "-m", "stable_nms_plugin", "compare", "--help")
    assert "--detector" in output and not any(
        f"| {name}" in output or f"  {name}\n" in output for name in ("torch", "numba", "numpy")
    )


def test_bad_input_is_one_line_and_a_failing_status(tmp_path):
    words = ["compare", "--detector", "mtcnn", "--data", "nowhere", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-m", "stable_nms_plugin", *words],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert (done.returncode, done.stderr) == (2, "stable-nms: nowhere: no such file or folder\n")


@pytest.mark.slow
def test_a_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    pytest.importorskip("build")
    pytest.importorskip("facenet_pytorch")
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(".*", "work_dirs", "__pycache__", "*.egg-info", "build"),
    )
    python("-m", "build", "--outdir", tmp_path, source)  # the wheel, by way of the sdist
    python("-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    shipped, own = (
        {p.relative_to(root) for p in root.glob("stable_nms_plugin/**/*.py")}
        for root in (site, ROOT)
    )
    assert own <= shipped and (site / "stable_nms_plugin/py.typed").exists()
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    configs = Path(python(site / "bin/stable-nms", "configs", **outside).strip())
    assert site in configs.parents and len(list(configs.glob("*/*.*[yl]"))) == len(
        list(ROOT.glob("configs/*/*.*[yl]"))
    )
    python(site / "bin/stable-nms", "demo", **outside)
    assert (tmp_path / "stable-nms-demo/steady.mp4").stat().st_size > 10_000
    stock, _, stable = json.loads((tmp_path / "stable-nms-demo/results.json").read_text())["runs"]
    assert stable["unlabelled"]["jitter"] < stock["unlabelled"]["jitter"] / 2


@pytest.mark.parametrize(
    "words",
    [
        ["run", "--data", " rtsp://me:secret@127.0.0.1/a"],
        ["run", "--data", "'rtsp://me:secret@127.0.0.1/a'"],
        ["run", "--data", "me:secret@127.0.0.1/a"],
        ["run", "--data", "rtsp//127.0.0.1/secret"],
        ["run", "--data", "127.0.0.1/a?password=secret"],
        ["run", "--data", "rtsp://me:my", "secret@127.0.0.1/a"],
        ["run", "rtsp://me:secret@127.0.0.1/a"],
        ["run", "--duration=rtsp://me:secret@127.0.0.1/a"],
        ["compare", "--data", "rtsp://me:secret@127.0.0.1/a"],
    ],
    ids=" ".join,
)
def test_a_mistyped_address_is_not_repeated(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["stable-nms", *words, "--detector", "a.onnx", "--out", "o"])
    with pytest.raises(SystemExit, match="2"):
        main()
    said = "".join(capsys.readouterr())
    assert ("looks like an address" in said or "is a stream" in said) and "secret" not in said


def test_output_in_a_narrow_code_page_does_not_fail(tmp_path):
    (tmp_path / "Łódź.txt").write_text("1,-1,1,1,9,9,0.9\n2,-1,2,1,9,9,0.9\n")
    words = ["-m", "stable_nms_plugin", "score", "--detections", "Łódź.txt", "--out", "Łódź"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "?ód?" in python(*words, cwd=tmp_path, env=narrow, encoding="cp1252")
