import pytest

from tests.support import coco_subset


@pytest.fixture(scope="session")
def weights(data):
    return data / "weights/yolox_nano_coco.pth"


@pytest.fixture
def few(data, tmp_path, monkeypatch):
    """A working folder with five images where the stock configs look for COCO."""
    monkeypatch.chdir(tmp_path)
    return coco_subset(data, tmp_path / "data/coco", 5)
