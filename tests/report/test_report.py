"""The pages, in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.books import days_of_trading, dbn_bytes
from tests.support.command import BRIEF, TINY, foxrl, train

NASTY = '<img src=x onerror=alert(1)> & "é" #1'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (path := os.environ.get("FOXRL_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH, or in FOXRL_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    page, troubles = browser.new_page(), []
    page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))
    page.on("console", lambda message: troubles.append(message.text))  # as for a bad path in an SVG
    yield page
    page.close()
    assert troubles == []


def show(page, folder):
    page.goto(Path(folder, "report.html").absolute().as_uri())
    for width in (380, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("img, script").count() == 0
    return page.locator("section").evaluate_all("all => all.map(own => own.id)")


def test_a_run_s_page_has_the_verdict_first_and_all_its_parts(page):
    Path(f"{NASTY}.dbn").write_bytes(dbn_bytes(days_of_trading(1, 1500), {"<b>ES</b>": [1]}))
    data = ["loader=mbp10", f"loader.path={NASTY}.dbn", "loader.snapshot_interval=1"]
    verdict = train(NASTY, *BRIEF, *data, "head=c51", "task=execute", "task.lots=4")
    assert show(page, NASTY) == [
        *(
            "baselines",
            "costs",
            "stress",
            "cost-analysis",
            "episode",
            "reliance",
            "distributions",
            "learning",
        ),
        *("kill-criteria", "origins"),
    ]
    first = page.locator("body").inner_text().splitlines()
    assert [line for line in first if line][:2] == [verdict["verdict"].upper(), verdict["reason"]]
    assert f"<b>ES</b> · {NASTY}" in page.locator("header").inner_text()

    cells = page.locator("#baselines tr", has_text="twap").first.locator("td").all_inner_texts()
    shown = [float(text.replace("\N{MINUS SIGN}", "-")) for text in (cells[0], *cells[1].split(" to "))]
    assert shown == pytest.approx(list(verdict["test"]["twap"].values()), abs=0.005)
    assert page.locator("#stress .interval").count() == sum(not row["note"] for row in verdict["stress"])
    assert page.locator("#distributions path").count() == verdict["n_allowed_actions"]
    tips = page.locator("#episode .mark:not(.limit) title").all_text_contents()
    assert sum(int(tip.split()[-3]) for tip in tips) == 4
    frame = page.locator("#episode svg").first.bounding_box()
    for mark in page.locator("#episode .mark").all():
        assert 0 < mark.bounding_box()["y"] - frame["y"] < frame["height"]

    written = Path(NASTY, "report.html").read_bytes()
    Path(NASTY, "report.html").unlink()
    Path(f"{NASTY}.dbn").unlink()
    assert foxrl("report", NASTY).status == 0 and Path(NASTY, "report.html").read_bytes() == written


def test_a_sweep_s_page_ranks_links_and_names_failures(page):
    settings = [*TINY, "stress_episodes=0", "seeds=2", "selector=thompson", "head=scalar,c51,quantile"]
    foxrl("-m", *settings, "hydra.sweep.dir=sweep")
    Path("sweep/2").rename(f"sweep/{NASTY}")
    assert foxrl("report", "sweep").status == 0
    assert show(page, "sweep") == ["leaderboard", "deflation", "failures"]
    assert (
        page.locator("h1").inner_text() == "NO WINNER" and page.locator("#leaderboard .interval").count() == 2
    )
    assert "Trials counted: 5" in page.locator("#deflation").inner_text()
    assert "needs a distribution" in page.locator("#failures").inner_text()
    page.get_by_role("link", name="head=quantile").click()
    assert page.locator("#distributions").is_visible()
    assert "population" in show(page, "sweep/1") and page.locator("#learning .other").count() > 0


def test_a_damaged_job_spoils_no_report_and_a_wrong_folder_is_refused():
    for seed in range(2):
        train(f"runs/{seed}", *TINY, "stress_episodes=0", f"seed={seed}")
    assert foxrl("evaluate", "runs/0", "hydra.run.dir=runs/again").status == 0
    Path("runs/1/evidence.json").write_text('{"format": 1')
    result = foxrl("report", "runs")
    assert result.status == 0 and "evidence.json is damaged" in result.out
    assert len(Path("runs/leaderboard.csv").read_text().splitlines()) == 3
    Path("empty").mkdir()
    for folder, said in (("runs/1", "is damaged"), ("empty", "holds no runs"), ("nowhere", "not a folder")):
        result = foxrl("report", folder)
        assert result.status == 2 and said in result.err
