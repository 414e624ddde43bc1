import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from numpy.testing import assert_array_equal

from stable_nms_plugin import multi_nms
from tests.support import ROOT, clustered, python

TINY_KERNELS = """
from ..core.jit import kernel
@kernel
def first(x): return x + 1
@kernel
def second(x): return x * 2
"""
TWO_KERNELS = "from stable_nms_plugin.nms.tiny import *; assert first(second(2)) == 5; "


def kept_boxes(seed):
    return multi_nms(*clustered(3000, seed=seed)).boxes


def test_threads():
    with ThreadPoolExecutor(4) as pool:
        for seed, boxes in enumerate(pool.map(kept_boxes, range(16))):
            assert_array_equal(boxes, kept_boxes(seed))


def test_forked_data_loader_workers():
    expected = kept_boxes(0)
    loader = torch.utils.data.DataLoader(
        [0, 0], None, num_workers=2, collate_fn=kept_boxes, multiprocessing_context="fork"
    )
    assert_array_equal(list(loader), [expected, expected])


def test_an_install_with_nowhere_to_cache(tmp_path):
    # Root can write anywhere, so files stand where the cache folders would go.
    package = tmp_path / "stable_nms_plugin"
    shutil.copytree(
        ROOT / "stable_nms_plugin", package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in (package / "nms/__pycache__", tmp_path / "home"):
        blocked.touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    code = TWO_KERNELS + "print(first.stats.cache_path)"
    (package / "nms/tiny.py").write_text(TINY_KERNELS)
    assert "None" in python("-c", code, cwd=tmp_path, env=os.environ | home | {"PYTHONPATH": ""})


def test_compiling_is_announced_once_on_stderr_and_only_when_it_happens(tmp_path):
    package = tmp_path / "stable_nms_plugin"
    shutil.copytree(
        ROOT / "stable_nms_plugin", package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "nms/tiny.py").write_text(TINY_KERNELS)
    code = TWO_KERNELS + "import numba; numba.njit(lambda: 0)()"  # not ours, so not announced
    code = f"import gc; was = gc.get_threshold(); {code}; assert gc.get_threshold() == was"
    for notices in (1, 0):  # the second process finds the kernels on disk
        run = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
        )
        assert (run.stdout, run.stderr.count("is compiling")) == ("", notices)


@pytest.mark.parametrize(
    "first", ["pass", "import torch, scipy.optimize, pycocotools.mask, matplotlib"]
)
def test_either_import_order_with_no_network_and_no_needless_torch(first):
    kept_boxes(0)
    code = f"""
import sys
network = "socket.connect", "socket.getaddrinfo"
sys.addaudithook(lambda event, _: event in network and sys.exit(event))
{first}
had = "torch" in sys.modules
import numpy as np, stable_nms_plugin as plugin
kept = plugin.multi_nms(np.float32([[0, 0, 9, 9]] * 2), np.float32([1, 2]))
print(kept.indices, had == ("torch" in sys.modules))
import stable_nms_plugin.api.measuring, stable_nms_plugin.adapters.torchvision
"""
    assert "[1] True" in python("-c", code)


def test_the_first_call_may_be_inside_a_trace():
    code = """
import torch, stable_nms_plugin as plugin
inputs = torch.tensor([[0.0, 0, 9, 9]] * 2), torch.tensor([1.0, 2])
print(torch.jit.trace(lambda *x: plugin.multi_nms(*x, max_output=5).indices, inputs)(*inputs))
"""
    assert "tensor([1])" in python("-c", code)
