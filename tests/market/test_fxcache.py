import numpy as np
import pandas as pd
import pytest

from foxrl.baselines.play import play_rule
from foxrl.errors import FoxrlError
from foxrl.market.fxcache import write_fxcache
from foxrl.market.sampling import FEATURES
from tests.support.books import rough_books
from tests.support.parts import market_of, plugin, sim_config_of, stay_long


def bars(path, **settings):
    return plugin("loader", "fxcache", path=str(path), **settings).open()


def round_trips(market, starts=(0,), **task):
    return play_rule(sim_config_of(market, 2, "pruned", **task), stay_long, np.array(starts)).returns.tolist()


@pytest.fixture
def own(tmp_path):
    """As a user writes it: the spread is three ticks of 0.25."""
    frame = pd.DataFrame({"close": [100.125, 100.375, 100.875, 100.125], "f0": [np.nan, 1, np.nan, 3]})
    frame["spread_bps"] = 1e4 * 0.75 / frame["close"]
    frame.to_parquet(tmp_path / "own.parquet")
    return tmp_path / "own.parquet"


@pytest.mark.parametrize("around", [20_000, -3])
def test_a_market_and_its_feature_cache_agree(tmp_path, around):
    market, path = (
        market_of(rough_books(0, 400, around), 2, max_gap_s=0.004, tick_value=12.5),
        tmp_path / "f.parquet",
    )
    write_fxcache(path, market)
    pd.read_parquet(path).assign(mine=1.0).to_parquet(path)
    cached = bars(path)
    assert (cached.sha256, cached.feed.tick_value) == (
        market.sha256,
        12.5,
    ) and "mine" in cached.signals.columns
    np.testing.assert_array_equal(cached.row_session, market.row_session)
    for name in FEATURES:
        np.testing.assert_array_equal(cached.feature(name), market.feature(name))
    starts = np.flatnonzero(market.row_segment[2:] == market.row_segment[:-2])
    assert round_trips(cached, starts) == pytest.approx(round_trips(market, starts))


def test_quotes_follow_the_stored_spread_or_lie_half_a_tick_away(own, said):
    """The close rises three ticks."""
    assert round_trips(bars(own, tick=0.25)) == round_trips(bars(own, tick=0.25, real_spread=True)) == [0]
    assert "flatter" not in said()
    assert round_trips(bars(own, tick=0.25, real_spread=False)) == [2] and "averages 3.00 ticks" in said()


def test_deeper_levels_are_a_tick_apart(own):
    assert round_trips(bars(own, tick=0.25, level_lots=2), lots=5) == [-2 * (2 * 1 + 2)]


def test_a_blank_feature_keeps_its_last_value(own):
    market = bars(own, tick=0.25)
    assert market.signals.first_row == 1 and market.feature("f0")[1:].tolist() == [1, 1, 3]


def test_a_pause_or_a_new_symbol_ends_a_segment(tmp_path):
    times = pd.to_datetime([0, 60, 120, 9000, 9060, 9120, 9180], unit="s", origin="2024-01-01")
    pd.DataFrame({"close": 100.0, "symbol": list("HHHHHMM")}, times).to_csv(tmp_path / "own.csv")
    assert bars(tmp_path / "own.csv", tick=1).row_segment.tolist() == [0, 0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (lambda frame: frame, {"tick": None}, "does not show its tick"),
        (lambda frame: frame, {"columns": ["f1"]}, "Did you mean f0|Choices: f0"),
        (lambda frame: frame.drop(columns="close"), {}, "no close column"),
        (lambda frame: frame.drop(columns="spread_bps"), {"real_spread": True}, "no spread_bps column"),
        (lambda frame: frame.assign(close=[1, None, 1, 1]), {}, "row 2, column close"),
        (lambda frame: frame.assign(f0=["high", "1", "2", "3"]), {}, "row 1, column f0"),
        (lambda frame: frame.assign(time=[1_704_067_200 - n for n in range(4)]), {}, "Sort by time"),
        (lambda frame: frame[:1], {}, "fewer than two"),
    ],
)
def test_a_bad_table_is_refused(own, change, settings, cause):
    change(pd.read_parquet(own)).to_parquet(own)
    with pytest.raises(FoxrlError, match=cause):
        bars(own, **{"tick": 0.25} | settings)


def of_closes(ticks, **settings):
    """The kinds of doubt of bars with these closes."""
    pd.DataFrame({"close": np.asarray(ticks) / 100}).to_csv("bars.csv", index=False)
    return [doubt.kind for doubt in bars("bars.csv", tick=0.01, **settings).doubts]


def test_bars_need_a_spread_that_covers_their_bounce(own):
    random = np.random.default_rng(0)
    walk, bounce = 5000 + random.integers(-1, 2, 5000).cumsum(), random.choice([-2, 2], 5000)
    assert (
        of_closes(walk) == of_closes(walk + bounce) == of_closes(walk + bounce, spread_ticks=2) == ["spread"]
    )
    assert of_closes(walk, spread_ticks=1) == of_closes(walk + bounce, spread_ticks=4) == []
    assert not bars(own, tick=0.25).doubts and bars(own, tick=0.25, real_spread=False).doubts


def test_a_given_spread_is_the_least_that_is_paid(own):
    assert [round_trips(bars(own, tick=0.25, spread_ticks=ticks)) for ticks in (2, 5)] == [[0], [-2]]


def test_a_split_is_a_doubt_until_it_is_trusted():
    closes = [*range(5000, 5020), *range(2500, 2520)]
    assert of_closes(closes, spread_ticks=1) == ["price_jump"] and not of_closes(
        closes, spread_ticks=1, trust=True
    )
