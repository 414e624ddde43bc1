import pytest


@pytest.fixture(scope="session")
def walkers(data):
    from tests.adapters.ultralytics.support import frames_of

    return frames_of(data / "video/TUD-Campus.mp4", 5)
