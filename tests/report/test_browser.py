"""The page, in a real browser."""

import shutil

import pytest

from stable_nms_plugin import compare
from tests.support import find_square, scene

PHONE = {"width": 360, "height": 640}


@pytest.mark.slow
def test_on_a_phone_the_verdict_fits_the_first_screen_and_the_clip_plays(tmp_path):
    pytest.importorskip("av")
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    results = compare(find_square, [[scene(step) for step in range(60)]], out=tmp_path)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, timeout=120_000)
        page, errors = browser.new_page(viewport=PHONE), []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == results.verdict.headline
        costs = page.locator("header").bounding_box()
        assert costs["y"] + costs["height"] <= PHONE["height"]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        plays = "v => v.play().then(() => v.videoWidth)"
        assert page.locator("video").evaluate(plays) == 800
        assert page.get_by_alt_text("The shakiest object").evaluate("i => i.naturalWidth") > 0
        assert not errors
