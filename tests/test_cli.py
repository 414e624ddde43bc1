import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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
