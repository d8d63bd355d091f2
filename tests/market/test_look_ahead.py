"""A user's column that knows the future is found, and an honest one is not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foxrl.config.schema import AlphaSettings, FeatureSettings
from foxrl.errors import FoxrlError
from foxrl.market.alpha.signals import with_signals
from foxrl.market.records import NANO
from foxrl.market.rows import build_market
from foxrl.slots import Feed
from tests.support.books import MS, START_NS, TICK, dbn_bytes, still
from tests.support.command import BRIEF, foxrl, verdict_in

SECONDS = 30_000
TIMES_NS = START_NS + NANO * (13 * 3600 + np.arange(SECONDS))
RANDOM = np.random.default_rng(0)
MOVES, NOISE = RANDOM.standard_t(4, (2, SECONDS))


def books_of(moves):
    """One a second. Each move follows its book."""
    records = np.repeat(still(0), SECONDS)
    records["ts_recv"] = records["ts_event"] = TIMES_NS
    records["levels"]["price"][:, 0] += (
        TICK * (10_000 + np.rint(moves).cumsum() - np.rint(moves)).astype(int)[:, None]
    )
    return records


def opened(interval="5s", moves=MOVES, **settings):
    market = build_market(Feed("test", [books_of(moves)], TICK, interval))
    return with_signals(market, AlphaSettings("alpha.csv", None, **settings), FeatureSettings(None, None))


def write_alpha(values, times=TIMES_NS, **columns):
    """Each is stamped at the open of its bar."""
    table = pd.DataFrame({"time": times[:: SECONDS // len(values)], "alpha": values, **columns})
    table.to_csv("alpha.csv", index=False)


def bar_returns(seconds):
    return np.rint(MOVES).reshape(-1, seconds).sum(1)


def kinds(market):
    return [doubt.kind for doubt in market.doubts]


@pytest.mark.parametrize("seconds", [1, 5, 60, 300])
@pytest.mark.parametrize("form", [np.array, np.sign, np.cumsum], ids=["return", "sign", "close"])
def test_a_bar_that_is_stamped_at_its_open_looks_ahead_until_its_length_is_given(seconds, form):
    write_alpha(form(bar_returns(seconds)))
    assert kinds(opened()) == ["look_ahead"]
    assert form is np.sign or kinds(opened(known_after=0)) == ["look_ahead"]
    assert not opened(known_after=f"{seconds}s").doubts


def test_an_honest_signal_that_fades_within_one_row_is_no_look_ahead():
    """Its correlation with the next move is about 0.3."""
    write_alpha(signal := np.sign(NOISE))
    assert not opened("1s", 10 * (MOVES + 0.4 * signal)).doubts


def test_the_user_may_vouch_for_a_strong_signal():
    write_alpha(signal := np.sign(NOISE))
    moves = 10 * (MOVES + 0.8 * signal)
    assert (
        "known_after=0" in opened("1s", moves).doubts[0].text
        and not opened("1s", moves, known_after=0).doubts
    )


def test_a_run_on_a_leak_cannot_pass_and_shows_what_a_delay_costs():
    Path("books.dbn").write_bytes(dbn_bytes(books_of(3 * MOVES)))
    write_alpha(bar_returns(5))
    data = ["loader=mbp10", "loader.path=books.dbn", "loader.snapshot_interval=5s", "alpha.path=alpha.csv"]
    terms = ["actions=pruned", "min_test_days=1", "impact=none", "task.benchmark=rule", "strict=true"]
    assert foxrl(*BRIEF, *data, *terms, "hydra.run.dir=run").status == 3
    verdict = verdict_in("run")
    assert verdict["verdict"] == "inconclusive" and [each["kind"] for each in verdict["doubts"]] == [
        "look_ahead"
    ]
    rule = {row["case"]: row["policy"]["mean"] - row["minus_benchmark"]["mean"] for row in verdict["stress"]}
    assert rule["your columns, delayed"] < 0 < rule["as tested"]


def test_local_times_without_a_zone_are_never_read_early():
    local = pd.to_datetime(TIMES_NS, utc=True).tz_convert("America/New_York").tz_localize(None)
    write_alpha(np.arange(SECONDS) - 1.0, local)
    with pytest.raises(FoxrlError, match=r"alpha\.timezone=America/New_York"):
        opened()
    market = opened(timezone="America/New_York")
    np.testing.assert_array_equal(
        market.feature("alpha_logit") + 1, (market.row_ns - TIMES_NS[0]) // (1000 * MS)
    )


@pytest.mark.parametrize(
    ("column", "labels"),
    [("ticker", ["AAPL", "MSFT"]), ("instrument_id", [17, 18]), ("mine", ["test", "other"])],
)
def test_two_instruments_at_alternate_times_are_not_one_series(column, labels):
    write_alpha(np.tile([-1.0, 1.0], SECONDS // 2), **{column: labels * (SECONDS // 2)})
    with pytest.raises(FoxrlError, match=rf"mixes values.*alpha\.instrument_column={column}"):
        opened()
    assert set(opened(instrument_column=column, symbol=str(labels[0])).feature("alpha_logit")) == {-1}
