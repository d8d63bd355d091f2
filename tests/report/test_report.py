"""The pages, in headless Chromium."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.books import days_of_trading, dbn_bytes
from tests.support.command import BRIEF, TINY, foxrl, train, verdict_in
from tests.support.stocks import TABLE, stock
from tests.support.stocks import written as written_stocks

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


def show(page, folder, name="report.html"):
    """As printed, on a phone, and on a laptop."""
    page.goto(Path(folder, name).absolute().as_uri())
    for media, width in (("print", 720), ("screen", 380), ("screen", 1200)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("img, script").count() == 0
    return page.locator("section").evaluate_all("all => all.map(own => own.id)")


def number(text):
    return float(text.replace("\N{MINUS SIGN}", "-").replace(",", ""))


def test_a_run_s_page_has_the_verdict_first_and_all_its_parts(page):
    Path(f"{NASTY}.dbn").write_bytes(dbn_bytes(days_of_trading(1, 1500), {"<b>ES</b>": [1]}))
    data = ["loader=mbp10", f"loader.path={NASTY}.dbn", "loader.snapshot_interval=1"]
    verdict = train(NASTY, *BRIEF, *data, "head=c51", "task=execute", "task.lots=4")
    assert show(page, NASTY) == [
        *(
            "summary",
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
    finding, doubt = page.locator(".reason").inner_text(), verdict["doubts"][0]
    first = page.locator("body").inner_text().splitlines()
    assert [line for line in first if line][:3] == ["INCONCLUSIVE", finding, f"Doubt: {doubt['text']}"]
    assert verdict["reason"].startswith(finding) and "basis points" in finding
    assert "<b>ES</b>: parent orders" in page.locator("#summary").inner_text()
    assert NASTY in page.locator("#origins").inner_text()
    means = page.locator("#baselines tr td:nth-child(2)").all_inner_texts()
    assert sorted(map(number, means[1:]), reverse=True) == list(map(number, means[1:]))
    assert page.locator("#baselines tr:has(.benchmark) th").inner_text().split()[0] == verdict["benchmark"]
    assert page.locator("#cost-analysis .lead td").first.inner_text() == means[0]
    assert page.locator("#episode .price").count() == 2

    cells = page.locator("#baselines tr", has_text="evenly spaced").locator("td").all_inner_texts()
    shown = [number(text) for text in (cells[0], *cells[1].split(" to "))]
    assert shown == pytest.approx(list(verdict["in_bps"]["test"]["twap"].values()), abs=0.005)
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


def test_a_strategy_on_several_instruments_fits_a_screen_and_its_alpha_has_a_page(page):
    stocks = [stock(symbol, range(30)) for symbol in (NASTY, "B")]
    data = [
        *TABLE,
        *written_stocks("two", *stocks),
        "loader.symbol=all",
        "loader.currency='<img>'",
        "horizon=10",
    ]
    stocks[0][0][["time"]].assign(alpha=lambda table: np.sin(table.index)).to_parquet("alpha.parquet")
    Path(f"{NASTY}.py").write_text("crosses = lambda seen: [1] * len(seen)")
    task = [
        "task=execute",
        "actions=pruned",
        "task.lots=5%",
        "task.baselines=[twap]",
        "alpha.path=alpha.parquet",
    ]
    result = foxrl("evaluate", f"{NASTY}.py:crosses", *data, *task, "hydra.run.dir=run")
    assert len(result.out.splitlines()) <= 24, result.err
    assert show(page, "run")[:3] == ["summary", "baselines", "instruments"]
    summary, lead = page.locator("#summary").inner_text(), verdict_in("run")["policy_minus"]["best"]["mean"]
    for said in (
        f"{NASTY}.py:crosses",
        "5% of the usual volume",
        "2024-01-25 to 2024-01-30",
        "<img> per parent",
    ):
        assert said in summary
    assert number(page.locator(".figures strong").first.inner_text()) == pytest.approx(lead, abs=0.005)
    assert page.locator("#by-instrument .interval").count() == 2
    for picture in page.locator("#summary figure").all():
        assert sum(map(picture.bounding_box().get, ("y", "height"))) < 800
    page.get_by_role("link", name="signal's own page").click()
    assert page.locator("h1").inner_text() == "The signal"
    assert show(page, "run", "signal.html") == ["horizons", "tenths", "decay", "steadiness", "delay"]


def test_a_maker_s_page_fits(page):
    train("run", *TINY, "task=quote", "loader.market=quoting")
    assert "maker-analysis" in show(page, "run")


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
