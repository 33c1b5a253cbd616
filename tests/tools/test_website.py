"""Three chapters built as the site builds them, and opened on a phone with no network."""

import cmath
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tools import browser, figures, lab_frames
from urysohn_nb import course

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not browser.find_chromium(), reason="Chromium is not on PATH"),
]
PHONE = {"width": 390, "height": 800}
VISIBLE = "plot => plot.data.map(line => line.visible)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    top = tmp_path_factory.mktemp("site")
    for folder in ("docs", "notebooks/figures"):
        (top / folder).mkdir(parents=True)
    (top / "README.md").write_text("# Course\n")
    for chapter in course.chapters()[:3]:
        shutil.copy(chapter, top / "notebooks")
        shutil.copy(figures.path_for(chapter), top / "notebooks/figures")
    first = lab_frames.path_for(course.chapters()[0])
    shutil.copy(first, top / "notebooks/figures")  # the others have none
    settings = course.SOURCE.parent / "docs"
    command = [sys.executable, "-m", "sphinx", "--quiet", "-c", settings, top, top / "html"]
    subprocess.run(command, check=True, capture_output=True)
    return top / "html"


def test_a_slider_moves_its_figure_and_a_solution_shows_its_result(site):
    with browser.chromium() as chromium:
        page = chromium.new_page(viewport=PHONE, offline=True)
        asked, errors = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((site / "notebooks/01_quantized_filter.html").as_uri())
        figure = page.locator(".live-figure:has(input)")
        figure.scroll_into_view_if_needed()
        plot, caption = figure.locator(".js-plotly-plot"), figure.locator("p")
        before = plot.evaluate(VISIBLE), caption.inner_text()
        figure.locator("input").fill("0")
        assert figure.locator("label").inner_text() == "levels: 2"
        assert plot.evaluate(VISIBLE)[:2] == [True, True] != before[0][:2]
        assert caption.inner_text() != before[1]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        result = page.get_by_text("21 corrections")
        assert not result.is_visible()
        page.get_by_text("Show the solution and its result").nth(1).click()
        assert result.is_visible()
    assert not errors
    assert all(address.startswith(("file:", "data:", "blob:")) for address in asked)


def test_a_lab_plays_and_keeps_its_turn(site):
    eye = "plot => plot._fullLayout.scene._scene.getCamera().eye"
    with browser.chromium() as chromium:
        page = chromium.new_page(viewport=PHONE, offline=True)
        page.goto((site / "notebooks/00_start_here.html").as_uri())
        lab = page.locator(".live-lab")
        surface = lab.locator(".js-plotly-plot:has(canvas)")
        surface.scroll_into_view_if_needed()
        before, scores = surface.evaluate(eye), lab.locator(".scores").inner_text()
        page.wait_for_timeout(600)  # a new scene first glides upright
        box = surface.bounding_box()
        page.mouse.move(box["x"] + 150, box["y"] + 180)
        page.mouse.down()
        page.mouse.move(box["x"] + 250, box["y"] + 180, steps=4)
        page.mouse.up()
        page.wait_for_timeout(500)  # the camera glides to its place
        turned = surface.evaluate(eye)
        turn = cmath.phase(complex(before["x"], before["y"]) / complex(turned["x"], turned["y"]))
        height = surface.locator("canvas").first.bounding_box()["height"]
        assert turn == pytest.approx(cmath.pi * 100 / height, abs=0.01)
        lab.locator("input").last.fill("0")
        expect(lab.locator(".scores")).not_to_have_text(scores, use_inner_text=True)
        lab.get_by_text("Play").click()
        lab.get_by_text("Pause").wait_for()
        lab.get_by_text("Play").wait_for()
        assert lab.locator(".scores").inner_text() == scores
        assert surface.evaluate(eye) == pytest.approx(turned, abs=0.1)


def test_a_table_a_formula_and_a_picture_fit_a_phone(site):
    with browser.chromium() as chromium:
        page = chromium.new_page(viewport=PHONE, offline=True)
        page.goto((site / "notebooks/02_processes.html").as_uri())
        page.wait_for_function(
            """() => document.querySelector("mjx-math") && document.querySelector("article img") &&
                [...document.querySelectorAll("article :is(td, mjx-math, img)")]
                .every(each => each.getBoundingClientRect().right <= innerWidth)"""
        )
        assert page.locator("td", has_text="insects").bounding_box()["width"] > 300
