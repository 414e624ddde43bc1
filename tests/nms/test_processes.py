import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from numpy.testing import assert_array_equal

from stable_nms_plugin import multi_nms
from tests.support import ROOT, clustered, python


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
    code = """
import numpy as np
from stable_nms_plugin.nms.sorting import by_falling_score as sort
print(sort(np.array([1.0, 3, 2]), np.arange(3, dtype=np.uint32)), sort.stats.cache_path)
"""
    assert "[1 2 0] None" in python("-c", code, cwd=tmp_path, env=os.environ | home)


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
