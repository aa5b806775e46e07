import json
import re
import shutil
from functools import cache

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import nextitem
from nextitem.testing.logs import ring_items, ring_walks

MARKUP = "=<img src=x onerror=alert(1)> | $\\x$ 中"


@cache
def evaluation():
    barely = {"model": "sasrec", "settings": {"dim": 8, "epochs": 3, "learning_rate": 1e-6}}
    items = ring_items().with_columns(title=pl.lit(MARKUP) + pl.col("item"))
    log = ring_walks().with_row_index("time")
    return nextitem.evaluate(log, {MARKUP: barely, "markov": "markov"}, items=items, seeds=2, windows=2, device="cpu")


def test_it_warns_only_when_a_baseline_is_not_beaten():
    [warning] = evaluation().warnings
    assert warning.startswith(f"The baseline markov beats {MARKUP}") and "chance" not in warning
    settings = {"dim": 16, "epochs": 6, "learning_rate": 0.02}
    assert not nextitem.evaluate(ring_walks(), ["sasrec", "popular"], settings=settings, device="cpu").warnings


def test_every_format_holds_the_same_figure_and_text_stays_text(tmp_path):
    value = evaluation().value("markov", "hit@10")
    for suffix in ("json", "csv", "md"):
        evaluation().save(tmp_path / f"r.{suffix}")
    described, rows = json.loads((tmp_path / "r.json").read_text()), pl.read_csv(tmp_path / "r.csv")
    assert described["results"] == evaluation().table.to_dicts() and described["models"][0]["curves"][0]
    assert rows["model"][0] == f"'{MARKUP}" and rows["value"].to_list() == evaluation().table["value"].to_list()
    text = (tmp_path / "r.md").read_text("utf-8")
    assert f"{value:.4f} ±" in text and not re.search(r"(?<!\\)<img", text)
    assert f"{value:.4f}" in evaluation()._repr_html_() and "<img" not in evaluation()._repr_html_()


def test_the_fingerprint_follows_the_events_not_the_file(tmp_path):
    def fingerprint(log):
        return nextitem.evaluate(log, "popular").setup.data["fingerprint"]

    log = ring_walks(20)
    log.write_csv(tmp_path / "log.csv", separator=";")
    assert fingerprint(log) == fingerprint(tmp_path / "log.csv") != fingerprint(log[1:])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_works_offline_in_a_browser(tmp_path):
    evaluation().save(path := tmp_path / "r.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        widths, text = (
            page.locator("img").evaluate_all("all => all.map(one => one.naturalWidth)"),
            page.inner_text("body"),
        )
        assert MARKUP in page.get_by_role("alert").inner_text() and page.locator(".hit").count() >= 3
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert (
        len(widths) == 7 and all(widths) and [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    )
    for wanted in (f"{MARKUP}i", evaluation().setup.data["fingerprint"], "learning_rate=1e-06", "0, 1", "< 0.001"):
        assert wanted in text
