import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # the workers share the cores, and sums keep one order

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("STABLE_NMS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the sample data: set STABLE_NMS_DATA (see docs/development.md)")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def photo():
    """A real portrait, 256 × 300."""
    import numpy as np
    from matplotlib.cbook import get_sample_data
    from PIL import Image

    return np.array(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).reduce(2))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


def _no_skip_in_ci(report, node):
    if report.skipped and os.environ.get("CI") and not node.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _no_skip_in_ci((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _no_skip_in_ci((yield), collector)
