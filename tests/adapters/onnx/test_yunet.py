import numpy as np
import pytest

from stable_nms_plugin import InputError, steady
from stable_nms_plugin.io.media.images import read_image
from tests.io.servers import files_of, free_port, http_server

cv2 = pytest.importorskip("cv2")
yunet = pytest.importorskip("stable_nms_plugin.adapters.onnx.yunet")
NAME = yunet.ADDRESS.rpartition("/")[2]


@pytest.mark.parametrize("number", [0, 40, 80])
def test_greedy_equals_opencv_s_own_detector(data, number):
    image = read_image(sorted((data / "widerface/WIDER_val").rglob("*.jpg"))[number])[:333, :701]
    weights = data / "weights" / NAME
    theirs = cv2.FaceDetectorYN.create(str(weights), "", image.shape[1::-1], 0.3)
    faces = theirs.detect(image[..., ::-1].copy())[1]
    (ours,) = steady(weights, [image], nms="greedy", confidence=0.3)
    assert np.hstack([faces[:, :2], faces[:, :2] + faces[:, 2:4]]) == pytest.approx(
        ours.boxes, abs=0.01
    )
    assert faces[:, 4:14] == pytest.approx(ours.landmarks.reshape(-1, 10), abs=0.01)
    assert faces[:, 14] == pytest.approx(ours.scores, abs=1e-4)


@pytest.mark.parametrize("zoom", [0.3, 1, 3, 5, 8])
def test_stable_finds_one_face_at_any_size(data, photo, zoom):
    image, weights = cv2.resize(photo[:250], None, fx=zoom, fy=zoom), data / "weights" / NAME
    (found,) = steady(weights, [image], nms="stable", confidence=0.5)
    assert found.boxes / zoom == pytest.approx(np.array([[88, 52, 178, 166]]), abs=12)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


def test_the_weights_are_downloaded_once(data, photo, cache, monkeypatch):
    asked = []
    with http_server(files_of(data / "weights", asked)) as server:
        monkeypatch.setattr(yunet, "ADDRESS", f"{server}/{NAME}")
        counts = [len(next(steady("yunet", [photo], confidence=0.5))) for _ in range(2)]
    assert (counts, asked) == ([1, 1], [NAME])


def test_other_content_is_refused_and_not_kept(cache, tmp_path, monkeypatch):
    (tmp_path / NAME).write_text("<html>Please log in</html>")
    with http_server(files_of(tmp_path)) as server, pytest.raises(InputError, match="SHA-256"):
        monkeypatch.setattr(yunet, "ADDRESS", f"{server}/{NAME}")
        steady("yunet", [])
    assert not list(cache.iterdir())


def test_without_a_network_one_line_says_what_to_download(cache, monkeypatch):
    monkeypatch.setattr(yunet, "ADDRESS", address := f"http://127.0.0.1:{free_port()}/{NAME}")
    with pytest.raises(InputError, match=f"^[^\n]*Download {address} .* --detector {NAME}$"):
        steady("yunet", [])
