"""Tables of bars and signals that would give a wrong market without an error."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foxrl.config.schema import AlphaSettings, FeatureSettings
from foxrl.errors import FoxrlError
from foxrl.market.alpha.signals import with_signals
from foxrl.market.fxcache import write_fxcache
from foxrl.market.records import NANO
from tests.support.books import START_NS, in_time_order, still
from tests.support.parts import market_of, plugin

COUNT = 200
MARKET = market_of(in_time_order(*(still(100, 30_000 * at) for at in range(2 * COUNT))))  # twice a minute
MINUTES = pd.to_datetime(START_NS + 60 * NANO * np.arange(COUNT), utc=True)
BARS = pd.DataFrame(
    {"time": MINUTES, "close": 4750 + np.random.default_rng(0).integers(-2, 3, COUNT).cumsum() / 4}
)
OTHER = BARS.assign(close=BARS["close"].to_numpy()[::-1] + 60)


def saved(frame, form="csv"):
    getattr(frame, f"to_{form}")(path := f"table.{form}", index=False)
    return path


def bars(frame, form="csv", **settings):
    return plugin("loader", "fxcache", path=saved(frame, form), tick=0.25, **settings).open()


def joined(frame, market=MARKET, **settings):
    return with_signals(market, AlphaSettings(None, None), FeatureSettings(saved(frame), None, **settings))


def assert_plain(market):
    np.testing.assert_array_equal(market.row_ns, MINUTES.as_unit("ns").asi8)
    np.testing.assert_array_equal(market.mid_ticks / 4, BARS["close"])


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(("column", "labels"), [("Ticker", ["ES", "NQ"]), ("permno", [10107, 14593])])
@pytest.mark.parametrize("layout", ["same times", "in turns", "one after the other"])
def test_of_two_instruments_one_must_be_chosen(form, column, labels, layout):
    other = OTHER.assign(time=MINUTES + pd.Timedelta(seconds=30 * (layout == "in turns")))
    frame = pd.concat([BARS.assign(**{column: labels[0]}), other.assign(**{column: labels[1]})])
    frame = frame if layout == "one after the other" else frame.sort_values("time", kind="stable")
    with pytest.raises(FoxrlError, match=f"(?i)several instruments.*loader.instrument_column={column}"):
        bars(frame, form)
    assert_plain(bars(frame, form, instrument_column=column, symbol=str(labels[0])))


def test_signals_of_two_instruments_are_not_mixed():
    frame = pd.concat([BARS.assign(name="ES"), OTHER.assign(name="NQ")]).sort_values("time", kind="stable")
    with pytest.raises(FoxrlError, match=r"features\.instrument_column=name features\.symbol=ES"):
        joined(frame)
    chosen = joined(frame, instrument_column="name", symbol="ES")
    np.testing.assert_array_equal(chosen.feature("close"), joined(BARS).feature("close"))
    with pytest.raises(FoxrlError, match="no rows of CL"):
        joined(frame, instrument_column="name", symbol="CL")


def test_labels_that_name_no_instrument_are_no_reason_to_refuse():
    rises = BARS["close"].diff() > 0
    assert_plain(
        bars(BARS.assign(move=np.where(rises, "up", "down"), hour=MINUTES.hour, level=BARS["close"] // 2))
    )


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (BARS.rename(columns={"time": "ts_event"}).assign(rtype=33), {}),
        (BARS.rename(columns={"time": "open_time"}), {"time_column": "open_time", "known_after": "1min"}),
    ],
    ids=["vendor", "named"],
)
def test_a_bar_that_is_stamped_at_its_open_counts_from_its_end(frame, settings):
    market = joined(frame, **settings)
    first = market.signals.first_row
    ended = (market.row_ns[first:] - START_NS) // (60 * NANO) - 1
    assert ended[0] == 0 and market.feature("close")[first:].tolist() == BARS["close"][ended].tolist()
    assert bars(frame, **settings).row_ns[0] == START_NS + 60 * NANO


@pytest.mark.parametrize("clock", ["ts_event", "open_time"])
def test_bars_of_unknown_length_that_are_stamped_at_their_open_are_refused(clock):
    frame = BARS.rename(columns={"time": clock}).assign(open=1, high=1, low=1)
    with pytest.raises(FoxrlError, match=r"would look ahead.*features\.known_after=1min"):
        joined(frame, time_column=clock)
    assert joined(frame, time_column=clock, known_after=0).signals.first_row == 0


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(("clock", "times"), [("Date", MINUTES), ("bar_time", MINUTES.as_unit("ms").asi8)])
def test_newest_first_is_never_played_backwards(form, clock, times):
    frame = pd.DataFrame({clock: times, "close": BARS["close"]})[::-1]
    with pytest.raises(FoxrlError, match=f"(?i)runs backwards.*loader.time_column={clock}"):
        bars(frame, form)
    assert_plain(bars(frame, form, time_column=clock))


def test_a_feature_with_one_of_our_names_replaces_nothing():
    write_fxcache(Path("ours.parquet"), joined(BARS))
    cached = plugin("loader", "fxcache", path="ours.parquet").open()
    assert (cached.mid_ticks == 100.5).all() and cached.feature("close")[0] == BARS["close"][0]
    with pytest.raises(FoxrlError, match="has the column close, and so do the bars"):
        joined(BARS, cached)
    with pytest.raises(FoxrlError, match="spread_bps has the name of one of foxrl's own"):
        write_fxcache(Path("ours.parquet"), joined(BARS.assign(spread_bps=1)))


@pytest.mark.parametrize(("at", "close"), [(0, 0), (70, 0), (70, 475_000), (COUNT - 1, 47.5)])
def test_a_wild_close_is_named_with_its_row(at, close):
    frame = BARS.copy()
    frame.loc[at, "close"] = close
    with pytest.raises(FoxrlError, match=f"row {at + 2}, column close: {close} is far from"):
        bars(frame)
    assert bars(frame, trust=True).mid_ticks[at] == 4 * close


def test_a_spread_may_pass_through_zero():
    close = BARS["close"] - BARS["close"].median()
    assert (bars(BARS.assign(close=close)).mid_ticks / 4).tolist() == close.tolist()


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_truth_values_an_empty_column_and_stray_spaces(form):
    is_odd = np.arange(COUNT) % 2 > 0
    market = bars(BARS.assign(is_odd=is_odd, unused=np.nan, symbol=np.where(is_odd, "ES ", "ES")), form)
    assert list(market.signals.columns) == ["is_odd"] and len(market.segments) == 1
    np.testing.assert_array_equal(market.feature("is_odd"), is_odd)
