import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from nextitem.testing.logs import quick
from tests.serving.servers import running, saved

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
MARKUP = "<img src=x onerror=alert(1)><b>Lamp</b>"
TITLES = {2**53 + 1: MARKUP, 2**53: "Bulb", 3: "Shade", 4: "Kettle", 5: "Teapot"}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    log = pl.DataFrame({"session": [0, 0, 0, 1, 1, 2, 2], "item": [*TITLES, 4, 5]})
    model = quick("markov", log, items=pl.DataFrame({"item": list(TITLES), "title": list(TITLES.values())}), holdout=0)
    with running(saved(model, tmp_path_factory.mktemp("page")), key="sesame") as client:
        yield client.address


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, address):
    page, faults = browser.new_page(base_url=address), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
    yield page
    assert faults == []


def test_a_visit_is_clicked_together_and_titles_stay_text(page):
    page.goto("/")
    for key in ("wrong", "sesame"):
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Unlock").click()
        expect(page.get_by_role("alert", include_hidden=True)).to_have_text("That key is wrong." * (key == "wrong"))
    expect(page.locator("#next-heading")).to_have_text("Most popular")
    page.get_by_label("Search").fill("lamp")
    expect(page.locator("#found .title")).to_have_text([MARKUP])
    page.locator("#found .card").click()
    best = page.locator("#next .card").first
    expect(best).to_contain_text(f"Bulb{2**53}Because of {MARKUP}")
    assert page.locator("img, b").count() == 0
    best.click()
    expect(best.locator(".title")).to_have_text("Shade")
    page.get_by_label("Remove Bulb").click()
    expect(best.locator(".title")).to_have_text("Bulb")
    page.get_by_role("button", name="Start again").click()
    expect(page.locator("#next-heading")).to_have_text("Most popular")


def test_the_interface_is_shown_with_nothing_from_elsewhere(page):
    page.goto("/docs")
    page.get_by_text("List what a visitor will want next.").click()
    expect(page.locator("textarea")).to_contain_text("sku-1")
