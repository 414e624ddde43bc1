"""The pages, in a real browser."""

import base64
import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin import compare, run
from tests.io.videos import record
from tests.support import FACE, find_square, scene

PHONE = {"width": 360, "height": 640}


@contextmanager
def opened(path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, timeout=120_000)
        page, errors = browser.new_page(viewport=PHONE), []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert not errors


@pytest.mark.slow
def test_on_a_phone_the_verdict_fits_the_first_screen_and_the_clip_plays(tmp_path):
    results = compare(find_square, [[scene(step) for step in range(60)]], out=tmp_path)
    with opened(tmp_path / "report.html") as page:
        assert page.inner_text("h1") == results.verdict.headline
        costs = page.locator("header").bounding_box()
        assert costs["y"] + costs["height"] <= PHONE["height"]
        plays = "v => v.play().then(() => v.videoWidth)"
        assert page.locator("video").evaluate(plays) == 800
        assert page.get_by_alt_text("The shakiest object").evaluate("i => i.naturalWidth") > 0


@pytest.mark.slow
def test_the_review_marks_where_a_face_was_lost_and_holds_only_hidden_pixels(photo, tmp_path):
    """The detector finds the face in the first four frames only."""
    pytest.importorskip("cv2")
    clip = record(tmp_path / "<b>a & b.mp4", [np.roll(photo, n, 1) for n in range(40)])
    faces = iter(([np.add(FACE, [n, 0, n, 0])], [0.9]) for n in range(4))
    result = run(lambda image: next(faces, None), clip, tmp_path, blur=True, classes="<i>face")
    (lost,) = result.by_video[0].lost
    with opened(result.reviews[0]) as page:
        assert page.inner_text("h1") == "What is hidden in <b>a & b.mp4"
        assert page.inner_text("tbody tr").split()[:3] == ["1", "<i>face", "0:00.0"]
        picture, mark = (page.locator(part).bounding_box() for part in (".picture", ".place"))
        middle = (mark["x"] + mark["width"] / 2 - picture["x"]) / picture["width"] * 256
        assert middle == pytest.approx(132 + 25 * lost, abs=5)
        page.click("figure button")
        page.wait_for_function("document.querySelector('video').readyState > 1")
        assert page.locator("video").evaluate("v => v.currentTime") == pytest.approx(lost, abs=0.02)
        address = page.get_by_alt_text("Object 1").get_attribute("src")
    thumbnail = np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))), int)
    assert np.abs(np.diff(thumbnail[20:50, 30:55], axis=0)).mean() < 3
